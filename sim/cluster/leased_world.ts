import { mixBytes } from "../../base/hash.ts";
import { encodeUtf8 } from "../../proto/bit_stream.ts";
import { CloseCode } from "../../proto/close_code.ts";
import type { Search } from "../../proto/search.ts";
import { delay } from "../../shared/clock.ts";
import { latestVersionOf, offers } from "../../shared/service/bus/locator.ts";
import type { ClaimedLease, Parting } from "../../shared/service/bus/registry.ts";
import type { ServiceContext } from "../../shared/service/context.ts";
import type { Server } from "../api/server.ts";
import type { WorldRule } from "../api/world_rules.ts";
import type { WorldSetup } from "../api/world_setup.ts";
import type { SeatAnswer } from "../players/group_moves.ts";
import type { Roster } from "../players/roster.ts";
import { HostedRegion } from "../regions/hosted_region.ts";
import type { SavedRegion } from "../regions/saved_region.ts";
import { HostedWorld, type WorldContext } from "../world/hosted_world.ts";
import type { SimStats } from "../world/sim_stats.ts";
import type { AdvertisedWorld } from "./advertiser.ts";
import { CheckpointWriter } from "./checkpoints/checkpoint_writer.ts";
import { Checkpointer } from "./checkpoints/checkpointer.ts";
import type { SavedMoves } from "./checkpoints/format.ts";
import { decodeCheckpoint, restoreCheckpoint } from "./checkpoints/restore.ts";
import { runInSlices } from "./checkpoints/slices.ts";
import type { Lease } from "./lease.ts";
import type { CompletedMove } from "./move_journal.ts";
import { type MoveContext, Moves } from "./moves.ts";
import type { RegionNetwork } from "./region_network.ts";
import { LeasedRegion } from "./regions/leased_region.ts";
import { type RegionGrant, resumeRegion, startRegion } from "./regions/region_start.ts";
import type { FoundWorld, SavesOwner, SimSaves, WorldSaves } from "./saves.ts";

/** A last checkpoint is tried for this long, if the bus is down. */
const SAVE_LIMIT_MS = 8000;
const SAVE_RETRY_MS = 200;
/** Before a handover, the world runs on for up to this long while handlers, or messages, are not done. */
const ANSWER_LIMIT_MS = 2000;
const POLL_MS = 20;

/** What all of a sim's worlds share. */
export interface ClusterContext
  extends ServiceContext, Pick<WorldContext, "watchdog" | "lateHooks" | "backendFor" | "playerSavesFor"> {
  readonly server: Server;
  readonly saves?: SimSaves;
  readonly regions?: RegionNetwork;
  readonly seed: number;
  readonly stats: SimStats;
  /** Of the game: the latest whose worlds and players this sim takes. */
  readonly latestVersion: number;
  /** Text that nobody could guess. */
  readonly makeSecret: () => string;
  /** Called each time that a world starts here, before its first tick. */
  onWorldStart(host: HostedWorld, region: HostedRegion | undefined): void;
}

export interface SeatOrder {
  readonly id: string;
  readonly search: Search;
  readonly count: number;
  /** The world that the players are in. */
  readonly from?: string;
}

export interface SeatFinder {
  /** It never rejects. It gives up once the order `isWanted` no more. */
  find(order: SeatOrder, isWanted?: () => boolean): Promise<SeatAnswer>;
}

export interface LeasedWorldContext extends ClusterContext, MoveContext {
  /** Whether every sim that might take a world over can read a checkpoint that has increments. */
  readonly allowsIncrements: () => boolean;
  readonly seats: SeatFinder;
}

/** All that a world starts from. */
export type WorldGrant = ClaimedLease & FoundWorld & { readonly region?: RegionGrant };

