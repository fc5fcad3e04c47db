import { DEFAULT_WORLD, isPlainName, NAME_RULE } from "../proto/control.ts";
import type { Fields } from "../proto/fields/field.ts";
import { describeValue } from "../proto/fields/values.ts";
import { Transform } from "../shared/components/transform.ts";
import { type ComponentType, definitionOf } from "../shared/ecs/component.ts";
import type { Entity } from "../shared/ecs/entity.ts";
import type { System } from "../shared/ecs/system.ts";
import type { World } from "../shared/ecs/world.ts";
import { type AnyGame, schemaOf } from "../shared/game.ts";
import type { StateSending } from "../shared/sync/strategy.ts";
import { indexHandlers, type MessageHandler } from "./messages/handlers.ts";
import type { LeaveReason, Player } from "./player.ts";
import { listStrategies } from "./sync/strategies.ts";
import { orderTick } from "./tick_order.ts";
import { locatePosition, type PositionField } from "./tracker/position_field.ts";
import { checkViewRadius } from "./tracker/viewer.ts";

const DEFAULT_VIEW_RADIUS = 96;
const DEFAULT_MAX_REWIND_MS = 400;
const LONGEST_REWIND_MS = 2000;
const DEFAULT_MAX_PLAYERS = 10_000;
const DEFAULT_MAX_MESSAGES_PER_SECOND = 120;

/** What `defineServer` takes. */
export interface ServerOptions<Position extends Fields = Fields> {
  /** The names of the worlds to host. Default `["main"]`. */
  readonly worlds?: readonly string[];
  /** Systems that only the sim runs. */
  readonly systems?: readonly System[];
  /** The components that do not replicate. A replay needs those that `onStart` may have used to be listed here. */
  readonly components?: readonly ComponentType[];
  /** What to do with each message and request that players may send. */
  readonly handlers?: readonly MessageHandler[];
  /** How fast one player's messages are handled, after a burst of 256. The rest wait. Default 120. */
  readonly maxMessagesPerSecond?: number;
  /** Where entities are. Default: the `position` of `Transform`. */
  readonly position?: PositionField<Position>;
  /** How far a player sees, in blocks. Default 96. */
  readonly viewRadius?: number;
  /** The most that a client may ask for. Default: `viewRadius`. */
  readonly maxViewRadius?: number;
  /** How far back `asSeenBy` may go, up to 2,000. Default 400, or 0 in a game that has no input. */
  readonly maxRewindMs?: number;
  /** Whether a client may predict what it sees and does not own. It is then sent those values unrounded. Default true. */
  readonly predictOthers?: boolean;
  /** In each world. Default 10,000. */
  readonly maxPlayers?: number;
  /** What clients may use besides snapshot interpolation and frame sync. Default: a `StateCompressionStrategy`. */
  readonly strategies?: readonly StateSending[];
  /** Runs once for each world, before its first tick. */
  onStart?(world: World): void;
  /**
   * Returns the player's entity. It gets a viewer, an `Owner` and the player's controls. Null makes a spectator.
   * Every server needs it, but for a frame-sync game's, which has its own.
   */
  onJoin?(world: World, player: Player): Entity | null;
  /** Runs just before the player's entity is despawned. */
  onLeave?(world: World, player: Player, reason: LeaveReason): void;
}

/** A game's server side, checked and ready for a sim to host. */
export interface Server extends Required<ServerOptions> {
  readonly game: AnyGame;
  /** Every system of a tick, the tracker's included, in the order in which they run. */
  readonly systems: readonly System[];
}

/** Declares a game's server side: the default export of its `server.ts`. */
export function defineServer<Position extends Fields>(game: AnyGame, options: ServerOptions<Position>): Server {
  schemaOf(game);
  const { worlds = [DEFAULT_WORLD], viewRadius = DEFAULT_VIEW_RADIUS, maxPlayers = DEFAULT_MAX_PLAYERS } = options;
  const { maxViewRadius = viewRadius, onStart = () => {}, onJoin, onLeave = () => {} } = options;
  if (game.frameSync && onJoin) {
    throw new TypeError("A frame-sync game's onJoin is shared: give it to defineGame alone");
  }
  if (!game.frameSync && typeof onJoin !== "function") {
    throw new TypeError("defineServer needs onJoin, to return each player's entity");
  }
  if (!Array.isArray(worlds) || worlds.length === 0) throw new TypeError("worlds must list at least one name");
  for (const world of worlds) {
    if (!isPlainName(world)) throw new TypeError(`A world's name must be ${NAME_RULE}, not ${describeValue(world)}`);
  }
  if (checkViewRadius("viewRadius", viewRadius) > checkViewRadius("maxViewRadius", maxViewRadius)) {
    throw new RangeError(`maxViewRadius, ${maxViewRadius}, must be at least viewRadius, ${viewRadius}`);
  }
  if (!Number.isInteger(maxPlayers) || maxPlayers < 1) {
    throw new RangeError(`maxPlayers must be a whole number from 1 up, not ${describeValue(maxPlayers)}`);
  }
  const { handlers = [], maxMessagesPerSecond = DEFAULT_MAX_MESSAGES_PER_SECOND } = options;
  indexHandlers(game, handlers);
  if (!(Number.isFinite(maxMessagesPerSecond) && maxMessagesPerSecond > 0)) {
    throw new RangeError(`maxMessagesPerSecond must be a positive number, not ${describeValue(maxMessagesPerSecond)}`);
  }
  const components = [...options.components ?? []];
  components.forEach(definitionOf);
  const hasInput = Object.keys(game.input.fields).length > 0;
  const { maxRewindMs = hasInput && !game.frameSync ? DEFAULT_MAX_REWIND_MS : 0, predictOthers = true } = options;
  if (!(maxRewindMs >= 0 && maxRewindMs <= LONGEST_REWIND_MS)) {
    throw new RangeError(`maxRewindMs must be from 0 to ${LONGEST_REWIND_MS}, not ${describeValue(maxRewindMs)}`);
  }
  const position = options.position as PositionField | undefined ?? { component: Transform, field: "position" };
  locatePosition(position);
  const systems = orderTick([...game.systems, ...options.systems ?? []]);
  return {
    game,
    worlds: [...new Set(worlds)],
    systems,
    components,
    handlers: [...handlers],
    maxMessagesPerSecond,
    maxRewindMs,
    predictOthers,
    position,
    viewRadius,
    maxViewRadius,
    maxPlayers,
    onStart,
    strategies: listStrategies(game, options.strategies),
    onJoin: onJoin ?? (() => null),
    onLeave,
  };
}
