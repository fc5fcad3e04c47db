import { SetupError } from "../../shared/service/setup_error.ts";
import { GameFolder } from "../game_folder.ts";
import { createLog } from "../log.ts";
import { connectRedis, redisAddressOf, startSim, stopRequested } from "../services.ts";
import type { Settings } from "../settings.ts";
import { DEFAULT_WATCHDOG_SECONDS, startWatchdog } from "../watchdog/watchdog.ts";

export async function sim(
  game: string | undefined,
  settings: Settings,
  { record }: { readonly record?: string },
): Promise<void> {
  if (settings.INSPECTOR_TOKEN !== undefined && settings.ADMIN_PORT === undefined) {
    throw new SetupError("The inspector is served on the admin port: set --admin-port or ADMIN_PORT too.");
  }
  const server = await new GameFolder(game).loadServer();
  const stopped = stopRequested();
  const log = createLog(settings.LOG_LEVEL);
  await using resources = new AsyncDisposableStack();
  const bus = await connectRedis(resources, settings, log);
  const { WATCHDOG_SECONDS: seconds = DEFAULT_WATCHDOG_SECONDS, LOG_LEVEL: logLevel } = settings;
  const watchdog = seconds === 0 ? undefined : await startWatchdog(resources, {
    ...{ game: server.game.name, version: server.version, limitMs: seconds * 1000, logLevel },
    redis: redisAddressOf(settings),
  });
  await startSim({ resources, settings, bus, log, watchdog }, server, "handOver", record);
  watchdog?.started();
  await stopped;
}
