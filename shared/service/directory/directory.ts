import { type KindId, LISTINGS_PER_CALL } from "../bus/registry.ts";
import type { ServiceContext } from "../context.ts";
import { KindListings } from "./kind_listings.ts";

/** A copy that nobody has asked for in this long is dropped. */
const IDLE_MS = 60_000;

interface Copy {
  readonly listings: KindListings;
  cursor: number;
  readAtMs: number;
}

/**
 * A process's copies of the registry's listings, for the kinds that it is asked about. Each question fetches only what
 * has changed since the last, and is then answered from indexes in memory. So its cost does not follow the worlds' number.
 */
export class Directory {
  readonly #context: Pick<ServiceContext, "bus" | "clock">;
  /** By game and kind. None is empty, so asking for kinds that do not exist leaves nothing here. */
  readonly #copies = new Map<string, Copy>();
  readonly #reading = new Map<string, Promise<KindListings>>();

  constructor(context: Pick<ServiceContext, "bus" | "clock">) {
    this.#context = context;
  }

  /** Use the result before the next `await`. Those who ask at once share one question to the registry. */
  read(id: KindId): Promise<KindListings> {
    const key = `${id.game}:${id.kind}`;
    if (!this.#reading.has(key)) {
      this.#reading.set(
        key,
        this.#catchUp(id, key).finally(() => this.#reading.delete(key)),
      );
    }
    return this.#reading.get(key)!;
  }

  async #catchUp(id: KindId, key: string): Promise<KindListings> {
    const { bus, clock } = this.#context;
    // After an outage the registry may have gone back in time, which no list of changes shows.
    const trustedMs = Math.min(IDLE_MS, bus.steadyMs);
    for (const [old, { readAtMs }] of this.#copies) if (clock.now() - readAtMs > trustedMs) this.#copies.delete(old);
    const kept = this.#copies.get(key), copy = kept ?? { listings: new KindListings(id.kind), cursor: 0, readAtMs: 0 };
    this.#copies.delete(key);
    for (;;) {
      const { changes, cursor, count } = await bus.registry.readListings(id, copy.cursor);
      for (const [name, text] of changes) copy.listings.change(name, text);
      [copy.cursor, copy.readAtMs] = [cursor, clock.now()];
      if (changes.length === LISTINGS_PER_CALL) continue;
      if (kept && count !== copy.listings.byName.size) return await this.#catchUp(id, key);
      if (count > 0) this.#copies.set(key, copy);
      return copy.listings;
    }
  }
}
