import { partitionPoint } from "../../../base/sorted.ts";
import { isObject } from "../../../base/values.ts";
import {
  type Condition,
  type Filter,
  firstMisfit,
  isScalar,
  valueNamed,
  type ValueRange,
  type WorldOrder,
} from "../../../proto/search.ts";
import type { Listing } from "./listing.ts";

/** `lowest` is by the number in a world's name, and is for those who ask for a kind with no search. */
export type TableOrder = WorldOrder | "lowest";

export const SORT_KEYS: Readonly<Record<TableOrder, (listing: Listing) => number>> = {
  fullest: ({ players }) => -players,
  emptiest: ({ players }) => players,
  oldest: ({ createdAtMs }) => createdAtMs,
  newest: ({ createdAtMs }) => -createdAtMs,
  lowest: ({ name }) => Number(name.slice(name.lastIndexOf(".") + 1)) || Number.MAX_SAFE_INTEGER,
};

export interface Selection {
  readonly where: Filter;
  readonly order: TableOrder;
  readonly limit: number;
  /** Only those that come after this sort key and name. */
  readonly after?: readonly [key: number, name: string];
  accepts(listing: Listing): boolean;
}

/** Listings, with an index for each order and each value that has been asked about. */
export class ListingTable {
  readonly #listings = new Set<Listing>();
  /** Of every param and field that has been seen. No other name gets an index, so a client cannot make many. */
  readonly #names = new Set<string>();
  readonly #indexes = new Map<string, SortedIndex>();

  add(listing: Listing): void {
    this.#listings.add(listing);
    for (const name of [...Object.keys(listing.params), ...Object.keys(listing.fields)]) this.#names.add(name);
    for (const index of this.#indexes.values()) index.add(listing);
  }

  delete(listing: Listing): void {
    if (this.#listings.delete(listing)) { for (const index of this.#indexes.values()) index.delete(listing); }
  }

  /**
   * If many fit, a walk in order soon has enough. If few fit some condition, it is quicker to sort just those. It takes
   * whichever should visit fewer, which is at most the square root of `limit` times the table's size.
   */
  select({ where, order, limit, after, accepts }: Selection): Listing[] {
    const ordered = this.#index(order, SORT_KEYS[order]);
    const isWanted = (listing: Listing): boolean =>
      firstMisfit(where, listing.params, listing.fields) === undefined && accepts(listing);
    const isPast = (listing: Listing): boolean => after !== undefined && ordered.compareTo(listing, ...after) <= 0;
    const [narrowest] = Object.entries(where).map(([name, condition]) => this.#spanOf(name, condition))
      .sort((a, b) => a.count - b.count);
    if (narrowest !== undefined && narrowest.count ** 2 < limit * this.#listings.size) {
      return narrowest.list().filter((listing) => isWanted(listing) && !isPast(listing)).sort(ordered.compare)
        .slice(0, limit);
    }
    const { items } = ordered, found: Listing[] = [];
    for (let i = partitionPoint(items, isPast); i < items.length && found.length < limit; i++) {
      if (isWanted(items[i])) found.push(items[i]);
    }
    return found;
  }

  /** Those that may fit a condition. */
  #spanOf(name: string, condition: Condition): { readonly count: number; list(): Listing[] } {
    const { min, max } = isObject(condition) ? condition as ValueRange : { min: condition, max: condition };
    if (min === undefined && max === undefined) return { count: Infinity, list: () => [] };
    if (!this.#names.has(name)) return { count: 0, list: () => [] };
    const { items, keyOf } = this.#index(`value ${name}`, ({ params, fields }) => {
      const value = valueNamed(name, params, fields);
      return isScalar(value) ? value : null;
    });
    const start = partitionPoint(items, (item) => compareKeys(keyOf(item), min === undefined ? -Infinity : min) < 0);
    const end = partitionPoint(items, (item) => compareKeys(keyOf(item), max === undefined ? Infinity : max) <= 0);
    return { count: Math.max(0, end - start), list: () => items.slice(start, end) };
  }

  #index(id: string, keyOf: SortedIndex["keyOf"]): SortedIndex {
    if (!this.#indexes.has(id)) this.#indexes.set(id, new SortedIndex(keyOf, this.#listings));
    return this.#indexes.get(id)!;
  }
}

/** Listings by a key, and then by name. */
class SortedIndex {
  readonly items: Listing[];
  readonly compare = (a: Listing, b: Listing): number => this.compareTo(a, this.keyOf(b), b.name);

  constructor(readonly keyOf: (listing: Listing) => unknown, listings: Iterable<Listing>) {
    this.items = [...listings].sort(this.compare);
  }

  compareTo(listing: Listing, key: unknown, name: string): number {
    return compareKeys(this.keyOf(listing), key) || compareKeys(listing.name, name);
  }

  add(listing: Listing): void {
    this.items.splice(this.#placeOf(listing), 0, listing);
  }

  delete(listing: Listing): void {
    this.items.splice(this.#placeOf(listing), 1);
  }

  #placeOf(listing: Listing): number {
    return partitionPoint(this.items, (item) => this.compare(item, listing) < 0);
  }
}

/** Two versions of a game may give one name values of different types. */
function compareKeys(a: unknown, b: unknown): number {
  if (typeof a !== typeof b) return typeof a < typeof b ? -1 : 1;
  return a === b ? 0 : (a as string) < (b as string) ? -1 : 1;
}
