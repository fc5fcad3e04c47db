import type { Entity } from "../../proto/fields/entity.ts";
import type { Clock } from "../../shared/clock.ts";
import { Owner } from "../../shared/components/owner.ts";
import { STANDARD_COMPONENTS } from "../../shared/components/standard.ts";
import { peek } from "../../shared/ecs/authoritative_ecs.ts";
import type { ComponentType, ComponentValue } from "../../shared/ecs/component.ts";
import type { EcsOptions } from "../../shared/ecs/ecs.ts";
import { slotOf } from "../../shared/ecs/entity.ts";
import type { System } from "../../shared/ecs/system.ts";
import { PlayerIds } from "../../shared/input/control.ts";
import { InputRules } from "../../shared/input/input_rules.ts";
import { describeSpawn, predictingPlayerOf } from "../../shared/input/spawn_origin.ts";
import type { Log } from "../../shared/service/log.ts";
import { Backend } from "../api/backend.ts";
import { Tracker } from "../api/entity_viewer.ts";
import { GroupMoveStarter, MovesWithParent } from "../api/moves.ts";
import { Players } from "../api/player.ts";
import type { Server, WorldCode } from "../api/server.ts";
import { Control, WorldControl } from "../api/world_control.ts";
import type { WorldRule } from "../api/world_rules.ts";
import type { WorldSetup } from "../api/world_setup.ts";
import { History, Past } from "../lag_compensation/history.ts";
import type { AdmittingWorld } from "../players/admission.ts";
import { MessageQueue, OutgoingMessages } from "../players/messages/message_queue.ts";
import type { PlayerSaves } from "../players/player_saves.ts";
import { Roster, type RosterContext } from "../players/roster.ts";
import type { SyncModel } from "../players/sync_model.ts";
import { WorldTracker } from "../tracker/world_tracker.ts";
import { FrameSync } from "./frame_sync.ts";
import { HookRunner } from "./hook_runner.ts";
import { HostedEcs } from "./hosted_ecs.ts";
import type { LateHooks } from "./late_hooks.ts";
import { type NoticeContext, Notices } from "./notices.ts";
import { RegionEcs } from "./region_ecs.ts";
import { SimStats } from "./sim_stats.ts";
import { StateSync, type SyncContext } from "./state_sync.ts";
import { StepTimer, type Watchdog } from "./step_timer.ts";
import { Vacancies, type VacancyContext } from "./vacancies.ts";
import { WorldLog } from "./world_log.ts";

/** About this many entities cost a sim what one player does. */
const ENTITIES_PER_PLAYER = 50;

/** What a world is handed of its sim. */
export interface WorldContext {
  readonly clock: Clock;
  readonly log: Log;
  readonly stats?: SimStats;
  readonly watchdog?: Watchdog;
  readonly lateHooks?: LateHooks;
  backendFor?(log: Pick<Log, "error">): Backend;
  playerSavesFor?(host: HostedWorld): PlayerSaves;
}

/** Watches a world run, as a recorder or a profiler does. */
export interface WorldObserver {
  afterSystem?(name: string, ms: number): void;
  /** Once a tick's packets are sent, and before any player is kicked or moved. */
  afterTick?(): void;
  afterStop?(): void;
}

/** One world on a sim. It builds the world's parts, and runs its ticks. Each part knows it by a narrower interface. */
export class HostedWorld implements RosterContext, SyncContext, AdmittingWorld, VacancyContext, NoticeContext {
  /** With this kind's systems and handlers. */
  readonly server: Server;
  readonly code: WorldCode;
  readonly world: HostedEcs;
  readonly rule: WorldRule;
  readonly log: WorldLog;
  readonly timer: StepTimer;
  readonly hooks: HookRunner;
  readonly tracker: WorldTracker;
  readonly messages: MessageQueue;
  readonly sync: SyncModel;
  readonly roster: Roster;
  readonly saves: PlayerSaves | undefined;
  readonly vacancies = new Vacancies(this);
  readonly notices = new Notices(this);
  readonly inputRules: InputRules;
  readonly storedTypes: ReadonlyMap<string, ComponentType>;
  readonly clock: Clock;
  readonly stats: SimStats;
  readonly traffic = { sentBytes: 0 };
  readonly control = new WorldControl();
  readonly observers = new Set<WorldObserver>();
  timeline = 0;
  /** That of the lease under which it began, which is also about when that was. */
  firstEpoch = 0;
  setup!: WorldSetup;
  beforeStep: (() => void) | undefined;
  /** Called after a tick's last system, while its one-shots and snaps still stand. */
  afterSystems: (() => void) | undefined;
  #lastTickMs = 0;
  /** How many systems have run on this tick. */
  #systemCount = 0;

