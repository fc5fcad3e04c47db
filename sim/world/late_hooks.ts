import type { Clock } from "../../shared/clock.ts";

/** The promises that hooks have returned and that have not settled, so that a sim that is stopping can wait for them. */
export class LateHooks {
  readonly #pending = new Set<Promise<unknown>>();

  /** `promise` must not reject. */
  add(promise: Promise<unknown>): void {
    this.#pending.add(promise);
    promise.then(() => this.#pending.delete(promise));
  }

  /** Resolves to how many are still not done after `limitMs`. */
  async finish(clock: Clock, limitMs: number): Promise<number> {
    const deadline = Promise.withResolvers<void>();
    const cancel = clock.after(limitMs, deadline.resolve);
    await Promise.race([Promise.all(this.#pending), deadline.promise]);
    cancel();
    return this.#pending.size;
  }
}
