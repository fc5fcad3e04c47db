import { CloseCode } from "../proto/close_code.ts";
import { describeValue } from "../proto/fields/values.ts";
import type { Clock } from "../shared/clock.ts";
import type { ComponentStore } from "../shared/ecs/component_store.ts";
import { PlayerIds } from "../shared/input/control.ts";
import { InputRules } from "../shared/input/input_rules.ts";
import type { ServiceContext } from "../shared/service/context.ts";
import type { Log } from "../shared/service/log.ts";
import { HostedEcs } from "./hosted_ecs.ts";
import { Post, PostOffice } from "./messages/post_office.ts";
import { type LeaveReason, Players } from "./player.ts";
import { Recorder, type ReplayWriter } from "./replay/recorder.ts";
import { History, Past } from "./rewind/history.ts";
import type { Server } from "./server.ts";
import { type Guest, type Seat, Session } from "./session.ts";
import { Referee } from "./sync/referee.ts";
import { locatePosition } from "./tracker/position_field.ts";
import { Tracker, WorldTracker } from "./tracker/world_tracker.ts";

/** A fault that recurs on every tick is logged this often. */
const REPEAT_LOG_SECONDS = 10;

/** One world on a sim: its ECS, its tracker and its players. A game's mistake is logged here, and goes no further. */
export class HostedWorld {
  readonly world: HostedEcs;
  readonly tracker: WorldTracker;
  readonly post: PostOffice;
  readonly inputStore: ComponentStore;
  readonly inputRules: InputRules;
  /** In a frame-sync game. */
  readonly referee: Referee | undefined;
  readonly sessions = new Map<number, Session>();
  recorder: Recorder | undefined;
  /** If so, a replay sets each session's turn, and says when it is lost. */
  replaying = false;
  readonly #log: Log;
  readonly #clock: Clock;
  #lastTickMs: number;
  readonly #lastLoggedTicks = new Map<string, number>();

