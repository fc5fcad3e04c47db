import type { Cancel, Clock } from "../../shared/clock.ts";

/** One direction. Each message waits for its own delay, and for all before it. */
export class DelayLine {
  readonly #clock: Clock;
  readonly waiting: { dueMs: number; deliver: () => void }[] = [];
  #cancel: Cancel | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  push(delayMs: number, deliver: () => void): void {
    this.waiting.push({ dueMs: this.#clock.now() + delayMs, deliver });
    if (this.#cancel === undefined) this.#drain();
  }

  clear(): void {
    this.#cancel?.();
    this.#cancel = undefined;
    this.waiting.length = 0;
  }

  flush(): void {
    const waiting = [...this.waiting];
    this.clear();
    for (const { deliver } of waiting) deliver();
  }

  #drain(): void {
    this.#cancel = () => {};
    while (this.waiting[0]?.dueMs <= this.#clock.now()) this.waiting.shift()!.deliver();
    const next = this.waiting[0];
    this.#cancel = next && this.#clock.after(next.dueMs - this.#clock.now() + 1e-6, () => this.#drain());
  }
}
