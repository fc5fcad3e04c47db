import type { Closure } from "../../proto/close_code.ts";
import type { Fields } from "../../proto/fields/field.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import type { System } from "../../shared/ecs/system.ts";
import type { World } from "../../shared/ecs/world.ts";
import type { ReturnedPayload } from "../../shared/messages/message.ts";
import { KindSchema } from "../../shared/worlds/kind_schema.ts";
import { kindSchemaOf, type NoFields, type ParamValues, type WorldKind } from "../../shared/worlds/world_kind.ts";
import type { BackendHandler, MessageHandler } from "./handlers.ts";
import type { HostingOptions } from "./hosting_options.ts";
import type { Guest, LeaveReason, Player } from "./player.ts";

export type With<Who, JoinParams extends Fields> = Who & { readonly joinParams: ParamValues<JoinParams> };

/** The hooks of one kind of world. Each is as in `ServerHooks`, and runs in place of the server's, but for `beforeJoin`. */
export interface WorldHooks<
  Params extends Fields = Fields,
  JoinParams extends Fields = Fields,
  Listing extends Fields = Fields,
  Loaded = unknown,
> {
  onStart?(world: World, params: ParamValues<Params>): void;
  onRestore?(world: World): void;
  onStop?(world: World): void;
  isOpen?(world: World): boolean;
  isLocked?(world: World): boolean;
  /** Gives the fields of the world's listing. It is asked twice a second, and must change nothing. */
  listing?(world: World): ReturnedPayload<Listing>;
  /** Runs after the server's, which may refuse first. `params` are those of the world, or of the one to be made. */
  beforeJoin?(guest: With<Guest, JoinParams>, world: string, params: ParamValues<Params>): Loaded | Promise<Loaded>;
  /** `loaded` is what this kind's own `beforeJoin` gave. */
  onJoin?(
    world: World,
    player: With<Player, JoinParams>,
    loaded: NoInfer<Loaded>,
    params: ParamValues<Params>,
  ): Entity | null;
  /** `group` is all who came in the same move, this player included. They are all in the world already. */
  onArrive?(world: World, player: With<Player, JoinParams>, from: string, group: readonly Player[]): void;
  onMoveRefused?(world: World, players: readonly With<Player, JoinParams>[], refusal: Closure): void;
  onDrop?(world: World, player: With<Player, JoinParams>): void;
  onResume?(world: World, player: With<Player, JoinParams>): void;
  onLeave?(world: World, player: With<Player, JoinParams>, reason: LeaveReason): void;
}

export const WORLD_HOOKS: readonly (keyof WorldHooks)[] = [
  ...["onStart", "onRestore", "onStop", "isOpen", "isLocked", "listing", "beforeJoin", "onJoin", "onArrive"] as const,
  ...["onMoveRefused", "onDrop", "onResume", "onLeave"] as const,
];

/** What `defineWorld` takes. */
export interface WorldOptions<
  Params extends Fields = Fields,
  JoinParams extends Fields = Fields,
  Listing extends Fields = Fields,
  Loaded = unknown,
> extends HostingOptions, WorldHooks<Params, JoinParams, Listing, Loaded> {
  /** They run after the server's own. */
  readonly systems?: readonly System[];
  /** Each takes the place of any that the server has for its type. */
  readonly handlers?: readonly (MessageHandler | BackendHandler)[];
}

/** One world, or one kind of world, with its own options and code. List it in the server's `worlds`. */
export interface WorldDefinition {
  readonly pattern: string;
}

/** What a `WorldDefinition` really is. */
export class DefinedWorld implements WorldDefinition {
  readonly pattern: string;
  readonly schema: KindSchema;
  /** Whether the game has a `worldKind` for it. */
  readonly isDeclared: boolean;
  readonly hosting: HostingOptions;
  readonly hooks: WorldHooks;
  readonly systems: readonly System[];
  readonly handlers: readonly (MessageHandler | BackendHandler)[];

  /** Where there is no `onJoin` at all, its players are spectators if it `spectates`. Otherwise that is a mistake. */
  constructor(kind: unknown, options: WorldOptions, readonly spectates = false) {
    this.isDeclared = typeof kind !== "string";
    const schema = this.schema = typeof kind === "string" ? new KindSchema(kind) : kindSchemaOf(kind);
    const { systems = [], handlers = [], ...rest } = options;
    const { hooks = [], hosting = [] } = Object.groupBy(
      Object.entries(rest).filter(([, value]) => value !== undefined),
      ([key]) => WORLD_HOOKS.includes(key as keyof WorldHooks) ? "hooks" : "hosting",
    );
    const [odd] = hooks.find(([, hook]) => typeof hook !== "function") ?? [];
    if (odd) throw new TypeError(`The ${odd} of ${schema.pattern} must be a function`);
    [this.pattern, this.systems, this.handlers] = [schema.pattern, [...systems], [...handlers]];
    [this.hooks, this.hosting] = [Object.fromEntries(hooks), Object.fromEntries(hosting)];
  }
}

/**
 * Gives one world, or one kind of world, its own options, systems, handlers and hooks. `kind` is from `worldKind`, or
 * is a name or a pattern as text.
 *
 * ```ts
 * defineWorld(Duel, { maxPlayers: 2, systems: [score], onStart: (world, { map }) => buildMap(world, map) });
 * ```
 */
export function defineWorld<
  Params extends Fields = NoFields,
  JoinParams extends Fields = NoFields,
  Listing extends Fields = NoFields,
  Loaded = undefined,
>(
  kind: WorldKind<Params, JoinParams, Listing> | string,
  options: WorldOptions<NoInfer<Params>, NoInfer<JoinParams>, NoInfer<Listing>, Loaded> = {},
): WorldDefinition {
  return new DefinedWorld(kind, options as WorldOptions);
}
