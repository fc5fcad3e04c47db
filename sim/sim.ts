import { encodeUtf8 } from "../proto/bit_stream.ts";
import { readSimRecords } from "../proto/bus_entry.ts";
import { mixBytes } from "../proto/hash.ts";
import { gatewayStream, simStream, worldName } from "../shared/bus/bus.ts";
import { Endpoint } from "../shared/bus/endpoint.ts";
import { type Cancel, every } from "../shared/clock.ts";
import type { ServiceContext } from "../shared/service/context.ts";
import { startTicker } from "../shared/ticker.ts";
import { GatewayLink } from "./gateway_link.ts";
import { HostedWorld } from "./hosted_world.ts";
import type { ReplayWriter } from "./replay/recorder.ts";
import type { Server } from "./server.ts";

/** A dead sim's worlds can be claimed by another after this long. */
const CLAIM_TTL_MS = 3000;
const CLAIM_INTERVAL_MS = 1000;

/** The simulation service: it ticks a game's worlds, and writes one entry per tick to each gateway with players there. */
export class Sim {
  readonly worlds = new Map<string, HostedWorld>();
  readonly #server: Server;
  readonly #context: ServiceContext;
  readonly #endpoint: Endpoint;
  readonly #gateways = new Map<string, GatewayLink>();
  /** By world: the sim to which gateways send its players, when last asked. */
  readonly #holders = new Map<string, string>();
  readonly #cancels: Cancel[] = [];

  private constructor(server: Server, context: ServiceContext, seed: number) {
    this.#server = server;
    this.#context = context;
    this.#endpoint = new Endpoint(context.bus, context.log);
    for (const name of server.worlds) {
      this.worlds.set(name, new HostedWorld(server, name, mixBytes(seed, encodeUtf8(name)), context));
    }
  }

  /** Resolves once gateways can find the worlds. `record` gives each world somewhere to write its replay. */
  static async start(
    server: Server,
    context: ServiceContext,
    seed: number,
    record?: (world: string) => ReplayWriter,
  ): Promise<Sim> {
    const sim = new Sim(server, context, seed);
    if (record) { for (const [name, world] of sim.worlds) world.record(record(name)); }
    await sim.#start();
    return sim;
  }

  /** Tells every player, and gives the worlds up. */
  async stop(): Promise<void> {
    const { id, bus } = this.#context;
    for (const cancel of this.#cancels.splice(0)) cancel();
    for (const world of this.worlds.values()) world.shutDown();
    this.#flush();
    // If the bus is down, the claims expire by themselves.
    await Promise.allSettled(this.#server.worlds.map((world) => bus.release(this.#nameOf(world), id)));
  }

  async #start(): Promise<void> {
    const { id, clock } = this.#context;
    const stopListening = await this.#endpoint.listen(simStream(id), ({ writerId, records }) => {
      let link = this.#gateways.get(writerId);
      if (link === undefined) this.#gateways.set(writerId, link = new GatewayLink(id, this.worlds));
      readSimRecords(records, link);
    });
    await this.#claimWorlds();
    this.#cancels.push(
      stopListening,
      every(clock, CLAIM_INTERVAL_MS, () => void this.#claimWorlds()),
      startTicker(clock, this.#server.game.tickRate, () => this.#tick()),
    );
  }

  #tick(): void {
    for (const world of this.worlds.values()) world.tick();
    this.#flush();
  }

  #flush(): void {
    for (const [gatewayId, link] of this.#gateways) {
      this.#endpoint.flush(gatewayStream(gatewayId), link.outbox);
      if (link.idle) this.#gateways.delete(gatewayId);
    }
  }

  /** A claim that fails is tried again next time. The bus reports its own outages. */
  async #claimWorlds(): Promise<void> {
    const { id, bus, log } = this.#context;
    await Promise.allSettled(this.#server.worlds.map(async (world) => {
      const holder = await bus.claim(this.#nameOf(world), id, CLAIM_TTL_MS);
      if (holder === this.#holders.get(world)) return;
      this.#holders.set(world, holder);
      if (holder === id) log.info({ game: this.#server.game.name, world }, "hosting a world");
      else log.warn({ world, holder }, "another sim hosts this world; new players go there until it stops");
    }));
  }

  #nameOf(world: string): string {
    return worldName(this.#server.game.name, world);
  }
}
