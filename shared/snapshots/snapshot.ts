import type { Columns } from "../../base/columns.ts";
import type { Packable } from "../../proto/msgpack.ts";
import type { ComponentType } from "../ecs/component.ts";
import type { SavedEvents } from "../ecs/events.ts";
import type { StoreChanges } from "../history/store_changes.ts";

/** A whole world at one moment. */
export interface StateSnapshot {
  readonly kind: "whole";
  readonly tick: number;
  /** Rises with each snapshot of a world. Give it to `createIncrementalStateSnapshot` for what has changed since. */
  readonly version: number;
}

/** What changed in a world after one version, up to another. */
export interface IncrementalStateSnapshot {
  readonly kind: "incremental";
  readonly tick: number;
  readonly sinceVersion: number;
  readonly version: number;
}

/** All of a world but its entities. Every snapshot has the whole of it. */
export interface WorldState {
  readonly tick: number;
  readonly lastNetworkId: number;
  readonly random: readonly [seed: number, count: number];
  /** By name. */
  readonly resources: ReadonlyMap<string, Packable>;
  readonly events: SavedEvents;
}

/** The quick form: copies of the world's own arrays. */
export interface DenseSnapshot extends StateSnapshot {
  state: WorldState;
  handles: Float64Array<ArrayBuffer>;
  alive: Int32Array<ArrayBuffer>;
  readonly stores: Map<ComponentType, { members: Int32Array<ArrayBuffer>; readonly columns: Columns }>;
}

/** A slot's latest handle. A dead one's matters too, as it decides the handle of the next to live there. For one that was never used, it is the slot itself. */
export interface SlotState {
  readonly handle: number;
  readonly alive: boolean;
}

/** The form of an increment, and of whatever is stored: just the slots that it has something to say of. */
export interface SparseContent {
  readonly state: WorldState;
  readonly slots: readonly SlotState[];
  readonly stores: ReadonlyMap<ComponentType, StoreChanges>;
}

export type SparseSnapshot = (StateSnapshot | IncrementalStateSnapshot) & SparseContent;
