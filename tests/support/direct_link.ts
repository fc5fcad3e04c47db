import type { JoinRequest } from "../../proto/bus_entry.ts";
import { schemaOf } from "../../shared/game.ts";
import { GatewayLink } from "../../sim/gateway_link.ts";
import { admit } from "../../sim/players/admission.ts";
import type { HostedWorld } from "../../sim/world/hosted_world.ts";

/** A gateway's link to one world, or several of one game, with no lease or bus between them. */
export function directLink(host: HostedWorld, hostOf = (_connection: number) => host) {
  const link = new GatewayLink("sim", "gateway", {
    join: (client, request) => admit(hostOf(client.connection), client, request, undefined),
    move() {},
    inquiry() {},
    peer() {},
    region() {},
  });
  const join = (connection: number, strategy?: JoinRequest["strategy"]) => {
    const schemaHash = schemaOf(host.server.game).hash;
    // As long as a real one, since the welcome counts toward a benchmark's bytes.
    link.join(connection, {
      world: "main",
      schemaHash,
      strategy,
      name: "",
      secret: `${connection}`.padStart(32, "s"),
      generation: 0,
    });
  };
  return { link, join };
}
