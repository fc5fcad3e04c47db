import type { Clock } from "../shared/clock.ts";

/** Promises in the services are a few links long at most. */
const MICROTASK_TURNS = 8;

/** A clock that moves only when told to. Timers fire in order of their time, then of their making. */
export class VirtualClock implements Clock {
  #nowMs = 0;
  #timers: { atMs: number; callback: () => void }[] = [];

  get timerCount(): number {
    return this.#timers.length;
  }

  now(): number {
    return this.#nowMs;
  }

  after(delayMs: number, callback: () => void): () => void {
    const timer = { atMs: this.#nowMs + delayMs, callback };
    this.#timers.splice(this.#timers.findLastIndex(({ atMs }) => atMs <= timer.atMs) + 1, 0, timer);
    return () => void (this.#timers = this.#timers.filter((other) => other !== timer));
  }

  async advance(durationMs: number): Promise<void> {
    const endMs = this.#nowMs + durationMs;
    for (;;) {
      for (let turn = 0; turn < MICROTASK_TURNS; turn++) await null;
      if (!(this.#timers[0]?.atMs <= endMs)) break;
      const { atMs, callback } = this.#timers.shift()!;
      this.#nowMs = Math.max(this.#nowMs, atMs);
      callback();
    }
    this.#nowMs = Math.max(this.#nowMs, endMs);
  }

  /** Time passes and no timer fires, as in a process that is frozen. */
  stall(durationMs: number): void {
    this.#nowMs += durationMs;
  }
}
