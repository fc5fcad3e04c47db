import { type Entry, readSimRecords } from "../proto/bus_entry.ts";
import { type Cancel, every } from "../shared/clock.ts";
import { gatewayStream, simStream } from "../shared/service/bus/bus.ts";
import { Endpoint } from "../shared/service/bus/endpoint.ts";
import { latestVersionOf, Locator } from "../shared/service/bus/locator.ts";
import { LEASE_MS } from "../shared/service/bus/registry.ts";
import { SimLinks } from "../shared/service/bus/sim_links.ts";
import type { ServiceContext } from "../shared/service/context.ts";
import type { Metrics } from "../shared/service/metrics.ts";
import { startTicker } from "../shared/service/ticker.ts";
import { type Doorway, GatewayLink } from "./gateway_link.ts";
import type { HostedWorld } from "./hosted_world.ts";
import { Courier } from "./hosting/courier.ts";
import { MoveJournal } from "./hosting/move_journal.ts";
import { Reception } from "./hosting/reception.ts";
import { type Opening, Tenancies } from "./hosting/tenancies.ts";
import type { HostingContext } from "./hosting/tenancy.ts";
import { Inspector } from "./inspector/inspector.ts";
import { LateHooks } from "./late_hooks.ts";
import { Overload } from "./overload.ts";
import type { Server } from "./server.ts";
import { SimStats } from "./sim_stats.ts";
import type { Watchdog } from "./step_timer.ts";

const KEEP_UP_MS = LEASE_MS / 4;
/** How long a sim that is stopping waits for hooks that are async. */
const LATE_HOOK_LIMIT_MS = 4000;

