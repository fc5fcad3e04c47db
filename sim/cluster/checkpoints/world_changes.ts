import { IntList, lowestBit, sameBytes } from "../../../base/arrays.ts";
import type { Columns } from "../../../base/columns.ts";
import type { Steps } from "../../../base/steps.ts";
import { isObject } from "../../../base/values.ts";
import { LanesPlace, type ObjectPlace } from "../../../proto/fields/place.ts";
import type { Packable } from "../../../proto/msgpack.ts";
import { fromPackable, samePackable } from "../../../proto/plain_data.ts";
import { type ComponentType, definitionOf } from "../../../shared/ecs/component.ts";
import { MAX_ENTITIES } from "../../../shared/ecs/entity.ts";
import type { StoredState } from "../../../shared/snapshots/decode.ts";
import { checkNames, storeEvents } from "../../../shared/snapshots/encode.ts";
import type { DenseSnapshot } from "../../../shared/snapshots/snapshot.ts";
import {
  type Leaf,
  leavesOf,
  packDoubles,
  storeColumn,
  type StoredColumn,
  unpackDoubles,
} from "../../../shared/snapshots/stored_fields.ts";
import { assignColumn, recordsOf, type StoredSlots } from "../../../shared/snapshots/stored_slots.ts";
import { packData } from "../../../shared/snapshots/world_state.ts";

// A snapshot's own increments hold each component that was written, whole. These hold only the values that differ, which
// is far less when a system writes one field of every entity. Comparing two copies also costs a tick nothing.

/** Slots in rising order, each as its distance from the one before, which MessagePack mostly fits in a byte. */
type SlotGaps = readonly number[];

type ComponentChanges = {
  readonly name: string;
  readonly added: SlotGaps;
  readonly removed: SlotGaps;
  /** `values` is a `StoredColumn`'s, as plain data. */
  readonly columns: readonly { path: readonly string[]; slots: SlotGaps; values: Packable }[];
};

/** How one copy of a world differs from an earlier one. This is part of the checkpoint's format. */
export type WorldChanges = {
  /** The tick, the last network id, the random generator and the events, as plain data. */
  readonly state: Packable;
  /** Every resource's name, with its value unless that is as before. */
  readonly resources: readonly (readonly [name: string] | readonly [name: string, value: Packable])[];
  /** Those where an entity was spawned or despawned. Whatever they held before is gone. */
  readonly slots: SlotGaps;
  /** For each of those, as doubles: its handle, negated if it is dead. */
  readonly handles: Uint8Array;
  readonly components: readonly ComponentChanges[];
};

type StoreCopy = { readonly members: Int32Array; readonly columns: Columns };

export function* findChanges(before: DenseSnapshot, after: DenseSnapshot): Steps<WorldChanges> {
  const slots = new IntList(), handles: number[] = [];
  const replaced = new Int32Array((Math.max(before.handles.length, after.handles.length) + 31) >> 5);
  for (let slot = 0; slot < 32 * replaced.length; slot++) {
    const handle = signedHandle(after, slot);
    if (handle === signedHandle(before, slot)) continue;
    replaced[slot >> 5] |= 1 << slot;
    slots.push(slot);
    handles.push(handle);
  }
  const inUse = ({ stores }: DenseSnapshot): ComponentType[] =>
    [...stores.keys()].filter((type) => stores.get(type)!.members.some((bits) => bits !== 0));
  const types = [...new Set([...inUse(before), ...inUse(after)])];
  checkNames(types);
  const components: ComponentChanges[] = [];
  for (const type of types) {
    const changes = yield* findComponentChanges(type, before.stores.get(type), after.stores.get(type)!, replaced);
    if (changes.added.length + changes.removed.length + changes.columns.length > 0) components.push(changes);
  }
  const { tick, lastNetworkId, random, events, resources } = after.state;
  return {
    state: packData("a snapshot", { tick, lastNetworkId, random, events: storeEvents(events) }),
    resources: Array.from(
      resources,
      ([name, value]) => samePackable(before.state.resources.get(name), value) ? [name] : [name, value],
    ),
    ...{ slots: gapsOf(slots), handles: packDoubles(handles), components },
  };
}

