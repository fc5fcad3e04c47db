import type { Clock } from "../../shared/clock.ts";

/** Is told what a sim is about to run, so that it can say where the sim hung. */
export interface Watchdog {
  /** With no world, the sim has come out of the game's code. */
  enter(world: string | undefined, step: string): void;
}

/** Times the steps of one world's work, which are its systems and hooks, and tells the watchdog of each. */
export class StepTimer {
  /** By step, since it was last emptied. */
  readonly spentMs = new Map<string, number>();
  readonly #world: string;
  readonly #clock: Clock;
  readonly #watchdog: Watchdog | undefined;
  #step: string | undefined;
  #sinceMs = 0;

  constructor(world: string, clock: Clock, watchdog: Watchdog | undefined) {
    this.#world = world;
    this.#clock = clock;
    this.#watchdog = watchdog;
  }

  /** Ends the step that was running, and returns how long that took. */
  begin(step: string | undefined): number {
    const nowMs = this.#clock.now(), ms = nowMs - this.#sinceMs;
    if (this.#step !== undefined) this.spentMs.set(this.#step, (this.spentMs.get(this.#step) ?? 0) + ms);
    this.#step = step;
    this.#sinceMs = nowMs;
    this.#watchdog?.enter(step === undefined ? undefined : this.#world, step ?? "");
    return ms;
  }

  run<Result>(step: string, action: () => Result): Result {
    const outer = this.#step;
    this.begin(step);
    try {
      return action();
    } finally {
      this.begin(outer);
    }
  }
}
