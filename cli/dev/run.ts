import { basename } from "node:path";
import { Hono } from "hono";
import { systemClock } from "../../shared/clock.ts";
import type { Bus } from "../../shared/service/bus/bus.ts";
import { InProcessBus } from "../../shared/service/bus/in_process_bus.ts";
import type { Log } from "../../shared/service/log.ts";
import { SetupError } from "../../shared/service/setup_error.ts";
import { accessFrom } from "../access.ts";
import { GameFolder, GameMistake } from "../game_folder.ts";
import { gameRoutes } from "../game_routes.ts";
import { inspectorRoutes } from "../inspector/routes.ts";
import { createLog } from "../log.ts";
import { findRedisProgram, startPrivateRedis } from "../private_redis.ts";
import { connectRedis, createAdmin, serveAdmin, startGateway, startSim, stopRequested } from "../services.ts";
import type { Settings } from "../settings.ts";
import { RELOAD_TAG, reloadRoutes } from "./reload.ts";

export const MISTAKE_EXIT_CODE = 3;

const NO_PAGE = "<!DOCTYPE html><p>The game is running. Its folder has no index.html and main.ts to serve here.</p>";

export interface DevFlags {
  readonly record?: string;
  readonly watch: boolean;
  /** Whether `dev` started this process, and will start another. */
  readonly supervised?: boolean;
}

/** Runs a sim, a gateway and the page in this process, until it is asked to stop. */
export async function runOnce(game: string | undefined, settings: Settings, flags: DevFlags): Promise<void> {
  try {
    await run(new GameFolder(game), settings, flags);
  } catch (error) {
    if (!flags.supervised || (error instanceof SetupError && !(error instanceof GameMistake))) throw error;
    console.error(error instanceof GameMistake ? error.message : error);
    Deno.exitCode = MISTAKE_EXIT_CODE;
  }
}

async function run(folder: GameFolder, settings: Settings, { record, supervised }: DevFlags): Promise<void> {
  const { isLocal, allowAnonymous, secret, jwksUrl } = accessFrom(settings);
  const server = await folder.loadServer();
  // Only users have saves, and nobody should need tokens to try them.
  const takesUserIds = server.saves !== undefined && isLocal && (secret ?? jwksUrl) === undefined;
  // So that a login route works with nothing set up. Its tokens last until the next change.
  if (server.hooks.routes && (secret ?? jwksUrl) === undefined) {
    settings = { ...settings, JWT_SECRET: crypto.randomUUID(), ALLOW_ANONYMOUS: allowAnonymous };
  }
  if ("QuicEndpoint" in Deno) settings = { WEBTRANSPORT_PORT: 0, ...settings };
  // Its input ends when its supervisor wants it gone, or is gone itself.
  const stopped = Promise.race([
    stopRequested(),
    ...supervised ? [Deno.stdin.readable.pipeTo(new WritableStream())] : [],
  ]);
  const log = createLog(settings.LOG_LEVEL ?? "warn", true);
  await using resources = new AsyncDisposableStack();
  const page = folder.hasPage ? await folder.buildPage({ withSourceMap: true }) : { html: NO_PAGE };
  const [bus, busName] = await chooseBus(resources, settings, log);
  const surroundings = { resources, settings, bus, log, takesUserIds, admin: await createAdmin(settings, bus) };
  // The next run may be of other code, so only a persistent world is kept for it.
  const sim = await startSim(surroundings, server, "close", record);
  await serveAdmin(surroundings, sim, sim.inspector);
  const routes = new Hono().route("/", reloadRoutes());
  if (server.hooks.routes) routes.route("/", gameRoutes(sim.routes));
  const inspects = isLocal || settings.INSPECTOR_TOKEN !== undefined;
  if (inspects) routes.route("/", inspectorRoutes(sim.inspector, settings.INSPECTOR_TOKEN));
  const { url } = await startGateway(
    surroundings,
    { ...page, routes, html: page.html + (supervised ? RELOAD_TAG : "") },
  );
  console.log(`Running ${server.game.name} on ${busName}.\nOpen ${url} (Ctrl-C stops it)`);
  if (inspects) console.log(`Look inside at ${url}inspector`);
  if (takesUserIds) {
    console.log('Only users are saved. Here, connect(url, game, { auth: "ada" }) plays as the user ada.');
  }
  await stopped;
  // Ctrl-C ends a private Redis at the same moment, which is no outage to report, nor one to wait out.
  log.level = settings.REDIS_URL ? "error" : "silent";
  if (!settings.REDIS_URL) await bus.close();
}

async function chooseBus(resources: AsyncDisposableStack, settings: Settings, log: Log): Promise<[Bus, string]> {
  if (settings.REDIS_URL) {
    return [await connectRedis(resources, settings, log), `Redis at ${new URL(settings.REDIS_URL).host}`];
  }
  const program = findRedisProgram();
  if (program === undefined) {
    const bus = resources.adopt(new InProcessBus(systemClock), (bus) => bus.close());
    return [bus, "the in-process bus (REDIS_URL is not set, and no redis-server or valkey-server is on PATH)"];
  }
  const { url, port } = resources.use(await startPrivateRedis(program));
  return [
    await connectRedis(resources, { REDIS_URL: url }, log, true),
    `a private ${basename(program)} (port ${port})`,
  ];
}
