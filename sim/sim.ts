import { type Entry, readSimRecords } from "../proto/bus_entry.ts";
import { type Cancel, every } from "../shared/clock.ts";
import { gatewayStream, simStream, type Subscription } from "../shared/service/bus/bus.ts";
import { Endpoint } from "../shared/service/bus/endpoint.ts";
import { latestVersionOf, Locator } from "../shared/service/bus/locator.ts";
import { LEASE_MS } from "../shared/service/bus/registry.ts";
import { SimLinks } from "../shared/service/bus/sim_links.ts";
import type { ServiceContext } from "../shared/service/context.ts";
import { Directory } from "../shared/service/directory/directory.ts";
import type { Log } from "../shared/service/log.ts";
import { startTicker } from "../shared/service/ticker.ts";
import type { Backend } from "./api/backend.ts";
import type { Routes, Server } from "./api/server.ts";
import type { StoreDriver } from "./api/store.ts";
import { type BackendParts, createBackend, type Tokens } from "./backend/create_backend.ts";
import { Messenger } from "./backend/messenger.ts";
import { ProcessCode } from "./backend/process_code.ts";
import { Balancer } from "./cluster/balancer.ts";
import { FixedWorlds } from "./cluster/fixed_worlds.ts";
import { Joins } from "./cluster/joins.ts";
import type { ClusterContext, LeasedWorld } from "./cluster/leased_world.ts";
import { LeasedWorlds } from "./cluster/leased_worlds.ts";
import { Peers } from "./cluster/peers.ts";
import { RegionNetwork } from "./cluster/region_network.ts";
import { MIN_POLLING_TICK_RATE, PolledTicks } from "./cluster/regions/polled_ticks.ts";
import { engineOf, type SimSaves } from "./cluster/saves.ts";
import { Seats } from "./cluster/seats.ts";
import { GatewayLink, type LinkListener } from "./gateway_link.ts";
import { Inspector } from "./inspector/inspector.ts";
import { Overload } from "./overload.ts";
import type { HostedRegion } from "./regions/hosted_region.ts";
import { Recorder, type ReplayWriter } from "./replay/recorder.ts";
import { SimMetrics } from "./sim_metrics.ts";
import type { HostedWorld } from "./world/hosted_world.ts";
import { LateHooks } from "./world/late_hooks.ts";
import { SimStats } from "./world/sim_stats.ts";
import type { Watchdog } from "./world/step_timer.ts";

const KEEP_UP_MS = LEASE_MS / 4;
/** The time between two sends at the lowest rate, and as much again for a late tick. */
const LONGEST_HOLD_MS = 200;
/** How long a sim that is stopping waits for hooks that are async. */
const LATE_HOOK_LIMIT_MS = 4000;

/** All that a sim is handed of the outside world. */
export interface SimContext extends ServiceContext {
  readonly watchdog?: Watchdog;
  /** A later version of the game, whose worlds it is to take as well. */
  readonly rollbackFrom?: number;
  /** Text that nobody could guess, for the codes of the worlds that it makes. */
  readonly makeSecret: () => string;
  readonly tokens?: Tokens;
  /** In place of the store of the game's saves. */
  readonly store?: StoreDriver;
}

/** Gives a world somewhere to write its replay, each time that it starts here. */
export type ReplayOpener = (world: string) => ReplayWriter;

/** The simulation service: it ticks a game's worlds, and at its send rate writes one entry to each gateway with players there. */
export class Sim {
  readonly inspector: Inspector;
  /** The one that is outside any world. */
  readonly backend: Backend;
  readonly #processCode: ProcessCode;
  readonly #context: ClusterContext & { readonly lateHooks: LateHooks };
  readonly #endpoint: Endpoint;
  readonly #sims: SimLinks;
  readonly #worlds: LeasedWorlds;
  readonly #fixedWorlds: FixedWorlds;
  readonly #balancer: Balancer | undefined;
  readonly #metrics: SimMetrics | undefined;
  readonly #linkListener: LinkListener;
  readonly #gateways = new Map<string, GatewayLink>();
  readonly #cancels: Cancel[] = [];
  readonly #ticksPerSend: number;
  /** How many ticks it has run since it last sent. */
  #phase = 0;
  /** The worlds whose packets are waiting in the gateways' entries. */
  readonly #unsent = new Set<LeasedWorld>();
  #stream: Subscription | undefined;
  #stopping: Promise<boolean> | undefined;

