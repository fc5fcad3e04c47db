const WINDOW_MS = 2000;
const MIN_SAMPLES = 8;
const MAX_SAMPLES = 128;
/** The slowest twentieth is not waited for. */
const PERCENTILE = 0.95;
/** Nor is anything this far beyond what is usual now: that is a stall, and no margin would have covered it. */
const MAX_SPREAD_MS = 120;

/** Recent one-way delays. They include the unknown difference between the two ends' clocks, which is wanted too. */
export class Delays {
  /** A delay that nearly all of them are within. */
  highMs = 0;
  /** How much one usually differs from the next. It stays under a tick, since late packets come in a bunch. */
  jitterMs = 0;
  readonly #timesMs: number[] = [];
  readonly #delaysMs: number[] = [];
  #skipped = 0;
  readonly #scratch = new Float64Array(MAX_SAMPLES);

  add(nowMs: number, delayMs: number): void {
    const times = this.#timesMs, delays = this.#delaysMs;
    times.push(nowMs);
    delays.push(delayMs);
    while (times.length > MAX_SAMPLES || (times.length > MIN_SAMPLES && nowMs - times[0] > WINDOW_MS)) {
      times.shift();
      delays.shift();
    }
    const { length } = delays;
    // Sorting for each sample would be much of an idle client's work, and one among the usual changes little.
    if (length > MIN_SAMPLES && delayMs <= this.highMs && ++this.#skipped % 8 !== 0) return;
    const usualMs = this.#percentile(Math.min(length, MIN_SAMPLES), 0.5, (i) => delays[length - 1 - i]);
    this.highMs = Math.min(this.#percentile(length, PERCENTILE, (i) => delays[i]), usualMs + MAX_SPREAD_MS);
    if (length > 1) this.jitterMs = this.#percentile(length - 1, 0.5, (i) => Math.abs(delays[i + 1] - delays[i]));
  }

  /** About how far they range to either side: half the span of all but the fastest and the slowest tenth. */
  get spreadMs(): number {
    const delays = this.#delaysMs;
    const [low, high] = [0.1, 0.9].map((fraction) => this.#percentile(delays.length, fraction, (i) => delays[i]));
    return delays.length > 1 ? (high - low) / 2 : 0;
  }

  #percentile(count: number, fraction: number, valueAt: (index: number) => number): number {
    const values = this.#scratch.subarray(0, count);
    for (let i = 0; i < count; i++) values[i] = valueAt(i);
    return values.sort()[Math.ceil(count * fraction) - 1];
  }
}
