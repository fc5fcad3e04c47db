import { Delays } from "./delays.ts";
import { SteeredClock } from "./steered_clock.ts";

const MAX_BEHIND_MS = 250;
const MAX_AHEAD_MS = 150;
const MARGIN_MS = 2;

/** Runs behind the ticks that arrive, by the time between sends and by their jitter, so that there is always one to move toward. */
export class InterpolationClock {
  readonly delays = new Delays();
  readonly #periodMs: number;
  readonly #clock: SteeredClock;
  #latest = -Infinity;
  #notedTick = -1;

  constructor(periodMs: number) {
    this.#periodMs = periodMs;
    this.#clock = new SteeredClock(periodMs, MAX_BEHIND_MS, MAX_AHEAD_MS);
  }

  /** `tick` is the last of the `count` that are sent together. */
  noteTick(nowMs: number, tick: number, count: number): void {
    const { delays } = this;
    if (tick === this.#notedTick) return;
    this.#notedTick = tick;
    if (this.#latest === -Infinity) this.#latest = tick - count + 1;
    delays.add(nowMs, nowMs - tick * this.#periodMs);
    this.#clock.steer(nowMs, delays.highMs + delays.jitterMs / 2 + count * this.#periodMs + MARGIN_MS);
  }

  /** In ticks, between `least` and `most`. It never goes back: where it would, it waits. */
  read(nowMs: number, least: number, most: number): number {
    return this.#latest = Math.max(this.#latest, least, Math.min(this.#clock.read(nowMs), most));
  }
}
