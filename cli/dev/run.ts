import { basename, join } from "node:path";
import { every, systemClock } from "../../shared/clock.ts";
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
import { startWatchdog } from "../watchdog/watchdog.ts";
import { hintAtViewRadius, Problems } from "./problems.ts";
import { pageHelper } from "./reload.ts";

/** Of a supervised run whose settings or surroundings are at fault, and not the game's code. */
export const SETUP_EXIT_CODE = 4;
export const REDIS_PID_FILE = "redis.pid";

const WATCHDOG_SECONDS = 5;
const HINT_INTERVAL_MS = 2000;

const NO_PAGE = "<!DOCTYPE html><p>The game is running. Its folder has no index.html and main.ts to serve here.</p>";

export interface DevFlags {
  readonly record?: string;
  readonly watch: boolean;
  /** If `dev` started this process, and will start another: a folder that it removes after this one. */
  readonly supervised?: string;
  /** With that: the game's folder. This process might choose another, while a file is missing there. */
  readonly gameFolder?: string;
}

/** Runs a sim, a gateway and the page in this process, until it is asked to stop. */
export async function runOnce(game: string | undefined, settings: Settings, flags: DevFlags): Promise<void> {
  try {
    await run(new GameFolder(flags.gameFolder ?? game), settings, flags);
  } catch (error) {
    if (!flags.supervised || !(error instanceof SetupError) || error instanceof GameMistake) throw error;
    console.error(error.message);
    Deno.exitCode = SETUP_EXIT_CODE;
  }
}

async function run(folder: GameFolder, settings: Settings, { record, supervised }: DevFlags): Promise<void> {
  const { isLocal, allowAnonymous, secret, jwksUrl } = accessFrom(settings);
  await using resources = new AsyncDisposableStack();
  const watchdog = supervised
    ? await startWatchdog(resources, { WATCHDOG_SECONDS: settings.WATCHDOG_SECONDS ?? WATCHDOG_SECONDS }, {
      isDev: true,
    })
    : undefined;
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
  const problems = new Problems();
  const page = folder.hasPage ? await folder.buildPage({ withSourceMap: true }) : { html: NO_PAGE };
  const [bus, busName] = await chooseBus(resources, settings, log, supervised);
  const surroundings = {
    resources,
    settings,
    bus,
    log: problems.watching(log),
    watchdog,
    takesUserIds,
    admin: await createAdmin(settings, bus),
  };
  // The next run may be of other code, so only a persistent world is kept for it.
  const sim = await startSim(surroundings, server, "close", record);
  await serveAdmin(surroundings, sim, sim.inspector);
  watchdog?.started();
  const stopHinting = every(systemClock, HINT_INTERVAL_MS, () => {
    const hint = sim.worlds.values().map(hintAtViewRadius).find(Boolean);
    if (hint) stopHinting(), console.log(hint), problems.add(hint);
  });
  resources.defer(stopHinting);
  const { routes, tag } = pageHelper(isLocal ? problems.texts : []);
  if (server.hooks.routes) routes.route("/", gameRoutes(sim.routes));
  const inspects = isLocal || settings.INSPECTOR_TOKEN !== undefined;
  if (inspects) routes.route("/", inspectorRoutes(sim.inspector, settings.INSPECTOR_TOKEN));
  const { url } = await startGateway(
    surroundings,
    { ...page, routes, html: page.html + (supervised ? tag : "") },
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

async function chooseBus(
  resources: AsyncDisposableStack,
  settings: Settings,
  log: Log,
  runFolder: string | undefined,
): Promise<[Bus, string]> {
  if (settings.REDIS_URL) {
    return [await connectRedis(resources, settings, log), `Redis at ${new URL(settings.REDIS_URL).host}`];
  }
  const program = findRedisProgram();
  if (program === undefined) {
    const bus = resources.adopt(new InProcessBus(systemClock), (bus) => bus.close());
    return [bus, "the in-process bus (REDIS_URL is not set, and no redis-server or valkey-server is on PATH)"];
  }
  const pidSetting = runFolder ? [`pidfile ${JSON.stringify(join(runFolder, REDIS_PID_FILE))}`] : [];
  const { url, port } = resources.use(await startPrivateRedis(program, { parent: runFolder }, pidSetting));
  return [
    await connectRedis(resources, { REDIS_URL: url }, log, true),
    `a private ${basename(program)} (port ${port})`,
  ];
}
