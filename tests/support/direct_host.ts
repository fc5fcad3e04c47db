import { Players, type Server } from "sightline/server";
import type { SyncStrategy } from "sightline/sync";
import { concatenate } from "../../base/arrays.ts";
import { Receiver } from "../../client/confirmed/receiver.ts";
import { StrategySwitcher } from "../../client/confirmed/strategy_manager.ts";
import { openEntry, readGatewayRecords } from "../../proto/bus_entry.ts";
import { systemClock } from "../../shared/clock.ts";
import type { Log } from "../../shared/service/log.ts";
import type { GatewayLink } from "../../sim/gateway_link.ts";
import { HostedWorld } from "../../sim/world/hosted_world.ts";
import { directLink } from "./direct_link.ts";
import { inputMessage } from "./input_message.ts";
import { throwingLog } from "./log.ts";

/** A hosted world whose packets go straight into receivers: no clock, bus or gateway, and nothing to await. */
export class DirectHost {
  readonly link: GatewayLink;
  /** What the last tick put on the bus. */
  entry: Uint8Array = new Uint8Array();
  readonly #host: HostedWorld;
  readonly #join: ReturnType<typeof directLink>["join"];
  readonly #seats: { receiver: Receiver; packets: Uint8Array[] }[] = [];

  constructor(readonly server: Server, log: Log = throwingLog) {
    this.#host = new HostedWorld(server, "main", 1, { clock: systemClock, log }).start();
    ({ link: this.link, join: this.#join } = directLink(this.#host));
  }

  get world() {
    return this.#host.world;
  }

  join(strategy?: SyncStrategy) {
    const connection = this.#seats.length;
    const strategies = new StrategySwitcher(strategy, () => {});
    strategies.offered = this.server.strategies.map(({ name }) => name);
    const seat = { receiver: new Receiver(this.server.game, "main", strategies), packets: [] as Uint8Array[] };
    this.#seats.push(seat);
    this.#join(connection, strategy?.name);
    return {
      ...seat,
      connection,
      view: seat.receiver.mirror.world,
      player: this.world.resource(Players).get(connection + 1)!,
    };
  }

  tick() {
    this.#host.tick();
    this.entry = this.link.entry.finish(this.world.tick);
    const deliver = (connection: number, ...parts: Uint8Array[]) => {
      const { receiver, packets } = this.#seats[connection];
      packets.push(concatenate(...parts));
      receiver.receive(packets.at(-1)!);
    };
    readGatewayRecords(openEntry(this.entry).records, {
      accept() {},
      close() {},
      redirect() {},
      adopt() {},
      message: deliver,
      packet: deliver,
    });
    this.#seats.forEach(({ receiver: { sequence, wantsResync, strategies } }, connection) => {
      const strategy = strategies.offered.indexOf(strategies.wanted.name);
      this.link.input(connection, inputMessage({ acknowledged: sequence, wantsResync, strategy }));
    });
  }
}
