import type { Values } from "../../proto/fields/value_codec.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import type { SavedEvents } from "../../shared/ecs/events.ts";
import type { Resource } from "../../shared/ecs/resource.ts";
import type { Storage } from "../../shared/ecs/storage.ts";

/** An entity's components, whether or not they replicate. */
export type SavedEntity = ReadonlyMap<ComponentStore, Values>;

/** The predicted entities at the end of a tick. */
export interface SavedState {
  readonly entities: ReadonlyMap<Entity, SavedEntity>;
  readonly snapped: readonly Entity[];
  readonly events: SavedEvents;
  readonly resources: Resources;
  /** How many numbers `world.random()` has given. */
  readonly randomCount: number;
}

type Resources = Map<Resource<unknown>, unknown>;

/** Makes `to` hold copies of those in `from` that roll back, and no others of that kind. */
export function copyResources(from: Resources, to: Resources): Resources {
  for (const resource of to.keys()) if (resource.rollsBack) to.delete(resource);
  for (const [resource, value] of from) if (resource.rollsBack) to.set(resource, structuredClone(value));
  return to;
}

export function saveEntity(storage: Storage, entity: Entity): SavedEntity {
  const saved = new Map<ComponentStore, Values>();
  for (const store of storage.stores.values()) {
    if (store.members.has(slotOf(entity))) saved.set(store, store.read(slotOf(entity)));
  }
  return saved;
}

/** Makes the entity exist, with just these components. */
export function restoreEntity(storage: Storage, entity: Entity, saved: SavedEntity | undefined): void {
  if (!storage.entities.isAlive(entity)) storage.create(entity);
  for (const store of storage.stores.values()) {
    const values = saved?.get(store);
    if (values) store.put(slotOf(entity), values);
    else store.delete(slotOf(entity));
  }
}
