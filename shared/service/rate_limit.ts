import type { Clock } from "../clock.ts";

/** The key that has been quiet for longest is forgotten first. */
const MAX_KEYS = 100_000;

/** A token bucket for each key. */
export class RateLimit {
  /** By key: when its bucket will be full again. */
  readonly #fullAtMs = new Map<string, number>();
  readonly #clock: Clock;
  readonly #refillMs: number;

  /** `refillMs` is how long an empty bucket takes to fill. */
  constructor(clock: Clock, refillMs: number) {
    this.#clock = clock;
    this.#refillMs = refillMs;
  }

  /** Takes one of the key's `burst` tokens. Returns whether there was one. */
  take(key: string, burst: number): boolean {
    const nowMs = this.#clock.now(), all = this.#fullAtMs;
    const fullAtMs = Math.max(nowMs, all.get(key) ?? 0) + this.#refillMs / burst;
    // The slack is for rounding, which could cost the last token of a burst.
    if (fullAtMs > nowMs + this.#refillMs + 0.001) return false;
    all.delete(key);
    all.set(key, fullAtMs);
    for (const [oldest, atMs] of all) {
      if (atMs > nowMs && all.size <= MAX_KEYS) break;
      all.delete(oldest);
    }
    return true;
  }
}