/** One world's time on one sim. It runs only while its lease is good and the bus works, and otherwise waits as it is. */
export class LeasedWorld implements AdvertisedWorld, SavesOwner {
  readonly name: string;
  readonly rule: WorldRule;
  readonly roster: Roster;
  readonly host: HostedWorld;
  readonly moves: Moves;
  readonly checkpointer: Checkpointer;
  readonly saves: WorldSaves | undefined;
  readonly region: LeasedRegion | undefined;
  /** Whether it only plays on until its players have left, since its sim is stopping. */
  isDraining = false;
  /** If it is new: the very object that it was asked for with, by which the one who asked can tell. */
  madeWith: WorldSetup | undefined;

  readonly #context: LeasedWorldContext;
  readonly #lease: Lease;
  readonly #onEnd: () => void;
  #ending: Promise<void> | undefined;
  #idleTicks = 0;

  /** Rejects if the checkpoint does not load, or the game's `onStart` throws. The other worlds tick on meanwhile. */
  static async open(
    context: LeasedWorldContext,
    lease: Lease,
    grant: WorldGrant,
    lostMoves: readonly CompletedMove[],
    setup: WorldSetup | undefined,
    onEnd: () => void,
  ): Promise<LeasedWorld> {
    const { server, seed, clock } = context, { checkpoint, previousEpoch } = grant;
    const { world: name, epoch } = lease.leaseId;
    const ownSeed = mixBytes(server.worlds.fixed.includes(name) ? seed : seed + epoch, encodeUtf8(name));
    const host = new HostedWorld(server, name, ownSeed, context);
    const decoded = checkpoint && await lease.keepDuring(
      runInSlices(clock, decodeCheckpoint(host, checkpoint), (slice) => host.timer.run("the world's start", slice)),
    );
    const hosted = grant.region && new HostedRegion(host);
    let saves: WorldSaves | undefined, region: [HostedRegion, SavedRegion] | undefined;
    host.start(() => {
      host.control.epoch = host.timeline = host.firstEpoch = lease.leaseId.epoch;
      if (setup) host.setUp(setup);
      if (decoded) restoreCheckpoint(host, decoded, previousEpoch);
      saves = context.saves?.attach(host, decoded?.header.saves, grant);
      if (hosted) {
        const { tickCount } = context.regions!.time;
        region = decoded
          ? [hosted, resumeRegion(host, hosted, decoded.header.region, grant.region!, tickCount)]
          : [hosted, startRegion(host, hosted, grant.region!, tickCount)];
      }
      if (decoded) host.hooks.run("onRestore");
      else if (!hosted) host.runOnStart();
    });
    const leased = new LeasedWorld(context, lease, host, saves, ownSeed >>> 16, decoded?.header.moves, region, onEnd);
    if (decoded === undefined) leased.madeWith = setup;
    if (saves) await lease.keepDuring(saves.start(leased));
    leased.moves.redo(lostMoves);
    context.onWorldStart(host, hosted);
    return leased;
  }

  private constructor(
    context: LeasedWorldContext,
    lease: Lease,
    host: HostedWorld,
    saves: WorldSaves | undefined,
    checkpointPhase: number,
    savedMoves: SavedMoves | undefined,
    region: [HostedRegion, SavedRegion] | undefined,
    onEnd: () => void,
  ) {
    this.#context = context;
    this.#lease = lease;
    this.#onEnd = onEnd;
    [this.host, this.name, this.rule, this.roster] = [host, host.name, host.rule, host.roster];
    this.saves = saves;
    const writer = new CheckpointWriter(
      host,
      () => ({ moves: this.moves.saved, ...this.region && { region: this.region.save() } }),
      context.allowsIncrements,
      saves,
    );
    this.checkpointer = new Checkpointer(context, host, lease, checkpointPhase, (isFinal) => writer.take(isFinal));
    if (saves) this.checkpointer.mustLast = () => saves.isBehind;
    this.moves = new Moves(host, this.checkpointer, savedMoves, context, saves);
    this.region = region && new LeasedRegion(context.regions!, host, ...region, lease, this.checkpointer, saves);
  }

  get leaseLeftMs(): number {
    return this.#lease.leftMs;
  }

  get isRunning(): boolean {
    return this.#ending === undefined && this.#lease.isValid && this.#context.bus.healthy;
  }

