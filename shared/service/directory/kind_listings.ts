import { partitionPoint } from "../../../base/sorted.ts";
import type { ListQuery, WorldPage } from "../../../proto/search.ts";
import { numberOfWorld } from "../../../proto/world_name.ts";
import { type Listing, RESERVED, toListedWorld } from "./listing.ts";
import { ListingTable, SORT_KEYS } from "./listing_table.ts";

const MAX_KEPT_PAGES = 1000;

/** A process's copy of one kind's listings. */
export class KindListings {
  /** Those that a search could join. */
  readonly open = new ListingTable();
  /** Undefined for a place that is only reserved. */
  readonly byName = new Map<string, Listing | undefined>();
  readonly #kind: string;
  readonly #listed = new ListingTable();
  /** Those of the running worlds that have one, in order. */
  readonly #numbers: number[] = [];
  /** By query, since the last change. Most who watch a list watch the same one. */
  readonly #pages = new Map<string, WorldPage>();

  constructor(kind: string) {
    this.#kind = kind;
  }

  /** An empty text removes it. */
  change(name: string, text: string): void {
    const old = this.byName.get(name);
    const listing = text === "" || text === RESERVED ? undefined : JSON.parse(text) as Listing;
    if (text === "") this.byName.delete(name);
    else this.byName.set(name, listing);
    if (old) { for (const table of [this.open, this.#listed]) table.delete(old); }
    if (listing && listing.access !== "private" && listing.room > 0) this.open.add(listing);
    if (listing?.access === "listed") this.#listed.add(listing);
    this.#pages.clear();
    const number = numberOfWorld(this.#kind, name);
    if (number === undefined || Boolean(old) === Boolean(listing)) return;
    const place = partitionPoint(this.#numbers, (other) => other < number);
    if (listing) this.#numbers.splice(place, 0, number);
    else this.#numbers.splice(place, 1);
  }

  /** The lowest number from `least` up that no running world has. */
  freeNumberFrom(least: number): number {
    const numbers = this.#numbers, first = partitionPoint(numbers, (number) => number < least);
    return least - first + partitionPoint(numbers, (number, i) => i < first || number === least - first + i);
  }

  /** With a `schemaHash`, only of the worlds that have it. The same object is returned until something changes. */
  page(query: ListQuery, schemaHash?: number): WorldPage {
    const id = JSON.stringify([query, schemaHash]), kept = this.#pages.get(id);
    if (kept) return kept;
    const { where, order, limit, open } = query, [key, name] = query.after?.split(" ") ?? [];
    const found = (open ? this.open : this.#listed).select({
      ...{ where, order, limit: limit + 1 },
      after: name === undefined ? undefined : [Number(key), name],
      accepts: (listing) => listing.access === "listed" && listing.schemaHash === (schemaHash ?? listing.schemaHash),
    });
    const last = found.length > limit ? found[limit - 1] : undefined;
    const page = {
      worlds: found.slice(0, limit).map(toListedWorld),
      ...last && { next: `${SORT_KEYS[order](last)} ${last.name}` },
    };
    if (this.#pages.size < MAX_KEPT_PAGES) this.#pages.set(id, page);
    return page;
  }
}
