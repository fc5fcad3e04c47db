import { clamp } from "../../proto/fields/operations.ts";

/** It runs at most this much faster or slower than real time. */
const MAX_STEER = 0.1;

/**
 * Counts ticks, and is steered toward a target. A target is an offset: the local time at which it would read zero.
 * Its reading is a function of the time alone, so it does not depend on how often it is read.
 */
export class SteeredClock {
  readonly #periodMs: number;
  readonly #maxBehindMs: number;
  readonly #maxAheadMs: number;
  #sinceMs = 0;
  #offsetMs = NaN;
  #targetMs = NaN;

  /** Further behind or ahead of its target than these, it jumps. */
  constructor(periodMs: number, maxBehindMs: number, maxAheadMs: number) {
    this.#periodMs = periodMs;
    this.#maxBehindMs = maxBehindMs;
    this.#maxAheadMs = maxAheadMs;
  }

  /** In ticks. NaN until it is first steered. */
  read(nowMs: number): number {
    return (nowMs - this.#offsetAt(nowMs)) / this.#periodMs;
  }

  /** The local time at which it will read `ticks`, unless it is steered meanwhile. */
  timeOf(ticks: number): number {
    const onTargetMs = ticks * this.#periodMs + this.#targetMs;
    if (this.#offsetAt(onTargetMs) === this.#targetMs) return onTargetMs;
    const steer = Math.sign(this.#targetMs - this.#offsetMs) * MAX_STEER;
    return (ticks * this.#periodMs + this.#offsetMs - steer * this.#sinceMs) / (1 - steer);
  }

  steer(nowMs: number, targetMs: number): void {
    const offsetMs = this.#offsetAt(nowMs);
    const near = offsetMs - targetMs <= this.#maxBehindMs && targetMs - offsetMs <= this.#maxAheadMs;
    this.#offsetMs = near ? offsetMs : targetMs;
    this.#targetMs = targetMs;
    this.#sinceMs = nowMs;
  }

  /** Makes it read at least `ticks` now. */
  skipTo(nowMs: number, ticks: number): void {
    this.#offsetMs = Math.min(this.#offsetAt(nowMs), nowMs - ticks * this.#periodMs);
    this.#targetMs = Math.min(this.#targetMs, this.#offsetMs);
    this.#sinceMs = nowMs;
  }

  #offsetAt(nowMs: number): number {
    const reachMs = MAX_STEER * Math.max(0, nowMs - this.#sinceMs);
    return clamp(this.#targetMs, this.#offsetMs - reachMs, this.#offsetMs + reachMs);
  }
}
