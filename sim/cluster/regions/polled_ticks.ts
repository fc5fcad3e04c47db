import type { Subscription } from "../../../shared/service/bus/bus.ts";

/** With longer ticks, a join or another sim's question would wait too long. */
export const MIN_POLLING_TICK_RATE = 20;

/**
 * Has a sim read its stream once before each tick, and sleep in between. Each region's sim is otherwise woken 200 times a
 * second by each gateway, for input that waits for the tick anyway.
 */
export class PolledTicks {
  readonly #stream: Subscription;
  readonly #tick: () => void;
  readonly #mayPause: () => boolean;
  /** Stands for the tick that is waiting for its poll. */
  #due: symbol | undefined;

  /** `mayPause` says, after each tick, whether all that may come can wait for the next. */
  constructor(stream: Subscription, tick: () => void, mayPause: () => boolean) {
    [this.#stream, this.#tick, this.#mayPause] = [stream, tick, mayPause];
  }

  /** Call it when a tick is due. If the bus is slow, that runs when the next is due, without what it waited for. */
  begin(): void {
    if (this.#due) this.#run();
    const due = this.#due = Symbol();
    this.#stream.poll(() => this.#due === due && this.#run());
  }

  stop(): void {
    this.#due = undefined;
    this.#stream.resume();
  }

  #run(): void {
    this.#due = undefined;
    this.#tick();
    if (this.#mayPause()) this.#stream.pause();
    else this.#stream.resume();
  }
}