  /** It is empty until `start` is called. */
  constructor(
    server: Server,
    /** That of its lease. Only a region's is not the name of its `world`. */
    readonly name: string,
    seed: number,
    { clock, log, stats = new SimStats(), watchdog, lateHooks, backendFor, playerSavesFor }: WorldContext,
  ) {
    [this.clock, this.stats] = [clock, stats];
    this.rule = server.worlds.ruleFor(name) ?? server.worlds.all[0];
    const { systems, handlers } = this.code = server.codeFor(this.rule);
    const { game } = server = this.server = { ...server, systems, handlers };
    const { grid } = this.rule,
      options: EcsOptions = {
        ...{ name: grid?.names[0] ?? name, seed, systems, tickRate: game.tickRate },
        onError: (err, system) => this.#noteThrow(err, system),
      };
    const world = this.world = grid ? new RegionEcs(options, grid, grid.names.indexOf(name)) : new HostedEcs(options);
    world.afterSystem = (system) => this.#afterSystem(system);
    this.log = new WorldLog(log, name, world, game.tickRate);
    this.timer = new StepTimer(name, clock, watchdog);
    this.hooks = new HookRunner(this.code.hooks, world, this.timer, this.log, lateHooks);
    const tracker = this.tracker = new WorldTracker(server, world.storage, this.log.reportFault);
    this.messages = new MessageQueue(server, world, tracker, this.log);
    this.sync = game.frameSync ? new FrameSync(this) : new StateSync(this);
    tracker.hidingRefusal = this.sync.refusals.hiding;
    this.roster = new Roster(this);
    this.inputRules = new InputRules(world.storage.storeOf(game.input).layout);
    const types = [
      ...STANDARD_COMPONENTS,
      MovesWithParent,
      ...world.storage.stores.keys(),
      ...game.components,
      ...server.components,
    ];
    this.storedTypes = new Map(types.map((type) => [type.name, type]));
    this.saves = playerSavesFor?.(this);

    world.provide(Past, new History(game, world, tracker.rewindTicks));
    world.provide(Tracker, tracker);
    world.provide(OutgoingMessages, this.messages);
    world.provide(Control, this.control);
    world.provide(Players, this.roster.sessions);
    world.provide(GroupMoveStarter, this.roster.groupMoves);
    if (backendFor) world.provide(Backend, backendFor(this.log));
    this.setUp(undefined);
    // Their clients could not follow a tick that goes back.
    world.pinnedBecause = () => tracker.viewers.length > 0 ? "it has players. Do it in onStart" : undefined;
    world.onSpawn = (entity, system, values) => this.#noteSpawn(entity, system, values);
  }

  /** Call it as the world starts. The setup may be another version's, and this throws if its params no longer fit. */
  setUp(setup: WorldSetup | undefined): void {
    const { params } = this.rule.schema;
    this.setup = { ...setup, params: params.restore(setup?.params) };
    if (!params.isEmpty) this.world.params = this.setup.params;
  }

  runOnStart(): void {
    this.code.hooks.onStart?.(this.world, this.setup.params);
  }

  /** `fill` gives the world its first state. By default that is the game's `onStart`, and this throws what that does. */
  start(fill = (host: HostedWorld): void => host.runOnStart()): this {
    this.#lastTickMs = this.clock.now();
    this.hooks.call("the world's start", () => fill(this));
    this.#releaseAbandonedControls();
    this.sync.start();
    return this;
  }