  constructor(
    readonly server: Server,
    name: string,
    seed: number,
    { clock, log }: Pick<ServiceContext, "clock" | "log">,
  ) {
    const { game, systems } = server;
    this.#log = log;
    this.#clock = clock;
    this.#lastTickMs = clock.now();
    this.world = new HostedEcs({
      name,
      seed,
      systems,
      tickRate: game.tickRate,
      onError: (err, system) => {
        if (this.#dueForLog(system.name)) log.error({ ...this.#where(), system: system.name, err }, "a system threw");
      },
    });
    this.tracker = new WorldTracker(game, locatePosition(server.position), this.world.storage, (field, value, err) => {
      if (!this.#dueForLog(field)) return;
      const fault = { field, value: describeValue(value), ...err === undefined ? {} : { err } };
      log.warn({ ...this.#where(), ...fault }, "a field holds a value that it cannot send");
    });
    this.post = new PostOffice(server, this.world, ({ name }, err) => {
      if (this.#dueForLog(name)) log.error({ ...this.#where(), type: name, err }, "a message was not handled");
    });
    this.referee = game.frameSync && new Referee(server, this.world);
    this.inputStore = this.world.storage.storeOf(game.input);
    this.inputRules = new InputRules(this.inputStore.layout);
    this.world.provide(Past, new History(game, this.world, server.maxRewindMs / 1000 * game.tickRate));
    this.world.provide(Tracker, this.tracker);
    this.world.provide(Post, this.post);
    this.world.provide(Players, this.sessions);
    // Their clients could not follow a tick that goes back.
    this.world.pinnedBecause = () => this.tracker.viewers.length > 0 ? "it has players. Do it in onStart" : undefined;
    server.onStart(this.world);
    this.world.referee = this.referee;
    this.world.admitsEvent = (type, payload) => {
      this.recorder?.event(type, payload);
      return !this.replaying;
    };
  }

  /** Call it before the first player joins. */
  record(write: ReplayWriter): void {
    this.recorder = new Recorder(
      this,
      write,
      (err) => this.#log.error({ ...this.#where(), err }, "recording has stopped"),
    );
  }

  /** The last tick, plus how much of the time to the next has gone. */
  get time(): number {
    return this.world.tick + Math.min(1, (this.#clock.now() - this.#lastTickMs) / 1000 / this.world.deltaSeconds);
  }

  /** Lets a player in, or closes the seat's connection with the reason why not. */
  join(seat: Seat, guest: Guest): Session | undefined {
    if (this.sessions.size >= this.server.maxPlayers) {
      seat.outbox.close(seat.connection, CloseCode.Unavailable, `the world is full: ${this.server.maxPlayers} players`);
      return undefined;
    }
    this.recorder?.join(guest.name);
    const session = new Session(
      this,
      seat,
      this.referee ? this.world.resource(PlayerIds).last + 1 : ++this.world.resource(PlayerIds).last,
      guest,
    );
    try {
      this.world.runHook(() => this.#seat(session));
    } catch (err) {
      this.#log.error({ ...this.#where(), err }, "onJoin failed");
      session.lose(CloseCode.ServerError, "the game's onJoin failed: see the sim's log");
      return undefined;
    }
    this.sessions.set(session.id, session);
    return session;
  }

  /** Takes the player of a session that is ending out of the game. */
  dismiss(session: Session, reason: LeaveReason): void {
    const runHook = (hook: () => void): void => {
      try {
        this.world.runHook(hook);
      } catch (err) {
        this.#log.error({ ...this.#where(), err }, "onLeave failed");
      }
    };
    if (this.sessions.delete(session.id)) {
      runHook(() => this.server.onLeave(this.world, session, reason));
      runHook(() => this.referee?.take({ kind: "leave", player: session.id }));
    }
    if (session.entity !== undefined) this.world.despawn(session.entity);
  }

  tick(): void {
    this.#lastTickMs = this.#clock.now();
    for (const session of this.sessions.values()) session.takeTurn();
    this.step();
    for (const session of this.sessions.values()) this.#sendState(session);
    this.recorder?.endFrame();
    this.finishTick();
  }

  step(): void {
    for (const session of this.sessions.values()) session.applyTurn();
    this.referee?.confirm(this.sessions.values());
    this.world.step();
  }

  /** Kicks come first, so that a replay, which is told only of the losses, has both in the same order. */
  finishTick(): void {
    for (const session of this.sessions.values()) session.endIfKicked();
    for (const session of this.sessions.values()) {
      if (!this.replaying) session.endIfLost();
      else session.turn = { ...session.turn, controls: this.inputRules.held(session.turn.controls) };
    }
  }

  shutDown(): void {
    const reason = "the sim is shutting down";
    for (const session of this.sessions.values()) {
      session.end({ departure: "despawnAll", leaveReason: "shutdown", code: CloseCode.ShuttingDown, reason });
    }
  }

  #seat(session: Session): void {
    const { referee } = this;
    if (referee === undefined) return session.control(this.server.onJoin(this.world, session));
    referee.take({ kind: "join", player: session.id, name: session.name });
    session.viewer.entity = referee.steps.entityOf(session.id);
  }

  #sendState(session: Session): void {
    try {
      session.sender.afterTick(session.viewer);
    } catch (err) {
      this.#log.error({ ...this.#where(), err }, "a sync strategy failed");
      session.failure = "the sync strategy failed: see the sim's log";
    }
  }

  #where(): object {
    return { world: this.world.name, tick: this.world.tick };
  }

  #dueForLog(subject: string): boolean {
    const sinceTicks = this.world.tick - (this.#lastLoggedTicks.get(subject) ?? -Infinity);
    if (sinceTicks < REPEAT_LOG_SECONDS * this.server.game.tickRate) return false;
    this.#lastLoggedTicks.set(subject, this.world.tick);
    return true;
  }
}
