import type { Fields } from "../../proto/fields/field.ts";
import { type Component, component } from "../../shared/ecs/component.ts";
import { type Resource, simResource } from "../../shared/ecs/resource.ts";
import type { World } from "../../shared/ecs/world.ts";
import type { ReturnedPayload } from "../../shared/messages/message.ts";
import type { NoFields, WorldRequest } from "../../shared/worlds/world_kind.ts";
import type { Player } from "./player.ts";

/** Makes a child of a player's entity go along when the player moves to another world, with its own children. */
export const MovesWithParent: Component<NoFields> = component("MovesWithParent");

export const MAX_GROUP_PLAYERS = 256;

/** Takes the moves that a game asks for. */
export interface MoveStarter {
  /** Whether it is in the world, and neither leaving nor moving. */
  isFree(player: Player): boolean;
  start(players: readonly Player[], to: string | WorldRequest, joinParamsOf?: (player: Player) => object): boolean;
}

export const GroupMoveStarter: Resource<MoveStarter> = simResource("Moving players");

/**
 * Moves up to 256 players to one world, all or none. They stay here until that world has seats for them all. If it has
 * not, `onMoveRefused` runs. Returns false, having done nothing, if any of them is leaving or moving already.
 */
export function moveTogether<JoinParams extends Fields = NoFields>(
  world: World,
  players: Iterable<Player>,
  to: string | WorldRequest<JoinParams>,
  joinParamsOf?: (player: Player) => ReturnedPayload<NoInfer<JoinParams>>,
): boolean {
  return world.resource(GroupMoveStarter).start([...players], to, joinParamsOf);
}