  get epoch(): number {
    return this.control.epoch;
  }

  /** What it weighs, when sims are compared. */
  get load(): number {
    const entityCount = this.rule.grid ? this.world.storage.entities.size : 0;
    return 1 + this.roster.sessions.size + Math.floor(entityCount / ENTITIES_PER_PLAYER);
  }

  get time(): number {
    return this.timeBefore(0);
  }

  /** What `time` was a moment ago, but no earlier than the last tick. */
  timeBefore(ms: number): number {
    const sinceMs = Math.max(0, this.clock.now() - ms - this.#lastTickMs);
    return this.world.tick + Math.min(1, sinceMs / 1000 / this.world.deltaSeconds);
  }

  tick(): void {
    const { roster } = this;
    this.#lastTickMs = this.clock.now();
    roster.takeTurns();
    this.step();
    for (const { connection } of roster.sessions.values()) connection?.afterTick();
    for (const observer of this.observers) observer.afterTick?.();
    // The game's own doings come first, so that a replay, which is told only of the rest, has both in the same order.
    roster.applyKicksAndMoves();
    for (const [move, answer] of roster.groupMoves.answered.splice(0)) roster.takeSeatAnswer(move, answer);
    roster.checkTimes();
    this.vacancies.expire();
  }

  /** The part of a tick that a replay repeats: it applies the players' turns, and runs the systems of tick_order.ts. */
  step(): void {
    const { sessions } = this.roster;
    this.beforeStep?.();
    for (const { viewer, turn } of sessions.values()) viewer.applyRequest(turn);
    this.sync.applyControls(sessions.values());
    this.#systemCount = 0;
    this.timer.run(this.server.systems[0].name, () => this.world.step());
  }

  /** For a region that has fallen behind the others. The ticks between do not count against any player. */
  skipTo(tick: number): void {
    const count = tick - this.world.tick;
    this.world.tick = tick;
    this.tracker.nextPacketTick = tick + 1;
    for (const session of this.roster.sessions.values()) session.skip(count);
  }

  /** It runs no more on this sim. Any clients are sent to look for it elsewhere. */
  stop(): void {
    const { sessions } = this.roster;
    for (const session of sessions.values()) {
      session.detach()?.redirect({ cause: "unknown" });
      session.messages.requests.close();
    }
    this.messages.isHandedOver = sessions.size > 0;
    this.hooks.run("onStop");
    for (const observer of this.observers) observer.afterStop?.();
  }

  #noteThrow(err: unknown, system: System): void {
    const vets = !this.tracker.followsFirstRules && this.tracker.vetting.noteFailure(system);
    this.log.error({ system: system.name, err }, vets ? "a system threw, so views stand still" : "a system threw");
  }

  #afterSystem({ name }: System): void {
    const ms = this.timer.begin(this.server.systems[++this.#systemCount]?.name ?? "a tick");
    if (this.observers.size > 0) { for (const observer of this.observers) observer.afterSystem?.(name, ms); }
    if (this.#systemCount === this.server.systems.length) this.afterSystems?.();
  }

  /** A client may have predicted what a shared system spawns for its player. */
  #noteSpawn(entity: Entity, system: System, values: readonly ComponentValue[]): void {
    const { game } = this.server;
    const session = game.systems.includes(system) ? this.roster.sessions.get(predictingPlayerOf(values)) : undefined;
    if (session?.turn.predictsOwned && session.revision > 0) {
      session.spawns.note(entity, describeSpawn(game, system, values));
    }
  }

  /** A snapshot that `onStart` restores may have its players' entities, with the controls that they held then. */
  #releaseAbandonedControls(): void {
    const { world, tracker, server: { game } } = this, store = world.storage.storeOf(game.input);
    for (const entity of world.query(game.input, Owner)) {
      const { player } = world.get(entity, Owner);
      const wasPlayers = player > 0 && player <= peek(world, PlayerIds).last;
      if (wasPlayers && !tracker.viewerOf(entity)) store.put(slotOf(entity), store.layout.defaults);
    }
  }
}
