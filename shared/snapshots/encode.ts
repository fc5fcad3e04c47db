import { describeValue } from "../../proto/fields/values.ts";
import { mixBytes } from "../../proto/hash.ts";
import { pack } from "../../proto/msgpack.ts";
import { fromPackable } from "../../proto/plain_data.ts";
import { type ComponentType, definitionOf } from "../ecs/component.ts";
import type { StoreChanges } from "../history/store_changes.ts";
import type { DenseSnapshot, IncrementalStateSnapshot, SparseSnapshot, StateSnapshot } from "./snapshot.ts";
import { toSparse } from "./sparse.ts";
import { packDoubles, storeColumns, type StoredColumn } from "./stored_fields.ts";
import { packData } from "./world_state.ts";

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
  const sparse = "handles" in snapshot ? toSparse(snapshot as DenseSnapshot) : snapshot as SparseSnapshot;
  const body = pack(packData("a snapshot", bodyOf(sparse, gameVersion)));
  return pack({ format: SNAPSHOT_FORMAT, formatVersion: FORMAT_VERSION, checksum: mixBytes(0, body), body }).slice();
}

/** Equal worlds give equal bodies, in whatever order they first used their components, resources and events. */
function bodyOf(snapshot: SparseSnapshot, gameVersion: number): StoredBody {
  const { version, slots, stores, state: { tick, lastNetworkId, random, resources, events } } = snapshot;
  const handles = (alive: boolean): Uint8Array =>
    packDoubles(slots.filter((slot) => slot.alive === alive).map(({ handle }) => handle));
  const components = [...stores].filter(([, { slots }]) => slots.length > 0).map(([type, changes]) =>
    storeComponent(type, changes)
  )
    .sort((a, b) => byText(a.name, b.name));
  const twice = components.find(({ name }, i) => name === components[i + 1]?.name);
  if (twice) throw new TypeError(`Cannot save two components that are both called ${twice.name}`);
  return {
    ...{ gameVersion, version, sinceVersion: snapshot.kind === "whole" ? null : snapshot.sinceVersion },
    ...{ tick, lastNetworkId, random, alive: handles(true), dead: handles(false), components },
    resources: new Map(
      [...resources].sort(([a], [b]) => byText(a, b)).map(([name, packed]) => [name, fromPackable(packed)]),
    ),
    events: [...events.queues].flatMap(([type, { turns, payloads }]) => {
      const name = typeof type === "string" ? type : type.name;
      return turns.map((turn, i) => [name, events.turn - turn, payloads[i]] as const);
    }).sort(([a], [b]) => byText(a, b)),
  };
}

function byText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

function storeComponent(type: ComponentType, { slots, present, columns }: StoreChanges): StoredComponent {
  const rows = (having: number): number[] => present.toArray().flatMap((has, row) => has === having ? [row] : []);
  const [kept, removed] = [rows(1), rows(0)].map((list) => packDoubles(list.map((row) => slots.items[row])));
  return {
    name: type.name,
    slots: kept,
    removed,
    columns: storeColumns(definitionOf(type).layout.root, [], columns, rows(1)),
  };
}
