/** The sim may do a thing this many ticks off from when it was predicted, and still be doing that same thing. */
export const TOLERANCE_TICKS = 3;

interface LedgerEntry<Item> {
  readonly item: Item;
  tick: number;
  /** Whether the prediction as it now stands has it happen. */
  placed: boolean;
}

/**
 * What was predicted to happen and is not yet confirmed: spawns, or effects. It tells when a replay, or the sim, does
 * something that the player has been shown already.
 */
export class Ledger<Item> {
  #entries: LedgerEntry<Item>[] = [];

  add(item: Item, tick: number): void {
    this.#entries.push({ item, tick, placed: true });
  }

  get items(): Item[] {
    return this.#entries.map(({ item }) => item);
  }

  /** For a rollback: none of them has happened, until a replay says so. */
  unplaceAll(): void {
    for (const entry of this.#entries) entry.placed = false;
  }

  /** Finds what a prediction of `tick` is doing again. A replay may have put it off for as long as its input is late. */
  place(tick: number, replaying: boolean, matches: (item: Item) => boolean): Item | undefined {
    const entry = this.#find(tick, (entry) => {
      return !entry.placed && (replaying || entry.tick >= tick - TOLERANCE_TICKS) && matches(entry.item);
    });
    return entry && Object.assign(entry, { tick, placed: true }).item;
  }

  /** Finds and forgets what the sim confirms on `tick`. */
  confirm(tick: number, matches: (item: Item) => boolean): Item | undefined {
    const entry = this.#find(tick, ({ item }) => matches(item));
    if (entry) this.#entries.splice(this.#entries.indexOf(entry), 1);
    return entry?.item;
  }

  /** Forgets and returns what the sim should have confirmed by `tick`. */
  expire(tick: number): Item[] {
    const expired = this.#entries.filter((entry) => entry.tick < tick - TOLERANCE_TICKS);
    if (expired.length > 0) this.#entries = this.#entries.filter((entry) => !expired.includes(entry));
    return expired.map(({ item }) => item);
  }

  /** One of that very tick, or else the oldest. */
  #find(tick: number, test: (entry: LedgerEntry<Item>) => boolean): LedgerEntry<Item> | undefined {
    const candidates = this.#entries.filter((entry) => entry.tick <= tick + TOLERANCE_TICKS && test(entry));
    return candidates.find((entry) => entry.tick === tick) ?? candidates[0];
  }
}
