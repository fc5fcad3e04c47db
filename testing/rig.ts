import { Gateway } from "../gateway/gateway.ts";
import type { Bus } from "../shared/bus/bus.ts";
import type { Clock } from "../shared/clock.ts";
import type { Log } from "../shared/service/log.ts";
import type { HostedWorld } from "../sim/hosted_world.ts";
import type { Server } from "../sim/server.ts";
import { Sim } from "../sim/sim.ts";
import type { LocalServerOptions } from "./local_server.ts";

/** A sim and its gateways, in one process. */
export interface Rig {
  readonly sim: Sim;
  readonly gateways: readonly Gateway[];
  /** Default: the server's first. Throws if it is not running. */
  host(name?: string): HostedWorld;
}

/** No token is checked: each is taken as its user's id. */
export async function startRig(
  server: Server,
  shared: { readonly clock: Clock; readonly bus: Bus; readonly log: Log },
  { seed = 1, record }: Pick<LocalServerOptions, "seed" | "record">,
  gatewayCount = 1,
): Promise<Rig> {
  const sim = await Sim.start(server, { ...shared, id: "sim" }, seed, record);
  let secretCount = 0;
  const gateways = await Promise.all(
    Array.from({ length: gatewayCount }, (_, i) =>
      Gateway.start({ ...shared, id: `gateway${i}` }, {
        makeSecret: () => `secret${++secretCount}`,
        authenticate: (user) => Promise.resolve(user ? { user, claims: { sub: user } } : undefined),
      })),
  );
  return {
    sim,
    gateways,
    host(name = server.worlds.fixed[0]) {
      const host = sim.worlds.get(name);
      if (host) return host;
      throw new RangeError(`No world ${name} is running; these are: ${[...sim.worlds.keys()].join(", ") || "none"}`);
    },
  };
}
