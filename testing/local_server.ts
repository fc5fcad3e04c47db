import { InMemoryAdapter } from "../client/network/in_memory_adapter.ts";
import type { NetworkAdapter } from "../client/network/network_adapter.ts";
import { type Clock, systemClock } from "../shared/clock.ts";
import type { World } from "../shared/ecs/world.ts";
import { InProcessBus } from "../shared/service/bus/in_process_bus.ts";
import type { Server } from "../sim/api/server.ts";
import { startRig } from "./rig.ts";

/** What `startLocalServer` takes. */
export interface LocalServerOptions {
  /** Default: real time. */
  readonly clock?: Clock;
  /** Of the worlds' random numbers. Default 1. */
  readonly seed?: number;
  /** Given a world's name, returns what is to take the bytes of its replay. */
  readonly record?: (world: string) => (bytes: Uint8Array) => void;
}

/** A sim and a gateway in this process. */
export interface LocalServer {
  /** A new way in, to give to `connect`. */
  adapter(): NetworkAdapter;
  /** A world by name. Default: the server's first. */
  world(name?: string): World;
  stop(): Promise<void>;
}

/** Runs a game's server with no socket and no Redis. A client's `auth` is taken as its user's id. Warnings go to the console. */
export async function startLocalServer(
  server: Server,
  options: LocalServerOptions = {},
): Promise<LocalServer> {
  const { clock = systemClock } = options;
  const complain = (fields: object, message: string): void => console.error(message, fields);
  const shared = { clock, bus: new InProcessBus(clock), log: { info() {}, warn: complain, error: complain } };
  const rig = await startRig(server, shared, options);
  const { sims: [sim], gateways: [gateway] } = rig;
  return {
    adapter: () => new InMemoryAdapter(gateway, clock),
    world: (name) => rig.host(name).world,
    async stop() {
      gateway.stop();
      await sim.stop("close");
    },
  };
}
