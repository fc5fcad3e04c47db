import type { Closure } from "../../proto/close_code.ts";
import type { Fields } from "../../proto/fields/field.ts";
import type { ComponentType } from "../../shared/ecs/component.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import type { System } from "../../shared/ecs/system.ts";
import type { World } from "../../shared/ecs/world.ts";
import type { AnyGame } from "../../shared/game.ts";
import type { StoredWorld } from "../../shared/snapshots/decode.ts";
import type { StateSending } from "../../shared/sync/strategy.ts";
import type { Backend } from "./backend.ts";
import type { BackendHandler, BackendHandlers, MessageHandler } from "./handlers.ts";
import type { LevelOfDetail } from "./level_of_detail.ts";
import type { Guest, LeaveReason, Player } from "./player.ts";
import type { PositionField } from "../../shared/position_field.ts";
import type { PredictionRule } from "./prediction_rules.ts";
import type { SaveOptions } from "./saves.ts";
import type { WorldHooks } from "./world_definition.ts";
import type { WorldList, WorldRule, WorldRules } from "./world_rules.ts";

/** What a server does as worlds and players come and go. They run between ticks. Only `beforeJoin` may hold a player up with a promise. */
export interface ServerHooks<Loaded = unknown> {
  /** Runs once in a world's life, before its first tick. */
  onStart?(world: World): void;
  /** Runs in its place when a sim takes the world up from a checkpoint. Start again whatever lives outside the world. */
  onRestore?(world: World): void;
  /** Runs when this sim stops running the world, for any reason. Changes to the world are not kept. It may be async. */
  onStop?(world: World): void;
  /** Whether those who ask for any world of its kind may be put in this one. Default: while it has room. */
  isOpen?(world: World): boolean;
  /** Whether it takes no new player at all, not even by its name or its code. Default false. */
  isLocked?(world: World): boolean;
  /** Has 5 s to look a new player up, or to throw `JoinRefused`. It may run more than once for one join. */
  beforeJoin?(guest: Guest, world: string): Loaded | Promise<Loaded>;
  /**
   * Returns the player's entity, which gets a viewer, an `Owner` and the player's controls. Null makes a spectator.
   * `loaded` is what `beforeJoin` gave. Every server needs it, but for a frame-sync game's, which has its own.
   */
  onJoin?(world: World, player: Player, loaded: NoInfer<Loaded>): Entity | null;
  /** Runs in its place for a player who was moved here, and whose entity is in the world already. If its move was called off, `from` is this world. */
  onArrive?(world: World, player: Player, from: string): void;
  /** A move of `moveTogether` did not happen, and these players are still here. `refusal.code` is a `CloseCode`. */
  onMoveRefused?(world: World, players: readonly Player[], refusal: Closure): void;
  /** The connection is lost. The player stays for the grace period, with neutral controls. */
  onDrop?(world: World, player: Player): void;
  onResume?(world: World, player: Player): void;
  /** Runs just before the player's entity is despawned. It may be async. */
  onLeave?(world: World, player: Player, reason: LeaveReason): void;
  /** Converts a checkpoint or a save, as in `decodeSnapshot`. Its `gameVersion` is the `version` that wrote it. */
  migrate?(stored: StoredWorld): void;
}

/** A Hono app, or anything else that answers a web request. */
export interface Routes {
  fetch(request: Request): Response | Promise<Response>;
}

/** What a server does once in each sim, around all of its worlds. */
export interface ProcessHooks {
  /** Is awaited before the sim takes any world or request. If it throws, the sim does not start. */
  onBoot?(backend: Backend): void | Promise<void>;
  /** Is awaited, for up to 3 s, once the sim has let go of its last world and their hooks have finished. */
  onShutdown?(backend: Backend): void | Promise<void>;
  /** Called after `onBoot`. What it returns is served under `/api`. */
  routes?(backend: Backend): Routes;
}

/** What `defineServer` takes. */
export interface ServerOptions<Position extends Fields = Fields, Loaded = unknown>
  extends ServerHooks<Loaded>, ProcessHooks {
  /**
   * The worlds to host, as a list or each with options. One with a name always runs. One of a kind, such as `"duel.*"`,
   * starts when it is asked for and stops when it is empty. A list may also hold what `defineWorld` returns. Default `["main"]`.
   */
  readonly worlds?: WorldList;
  /** Raise it with each release. A world moves to a sim with a lower one only in a rollback. Default 0. */
  readonly version?: number;
  /** Systems that only the sim runs. */
  readonly systems?: readonly System[];
  /** The components that do not replicate. Checkpoints, moves and replays need them listed. */
  readonly components?: readonly ComponentType[];
  /** What to do with each message and request that players may send, and with each publication, call and grant. */
  readonly handlers?: readonly (MessageHandler | BackendHandler)[];
  /** How fast one player's messages are handled, after a burst of 256. The rest wait. Default 120. */
  readonly maxMessagesPerSecond?: number;
  /** Where entities are. Default: the `position` of `Transform`. */
  readonly position?: PositionField<Position>;
  /** How far a player sees, in blocks. Default 96. */
  readonly viewRadius?: number;
  /** The most that a client may ask for. Default: `viewRadius`. */
  readonly maxViewRadius?: number;
  /** Sends far entities less often, and leaves small ones out sooner. Default: neither. */
  readonly levelOfDetail?: LevelOfDetail;
  /** Each viewer's budget, from 500 up. Default: none. */
  readonly bytesPerSecond?: number;
  /** How far back `asSeenBy` may go, up to 2,000. Default 400 plus what `sendRate` adds, or 0 in a game that has no input. */
  readonly maxRewindMs?: number;
  /** Whether a client may predict what it sees and does not own. It is then sent those values unrounded. Default true. */
  readonly predictOthers?: boolean;
  /** What every client predicts besides what it owns: whatever it sees that has one of these components, or fits one of these rules. */
  readonly predict?: readonly (ComponentType | PredictionRule)[];
  /** In each world that does not say. Default 10,000. */
  readonly maxPlayers?: number;
  /** How long a player whose connection is lost may resume, up to 3,600. Default 30. */
  readonly graceSeconds?: number;
  /** How often each world is saved, and so how far back a crash takes it, from 0.1 to 60. Default 1. */
  readonly checkpointSeconds?: number;
  /** What clients may use besides snapshot interpolation and frame sync. Default: a `StateCompressionStrategy`. */
  readonly strategies?: readonly StateSending[];
  /** Keeps some of each user's components in a database. Default: nothing is kept. */
  readonly saves?: SaveOptions;
}

/** All the game's code that runs in the worlds of one rule: the server's, and the kind's own. */
export interface WorldCode extends Pick<Server, "systems" | "handlers"> {
  readonly hooks: WorldHooks;
  readonly backendHandlers: BackendHandlers;
}

/** A game's server side, checked and ready for a sim to host. */
export interface Server
  extends Required<Omit<ServerOptions, keyof ServerHooks | keyof ProcessHooks | "worlds" | "saves" | "predict">> {
  readonly saves?: Required<SaveOptions>;
  readonly predict: readonly PredictionRule[];
  readonly game: AnyGame;
  readonly worlds: WorldRules;
  readonly hooks: ServerHooks & ProcessHooks;
  readonly handlers: readonly MessageHandler[];
  readonly levelOfDetail: Required<LevelOfDetail>;
  /** Every system of a tick, the tracker's included, in the order in which they run. */
  readonly systems: readonly System[];
  codeFor(rule: WorldRule): WorldCode;
}
