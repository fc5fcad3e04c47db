import { describeValue } from "../base/values.ts";
import type { Clock } from "../shared/clock.ts";
import { Owner } from "../shared/components/owner.ts";
import { STANDARD_COMPONENTS } from "../shared/components/standard.ts";
import type { ComponentType } from "../shared/ecs/component.ts";
import type { ComponentStore } from "../shared/ecs/component_store.ts";
import { slotOf } from "../shared/ecs/entity.ts";
import type { System } from "../shared/ecs/system.ts";
import type { World } from "../shared/ecs/world.ts";
import { PlayerIds } from "../shared/input/control.ts";
import { InputRules } from "../shared/input/input_rules.ts";
import { describeSpawn, predictingPlayerOf } from "../shared/input/spawn_origin.ts";
import type { ServiceContext } from "../shared/service/context.ts";
import { HostedEcs } from "./hosted_ecs.ts";
import { Control, WorldControl } from "./hosting/world_control.ts";
import type { WorldRule } from "./hosting/world_rules.ts";
import type { Probe } from "./inspector/probe.ts";
import type { LateHooks } from "./late_hooks.ts";
import { Post, PostOffice } from "./messages/post_office.ts";
import { Players } from "./player.ts";
import { Recorder, type ReplayWriter } from "./replay/recorder.ts";
import { History, Past } from "./rewind/history.ts";
import type { Server, ServerHooks } from "./server.ts";
import { Roster } from "./sessions/roster.ts";
import { SimStats } from "./sim_stats.ts";
import { StepTimer, type Watchdog } from "./step_timer.ts";
import { Referee } from "./sync/referee.ts";
import { locatePosition } from "./tracker/position_field.ts";
import { Tracker, WorldTracker } from "./tracker/world_tracker.ts";

/** A fault that recurs on every tick is logged this often. */
const REPEAT_LOG_SECONDS = 10;

type Hook = "onRestore" | "onStop" | "onArrive" | "onDrop" | "onResume" | "onLeave";
type HookArguments<Name extends Hook> = Parameters<Required<ServerHooks>[Name]> extends [World, ...infer Rest] ? Rest
  : never;

/** What a world is handed of its sim. */
export type WorldContext = Pick<ServiceContext, "clock" | "log" | "metrics"> & {
  readonly stats?: SimStats;
  readonly watchdog?: Watchdog;
  readonly lateHooks?: LateHooks;
};

/** One world on a sim: its ECS, its tracker and its players. A game's mistake is logged here, and goes no further. */
export class HostedWorld {
  readonly world: HostedEcs;
  readonly rule: WorldRule;
  readonly tracker: WorldTracker;
  readonly post: PostOffice;
  readonly roster: Roster;
  readonly inputStore: ComponentStore;
  readonly inputRules: InputRules;
  /** In a frame-sync game. */
  readonly referee: Referee | undefined;
  /** By name: the components that can be made again from what is stored. */
  readonly storedTypes: ReadonlyMap<string, ComponentType>;
  readonly stats: SimStats;
  readonly clock: Clock;
  readonly timer: StepTimer;
  readonly control = new WorldControl();
  recorder: Recorder | undefined;

  probe: Probe | undefined;
  /** If so, a replay sets each session's turn, and says when it is lost. */
  replaying = false;
  /** The epoch in which it last began afresh or went back. */

  timeline = 0;
  readonly #context: WorldContext;
  #lastTickMs: number;
  /** How many systems have run on this tick. */
  #systemCount = 0;

  readonly #lastLoggedTicks = new Map<string, number>();