  get load(): number {
    return this.host.load;
  }

  get isIdle(): boolean {
    return this.#idleTicks > this.rule.idleSeconds * this.#context.server.game.tickRate;
  }

  countVacancies(): number {
    const { vacancies } = this.host;
    return vacancies.isOpen && !vacancies.isLocked ? vacancies.freeCount : 0;
  }

  tick(): void {
    const { host, moves, saves, rule, roster } = this;
    if (saves?.isStale) return void (this.#ending = this.#abandon());
    host.hooks.attempt("a tick", () => (this.region ?? host).tick());
    moves.afterTick();
    saves?.afterTick();
    if (roster.groupMoves.unsought.length > 0) this.#findSeats();
    this.checkpointer.saveIfDue()?.then((saved) => saved && this.isRunning && moves.keepUp());
    if (host.control.isDeleted) return this.#delete();
    this.#idleTicks = rule.onDemand && host.vacancies.takenCount === 0 ? this.#idleTicks + 1 : 0;
    if (this.isIdle && this.#isSettled) void this.close();
  }

  /** Call it several times in each lease's length. */
  async keepUp(): Promise<void> {
    if (this.#ending) return;
    await this.#renew();
    if (this.isRunning) this.moves.keepUp();
    if (!this.#lease.isLost || this.#ending) return;
    this.#context.log.warn({ world: this.name }, "another sim has taken this world over");
    this.#ending = Promise.resolve(this.#stop());
  }

  /** Saves the world as it is, players and all, for another sim. */
  async handOver(): Promise<void> {
    const { rule, roster, host: { messages } } = this;
    this.isDraining = true;
    if (rule.onDemand && rule.drainSeconds > 0) {
      await this.#waitWhile(() => this.#ending === undefined && roster.sessions.size > 0, rule.drainSeconds * 1000);
      if (roster.sessions.size === 0 && this.#isSettled) return await this.close();
    }
    const isBusy = (): boolean => messages.awaitsViews || messages.isAnswering;
    messages.isWindingDown = true;
    if (isBusy()) await this.#waitWhile(() => this.isRunning && isBusy(), ANSWER_LIMIT_MS);

    await (this.#ending ??= this.#end(true, "handed a world over"));
  }

  /** Sends any players away, and keeps the world only if it is persistent. */
  close(): Promise<void> {
    const { roster, rule } = this;
    for (const session of this.#ending ? [] : roster.sessions.values()) {
      roster.leave(session, "shutdown", CloseCode.ShuttingDown, "the sim is shutting down");
    }
    return this.#ending ??= this.#end(rule.persistent && !this.host.control.isDeleted, "stopped a world");
  }

  /** Whether no player, client or save still depends on it. */
  get #isSettled(): boolean {
    return this.moves.isQuiet && !this.roster.former.forwardsAnyone && (this.saves?.isSettled ?? true);
  }

  #findSeats(): void {
    const { groupMoves } = this.roster;
    for (const move of groupMoves.unsought.splice(0)) {
      const isWanted = (): boolean => this.#ending === undefined && groupMoves.has(move);
      const order = { id: move.id, search: move.search, count: move.playerIds.length, from: this.name };
      void this.#context.seats.find(order, isWanted).then((answer) => groupMoves.answered.push([move, answer]));
    }
  }

  /** Its checkpoint may be all that holds a player who is on the way out, so that is waited for. */
  #delete(): void {
    const { roster } = this;
    for (const session of roster.sessions.values()) {
      roster.leave(session, "shutdown", CloseCode.Kicked, "the world was deleted");
    }
    if (this.#isSettled) void this.close();
  }

  async #waitWhile(condition: () => boolean, mostMs: number): Promise<void> {
    const { clock } = this.#context;
    for (const limitMs = clock.now() + mostMs; condition() && clock.now() < limitMs;) await delay(clock, POLL_MS);
  }

  async #renew(): Promise<void> {
    await this.#lease.renew();
    const { epoch } = this.#lease.leaseId;
    if (epoch === this.host.epoch) return;
    // The registry had lost it, and its checkpoint too.
    this.host.control.epoch = epoch;
    this.checkpointer.hurry();
  }

  async #end(isKept: boolean, news: string): Promise<void> {
    const { bus, log, stats } = this.#context, { saves } = this;
    const { roster, name: world, world: { tick }, messages, hooks } = this.host;
    // From here on nothing reaches the world, so the checkpoint is of all that was ever done in it.
    const clients = Array.from(roster.sessions.values(), (session) => session.detach());
    for (const client of clients) if (client) client.isHeld = true;
    const isInRedis = !(isKept || saves?.needsLastCut) || await this.#saveLast();
    const isStored = saves === undefined ||
      ((isInRedis || bus.isClosed) && await this.#lease.keepDuring(saves.flush()));
    const isSafe = isInRedis || (saves !== undefined && isStored && bus.isClosed);
    // It is then all that has its users' latest saves, and their next logins start it again.
    const parting = !isStored ? "pinned" : isKept ? "kept" : "discarded";
    const isReleased = await this.#release(parting);
    if (isSafe) log.info({ world, tick }, news);
    else log.error({ world, tick }, "gave a world up without saving it: it goes back to its last checkpoint");
    if (isSafe && !isStored) {
      log.error({ world, tick }, "the store lacks this world's last saves, which only its checkpoint has");
    }
    if (!isSafe || !isStored) stats.unsavedWorlds++;
    for (const client of clients) client?.redirect({ cause: "unknown" });
    if (roster.sessions.size > 0 && this.host.code.hooks.onLeave && !await this.#hasSuccessor()) {
      // They stay in the checkpoint, but no sim may come to take that up.
      messages.isHandedOver = true;
      for (const session of roster.sessions.values()) hooks.run("onLeave", session, "shutdown");
    }
    this.#stop();
    if (parting === "discarded" && isReleased) await saves?.forget();
  }

  async #saveLast(): Promise<boolean> {
    const { bus, clock } = this.#context, limitMs = clock.now() + SAVE_LIMIT_MS;
    while (!await this.checkpointer.save(true)) {
      if (this.#lease.isLost || bus.isClosed || clock.now() >= limitMs) return false;
      await delay(clock, SAVE_RETRY_MS);
      await this.#renew();
    }
    return true;
  }

  /** Its clients' next joins start it again. */
  async #abandon(): Promise<void> {
    const { bus: { registry }, log } = this.#context;
    log.warn(
      { world: this.name },
      `the world does not match the store, and ${
        this.rule.persistent ? "goes back to the store's checkpoint" : "starts afresh"
      }`,
    );
    // If this fails, its next start finds the same, or the lease runs out by itself.
    await registry.release(this.#lease.leaseId, "discarded").catch(() => {});
    this.#stop();
  }

  /** Resolves to whether the registry is known to have done it. */
  async #release(parting: Parting): Promise<boolean> {
    const { bus: { registry }, log, journal } = this.#context, { rule, control } = this.host, { leaseId } = this.#lease;
    if (parting === "discarded") journal.noteDiscarded(leaseId.world, leaseId.epoch);
    try {
      await registry.release(leaseId, parting);
      if (parting === "discarded" && rule.persistent) await registry.uncountStored(leaseId, rule.pattern);
      return true;
    } catch (err) {
      // Otherwise nothing is amiss: the lease runs out by itself.
      if (control.isDeleted) log.error({ world: leaseId.world, err }, "a world may not have been deleted");
      return false;
    }
  }

  async #hasSuccessor(): Promise<boolean> {
    const { bus, server: { game, version } } = this.#context;
    const adverts = await bus.registry.adverts(game.name).catch(() => []);
    return adverts.some((advert) => latestVersionOf(advert) >= version && offers(advert, this.name));
  }

  #stop(): void {
    this.moves.releaseClients();
    this.region?.stop();
    this.saves?.stop();
    this.host.stop();
    this.#onEnd();
  }
}