/** All that a sim is handed of the outside world. */
export interface SimContext extends ServiceContext {
  readonly watchdog?: Watchdog;
  /** A later version of the game, whose worlds it is to take as well. */
  readonly rollbackFrom?: number;
}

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
  /** By name: the worlds that should always run, but whose checkpoints are of a later version than any sim. */
  readonly #tooNew = new Map<string, number>();
  #stopping: Promise<boolean> | undefined;

  private constructor(server: Server, service: SimContext, seed: number, record: HostingContext["record"]) {
    const { id, bus, clock, metrics } = service;
    const context = this.#context = {
      ...service,
      server,
      seed,
      record,
      stats: new SimStats(),
      lateHooks: new LateHooks(),
      journal: new MoveJournal(
        service,
        () => this.#tenancies.advertiser.peers,
        (simId, message) => courier.tell(simId, message),
      ),
      latestVersion: latestVersionOf({ version: server.version, rollbackFrom: service.rollbackFrom }),
      post: (letter) => courier.send(letter),
      reserve: (world) => this.#tenancies.reserve(world),
    } as HostingContext;
    this.#endpoint = new Endpoint(service);
    this.#locator = new Locator(bus.registry, clock);
    this.#peers = new SimLinks(id, this.#endpoint, clock);
    this.#tenancies = new Tenancies(context, () => this.#flush());
    const courier: Courier = new Courier(server, this.#tenancies, this.#locator, this.#peers, context.journal);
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
    context: SimContext,
    seed: number,
    record?: HostingContext["record"],
  ): Promise<Sim> {
    const sim = new Sim(server, context, seed, record);
    const { id, clock } = context;
    sim.#cancels.push(await sim.#endpoint.listen(simStream(id), (entry) => sim.#read(entry)));
    await sim.#tenancies.advertiser.introduce();
    for (const opening of await sim.#takeFixedWorlds()) {
      if (typeof opening !== "object" || !("error" in opening)) continue;
      await sim.stop("close");
      throw opening.error;
    }
    const overload = new Overload(context);
    sim.#cancels.push(
      every(clock, KEEP_UP_MS, () => sim.#keepUp()),
      startTicker(clock, server.game.tickRate, (lostMs) => {
        overload.note(lostMs, sim.#tenancies.held);
        sim.#tick();
      }),
    );
    return sim;
  }

  get worlds(): ReadonlyMap<string, HostedWorld> {
    return new Map(Array.from(this.#tenancies.held, ([name, { host }]) => [name, host]));
  }

  /** Why it cannot take a world now, or is failing one that it has; or `undefined` if all is well. */
  get unreadyBecause(): string | undefined {
    if (this.#tenancies.isDraining) return "the sim is shutting down";
    if (!this.#context.bus.healthy) return "the sim cannot reach its bus";
    const [unsaved] = this.#tenancies.unsaved;
    if (unsaved !== undefined) return `world ${unsaved} is not being saved`;
    const [tooNew] = this.#tooNew;
    return tooNew && `world ${tooNew[0]} was saved by version ${tooNew[1]}, and every sim is older`;
  }

  /**
   * Hands each world over to the next sim that is asked for it, or closes it and sends its players away. Resolves to
   * whether all was saved, and every hook has finished.
   */
  stop(how: "handOver" | "close" = "handOver"): Promise<boolean> {
    return this.#stopping ??= this.#stop(how);
  }

  async #stop(how: "handOver" | "close"): Promise<boolean> {
    const { stats, lateHooks, clock, log } = this.#context;
    const unsavedBefore = stats.unsavedWorlds;
    await this.#tenancies.drain((tenancy) => tenancy[how]());
    for (const cancel of this.#cancels.splice(0)) cancel();
    this.#peers.flush();
    this.#flush();
    const count = await lateHooks.finish(clock, LATE_HOOK_LIMIT_MS);
    if (count > 0) {
      log.error({ count, limitMs: LATE_HOOK_LIMIT_MS }, "stopped waiting for hooks that have not finished");
    }
    return count === 0 && stats.unsavedWorlds === unsavedBefore;
  }

  #read({ writerId, records }: Entry): void {
    let link = this.#gateways.get(writerId);
    if (link === undefined) {
      this.#gateways.set(writerId, link = new GatewayLink(this.#context.id, writerId, this.#doorway));
    }
    readSimRecords(records, link);
  }

  #tick(): void {
    const { clock, stats } = this.#context;
    const startMs = clock.now();
    [stats.lastViewStatesDue, stats.viewStatesDue] = [stats.viewStatesDue, 0];
    const running = [...this.#tenancies.held.values()].filter(({ isRunning }) => isRunning);
    for (const tenancy of running) tenancy.tick();
    this.#tenancies.advertiser.advertiseVacancies();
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
    this.#context.journal.keepUp();
    // What fails is tried again next time, and the bus reports its own outages.
    this.#takeFixedWorlds().catch(() => {});
  }

  /** Advertises, and then starts each world that should always run, has no sim, and falls to this one. */
  async #takeFixedWorlds(): Promise<Opening[]> {
    const { id, server: { game, worlds } } = this.#context;
    const tenancies = this.#tenancies;
    await tenancies.advertiser.advertise();
    return await Promise.all(
      worlds.fixed.filter((world) => !tenancies.held.has(world)).map(async (world) => {
        const { simId, lease, isTooNew } = await this.#locator.locate({ game: game.name, world }, undefined);
        this.#noteTooNew(world, isTooNew ? lease.version : undefined);
        return simId === id ? await tenancies.open(world, { create: "always" }) : "busy";
      }),
    );
  }

  #noteTooNew(world: string, savedBy: number | undefined): void {
    if (savedBy === undefined) return void this.#tooNew.delete(world);
    if (this.#tooNew.has(world)) return;
    this.#tooNew.set(world, savedBy);
    const message = "a later version saved this world: start a sim of that version, or set ROLLBACK_FROM to it";
    this.#context.log.error({ world, savedBy, version: this.#context.server.version }, message);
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
    metrics.gauge(
      "broken_worlds",
      "Worlds that it could not start in the last 10 s",
      () => this.#tenancies.broken.length,
    );
    metrics.gauge(
      "checkpoint_age_seconds",
      "The most play that a crash would lose of one world",
      () => held.values().reduce((most, { checkpointer }) => Math.max(most, checkpointer.ageSeconds), 0),
    );
    metrics.gauge("entities", "Entities in them", total(({ world }) => world.storage.entities.size));
    metrics.gauge("viewers", "Players in them, connected or not", total(({ roster }) => roster.sessions.size));
    metrics.counter("late_inputs_total", "Inputs that came after their frames", () => stats.lateInputs);
    metrics.counter("resyncs_total", "Full syncs that clients asked for, or were paused for", () => stats.resyncs);
    metrics.counter("checkpoint_bytes_total", "Bytes of the checkpoints that were saved", () => stats.checkpointBytes);
  }
}
