import { createAuthenticator } from "../gateway/auth.ts";
import { Gateway } from "../gateway/gateway.ts";
import { type Page, serveGateway } from "../gateway/http.ts";
import { systemClock } from "../shared/clock.ts";
import type { Bus } from "../shared/service/bus/bus.ts";
import { RedisBus } from "../shared/service/bus/redis_bus.ts";
import type { RedisAddress } from "../shared/service/bus/redis_connection.ts";
import type { ServiceContext } from "../shared/service/context.ts";
import { appWithHealth, type Health, listen } from "../shared/service/http.ts";
import type { Log } from "../shared/service/log.ts";
import { SetupError } from "../shared/service/setup_error.ts";
import type { Server } from "../sim/api/server.ts";
import type { Inspector } from "../sim/inspector/inspector.ts";
import { Sim } from "../sim/sim.ts";
import type { Watchdog } from "../sim/world/step_timer.ts";
import { accessFrom, DEFAULT_HOST } from "./access.ts";
import type { Admin } from "./admin.ts";
import { readText, userPath } from "./environment.ts";
import { gameRoutes } from "./game_routes.ts";
import { inspectorRoutes } from "./inspector/routes.ts";
import { holdHeapBallast } from "./heap_ballast.ts";
import { replayFiles } from "./replay_files.ts";
import { DEFAULT_REDIS_URL, type Settings } from "./settings.ts";
import { createTokens, withUserIds } from "./tokens.ts";

// Where the services get the real clock, randomness and network. Each lasts until `resources` is disposed of.

export const DEFAULT_PORT = 8080;

/** What every service is started with. */
export interface Surroundings {
  readonly resources: AsyncDisposableStack;
  readonly settings: Settings;
  readonly bus: Bus;
  readonly log: Log;
  readonly watchdog?: Watchdog;
  readonly admin?: Admin;
  /** For `dev`: whether a client may say who its user is, with no token. */
  readonly takesUserIds?: boolean;
}

export async function connectRedis(
  resources: AsyncDisposableStack,
  settings: Settings,
  log: Log,
  isPrivate = false,
): Promise<Bus> {
  return resources.adopt(await RedisBus.connect({ ...redisAddressOf(settings), isPrivate }, log), (bus) => bus.close());
}

export function redisAddressOf({ REDIS_URL: url = DEFAULT_REDIS_URL, REDIS_CA_FILE: caFile }: Settings): RedisAddress {
  return { url, ca: caFile && readText(userPath(caFile), "REDIS_CA_FILE") };
}

/** `ending` is what becomes of its worlds when it stops. */
export async function startSim(
  surroundings: Surroundings,
  server: Server,
  ending: Parameters<Sim["stop"]>[0],
  recordIn?: string,
): Promise<Sim> {
  const { resources, log, watchdog, settings } = surroundings, { ROLLBACK_FROM: rollbackFrom } = settings;
  holdHeapBallast(resources);
  const [seed] = crypto.getRandomValues(new Int32Array(1));
  // A request that a game made and forgot rejects when its player leaves. That must not end every world.
  const logRejection = (event: PromiseRejectionEvent): void => {
    event.preventDefault();
    log.error({ err: event.reason }, "a promise was rejected, and nothing caught it");
  };
  addEventListener("unhandledrejection", logRejection);
  resources.defer(() => removeEventListener("unhandledrejection", logRejection));
  const record = recordIn?.trim() ? replayFiles(recordIn) : undefined;
  const context = {
    ...realContext(surroundings),
    watchdog,
    rollbackFrom,
    makeSecret,
    tokens: createTokens(settings, log),
  };
  const sim = resources.adopt(await Sim.start(server, context, seed, record), async (sim) => {
    if (!await sim.stop(ending) && (ending === "handOver" || server.saves)) Deno.exitCode = 1;
  });
  log.info({ id: context.id, game: server.game.name, version: server.version }, "the sim has started");
  return sim;
}

