import type { ServiceContext } from "../shared/service/context.ts";

const REPORT_MS = 10_000;
/** Less than this is a hiccup. */
const LEAST_LOST_SHARE = 0.02;

/** Adds up the time that a sim's ticks could not keep up with, and says so. */
export class Overload {
  readonly #context: ServiceContext;
  #lostMs = 0;
  #lastReport: { readonly atMs: number; readonly lostMs: number };

  constructor(context: ServiceContext) {
    this.#context = context;
    this.#lastReport = { atMs: context.clock.now(), lostMs: 0 };
    context.metrics?.counter("lost_seconds_total", "Time by which the worlds have run slow", () => this.#lostMs / 1000);
  }

  /** Call it on every tick. */
  note(lostMs: number): void {
    const { clock, log } = this.#context;
    const elapsedMs = clock.now() - this.#lastReport.atMs;
    this.#lostMs += lostMs;
    if (elapsedMs < REPORT_MS) return;
    const lostShare = (this.#lostMs - this.#lastReport.lostMs) / elapsedMs;
    this.#lastReport = { atMs: clock.now(), lostMs: this.#lostMs };
    if (lostShare < LEAST_LOST_SHARE) return;
    log.warn({ speed: Number((1 - lostShare).toFixed(2)) }, "the sim cannot keep up, so its worlds run slow");
  }
}
