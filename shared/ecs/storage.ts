import { grown } from "../../base/arrays.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import { type ComponentType, definitionOf } from "./component.ts";
import { ComponentStore } from "./component_store.ts";
import { type Entity, EntityAllocator, slotOf } from "./entity.ts";
import { NetworkId } from "./network_id.ts";

/** What ties children to their parents. */
export interface Children {
  noteDespawn(entity: Entity): void;
  /** Despawns those whose parents are gone, and all below them. */
  despawnOrphans(): void;
}

/** A world's entities and component stores, with no rules about who may change them. */
export class Storage {
  readonly entities = new EntityAllocator();
  readonly stores = new Map<ComponentType, ComponentStore>();
  /** Counts spawns and despawns. */
  version = 0;
  /** Counts entities that got a NetworkId some time after their spawn, when references to them may exist. */
  lateNetworkIds = 0;
  /** How many column-wise loops are running. While any is, columns must not move. */
  blockLoops = 0;
  /** A client's view takes no new kinds of component: asking it for one is a mistake. */
  sealed = false;
  /** Whether a loop reads ahead all its accessors, and not only those that are known to be scattered. */
  prefetchesAll = false;
  /** Once the world has used `Parent`. */
  children: Children | undefined;
  /** Told of a slot while its components can still be read. */
  declare onDestroy?: (slot: number) => void;
  /** The `version` that each slot's spawn brought about. */
  spawnedAt: Float64Array<ArrayBuffer> = new Float64Array(0);

  /** What a reference to the entity travels as. */
  readonly toNetworkId: EntityMap = (entity) => {
    const { members, columns } = this.storeOf(NetworkId);
    const slot = slotOf(entity);
    return this.entities.isAlive(entity) && members.has(slot) ? columns.numbers[0][slot] as Entity : null;
  };

  storeOf(component: ComponentType): ComponentStore {
    let store = this.stores.get(component);
    if (store !== undefined) return store;
    store = new ComponentStore(component);
    if (this.sealed) throw new TypeError(`${component.name} does not replicate: list it in the game's components`);
    this.stores.set(component, store);
    this.children ??= definitionOf(component).indexChildren?.(this, store);
    return store;
  }

  /** With a handle, its slot must be free. */
  create(handle?: Entity): Entity {
    const entity = handle === undefined ? this.entities.allocate() : this.entities.adopt(handle);
    const slot = slotOf(entity);
    this.spawnedAt = grown(this.spawnedAt, slot + 1);
    this.spawnedAt[slot] = ++this.version;
    return entity;
  }

  destroy(slot: number): void {
    this.onDestroy?.(slot);
    for (const store of this.stores.values()) store.delete(slot);
    this.entities.release(slot);
    this.version++;
  }

  /** Whether the slot holds an entity that was already there at `version`. */
  aliveSince(slot: number, version: number): boolean {
    return this.entities.alive.has(slot) && this.spawnedAt[slot] <= version;
  }
}
