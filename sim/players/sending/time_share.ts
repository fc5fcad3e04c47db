/** Of the sim's time: the share that one client's messages may take, and likewise its view states. */
export const CLIENT_SHARE = 0.05;
/** So that a pause that is no client's fault, such as a collection, is not held against one. */
const BURST_MS = 100;
const MOST_CHARGED_MS = 50;

/** The time that one client may still cost the sim. It is earned tick by tick, and may be overdrawn. */
export class TimeShare {
  readonly #msPerTick: number;
  #leftMs = BURST_MS;

  constructor(tickRate: number) {
    this.#msPerTick = CLIENT_SHARE * 1000 / tickRate;
  }

  get isOverdrawn(): boolean {
    return this.#leftMs < 0;
  }

  earnTick(): void {
    this.#leftMs = Math.min(BURST_MS, this.#leftMs + this.#msPerTick);
  }

  /** One long wait never overdraws an account that was nearly full, since the whole process may have been held up. */
  spend(ms: number): void {
    this.#leftMs -= this.#leftMs > MOST_CHARGED_MS ? Math.min(ms, MOST_CHARGED_MS) : ms;
  }
}
