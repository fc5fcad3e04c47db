/** How much unspent budget may be saved up, and how much overspending is remembered. */
const MOST_CREDIT_SECONDS = 0.25;
const MOST_DEBT_SECONDS = 4;
/** Two rounds of a pacer's reviews. */
const WINDOW_TICKS = 16;
// Updates may take this share of the budget, which leaves the rest for what enters view. Changing an entity's rate costs
// as much as many updates, so the band is wide and the way back is slow.
const MOST_SHARE = 0.75, AIMED_SHARE = 0.6, LEAST_SHARE = 0.4;
const LARGEST_RISE = 2, FALL = 0.25;
/** Enough to put all that has the usual importance on the slowest chain. */
const MOST_STRAIN = 9;

/** One viewer's bytes: how many it may still spend on new things, and how much slower its updates must come. */
export class Budget {
  /** Each whole unit halves the rates. */
  strain = 0;
  /** How many entities may yet enter, or speed up, on this tick. */
  allowance = 0;
  readonly #tickRate: number;
  #credit: number;
  #bytesPerArrival = 64;
  #windowTicks = 0;
  #windowBytes = 0;

  constructor(public bytesPerSecond: number, tickRate: number) {
    this.#tickRate = tickRate;
    this.#credit = MOST_CREDIT_SECONDS * bytesPerSecond;
  }

  beginTick(): void {
    const { bytesPerSecond } = this;
    this.#credit = Math.min(this.#credit + bytesPerSecond / this.#tickRate, MOST_CREDIT_SECONDS * bytesPerSecond);
    this.allowance = Math.max(0, Math.ceil(this.#credit / this.#bytesPerArrival));
  }

  /** Takes a packet's size, and how much of it was for how many joins and switches. */
  spend(bytes: number, arrivalBytes: number, arrivalCount: number): void {
    this.#credit = Math.max(this.#credit - bytes, -MOST_DEBT_SECONDS * this.bytesPerSecond);
    if (arrivalCount > 0) this.#bytesPerArrival += (arrivalBytes / arrivalCount - this.#bytesPerArrival) / 8;
    if (++this.#windowTicks > 0) this.#windowBytes += bytes - arrivalBytes;
    if (this.#windowTicks === WINDOW_TICKS) this.#adjust();
  }

  #adjust(): void {
    const share = this.#windowBytes / WINDOW_TICKS * this.#tickRate / this.bytesPerSecond;
    this.#windowTicks = this.#windowBytes = 0;
    if (share > MOST_SHARE) {
      this.strain = Math.min(MOST_STRAIN, this.strain + Math.min(LARGEST_RISE, Math.log2(share / AIMED_SHARE)));
      // It takes a while to show.
      this.#windowTicks = -WINDOW_TICKS / 2;
    } else if (share < LEAST_SHARE && this.#credit > 0) this.strain = Math.max(0, this.strain - FALL);
  }
}
