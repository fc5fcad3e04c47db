import { delay, systemClock } from "../../shared/clock.ts";
import { InProcessBus } from "../../shared/service/bus/in_process_bus.ts";
import { SetupError } from "../../shared/service/setup_error.ts";
import { accessFrom } from "../access.ts";
import { GameFolder } from "../game_folder.ts";
import { gameRoutes } from "../game_routes.ts";
import { createLog } from "../log.ts";
import { checkPageFlags, type PageFlags, preparePage } from "../page.ts";
import {
  checkInspector,
  connectRedis,
  createAdmin,
  redisAddressOf,
  serveAdmin,
  startGateway,
  startSim,
  stopRequested,
} from "../services.ts";
import type { Settings } from "../settings.ts";
import { startWatchdog } from "../watchdog/watchdog.ts";

/** For what the sim says last to cross the bus, before the sockets close. */
const LAST_ENTRY_MS = 100;

/** A sim and a gateway in one process, for production. */
export async function start(
  game: string | undefined,
  settings: Settings,
  flags: PageFlags & { readonly record?: string },
): Promise<void> {
  const { secret, jwksUrl } = accessFrom(settings);
  checkInspector(settings);
  checkPageFlags(flags);
  // Before the game's server is loaded, so that none of its code can start a program.
  const page = await preparePage(game, flags);
  const server = await new GameFolder(game).loadServer();
  const redis = settings.REDIS_URL === undefined ? undefined : redisAddressOf(settings);
  const persistent = server.worlds.all.find(({ persistent }) => persistent);
  if (persistent && !redis && !server.saves?.keepsWorlds) {
    throw new SetupError(
      `World ${persistent.pattern} is persistent, and without Redis it would end with this process: set --redis-url or REDIS_URL.`,
    );
  }

  const stopped = stopRequested();
  const log = createLog(settings.LOG_LEVEL);
  await using resources = new AsyncDisposableStack();
  const bus = redis
    ? await connectRedis(resources, settings, log)
    : resources.adopt(new InProcessBus(systemClock), (bus) => bus.close());
  const fleeting = persistent ? "the worlds that are not persistent" : "the worlds";
  if (!redis) log.info({}, `REDIS_URL is not set, so ${fleeting} end with this process`);
  if (server.saves && (secret ?? jwksUrl) === undefined) {
    log.warn({}, "every player is anonymous, so nobody can be saved: set JWT_SECRET or JWKS_URL");
  }
  const registry = redis && { redis, game: server.game.name, version: server.version };
  const watchdog = await startWatchdog(resources, settings, { registry });
  const surroundings = { resources, settings, bus, log, watchdog, admin: await createAdmin(settings, bus) };
  const ending = redis ? "handOver" : "close";
  const sim = await startSim(surroundings, server, ending, flags.record);
  watchdog?.started();
  const routes = server.hooks.routes && gameRoutes(sim.routes);
  const { url, health } = await startGateway(surroundings, { ...page, routes }, sim);
  await serveAdmin(surroundings, health, sim.inspector);
  log.info({ url }, "listening");

  await stopped;
  // The sockets outlast the sim, so that a match can be played out, and what `onLeave` sends arrives.
  await sim.stop(ending);
  await delay(systemClock, LAST_ENTRY_MS);
}
