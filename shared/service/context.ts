import type { Clock } from "../clock.ts";
import type { Bus } from "./bus/bus.ts";
import type { Log } from "./log.ts";
import type { Metrics } from "./metrics.ts";

/** All that a service is handed of the outside world. */
export interface ServiceContext {
  /** Names this run of the service on the bus. It must never have been used before. */
  readonly id: string;
  readonly bus: Bus;
  readonly clock: Clock;
  readonly log: Log;
  /** Without it, nothing is timed. */
  readonly metrics?: Metrics;
}
