import { IntList } from "../../base/arrays.ts";
import { t } from "../../proto/fields/types/t.ts";
import { component, definitionOf } from "../ecs/component.ts";
import type { ComponentStore, Watcher } from "../ecs/component_store.ts";
import type { Entity } from "../ecs/entity.ts";
import { Root } from "../ecs/schedule.ts";
import type { Children, Storage } from "../ecs/storage.ts";
import { type System, system } from "../ecs/system.ts";

/** Makes an entity a child: it is seen just when its parent is, wherever it is itself, and is despawned with it. */
export const Parent = component("Parent", { entity: t.entity() });

/** Each parent's children, so that a despawn need not search for them. It catches up with the store when it is asked. */
class ChildIndex implements Children {
  readonly #storage: Storage;
  readonly #store: ComponentStore;
  readonly #watcher: Watcher;
  readonly #written = new IntList();
  readonly #slotsByParent = new Map<Entity, Set<number>>();
  readonly #parentsBySlot = new Map<number, Entity>();
  /** Those that have died since `despawnOrphans`, or were dead already when they were given a child. */
  readonly #deadParents: Entity[] = [];

  constructor(storage: Storage, store: ComponentStore) {
    this.#storage = storage;
    this.#store = store;
    this.#watcher = store.watch();
  }

  noteDespawn(entity: Entity): void {
    // One that has been given a child since the last catching up is found by that.
    if (this.#slotsByParent.has(entity)) this.#deadParents.push(entity);
  }

  despawnOrphans(): void {
    this.#catchUp();
    if (this.#deadParents.length === 0) return;
    // A snapshot may have brought one back.
    this.#despawnDescendants(this.#deadParents.splice(0).filter((parent) => !this.#storage.entities.isAlive(parent)));
  }

  #despawnDescendants(dead: Entity[]): void {
    const storage = this.#storage;
    // The loop also visits what it adds.
    for (const parent of dead) {
      for (const slot of this.#slotsByParent.get(parent) ?? []) {
        if (!storage.entities.alive.has(slot)) continue;
        dead.push(storage.entities.at(slot));
        storage.destroy(slot);
      }
    }
  }

  #catchUp(): void {
    const written = this.#written, { members, columns } = this.#store;
    written.length = 0;
    this.#watcher.drainInto(written);
    for (let i = 0; i < written.length; i++) {
      const slot = written.items[i];
      const parent = members.has(slot) ? columns.objects[0][slot] as Entity | null : null;
      this.#unlink(slot);
      if (parent === null) continue;
      this.#parentsBySlot.set(slot, parent);
      if (!this.#slotsByParent.get(parent)?.add(slot)) this.#slotsByParent.set(parent, new Set([slot]));
      if (!this.#storage.entities.isAlive(parent)) this.#deadParents.push(parent);
    }
  }

  #unlink(slot: number): void {
    const parent = this.#parentsBySlot.get(slot);
    if (parent === undefined) return;
    this.#parentsBySlot.delete(slot);
    const siblings = this.#slotsByParent.get(parent)!;
    if (siblings.delete(slot) && siblings.size === 0) this.#slotsByParent.delete(parent);
  }
}

/**
 * Runs after a game's own systems. Children go as soon as the system that despawned their parent returns, so this finds
 * only those whose parent went in some other way: in a snapshot that was restored, or out of a client's view.
 */
export const DespawnOrphans: System = system("DespawnOrphans", (world) => {
  const orphans: Entity[] = [];
  do {
    for (const orphan of orphans.splice(0)) world.despawn(orphan);
    world.query(Parent).eachBlock((block) => {
      const parents = block.read(Parent).entity;
      for (const slot of block.slots) {
        const parent = parents[slot];
        if (parent !== null && !world.isAlive(parent)) orphans.push(block.entity(slot));
      }
    });
  } while (orphans.length > 0);
}, { group: Root });

definitionOf(Parent).upkeep = DespawnOrphans;
definitionOf(Parent).indexChildren = (storage, store) => new ChildIndex(storage, store);
