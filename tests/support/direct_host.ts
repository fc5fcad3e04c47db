import { Players, type Server } from "sightline/server";
import { Receiver } from "../../client/confirmed/receiver.ts";
import { concatenate } from "../../proto/arrays.ts";
import { openEntry, readGatewayRecords } from "../../proto/bus_entry.ts";
import { systemClock } from "../../shared/clock.ts";
import { schemaOf } from "../../shared/game.ts";
import type { Log } from "../../shared/service/log.ts";
import { GatewayLink } from "../../sim/gateway_link.ts";
import { HostedWorld } from "../../sim/hosted_world.ts";
import { inputMessage } from "./input_message.ts";
import { throwingLog } from "./log.ts";

/** A hosted world whose packets go straight into receivers: no clock, bus or gateway, and nothing to await. */
export class DirectHost {
  readonly link: GatewayLink;
  /** What the last tick put on the bus. */
  entry: Uint8Array = new Uint8Array();
  readonly #host: HostedWorld;
  readonly #seats: { receiver: Receiver; packets: Uint8Array[] }[] = [];

  constructor(readonly server: Server, log: Log = throwingLog) {
    this.#host = new HostedWorld(server, "main", 1, { clock: systemClock, log });
    this.link = new GatewayLink("sim", new Map([["main", this.#host]]));
  }

  get world() {
    return this.#host.world;
  }

  join() {
    const connection = this.#seats.length;
    const seat = { receiver: new Receiver(this.server.game, "main"), packets: [] as Uint8Array[] };
    this.#seats.push(seat);
    this.link.join(connection, { world: "main", schemaHash: schemaOf(this.server.game).hash, name: "" });
    return {
      ...seat,
      connection,
      view: seat.receiver.mirror.world,
      player: this.world.resource(Players).get(connection + 1)!,
    };
  }

  tick() {
    this.#host.tick();
    this.entry = this.link.outbox.finish(this.world.tick);
    readGatewayRecords(openEntry(this.entry).records, {
      accept() {},
      message() {},
      close() {},
      packet: (connection, ...parts) => {
        const { receiver, packets } = this.#seats[connection];
        packets.push(concatenate(...parts));
        receiver.receive(packets.at(-1)!);
      },
    });
    this.#seats.forEach(({ receiver: { sequence, wantsResync } }, connection) => {
      this.link.input(connection, inputMessage({ acknowledged: sequence, wantsResync }));
    });
  }
}
