// The watchdog's thread. It ends a sim that is stuck, after setting aside the world that it is stuck in.
import process from "node:process";
import { delay, systemClock } from "../../shared/clock.ts";
import { RedisBus } from "../../shared/service/bus/redis_bus.ts";
import { createLog } from "../log.ts";
import { Progress } from "./progress.ts";
import type { WatchdogSettings } from "./watchdog.ts";

const POLL_MS = 200;
/** Well within the lease, so that no other sim takes the world up and hangs too. */
const SUSPECT_MS = 600;
/** How long a mark outlasts the limit, to leave time for the final one. */
const SPARE_MS = 5000;
/** A game may build its first worlds slowly. */
const START_LIMIT_MS = 300_000, DEV_START_LIMIT_MS = 30_000;

let hasStarted = false;

self.addEventListener("message", (event) => {
  const { data } = event as MessageEvent<WatchdogSettings | "started">;
  if (data === "started") hasStarted = true;
  else void watch(data);
});

async function watch({ buffer, limitMs, registry, isDev, logLevel }: WatchdogSettings): Promise<void> {
  const [progress, log] = [new Progress(buffer), createLog(logLevel)];
  const setAside = async (world: string, forMs: number): Promise<void> => {
    if (world === "" || registry === undefined) return;
    const { redis, game, version } = registry;
    try {
      const bus = await RedisBus.connect(redis, { info() {}, warn() {}, error() {} });
      await bus.registry.setAside({ game, world }, version, forMs).finally(() => bus.close());
    } catch (error) {
      log.error({ world, cause: (error as Error).message }, "the watchdog cannot reach Redis");
    }
  };
  // Polls are counted, and not time, so that a process that was frozen whole has not hung.
  const staysAt = async (count: number, ms: number): Promise<boolean> => {
    for (let left = ms; left > 0 && progress.count === count; left -= POLL_MS) await delay(systemClock, POLL_MS);
    return progress.count === count;
  };
  self.postMessage("watching");
  for (;;) {
    const { count } = progress;
    if (!await staysAt(count, SUSPECT_MS)) continue;
    const { world, step } = progress.place;
    const mostMs = hasStarted ? limitMs : Math.max(limitMs, isDev ? DEV_START_LIMIT_MS : START_LIMIT_MS);
    const where = world === "" ? {} : { world, system: step };
    log.info(where, "the sim is held up");
    await setAside(world, mostMs + SPARE_MS);
    if (!await staysAt(count, mostMs - SUSPECT_MS)) {
      await setAside(world, 0);
      continue;
    }
    const cause = world === "" ? " outside any system or hook" : registry ? ", so its world is set aside" : "";
    if (!isDev) log.error({ ...where, seconds: mostMs / 1000 }, `the sim has hung${cause}`);
    else {
      const culprit = world === "" ? "code outside any system or hook" : `${step}, in the world ${world},`;
      console.error(
        `The game has hung: ${culprit} has run for ${mostMs / 1000} s. To allow more, set WATCHDOG_SECONDS.`,
      );
    }
    await setAside(world, Infinity);
    // From a worker, `Deno.exit` would end the worker alone.
    process.kill(process.pid, "SIGKILL");
  }
}
