import { every, systemClock } from "../../shared/clock.ts";
import type { RedisAddress } from "../../shared/service/bus/redis_connection.ts";
import type { Watchdog } from "../../sim/world/step_timer.ts";
import type { Settings } from "../settings.ts";
import { Progress } from "./progress.ts";

const DEFAULT_WATCHDOG_SECONDS = 10;
const BEAT_MS = 200;

export interface WatchdogSettings {
  readonly buffer: SharedArrayBuffer;
  readonly limitMs: number;
  /** Without it, no world can be set aside. */
  readonly registry?: { readonly redis: RedisAddress; readonly game: string; readonly version: number };
  /** It then waits less for a start, and writes for a person. */
  readonly isDev?: boolean;
  readonly logLevel: string | undefined;
}

/** Resolves once a thread of its own is watching this one, unless the settings turn that off. Call `started` when the sim has its first worlds. */
export async function startWatchdog(
  resources: AsyncDisposableStack,
  { WATCHDOG_SECONDS: seconds = DEFAULT_WATCHDOG_SECONDS, LOG_LEVEL: logLevel }: Pick<
    Settings,
    "WATCHDOG_SECONDS" | "LOG_LEVEL"
  >,
  place: Pick<WatchdogSettings, "registry" | "isDev">,
): Promise<Watchdog & { started(): void } | undefined> {
  if (seconds === 0) return undefined;
  const progress = new Progress();
  const worker = resources.adopt(
    new Worker(new URL("./worker.ts", import.meta.url), { type: "module" }),
    (worker) => worker.terminate(),
  );
  resources.defer(every(systemClock, BEAT_MS, () => progress.beat()));
  const settings: WatchdogSettings = {
    buffer: progress.buffer,
    limitMs: seconds * 1000,
    ...place,
    logLevel,
  };
  worker.postMessage(settings);
  await new Promise((resolve) => worker.addEventListener("message", resolve, { once: true }));
  return { enter: (world, step) => progress.enter(world, step), started: () => worker.postMessage("started") };
}