  /** `fill` gives the world its first state. By default that is the game's `onStart`, and this throws what that does. */
  constructor(
    readonly server: Server,
    name: string,
    seed: number,
    context: WorldContext,
    fill = (host: HostedWorld): void => server.hooks.onStart?.(host.world),
  ) {
    const { game, systems } = server;
    const { clock, log, stats = new SimStats() } = this.#context = context;
    this.rule = server.worlds.ruleFor(name) ?? server.worlds.all[0];
    [this.clock, this.stats] = [clock, stats];

    this.timer = new StepTimer(name, clock, context.watchdog);

    this.#lastTickMs = clock.now();
    const world = this.world = new HostedEcs({
      ...{ name, seed, systems, tickRate: game.tickRate },
      onError: (err, system) => {
        const vets = !this.tracker.followsFirstRules && this.tracker.vetting.noteFailure(system);
        this.report(vets ? "a system threw, so views stand still" : "a system threw", err, { system: system.name });
      },
      afterSystem: (system) => this.#afterSystem(system),
    });
    this.tracker = new WorldTracker(game, locatePosition(server.position), world.storage, (field, value, err) => {
      if (!this.#dueForLog(field)) return;
      const fault = { field, value: describeValue(value), ...err === undefined ? {} : { err } };
      log.warn({ world: name, tick: world.tick, ...fault }, "a field holds a value that it cannot send");
    });
    this.post = new PostOffice(
      server,
      world,
      this.tracker,
      (message, type, err) => this.report(message, err, { type: type.name }),
    );
    this.roster = new Roster(this);
    world.playerControlsOn = (entity) =>
      world.has(entity, game.input) && this.tracker.viewerOf(entity) ? game.input : undefined;
    this.referee = game.frameSync && new Referee(server, world);
    this.inputStore = world.storage.storeOf(game.input);
    this.inputRules = new InputRules(this.inputStore.layout);
    const types = [...STANDARD_COMPONENTS, ...world.storage.stores.keys(), ...game.components, ...server.components];
    this.storedTypes = new Map(types.map((type) => [type.name, type]));
    this.tracker.rewindTicks = server.maxRewindMs / 1000 * game.tickRate;
    world.provide(Past, new History(game, world, this.tracker.rewindTicks));
    world.provide(Tracker, this.tracker);
    world.provide(Post, this.post);
    world.provide(Control, this.control);
    world.provide(Players, this.roster.sessions);
    // Their clients could not follow a tick that goes back.
    world.pinnedBecause = () => this.tracker.viewers.length > 0 ? "it has players. Do it in onStart" : undefined;
    world.onSpawn = (entity, system, values) => {
      const session = game.systems.includes(system) ? this.roster.sessions.get(predictingPlayerOf(values)) : undefined;
      if (session?.turn.predictsOwned && session.revision > 0) {
        session.spawns.note(entity, describeSpawn(game, system, values));
      }
    };
    this.timer.run("the world's start", () => world.runHook(() => fill(this)));
    this.#releaseAbandonedControls();
    world.referee = this.referee;
    world.admitsEvent = (type, payload) => {
      this.recorder?.event(type, payload);
      return !this.replaying;
    };
  }

  /** Call it before anything else reaches the world. */
  record(write: ReplayWriter): void {
    this.recorder = new Recorder(this, write, (err) => this.report("recording has stopped", err));
  }

  /** That of its lease. */
  get epoch(): number {
    return this.control.epoch;
  }

  /** The last tick, plus how much of the time to the next has gone. */
  get time(): number {
    const sinceMs = this.clock.now() - this.#lastTickMs;
    return this.world.tick + Math.min(1, sinceMs / 1000 / this.world.deltaSeconds);
  }

  /** How many more players it would take, of those who name it or of those who ask for any world of its kind. */
  roomFor(whom: "named" | "anyone"): number {
    let isOpen = true;
    if (whom === "anyone") this.attempt("isOpen", () => isOpen = this.server.hooks.isOpen?.(this.world) ?? true);
    return isOpen ? Math.max(0, this.rule.maxPlayers - this.roster.sessions.size) : 0;
  }

  tick(): void {
    const { sessions } = this.roster;
    this.#lastTickMs = this.clock.now();
    for (const session of sessions.values()) session.takeTurn();
    this.step();
    for (const { line, viewer } of sessions.values()) {
      try {
        line?.sender.afterTick(viewer);
      } catch (error) {
        this.report("a sync strategy failed", error);
        line!.failure = "the sync strategy failed: see the sim's log";
      }
    }
    this.recorder?.endFrame();
    // The game's own doings come first, so that a replay, which is told only of the rest, has both in the same order.
    this.roster.obeyGame();
    this.roster.checkTimes();
    this.probe?.afterTick();
  }

  step(): void {
    const { sessions } = this.roster;
    for (const session of sessions.values()) session.applyTurn();
    this.referee?.confirm(sessions.values());
    this.#systemCount = 0;
    this.timer.run(this.server.systems[0].name, () => this.world.step());
  }

  runHook<Name extends Hook>(name: Name, ...args: HookArguments<Name>): void {
    const hook = this.server.hooks[name] as ((world: World, ...args: unknown[]) => unknown) | undefined;
    if (hook === undefined) return;
    this.attempt(name, () => {
      const result = this.world.runHook(() => hook(this.world, ...args));
      if (!(result instanceof Promise)) return;
      const finished = result.catch((error) => this.report(`${name} failed`, error));
      this.#context.lateHooks?.add(finished);
    });
  }

  /** Returns whether it went well, and logs it if not. */
  attempt(what: string, action: () => void): boolean {
    try {
      this.timer.run(what, action);
      return true;
    } catch (error) {
      this.report(`${what} failed`, error);
      return false;
    }
  }

  report(message: string, err: unknown, details: Readonly<Record<string, string>> = {}): void {
    if (!this.#dueForLog(`${message} ${Object.values(details)}`)) return;
    this.#context.log.error({ world: this.world.name, tick: this.world.tick, ...details, err }, message);
  }

  warn(message: string, details: object): void {
    if (this.#dueForLog(message)) {
      this.#context.log.warn({ world: this.world.name, tick: this.world.tick, ...details }, message);
    }
  }

  /** A snapshot that `onStart` restores may have its players' entities, with the controls that they held then. */
  #releaseAbandonedControls(): void {
    const { world, tracker, inputStore, server: { game } } = this;
    for (const entity of world.query(game.input, Owner)) {
      const { player } = world.get(entity, Owner);
      const wasPlayers = player > 0 && player <= world.peek(PlayerIds).last;
      if (wasPlayers && !tracker.viewerOf(entity)) inputStore.put(slotOf(entity), inputStore.layout.defaults);
    }
  }

  #afterSystem({ name }: System): void {
    const ms = this.timer.begin(this.server.systems[++this.#systemCount]?.name ?? "a tick");
    const { systemSeconds } = this.stats;
    if (this.#context.metrics) systemSeconds.set(name, (systemSeconds.get(name) ?? 0) + ms / 1000);
    this.probe?.systemMs.set(name, (this.probe.systemMs.get(name) ?? 0) + ms);
  }

  #dueForLog(subject: string): boolean {
    const sinceTicks = this.world.tick - (this.#lastLoggedTicks.get(subject) ?? -Infinity);
    if (sinceTicks < REPEAT_LOG_SECONDS * this.server.game.tickRate) return false;
    this.#lastLoggedTicks.set(subject, this.world.tick);
    return true;
  }
}