  private constructor(server: Server, service: SimContext, seed: number, record: ReplayOpener | undefined) {
    const { id, bus, clock, metrics, rollbackFrom } = service;
    const locator = new Locator(bus.registry, clock);
    this.#endpoint = new Endpoint(service);
    const sims = this.#sims = new SimLinks(id, this.#endpoint, clock);
    const [peers, directory] = [new Peers(service, sims), new Directory(service)];
    const engine = engineOf(server), latestVersion = latestVersionOf({ version: server.version, rollbackFrom });
    const saves: SimSaves | undefined = engine?.createSimSaves({
      ...{ ...service, server, latestVersion, locator, peers },
      otherSims: () => worlds.advertiser.others,
      wake: (world) => worlds.wake(world),
    });
    const regions = server.worlds.all.some(({ grid }) => grid)
      ? new RegionNetwork(
        {
          ...{ ...service, server, latestVersion },
          adoptClient: (gatewayId, connection) => this.#linkTo(gatewayId).adopt(connection),
          regionNamed: (name) => worlds.held.get(name)?.isRunning ? worlds.held.get(name)!.region : undefined,
        },
        locator,
        peers,
        sims,
      )
      : undefined;
    const context = this.#context = {
      ...{ ...service, server, seed, latestVersion, saves, regions },
      playerSavesFor: engine?.playerSavesFor,
      stats: new SimStats(),
      lateHooks: new LateHooks(),
      backendFor: (log: Pick<Log, "error">): Backend => createBackend(backendParts, log),
      onWorldStart: (host: HostedWorld, region: HostedRegion | undefined) => {
        if (this.#metrics) host.observers.add(this.#metrics);
        if (record) host.hooks.attempt("recording", () => Recorder.attach(host, record(host.name), region));
      },
    };
    this.#ticksPerSend = server.game.tickRate / server.game.sendRate;
    const seats: Seats = new Seats(context, locator, directory, peers, () => worlds);
    const worlds: LeasedWorlds = this.#worlds = new LeasedWorlds(
      { ...context, seats },
      locator,
      sims,
      () => this.#flush(),
    );
    const messenger = new Messenger(context, locator, peers, worlds);
    const backendParts: BackendParts = { ...service, server, directory, seats, messenger, saves };
    this.backend = createBackend(backendParts);
    this.#processCode = new ProcessCode(service, server.hooks, this.backend);
    const joins = new Joins(context, worlds);
    this.#balancer = regions && new Balancer(context, worlds, peers);
    this.#fixedWorlds = new FixedWorlds(context, worlds, locator);
    this.inspector = new Inspector(context, (name) => worlds.held.get(name)?.host, sims, directory);
    this.#metrics = metrics && new SimMetrics(metrics, context.stats, worlds);
    this.#linkListener = {
      join: (client, request) => void joins.enter(client, request).then(() => this.#unsent.size > 0 || this.#flush()),
      move: (message) => worlds.receiveMove(message),
      inquiry: (text) => this.inspector.receive(text),
      peer: (message) => peers.receive(message),
      region: (mail, simId) => regions?.receive(mail, simId),
    };
  }

  /** Resolves once gateways can find it. Throws what the game's `onBoot` does, or its `onStart` for a world that starts at once. */
  static async start(
    server: Server,
    context: SimContext,
    seed: number,
    record?: ReplayOpener,
  ): Promise<Sim> {
    const sim = new Sim(server, context, seed, record);
    const { id, clock } = context;
    const stream = sim.#stream = await sim.#endpoint.listen(
      simStream(id),
      (entry, waitedMs) => sim.#read(entry, waitedMs),
    );
    await sim.#boot().catch(async (error) => {
      await sim.stop("close");
      throw error;
    });
    await sim.#worlds.advertiser.introduce();
    for (const result of await sim.#fixedWorlds.take(true)) {
      if (typeof result !== "object" || !("error" in result)) continue;
      await sim.stop("close");
      throw result.error;
    }
    const overload = new Overload(context), { regions } = sim.#context, { tickRate } = server.game;
    const polled = regions && tickRate >= MIN_POLLING_TICK_RATE
      ? new PolledTicks(stream, () => sim.#tick(), () => sim.#canWaitForTick)
      : undefined;
    sim.#cancels.push(
      () => polled?.stop(),
      every(clock, KEEP_UP_MS, () => sim.#keepUp()),
      startTicker(clock, tickRate, (lostMs) => {
        overload.note(lostMs, sim.#worlds.held);
        if (polled) polled.begin();
        else sim.#tick();
      }, regions?.time.align),
    );
    return sim;
  }

  get worlds(): ReadonlyMap<string, HostedWorld> {
    return new Map(Array.from(this.#worlds.held, ([name, { host }]) => [name, host]));
  }

  /** The game's own. Their paths are without `/api`. */
  get routes(): Routes {
    return this.#processCode;
  }

  /** Why it cannot take a world now, or is failing one that it has; or `undefined` if all is well. */
  get unreadyBecause(): string | undefined {
    if (this.#worlds.isDraining) return "the sim is shutting down";
    if (!this.#context.bus.healthy) return "the sim cannot reach its bus";
    const [unsaved] = this.#worlds.unsaved;
    if (unsaved !== undefined) return `world ${unsaved} is not being saved`;
    const [tooNew] = this.#fixedWorlds.tooNew;
    if (tooNew) return `world ${tooNew[0]} was saved by version ${tooNew[1]}, and every sim is older`;
    return this.#context.saves?.unreadyBecause;
  }

  /**
   * Hands each world over to the next sim that is asked for it, or closes it and sends its players away. Resolves to
   * whether all was saved, and every hook has finished.
   */
  stop(how: "handOver" | "close" = "handOver"): Promise<boolean> {
    return this.#stopping ??= this.#stop(how);
  }

  async #boot(): Promise<void> {
    await this.#context.saves?.start();
    await this.#processCode.boot();
  }

  async #stop(how: "handOver" | "close"): Promise<boolean> {
    const { stats, lateHooks, clock, log } = this.#context;
    const unsavedBefore = stats.unsavedWorlds;
    this.#processCode.isStopping = true;
    await this.#worlds.drain((leased) => leased[how]());
    for (const cancel of this.#cancels.splice(0)) cancel();
    this.#sims.flush();
    this.#flush();
    const count = await lateHooks.finish(clock, LATE_HOOK_LIMIT_MS);
    if (count > 0) {
      log.error({ count, limitMs: LATE_HOOK_LIMIT_MS }, "stopped waiting for hooks that have not finished");
    }
    // It still listens, since these hooks may wait for the backend.
    const hasShutDown = await this.#processCode.shutDown();
    await this.#context.saves?.stop();
    this.#stream?.cancel();
    this.#sims.flush();
    return hasShutDown && count === 0 && stats.unsavedWorlds === unsavedBefore;
  }

  /** Whether all that it may be sent can wait for its next tick. A world without regions never waits. */
  get #canWaitForTick(): boolean {
    const { held, isDraining } = this.#worlds;
    return held.size > 0 && !isDraining &&
      held.values().every(({ isRunning, region }) => isRunning && region?.isPassingClients === false);
  }

  #read({ writerId, records }: Entry, waitedMs: number): void {
    const link = this.#linkTo(writerId);
    link.waitedMs = waitedMs;
    readSimRecords(records, link);
  }

  #linkTo(writerId: string): GatewayLink {
    let link = this.#gateways.get(writerId);
    if (link === undefined) {
      this.#gateways.set(writerId, link = new GatewayLink(this.#context.id, writerId, this.#linkListener));
    }
    return link;
  }

  #tick(): void {
    const { clock, stats } = this.#context;
    const startMs = clock.now();
    [stats.lastViewStatesDue, stats.viewStatesDue] = [stats.viewStatesDue, 0];
    // A world that is out of step waits, so that its clients can tell from a tick's number when that was sent.
    const due = [...this.#worlds.held.values()].filter(({ isRunning, region, host: { world } }) =>
      isRunning && (region || world.tick % this.#ticksPerSend === this.#phase)
    );
    let isUrgent = false;
    for (const leased of due) {
      // A region goes by the time that it shares with the others.
      for (let count = leased.region?.countDueTicks() ?? 1; count > 0; count--) {
        this.#unsent.add(leased);
        leased.tick();
        isUrgent ||= leased.region?.wantsFlush ?? false;
      }
    }
    this.#worlds.listings.listChanges();
    this.#phase = (this.#phase + 1) % this.#ticksPerSend;
    // Nothing may be sent after a lease has run out, so what would wait past that goes now.
    if (this.#phase === 0 || isUrgent || this.#leaseEndsWithin(LONGEST_HOLD_MS)) this.#flush();
    this.#metrics?.noteTick(clock.now() - startMs);
  }

  /** Puts each gateway's entry on the bus. */
  #flush(): void {
    // If this process was frozen since a world ticked, another sim may speak for that by now.
    const isStale = this.#leaseEndsWithin(0);
    this.#unsent.clear();
    for (const [gatewayId, link] of this.#gateways) {
      if (isStale) link.entry.finish(0);
      this.#endpoint.flush(gatewayStream(gatewayId), link.entry);
    }
  }

  #leaseEndsWithin(ms: number): boolean {
    return this.#unsent.values().some(({ leaseLeftMs }) => leaseLeftMs <= ms);
  }

  #keepUp(): void {
    // Not at each flush, since a neighbouring region's sim would then have a new link on every tick.
    for (const [id, { idle }] of this.#gateways) if (idle) this.#gateways.delete(id);
    this.#worlds.keepUp();
    // What fails is tried again next time, and the bus reports its own outages.
    this.#fixedWorlds.take().catch(() => {});
    this.#context.regions?.time.read().catch(() => {});
    this.#balancer?.keepUp();
  }
}
