import { GameFolder } from "../game_folder.ts";
import { createLog } from "../log.ts";
import {
  checkInspector,
  connectRedis,
  createAdmin,
  redisAddressOf,
  serveAdmin,
  serveRoutes,
  startSim,
  stopRequested,
} from "../services.ts";
import type { Settings } from "../settings.ts";
import { startWatchdog } from "../watchdog/watchdog.ts";

export async function sim(
  game: string | undefined,
  settings: Settings,
  { record }: { readonly record?: string },
): Promise<void> {
  checkInspector(settings);
  const server = await new GameFolder(game).loadServer();
  const stopped = stopRequested();
  const log = createLog(settings.LOG_LEVEL);
  await using resources = new AsyncDisposableStack();
  const bus = await connectRedis(resources, settings, log);
  const registry = { redis: redisAddressOf(settings), game: server.game.name, version: server.version };
  const watchdog = await startWatchdog(resources, settings, { registry });
  const surroundings = { resources, settings, bus, log, watchdog, admin: await createAdmin(settings, bus) };
  const sim = await startSim(surroundings, server, "handOver", record);
  await serveAdmin(surroundings, sim, sim.inspector);
  await serveRoutes(surroundings, server, sim);
  watchdog?.started();
  await stopped;
}
