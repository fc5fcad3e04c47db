import type { ServiceContext } from "../shared/service/context.ts";
import type { StepTimer } from "./world/step_timer.ts";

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
  note(lostMs: number, worlds: ReadonlyMap<string, { readonly host: { readonly timer: StepTimer } }>): void {
    const { clock, log } = this.#context;
    const elapsedMs = clock.now() - this.#lastReport.atMs;
    this.#lostMs += lostMs;
    if (elapsedMs < REPORT_MS) return;
    const lostShare = (this.#lostMs - this.#lastReport.lostMs) / elapsedMs;
    this.#lastReport = { atMs: clock.now(), lostMs: this.#lostMs };
    const costliest = takeCostliest(Array.from(worlds, ([name, { host }]) => [name, host.timer.spentMs]));
    if (lostShare < LEAST_LOST_SHARE) return;
    const speed = Number((1 - lostShare).toFixed(2));
    log.warn({ speed, ...costliest }, "the sim cannot keep up, so its worlds run slow");
  }
}

/** The world that took the most time, and its costliest system or hook. It empties the counts. */
function takeCostliest(worlds: readonly [string, Map<string, number>][]): { world?: string; system?: string } {
  let costliest = {}, mostMs = 0;
  for (const [world, spentMs] of worlds) {
    const totalMs = spentMs.values().reduce((sum, ms) => sum + ms, 0);
    if (totalMs > mostMs) {
      [costliest, mostMs] = [{ world, system: [...spentMs].sort((a, b) => b[1] - a[1])[0][0] }, totalMs];
    }
    spentMs.clear();
  }
  return costliest;
}