/** Changes `stored` in place, and returns the new state. */
export function* applyChanges(state: StoredState, stored: StoredSlots, changes: WorldChanges): Steps<StoredState> {
  const handles = unpackDoubles(changes.handles);
  slotsOf(changes.slots).forEach((slot, i) => {
    if (handles[i] === 0) stored.delete(slot);
    else stored.set(slot, { handle: Math.abs(handles[i]), components: handles[i] > 0 ? new Map() : undefined });
  });
  for (const { name, added, removed, columns } of changes.components) {
    for (const slot of slotsOf(removed)) stored.get(slot)?.components?.delete(name);
    yield* recordsOf(stored, name, slotsOf(added));
    for (const { path, slots, values } of columns) {
      const records = yield* recordsOf(stored, name, slotsOf(slots));
      yield* assignColumn(records, { path, values: fromPackable(values) as StoredColumn["values"] });
    }
  }
  const resources = new Map(changes.resources.map(([name, ...changed]) => [
    name,
    changed.length > 0 ? fromPackable(changed[0]) : state.resources.get(name),
  ]));
  return { ...state, ...fromPackable(changes.state) as Partial<StoredState>, resources };
}

/** 0 for a slot that was never used. */
function signedHandle({ handles, alive }: DenseSnapshot, slot: number): number {
  if (slot >= handles.length || handles[slot] < MAX_ENTITIES) return 0;
  return wordOf(alive, slot >> 5) & (1 << slot) ? handles[slot] : -handles[slot];
}

function* findComponentChanges(
  type: ComponentType,
  before: StoreCopy | undefined,
  after: StoreCopy,
  replaced: Int32Array,
): Steps<ComponentChanges> {
  const added = new IntList(), removed = new IntList(), changed = new IntList();
  /** The members whose earlier values are there to compare with. */
  const kept = new Int32Array(replaced.length);
  for (let word = 0; word < kept.length; word++) {
    const was = before ? wordOf(before.members, word) & ~replaced[word] : 0, is = wordOf(after.members, word);
    kept[word] = was & is;
    added.pushBits(word, is & ~was);
    removed.pushBits(word, was & ~is);
  }
  const columns: ComponentChanges["columns"][number][] = [];
  for (const leaf of leavesOf(definitionOf(type).layout.root)) {
    changed.length = 0;
    for (let word = 0; word < kept.length; word++) {
      const same = kept[word] === 0 ? 0 : sameBits(leaf, before!.columns, after.columns, word, kept[word]);
      changed.pushBits(word, wordOf(after.members, word) & ~same);
    }
    if (changed.length > 0) {
      const { path, values } = storeColumn(leaf, after.columns, changed.items.subarray(0, changed.length));
      const packed = values instanceof Uint8Array ? values : packData("a snapshot", values);
      columns.push({ path, slots: gapsOf(changed), values: packed });
    }
    yield;
  }
  return { name: type.name, added: gapsOf(added), removed: gapsOf(removed), columns };
}

/** Of the slots in `bits`, those at which the leaf is the same in both. */
function sameBits({ place, column }: Leaf, before: Columns, after: Columns, word: number, bits: number): number {
  if (column !== undefined) return sameNumberBits(before.numbers[column], after.numbers[column], word, bits);
  if (place instanceof LanesPlace) {
    const end = place.firstColumn + Object.keys(place.type.lanes).length;
    for (let i = place.firstColumn; i < end; i++) {
      bits = sameNumberBits(before.numbers[i], after.numbers[i], word, bits);
    }
    return bits;
  }
  const old = before.objects[(place as ObjectPlace).column], now = after.objects[(place as ObjectPlace).column];
  for (let rest = bits; rest !== 0; rest &= rest - 1) {
    const slot = word * 32 + lowestBit(rest);
    if (!isSurelySame(old[slot], now[slot])) bits ^= rest & -rest;
  }
  return bits;
}

function sameNumberBits(old: Float64Array, now: Float64Array, word: number, bits: number): number {
  for (let rest = bits; rest !== 0; rest &= rest - 1) {
    const slot = word * 32 + lowestBit(rest);
    if (!Object.is(old[slot], now[slot])) bits ^= rest & -rest;
  }
  return bits;
}

/** An object that is not frozen may have been changed in place. */
function isSurelySame(old: unknown, now: unknown): boolean {
  if (old instanceof Uint8Array && now instanceof Uint8Array) return old !== now && sameBytes(old, now);
  return Object.is(old, now) && (!isObject(now) || Object.isFrozen(now));
}

function wordOf(words: Int32Array, word: number): number {
  return word < words.length ? words[word] : 0;
}

function gapsOf({ items, length }: IntList): SlotGaps {
  const gaps = new Array<number>(length);
  for (let i = 0; i < length; i++) gaps[i] = i === 0 ? items[0] : items[i] - items[i - 1];
  return gaps;
}

function slotsOf(gaps: SlotGaps): number[] {
  let slot = 0;
  return gaps.map((gap) => slot += gap);
}
