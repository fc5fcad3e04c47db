import type { Fields, ValuesOf } from "../../proto/fields/field.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import { type Resource, simResource } from "../../shared/ecs/resource.ts";
import type { World } from "../../shared/ecs/world.ts";
import type { MessageType, Payload, RequestOptions, RequestType } from "../../shared/messages/message.ts";
import type { WorldRequest } from "../../shared/worlds/world_kind.ts";
import type { EntityViewer } from "./entity_viewer.ts";

/** Who a client is, or says that it is. */
export interface Guest {
  /** What the client asked to be called: up to 64 bytes of its own text, perhaps none. */
  readonly name: string;
  /** The `sub` of the latest token that a gateway checked. An anonymous player has none, and no claims. */
  readonly user: string | undefined;
  readonly claims: Readonly<Record<string, unknown>>;
}

/** A client that is in a world. Keep its `id` and not the object, which is made anew when another sim takes the world. */
export interface Player extends Guest {
  /** Unique in this world, from 1 up. `Owner` holds it. */
  readonly id: number;
  /** False from `onDrop` until `onResume`. */
  readonly connected: boolean;
  /** The entity that the player controls, as `onJoin` returned it or `control` set it. */
  readonly entity: Entity | undefined;
  readonly viewer: EntityViewer;
  /** Moves the player's controls and point of view to another entity, which the player then owns. Null makes a spectator. */
  control(entity: Entity | null): void;
  /** Sends the player a message, with this tick's state. Throws if a field cannot carry its value. */
  send<F extends Fields>(type: MessageType<F>, values?: Payload<NoInfer<F>>): void;
  /** Asks the player's client. It settles between ticks: with the reply, or with a `RequestError`. */
  request<F extends Fields, Reply extends Fields>(
    type: RequestType<F, Reply>,
    values?: Payload<NoInfer<F>>,
    options?: RequestOptions,
  ): Promise<ValuesOf<Reply>>;
  /** Disconnects the player once this tick is over. The client is told `reason`, and does not reconnect. */
  kick(reason?: string): void;
  /**
   * Takes the player, with its entity's components, to another world. To a name, it goes once this tick is over, even
   * if that world is full or locked. To a kind or a request, it goes as by `moveTogether`, and may be refused.
   */
  moveTo(world: string | WorldRequest): void;
}

/** Why a player is leaving. One who is `lost` did not come back within the grace period. */
export type LeaveReason = "goodbye" | "lost" | "kicked" | "moved" | "shutdown";

/** A hosted world's players, by id: `world.resource(Players)`. In a region, they are that region's alone. */
export const Players: Resource<ReadonlyMap<number, Player>> = simResource("Players");

/** Throw it from `beforeJoin` or `onJoin` to turn a client away. Its text reaches the client. */
export class JoinRefused extends Error {
  override readonly name = "JoinRefused";
}

/** What any region knows of a player. */
export type ListedPlayer = Pick<Player, "id" | "name" | "user">;

/** In a region: the players of the others. */
export const DistantPlayers: Resource<() => Iterable<ListedPlayer>> = simResource("allPlayers");

/** The players of the whole world, in the order of their ids. Those of other regions are as of up to a second ago. */
export function allPlayers(world: World): ListedPlayer[] {
  const all = [...world.region ? world.resource(DistantPlayers)() : [], ...world.resource(Players).values()];
  return [...new Map(all.map(({ id, name, user }) => [id, { id, name, user }])).values()].sort((a, b) => a.id - b.id);
}
