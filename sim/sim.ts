import { type Entry, readSimRecords } from "../proto/bus_entry.ts";
import { gatewayStream, simStream } from "../shared/bus/bus.ts";
import { Endpoint } from "../shared/bus/endpoint.ts";
import { Locator } from "../shared/bus/locator.ts";
import { LEASE_MS } from "../shared/bus/registry.ts";
import { SimLinks } from "../shared/bus/sim_links.ts";
import { type Cancel, every } from "../shared/clock.ts";
import type { ServiceContext } from "../shared/service/context.ts";
import type { Metrics } from "../shared/service/metrics.ts";
import { startTicker } from "../shared/ticker.ts";
import { type Doorway, GatewayLink } from "./gateway_link.ts";
import type { HostedWorld } from "./hosted_world.ts";
import { Courier } from "./hosting/courier.ts";
import { Reception } from "./hosting/reception.ts";
import { type Opening, Tenancies } from "./hosting/tenancies.ts";
import type { HostingContext } from "./hosting/tenancy.ts";
import { Inspector } from "./inspector/inspector.ts";
import { Overload } from "./overload.ts";
import type { Server } from "./server.ts";
import { SimStats } from "./sim_stats.ts";

const KEEP_UP_MS = LEASE_MS / 4;

/** The simulation service: it ticks a game's worlds, and writes one entry per tick to each gateway with players there. */
export class Sim {
  readonly inspector: Inspector;
  readonly #context: HostingContext;
  readonly #endpoint: Endpoint;
  readonly #locator: Locator;
  readonly #peers: SimLinks;
  readonly #tenancies: Tenancies;
  readonly #doorway: Doorway;
  readonly #gateways = new Map<string, GatewayLink>();
  readonly #cancels: Cancel[] = [];
  #noteTick: ((ms: number) => void) | undefined;
  #stopping: Promise<void> | undefined;

  private constructor(server: Server, service: ServiceContext, seed: number, record: HostingContext["record"]) {
    const { id, bus, clock, metrics } = service;
    const context = this.#context = {
      ...service,
      server,
      seed,
      record,
      stats: new SimStats(),
      post: (letter) => courier.send(letter),
    } as HostingContext;
    this.#endpoint = new Endpoint(service);
    this.#locator = new Locator(bus.registry, clock);
    this.#peers = new SimLinks(id, this.#endpoint, clock);
    this.#tenancies = new Tenancies(context, () => this.#flush());
    const courier = new Courier(server, this.#tenancies, this.#locator, this.#peers);
    const reception = new Reception(context, this.#tenancies);
    this.inspector = new Inspector(context, this.#tenancies, this.#peers);
    this.#doorway = {
      enter: (seat, request) => void reception.enter(seat, request).then(() => this.#flush()),
      move: (letter) => courier.receive(letter),
      inquiry: (text) => this.inspector.receive(text),
    };
    if (metrics) this.#show(metrics);
  }

  /** Resolves once gateways can find it. Throws what the game's `onStart` does, for a world that starts at once. */
  static async start(
    server: Server,
    context: ServiceContext,
    seed: number,
    record?: HostingContext["record"],
  ): Promise<Sim> {
    const sim = new Sim(server, context, seed, record);
    const { id, clock } = context;
    sim.#cancels.push(await sim.#endpoint.listen(simStream(id), (entry) => sim.#read(entry)));
    for (const opening of await sim.#takeFixedWorlds()) {
      if (typeof opening !== "object" || !("error" in opening)) continue;
      await sim.stop("close");
      throw opening.error;
    }
    const overload = new Overload(context);
    sim.#cancels.push(
      every(clock, KEEP_UP_MS, () => sim.#keepUp()),
      startTicker(clock, server.game.tickRate, (lostMs) => {
        overload.note(lostMs);
        sim.#tick();
      }),
    );
    return sim;
  }

  get worlds(): ReadonlyMap<string, HostedWorld> {
    return new Map(Array.from(this.#tenancies.held, ([name, { host }]) => [name, host]));
  }

  /** Why it cannot take a world now, or `undefined` if it can. */
  get unreadyBecause(): string | undefined {
    if (this.#tenancies.isDraining) return "the sim is shutting down";
    return this.#context.bus.healthy ? undefined : "the sim cannot reach its bus";
  }

  /** Hands each world over to the next sim that is asked for it, or closes it and sends its players away. */
  stop(how: "handOver" | "close" = "handOver"): Promise<void> {
    return this.#stopping ??= this.#tenancies.drain((tenancy) => tenancy[how]()).then(() => {
      for (const cancel of this.#cancels.splice(0)) cancel();
      this.#peers.flush();
      this.#flush();
    });
  }

  #read({ writerId, records }: Entry): void {
    let link = this.#gateways.get(writerId);
    if (link === undefined) {
      this.#gateways.set(writerId, link = new GatewayLink(this.#context.id, writerId, this.#doorway));
    }
    readSimRecords(records, link);
  }

  #tick(): void {
    const { clock } = this.#context;
    const startMs = clock.now();
    const running = [...this.#tenancies.held.values()].filter(({ isRunning }) => isRunning);
    for (const tenancy of running) tenancy.tick();
    this.#tenancies.advertiseVacancies();
    // If this process was frozen in the middle of that, another sim may speak for a world by now.
    if (!running.every(({ holdsLease }) => holdsLease)) {
      for (const { outbox } of this.#gateways.values()) outbox.finish(0);
    }
    this.#flush();
    this.#noteTick?.(clock.now() - startMs);
  }

  #flush(): void {
    for (const [gatewayId, link] of this.#gateways) {
      this.#endpoint.flush(gatewayStream(gatewayId), link.outbox);
      if (link.idle) this.#gateways.delete(gatewayId);
    }
  }

  #keepUp(): void {
    for (const tenancy of this.#tenancies.held.values()) void tenancy.keepUp();
    // What fails is tried again next time, and the bus reports its own outages.
    this.#takeFixedWorlds().catch(() => {});
  }

  /** Advertises, and then starts each world that should always run, has no sim, and falls to this one. */
  async #takeFixedWorlds(): Promise<Opening[]> {
    const { id, server: { game, worlds } } = this.#context;
    const tenancies = this.#tenancies;
    await tenancies.advertise();
    return await Promise.all(
      worlds.fixed.filter((world) => !tenancies.held.has(world)).map(async (world) => {
        const { simId } = await this.#locator.locate({ game: game.name, world }, undefined);
        return simId === id ? await tenancies.open(world, { create: "always" }) : "busy";
      }),
    );
  }

  #show(metrics: Metrics): void {
    const { stats } = this.#context;
    const { held } = this.#tenancies;
    const total = (count: (host: HostedWorld) => number) => (): number =>
      held.values().reduce((sum, { host }) => sum + count(host), 0);
    this.#noteTick = metrics.histogram("tick_seconds", "One tick of all the sim's worlds");
    metrics.counter(
      "system_seconds_total",
      "Time in each system",
      () => ({ label: "system", values: stats.systemSeconds }),
    );
    metrics.gauge("worlds", "Worlds that the sim holds", () => held.size);
    metrics.gauge("entities", "Entities in them", total(({ world }) => world.storage.entities.size));
    metrics.gauge("viewers", "Players in them, connected or not", total(({ roster }) => roster.sessions.size));
    metrics.counter("late_inputs_total", "Inputs that came after their frames", () => stats.lateInputs);
    metrics.counter("resyncs_total", "Full syncs that clients asked for, or were paused for", () => stats.resyncs);
    metrics.counter("checkpoint_bytes_total", "Bytes of the checkpoints that were saved", () => stats.checkpointBytes);
  }
}
