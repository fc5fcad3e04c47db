import { CloseCode } from "../../proto/close_code.ts";
import type { Cancel, Clock } from "../../shared/clock.ts";

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 4000;

/** What another try may get past. Any other close would only happen again. */
const PASSING: readonly number[] = [
  CloseCode.Lost,
  CloseCode.ShuttingDown,
  CloseCode.Unavailable,
  CloseCode.UnknownWorld,
  CloseCode.WorldLost,
  CloseCode.TimedOut,
];

export interface BackoffSettings {
  readonly clock: Clock;
  readonly random: () => number;
  readonly reconnectSeconds: number;
}

/** Decides whether and when to connect again. Each delay is random, so that a gateway's clients do not return as one. */
export class Backoff {
  cancel: Cancel = () => {};
  readonly #settings: BackoffSettings;
  #failureCount = 0;
  #downSinceMs = 0;

  constructor(settings: BackoffSettings) {
    this.#settings = settings;
  }

  succeeded(): void {
    this.#failureCount = 0;
  }

  /** Returns whether it will call `retry`. */
  failed(code: number, retry: () => void): boolean {
    const { clock, random, reconnectSeconds } = this.#settings;
    if (this.#failureCount === 0) this.#downSinceMs = clock.now();
    if (!PASSING.includes(code) || clock.now() - this.#downSinceMs >= reconnectSeconds * 1000) return false;
    this.cancel = clock.after(random() * Math.min(LONGEST_DELAY_MS, FIRST_DELAY_MS * 2 ** this.#failureCount++), retry);
    return true;
  }
}
