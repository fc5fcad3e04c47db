import { Owner } from "../components/owner.ts";
import { definitionOf } from "../ecs/component.ts";
import type { Ecs } from "../ecs/ecs.ts";
import { type Entity, slotOf } from "../ecs/entity.ts";
import { resource } from "../ecs/resource.ts";
import type { World } from "../ecs/world.ts";
import type { AnyGame } from "../game.ts";

/** In the world, and so in its snapshots: a new player must not come to own what an earlier one left. */
export const PlayerIds = resource("sightline.playerIds", () => ({ last: 0 }));

/** Gives an entity a player's `Owner` and controls. `rivalOf` names any other player who controls an entity. */
export function takeControl(
  world: World,
  { input }: AnyGame,
  player: number,
  entity: Entity | null,
  rivalOf: (entity: Entity) => number | undefined,
): void {
  if (entity === null) return;
  if (!world.isAlive(entity)) {
    throw new Error(`Player ${player} needs a living entity, or null to spectate, not ${entity}`);
  }
  const rival = world.has(entity, input) ? rivalOf(entity) ?? player : player;
  if (rival !== player) throw new Error(`Player ${player} cannot control entity ${entity}: player ${rival} does`);
  world.add(entity, Owner({ player }), { component: input, values: definitionOf(input).layout.defaults });
}

/** Runs a game's `onJoin`. If that throws, as it does to refuse, all that it spawned or queued is taken back. */
export function joinOrUndo<Result>(world: Ecs, join: () => Result): Result {
  if (world.keepsFailedJoins) return join();
  const { storage, commands } = world;
  world.flush();
  const { version } = storage;
  try {
    return join();
  } catch (error) {
    commands.discard();
    for (const entity of storage.version === version ? [] : world.query()) {
      if (!storage.aliveSince(slotOf(entity), version)) world.despawn(entity);
    }
    throw error;
  }
}
