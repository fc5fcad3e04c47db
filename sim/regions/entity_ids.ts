import type { EntityMap } from "../../proto/fields/entity.ts";
import { FIRST_PROVISIONAL_ID } from "../../proto/spawn_key.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import type { RegionEcs } from "../world/region_ecs.ts";
import type { Whereabouts } from "./format.ts";

/** An absent entity is remembered at least this long, for the events that are following it. */
const ABSENCE_SECONDS = 30;

/** Turns handles into ids, and notes in `whereabouts` where each is. A predicted spawn's provisional id stays. */
export function toIds(world: RegionEcs, whereabouts: Map<number, number>): EntityMap {
  return (entity) => {
    if (entity >= FIRST_PROVISIONAL_ID) return entity;
    if (!world.storage.entities.isAlive(entity)) return null;
    const { id, region } = world.identityAt(slotOf(entity));
    whereabouts.set(id, region);
    return id as Entity;
  };
}

/**
 * The reverse. An entity that the region has not heard of gets a handle, as an absent one. If that is said to be here,
 * it is still on its way, and the region that said so knows the way to it.
 */
export function toHandles(world: RegionEcs, whereabouts: Whereabouts, from: number): EntityMap {
  return (id) => {
    if (id >= FIRST_PROVISIONAL_ID) return id;
    const region = whereabouts.get(id) ?? from;
    return handleOf(world, id, region === world.index ? from : region);
  };
}

export function handleOf(world: RegionEcs, id: number, region: number): Entity {
  return world.withId(id) ?? world.createAbsent({ id, epoch: 0, region, expiry: absenceExpiry(world) });
}

export function absenceExpiry({ tick, deltaSeconds }: RegionEcs): number {
  return tick + Math.ceil(ABSENCE_SECONDS / deltaSeconds);
}
