import type { Client } from "../client/client.ts";
import type { Fields } from "../proto/fields/field.ts";
import { type Cancel, systemClock } from "../shared/clock.ts";

// A test that waits for real time on a virtual clock, or for virtual time without ticking, fails in ways that do not
// name the cause. These do.

export const REAL_WAIT_HINT =
  "The harness's clock is virtual, so a real timer, file or socket gets no time to finish: " +
  "give the code under test a stand-in that waits on harness.clock";
const BARE_AWAIT_HINT =
  "This await cannot end until time passes. The harness's clock is virtual, and time passes only in " +
  "harness.tick and harness.until: write await harness.until(promise)";

/** In real time. A test may do real work between starting something and ticking it along, so it is warned first. */
const WARN_MS = 500, REJECT_MS = 2000;

/** Tells of a promise that is awaited while nothing moves the clock that it needs. */
export class AwaitGuard {
  #tickingCount = 0;
  readonly #cancels: Cancel[] = [];

  /** Runs something that moves the clock. */
  async whileTicking<Result>(run: () => Promise<Result>): Promise<Result> {
    for (const cancel of this.#cancels.splice(0)) cancel();
    this.#tickingCount++;
    try {
      return await run();
    } finally {
      this.#tickingCount--;
    }
  }

  /** Guards each promise that a client gives out. */
  guardClient(client: Client<Fields>): void {
    const { request, close, closed, sync } = client;
    const setStrategy = sync.setStrategy.bind(sync);
    client.request = (...args) => this.guard(request(...args));
    client.close = () => this.guard(close());
    sync.setStrategy = (strategy) => this.guard(setStrategy(strategy));
    Object.assign(client, { closed: this.guard(closed, false) });
  }

  /** One that is often awaited in the background, for as long as a test lasts, never `rejects`. */
  guard<Value>(promise: Promise<Value>, rejects = true): Promise<Value> {
    const watch = (reject: (error: Error) => void): Cancel | undefined => {
      if (this.#tickingCount > 0) return undefined;
      let cancelTimer = systemClock.after(WARN_MS, () => {
        console.warn(BARE_AWAIT_HINT);
        if (rejects) cancelTimer = systemClock.after(REJECT_MS - WARN_MS, () => reject(new Error(BARE_AWAIT_HINT)));
      });
      const cancel = (): void => cancelTimer();
      this.#cancels.push(cancel);
      return cancel;
    };
    // `await` calls `then` only on a promise of another class, and then with the engine's own functions.
    class Guarded<Own> extends Promise<Own> {
      override then<A = Own, B = never>(
        onValue?: ((value: Own) => A | PromiseLike<A>) | null,
        onError?: ((error: unknown) => B | PromiseLike<B>) | null,
      ): Promise<A | B> {
        const isAwaited = onError && onValue?.name === "" && String(onValue).includes("[native code]");
        const cancel = isAwaited ? watch(onError) : undefined;
        if (cancel) super.then(cancel, cancel);
        return super.then(onValue, onError);
      }
    }
    return new Guarded((resolve, reject) => void promise.then(resolve, reject));
  }
}