/** `url` is the address to open. It is ready only while the `sim` of the same process is, if there is one. */
export async function startGateway(
  surroundings: Surroundings,
  page: Page | undefined,
  sim?: Health,
): Promise<{ url: string; health: Health }> {
  const { resources, settings, log } = surroundings;
  const access = accessFrom(settings);
  checkWebTransport(settings);
  const [context, checkToken] = [realContext(surroundings), createAuthenticator(access, systemClock, log)];
  const started = await Gateway.start(context, {
    makeSecret,
    authenticate: surroundings.takesUserIds ? withUserIds(checkToken) : checkToken,
    maxConnections: settings.MAX_CONNECTIONS,
  });
  const gateway = resources.adopt(started, (gateway) => gateway.stop());
  const { HOST: host = DEFAULT_HOST, PORT: port = DEFAULT_PORT } = settings;
  const health = {
    get unreadyBecause() {
      return gateway.unreadyBecause ?? sim?.unreadyBecause;
    },
  };
  // Loaded on demand, so that a gateway without it pays nothing.
  const upgrader = settings.WEBTRANSPORT_PORT === undefined
    ? undefined
    : await (await import("./web_transport/serve.ts")).serveWebTransport(surroundings, makeSecret);
  const listener = await serveGateway(gateway, { ...access, host, port, page, health, upgrader });
  resources.defer(() => {
    // It stops listening first, so that no client comes straight back. It then waits for the sockets to close.
    const closed = listener.close();
    gateway.stop();
    return closed;
  });
  return { url: listener.url, health };
}

/** Resolves when the process is asked to stop. From this call on, a signal no longer ends it outright. */
export function stopRequested(): Promise<void> {
  const signals: Deno.Signal[] = Deno.build.os === "windows" ? ["SIGINT", "SIGBREAK"] : ["SIGINT", "SIGTERM", "SIGHUP"];
  return new Promise((resolve) => signals.forEach((signal) => Deno.addSignalListener(signal, () => resolve())));
}

/** For a sim that shares its process with no gateway. */
export async function serveRoutes({ resources, log, settings }: Surroundings, server: Server, sim: Sim): Promise<void> {
  const { HOST: host = DEFAULT_HOST, ROUTES_PORT: port } = settings;
  if (port === undefined) {
    return void (server.hooks.routes && log.warn({}, "this sim does not serve the game's routes: set ROUTES_PORT"));
  }
  const app = appWithHealth(sim).route("/", gameRoutes(sim.routes));
  const listener = await listen(app, { host, port }, "--routes-port or ROUTES_PORT");
  resources.defer(() => listener.close());
  log.info({ url: listener.url }, "serving the game's routes");
}

function makeSecret(): string {
  return crypto.getRandomValues(new Uint8Array(16)).toHex();
}

function realContext({ bus, log, admin }: Surroundings): ServiceContext {
  return { id: crypto.randomUUID().replaceAll("-", "").slice(-14), bus, clock: systemClock, log, metrics: admin };
}

export function checkInspector({ INSPECTOR_TOKEN, ADMIN_PORT }: Settings): void {
  if (INSPECTOR_TOKEN !== undefined && ADMIN_PORT === undefined) {
    throw new SetupError("The inspector is served on the admin port: set --admin-port or ADMIN_PORT too.");
  }
}

function checkWebTransport(settings: Settings): void {
  const given = Object.keys(settings).find((name) => name.startsWith("WEBTRANSPORT_"));
  if (given !== undefined && settings.WEBTRANSPORT_PORT === undefined) {
    throw new SetupError(`${given} does nothing by itself: set --webtransport-port or WEBTRANSPORT_PORT too.`);
  }
  if ((settings.WEBTRANSPORT_CERT_FILE === undefined) !== (settings.WEBTRANSPORT_KEY_FILE === undefined)) {
    throw new SetupError("Set both WEBTRANSPORT_CERT_FILE and WEBTRANSPORT_KEY_FILE, or neither.");
  }
}

/** Only with an admin port. */
export async function createAdmin({ ADMIN_PORT }: Settings, bus: Bus): Promise<Admin | undefined> {
  if (ADMIN_PORT === undefined) return undefined;
  const admin = new (await import("./admin.ts")).Admin();
  admin.gauge("bus_up", "1 while the bus works", () => Number(bus.healthy));
  admin.counter("bus_lost_entries_total", "Entries for this process that never came", () => bus.lostEntries);
  return admin;
}

export async function serveAdmin(
  { resources, log, admin, settings: { HOST: host = DEFAULT_HOST, ADMIN_PORT: port, INSPECTOR_TOKEN: token } }:
    Surroundings,
  health: Health,
  inspector?: Inspector,
): Promise<void> {
  if (admin === undefined || port === undefined) return;
  const routes = inspector && token !== undefined ? inspectorRoutes(inspector, token) : undefined;
  const listener = resources.adopt(await admin.serve(health, { host, port }, routes), (listener) => listener.close());
  log.info({ port: Number(new URL(listener.url).port) }, "serving metrics");
}
