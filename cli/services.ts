import pino, { type Logger } from "pino";
import pretty from "pino-pretty";
import { Gateway } from "../gateway/gateway.ts";
import { type HttpOptions, listen } from "../gateway/http.ts";
import type { Bus } from "../shared/bus/bus.ts";
import { RedisBus } from "../shared/bus/redis_bus.ts";
import { systemClock } from "../shared/clock.ts";
import type { ServiceContext } from "../shared/service/context.ts";
import type { Log } from "../shared/service/log.ts";
import type { Server } from "../sim/server.ts";
import { Sim } from "../sim/sim.ts";
import { replayFiles } from "./replay_files.ts";

// Where the services get the real clock, randomness and network. Each lasts until `resources` is disposed of.

/** Lines for people if asked or on a terminal, else JSON. */
export function createLog(forPeople: boolean = Deno.stdout.isTerminal()): Logger {
  const stream = forPeople
    ? pretty({ sync: true, singleLine: true, colorize: Deno.stdout.isTerminal() && !Deno.noColor })
    : pino.destination({ sync: true });
  return pino({ base: undefined }, stream);
}

export async function connectRedis(resources: AsyncDisposableStack, url: string, log: Log): Promise<Bus> {
  return resources.adopt(await RedisBus.connect(url, log), (bus) => bus.close());
}

export async function startSim(
  resources: AsyncDisposableStack,
  server: Server,
  bus: Bus,
  log: Log,
  recordIn: string | undefined,
): Promise<void> {
  const [seed] = crypto.getRandomValues(new Int32Array(1));
  // A request that a game made and forgot rejects when its player leaves. That must not end every world.
  const logRejection = (event: PromiseRejectionEvent): void => {
    event.preventDefault();
    log.error({ err: event.reason }, "a promise was rejected, and nothing caught it");
  };
  addEventListener("unhandledrejection", logRejection);
  resources.defer(() => removeEventListener("unhandledrejection", logRejection));
  const record = recordIn?.trim() ? replayFiles(resources, recordIn) : undefined;
  resources.adopt(await Sim.start(server, realContext(bus, log), seed, record), (sim) => sim.stop());
}

/** Resolves to the address to open. */
export async function startGateway(
  resources: AsyncDisposableStack,
  options: HttpOptions,
  bus: Bus,
  log: Log,
): Promise<string> {
  const gateway = resources.adopt(await Gateway.start(realContext(bus, log)), (gateway) => gateway.stop());
  const listener = await listen(gateway, options);
  resources.defer(() => {
    // The listener waits for the sockets, so they must be closed first.
    gateway.stop();
    return listener.close();
  });
  const host = ["0.0.0.0", "::"].includes(options.host) ? "localhost" : options.host;
  return `http://${host.includes(":") ? `[${host}]` : host}:${listener.port}/`;
}

/** Resolves when the process is asked to stop. From this call on, a signal no longer ends it outright. */
export function stopRequested(): Promise<void> {
  const signals: Deno.Signal[] = Deno.build.os === "windows" ? ["SIGINT", "SIGBREAK"] : ["SIGINT", "SIGTERM", "SIGHUP"];
  return new Promise((resolve) => signals.forEach((signal) => Deno.addSignalListener(signal, () => resolve())));
}

function realContext(bus: Bus, log: Log): ServiceContext {
  return { id: crypto.randomUUID().replaceAll("-", "").slice(-14), bus, clock: systemClock, log };
}
