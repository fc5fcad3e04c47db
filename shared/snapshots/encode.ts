import { BitSet, IntList } from "../../base/arrays.ts";
import type { Columns } from "../../base/columns.ts";
import { mix, mixEach } from "../../base/hash.ts";
import { runSteps, type Steps } from "../../base/steps.ts";
import { describeValue } from "../../base/values.ts";
import { pack } from "../../proto/msgpack.ts";
import { fromPackable } from "../../proto/plain_data.ts";
import type { SavedEvents } from "../ecs/events.ts";
import { type ComponentType, definitionOf } from "../ecs/component.ts";
import { MAX_ENTITIES } from "../ecs/entity.ts";
import type { DenseSnapshot, IncrementalStateSnapshot, SparseSnapshot, StateSnapshot } from "./snapshot.ts";
import { leavesOf, packDoubles, storeColumn, type StoredColumn } from "./stored_fields.ts";
import { packData } from "./world_state.ts";

const HASH_STEP_BYTES = 1 << 17;

export const SNAPSHOT_FORMAT = "sightline-snapshot";
/** Each later version must go on reading every earlier one. */
export const FORMAT_VERSION = 1;

/** What `encodeSnapshot` takes. */
export interface EncodeOptions {
  /** The game's own number for the shape of its data, which `migrate` is given. Default 0. */
  readonly gameVersion?: number;
}

export interface StoredComponent {
  readonly name: string;
  /** Those that have it, in order, and in an increment those that have lost it. */
  readonly slots: Uint8Array;
  readonly removed: Uint8Array;
  readonly columns: readonly StoredColumn[];
}

/** What is inside the envelope, as plain data. Lists of numbers are packed as doubles. */
export interface StoredBody {
  readonly gameVersion: number;
  readonly version: number;
  /** Null in a whole snapshot. */
  readonly sinceVersion: number | null;
  readonly tick: number;
  readonly lastNetworkId: number;
  readonly random: readonly number[];
  /** Handles. */
  readonly alive: Uint8Array;
  readonly dead: Uint8Array;
  readonly components: readonly StoredComponent[];
  readonly resources: ReadonlyMap<string, unknown>;
  /** For each: its type's name, how many turns ago it was emitted, and its payload. */
  readonly events: readonly (readonly [string, number, unknown])[];
}

/** A snapshot as MessagePack, to keep. It is keyed by the names that the game declared. */
export function encodeSnapshot(
  snapshot: StateSnapshot | IncrementalStateSnapshot,
  { gameVersion = 0 }: EncodeOptions = {},
): Uint8Array {
  if (!Number.isSafeInteger(gameVersion)) {
    throw new TypeError(`gameVersion must be a whole number, not ${describeValue(gameVersion)}`);
  }
  if (snapshot?.version === undefined) throw new TypeError(`Expected a snapshot, not ${describeValue(snapshot)}`);
  return runSteps(encodeInSteps(snapshot as DenseSnapshot | SparseSnapshot, gameVersion)).slice();
}

/** `encodeSnapshot`, about a column at a time, so that a sim can go on ticking meanwhile. The result is a view of a larger buffer. */
export function* encodeInSteps(
  snapshot: DenseSnapshot | SparseSnapshot,
  gameVersion: number,
): Steps<Uint8Array> {
  const components: StoredComponent[] = [];
  const contents = contentsOf(snapshot);
  checkNames(contents.map(({ type }) => type));
  for (const { type, slots, removed, rows, columns } of contents) {
    const stored: StoredColumn[] = [];
    for (const leaf of leavesOf(definitionOf(type).layout.root)) {
      yield void stored.push(storeColumn(leaf, columns, rows));
    }
    components.push({ name: type.name, slots: packDoubles(slots), removed: packDoubles(removed), columns: stored });
  }
  const packable = packData("a snapshot", bodyOf(snapshot, gameVersion, components));
  yield;
  const body = pack(packable);
  // This is `mixBytes`.
  let checksum = mix(0, body.length);
  for (let start = 0; start < body.length; start += HASH_STEP_BYTES) {
    yield;
    checksum = mixEach(checksum, body.subarray(start, start + HASH_STEP_BYTES));
  }
  return pack({ format: SNAPSHOT_FORMAT, formatVersion: FORMAT_VERSION, checksum, body });
}

/** Components are stored by name. */
export function checkNames(types: readonly ComponentType[]): void {
  const twice = types.find(({ name }, i) => types.findIndex((type) => type.name === name) < i);
  if (twice) throw new TypeError(`Cannot save two components that are both called ${twice.name}`);
}

/** One component's part of a snapshot, in either form: the slots that have it, and their rows in `columns`. */
interface Content {
  readonly type: ComponentType;
  readonly slots: Int32Array;
  readonly removed: Int32Array;
  readonly rows: Int32Array;
  readonly columns: Columns;
}

/** Sorted, as is all that follows, so that equal worlds give equal bytes in whatever order they first used things. */
function contentsOf(snapshot: DenseSnapshot | SparseSnapshot): Content[] {
  const contents = "handles" in snapshot
    ? Array.from(snapshot.stores, ([type, { members, columns }]) => {
      const list = new IntList();
      Object.assign(new BitSet(), { words: members }).appendTo(list);
      const slots = list.items.subarray(0, list.length);
      return { type, slots, rows: slots, removed: new Int32Array(), columns };
    })
    : Array.from(snapshot.stores, ([type, { slots: { items, length }, present, columns }]) => {
      const [rows, gone] = [1, 0].map((has) =>
        Int32Array.from({ length }, (_, row) => row).filter((row) => present.items[row] === has)
      );
      return { type, slots: rows.map((row) => items[row]), rows, removed: gone.map((row) => items[row]), columns };
    });
  return contents.filter(({ slots, removed }) => slots.length + removed.length > 0).sort((a, b) =>
    byText(a.type.name, b.type.name)
  );
}

function handlesOf(snapshot: DenseSnapshot | SparseSnapshot, areAlive: boolean): ArrayLike<number> {
  if (!("handles" in snapshot)) {
    return snapshot.slots.filter(({ alive }) => alive === areAlive).map(({ handle }) => handle);
  }
  const alive = Object.assign(new BitSet(), { words: snapshot.alive });
  return snapshot.handles.filter((handle, slot) => handle >= MAX_ENTITIES && alive.has(slot) === areAlive);
}

function bodyOf(
  snapshot: DenseSnapshot | SparseSnapshot,
  gameVersion: number,
  components: StoredComponent[],
): StoredBody {
  const { version, state: { tick, lastNetworkId, random, resources, events } } = snapshot;
  const [alive, dead] = [true, false].map((areAlive) => packDoubles(handlesOf(snapshot, areAlive)));
  return {
    ...{ gameVersion, version, sinceVersion: snapshot.kind === "whole" ? null : snapshot.sinceVersion },
    ...{ tick, lastNetworkId, random, alive, dead, components },
    resources: new Map(
      [...resources].sort(([a], [b]) => byText(a, b)).map(([name, packed]) => [name, fromPackable(packed)]),
    ),
    events: storeEvents(events),
  };
}

export function storeEvents({ turn: latest, queues }: SavedEvents): StoredBody["events"] {
  return [...queues].flatMap(([type, { turns, payloads }]) => {
    const name = typeof type === "string" ? type : type.name;
    return turns.map((turn, i) => [name, latest - turn, payloads[i]] as const);
  }).sort(([a], [b]) => byText(a, b));
}

function byText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}
