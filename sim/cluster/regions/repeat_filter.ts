import type { BatchItem, Crossing, Cursors } from "../../regions/format.ts";
import type { ItemKey, Repeats } from "../../regions/saved_region.ts";

/**
 * A region that goes back to its checkpoint is sent again all that it had taken since. Some of that it had already
 * passed on, as its journal shows. This leaves those out.
 */
export class RepeatFilter {
  readonly #handedOff: Map<number, Cursors>;
  /** By the key as text. */
  readonly #forwarded: Map<string, ItemKey>;

  constructor({ handedOff, forwarded }: Repeats = { handedOff: new Map(), forwarded: [] }) {
    this.#handedOff = new Map(handedOff);
    this.#forwarded = new Map(forwarded.map((key) => [`${key}`, key]));
  }

  noteHandOff({ entities, players }: Crossing, cursors: Cursors): void {
    for (const { id } of entities) this.#handedOff.set(id, cursors);
    for (const { saved: { id } } of players) this.#handedOff.set(-id, cursors);
  }

  noteForwarded(key: ItemKey): void {
    this.#forwarded.set(`${key}`, key);
  }

  /** What is to be taken of a batch's item, if anything. */
  filter(item: BatchItem, key: ItemKey): BatchItem | undefined {
    if (this.#handedOff.size + this.#forwarded.size === 0 || item.kind === "message") return item;
    const [from, tick] = key, isNew = (id: number): boolean => tick > (this.#handedOff.get(id)?.get(from) ?? 0);
    // An event's effect went with its entity.
    if (item.kind === "event") {
      return !this.#forwarded.has(`${key}`) && isNew(item.payload[item.entities[0]] as number) ? item : undefined;
    }
    return {
      ...item,
      entities: item.entities.filter(({ id }) => isNew(id)),
      players: item.players.filter(({ saved }) => isNew(-saved.id)),
    };
  }

  /** It forgets what no batch after these cursors could repeat. */
  save(cursors: Cursors): Repeats {
    const isPassed = ([from, tick]: readonly number[]): boolean => tick <= (cursors.get(from) ?? 0);
    for (const [id, then] of this.#handedOff) if (then.entries().every(isPassed)) this.#handedOff.delete(id);
    for (const [text, key] of this.#forwarded) if (isPassed(key)) this.#forwarded.delete(text);
    return { handedOff: this.#handedOff, forwarded: [...this.#forwarded.values()] };
  }
}
