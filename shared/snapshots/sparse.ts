import { type BitSet, grown } from "../../base/arrays.ts";
import type { Columns } from "../../base/columns.ts";
import { type ComponentType, definitionOf } from "../ecs/component.ts";
import type { Ecs } from "../ecs/ecs.ts";
import { type Entity, slotOf } from "../ecs/entity.ts";
import { StoreChanges } from "../history/store_changes.ts";
import type { SparseContent, SparseSnapshot } from "./snapshot.ts";
import { serializedStores, type VersionLog } from "./versions.ts";
import { noteRestore, restoreState, saveState } from "./world_state.ts";

function rowsOf(component: ComponentType, slots: readonly number[], members: BitSet, columns: Columns): StoreChanges {
  const { layout } = definitionOf(component);
  const changes = new StoreChanges(layout);
  changes.columns.reserve(slots.length);
  slots.forEach((slot, row) => {
    changes.slots.push(slot);
    changes.present.push(Number(members.has(slot)));
    if (members.has(slot)) changes.columns.copyRow(row, columns, slot);
  });
  layout.unshare(changes.columns, 0, slots.length);
  return changes;
}

/** What was written after a version. Every entity has a NetworkId or is ServerOnly, so no spawn or despawn is missed. */
export function saveSince(world: Ecs, versions: VersionLog, version: number): SparseContent {
  const { entities } = world.storage;
  const stores = new Map<ComponentType, StoreChanges>();
  const touched = new Set<number>();
  for (const store of serializedStores(world.storage)) {
    const slots = versions.writtenSince(store, version);
    if (slots.length > 0) stores.set(store.component, rowsOf(store.component, slots, store.members, store.columns));
    for (const slot of slots) touched.add(slot);
  }
  const slots = [...touched].sort((a, b) => a - b).map((slot) => ({
    handle: entities.handles[slot] || slot,
    alive: entities.alive.has(slot),
  }));
  return { state: saveState(world), slots, stores };
}

export function applySparse(world: Ecs, snapshot: SparseSnapshot): void {
  const { storage, storage: { entities } } = world;
  if (snapshot.kind === "whole") dropAllBut(world, snapshot);
  for (const { handle, alive } of snapshot.slots) {
    const slot = slotOf(handle as Entity);
    if (entities.alive.has(slot) && !(alive && entities.at(slot) === handle)) storage.destroy(slot);
    (entities.handles = grown(entities.handles, slot + 1))[slot] = handle;
    if (alive) entities.alive.add(slot);
  }
  noteRestore(storage);
  for (const [component, { slots, present, columns }] of snapshot.stores) {
    const store = storage.storeOf(component);
    for (let row = 0; row < slots.length; row++) {
      const slot = slots.items[row];
      if (present.items[row] === 0) {
        store.delete(slot);
        continue;
      }
      store.reserve(slot + 1);
      store.columns.copyRow(slot, columns, row);
      store.admit(slot);
    }
    // The world now shares these rows' values, so it is the snapshot that takes copies.
    store.layout.unshare(columns, 0, slots.length);
  }
  restoreState(world, snapshot.state);
}

/** A whole snapshot says nothing of what it lacks. */
function dropAllBut({ storage }: Ecs, { slots, stores }: SparseContent): void {
  const listed = new Set(slots.map(({ handle }) => slotOf(handle as Entity)));
  const { entities } = storage;
  const serialized = serializedStores(storage);
  for (let slot = 0; slot < entities.handles.length; slot++) {
    if (listed.has(slot)) {
      for (const store of serialized) if ((stores.get(store.component)?.rowOf(slot) ?? -1) < 0) store.delete(slot);
      continue;
    }
    if (entities.alive.has(slot)) storage.destroy(slot);
    entities.handles[slot] = 0;
  }
}
