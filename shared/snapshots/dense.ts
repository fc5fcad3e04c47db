import { lowestBit } from "../../base/arrays.ts";
import { Columns } from "../../base/columns.ts";
import type { Layout } from "../../proto/fields/layout.ts";
import type { ComponentStore } from "../ecs/component_store.ts";
import type { Ecs } from "../ecs/ecs.ts";
import type { DenseSnapshot } from "./snapshot.ts";
import { serializedStores } from "./versions.ts";
import { noteRestore, restoreState, saveState } from "./world_state.ts";

/** Copies the world's arrays, into those of `spare` as far as they will do. */
export function saveDense(world: Ecs, version: number, spare: DenseSnapshot | undefined): DenseSnapshot {
  const state = saveState(world);
  const { entities } = world.storage;
  const stores: DenseSnapshot["stores"] = new Map();
  for (const { component, layout, members, columns } of serializedStores(world.storage)) {
    const old = spare?.stores.get(component);
    const copy = { members: copied(members.words, old?.members), columns: old?.columns ?? new Columns(layout) };
    copyColumns(layout, columns, copy.columns, copy.members);
    stores.set(component, copy);
  }
  const [handles, alive] = [copied(entities.handles, spare?.handles), copied(entities.alive.words, spare?.alive)];
  return Object.assign(spare ?? {}, {
    kind: "whole" as const,
    tick: world.tick,
    version,
    state,
    handles,
    alive,
    stores,
  });
}

export function restoreDense(world: Ecs, { state, handles, alive, stores }: DenseSnapshot): void {
  const { storage, storage: { entities } } = world;
  // First those that the snapshot does not have, so that nothing of theirs is left, serialized or not.
  const { words } = entities.alive;
  for (let word = 0; word < words.length; word++) {
    for (let bits = words[word]; bits !== 0; bits &= bits - 1) {
      const slot = word * 32 + lowestBit(bits);
      const kept = word < alive.length && (alive[word] & bits & -bits) !== 0 &&
        handles[slot] === entities.handles[slot];
      if (!kept) storage.destroy(slot);
    }
  }
  entities.handles = copied(handles, entities.handles);
  entities.alive.words = copied(alive, entities.alive.words);
  noteRestore(storage);
  for (const component of stores.keys()) storage.storeOf(component);
  for (const store of serializedStores(storage)) restoreStore(store, stores.get(store.component));
  restoreState(world, state);
}

function restoreStore(store: ComponentStore, saved: { members: Int32Array; columns: Columns } | undefined): void {
  const members = saved?.members ?? new Int32Array(0);
  for (let word = 0; word < store.members.words.length; word++) {
    const extra = store.members.words[word] & ~(word < members.length ? members[word] : 0);
    for (let bits = extra; bits !== 0; bits &= bits - 1) store.delete(word * 32 + lowestBit(bits));
  }
  if (saved === undefined) return;
  store.reserve(rowsFor(members));
  copyColumns(store.layout, saved.columns, store.columns, members);
  for (let word = 0; word < members.length; word++) {
    if (members[word] === 0) continue;
    store.members.addWord(word, members[word]);
    store.markWord(word, members[word]);
  }
  store.version++;
}

/** One past the last member. */
function rowsFor(members: Int32Array): number {
  const word = members.findLastIndex((bits) => bits !== 0);
  return word < 0 ? 0 : word * 32 + 32 - Math.clz32(members[word]);
}

function copyColumns(layout: Layout, from: Columns, to: Columns, members: Int32Array): void {
  const rows = rowsFor(members);
  to.reserve(rows);
  from.numbers.forEach((column, i) => to.numbers[i].set(column.subarray(0, rows)));
  from.objects.forEach((column, i) => {
    const target = to.objects[i];
    for (let row = 0; row < rows; row++) target[row] = column[row];
  });
  layout.unshare(to, 0, rows);
}

function copied<Numbers extends Int32Array<ArrayBuffer> | Float64Array<ArrayBuffer>>(
  source: Numbers,
  spare: Numbers | undefined,
): Numbers {
  if (spare?.length !== source.length) return source.slice() as Numbers;
  spare.set(source);
  return spare;
}
