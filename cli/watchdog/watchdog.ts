import { every, systemClock } from "../../shared/clock.ts";
import type { RedisAddress } from "../../shared/service/bus/redis_connection.ts";
import type { Watchdog } from "../../sim/world/step_timer.ts";
import { Progress } from "./progress.ts";

export const DEFAULT_WATCHDOG_SECONDS = 10;
const BEAT_MS = 100;

export interface WatchdogSettings {
  readonly buffer: SharedArrayBuffer;
  readonly game: string;
  readonly version: number;
  readonly limitMs: number;
  readonly redis: RedisAddress;
  readonly logLevel: string | undefined;
}

/** Resolves once a thread of its own is watching this one. Call `started` when the sim has its first worlds. */
export async function startWatchdog(
  resources: AsyncDisposableStack,
  settings: Omit<WatchdogSettings, "buffer">,
): Promise<Watchdog & { started(): void }> {
  const progress = new Progress();
  const worker = resources.adopt(
    new Worker(new URL("./worker.ts", import.meta.url), { type: "module" }),
    (worker) => worker.terminate(),
  );
  resources.defer(every(systemClock, BEAT_MS, () => progress.beat()));
  worker.postMessage({ ...settings, buffer: progress.buffer });
  await new Promise((resolve) => worker.addEventListener("message", resolve, { once: true }));
  return { enter: (world, step) => progress.enter(world, step), started: () => worker.postMessage("started") };
}
