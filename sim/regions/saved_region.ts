import { pack, unpack } from "../../proto/msgpack.ts";
import { fromPackable, toPackable } from "../../proto/plain_data.ts";
import type { Cursors, DirectoryEntry } from "./format.ts";

// What a region keeps in the registry besides its world. All of it is plain data, and part of the format of checkpoints.

/** What all of a world's regions must agree on. The first region settles it when the world begins. */
export interface Charter {
  /** The first `originTick`. It tells this world from any other that has had its name. */
  readonly worldId: number;
  /** The world's tick is the number of ticks in the registry's time, less this. It falls if that time goes back. */
  readonly originTick: number;
  /** Whether the world began as one without regions. Its first region then has everything, and the others no `onStart`. */
  readonly wasWhole: boolean;
}

/** A `RegionBatch` that its receiver has yet to put in a checkpoint. */
export interface PackedBatch {
  readonly tick: number;
  readonly bytes: Uint8Array;
  /** Those who are in it. */
  readonly players: readonly DirectoryEntry[];
}

/** What a region that went back to its checkpoint must not take a second time. */
export interface Repeats {
  /** By the id of an entity, or that of a player negated: how far it had taken batches when it last handed that off. */
  readonly handedOff: ReadonlyMap<number, Cursors>;
  /** The events that it had passed on: each by its sender, its batch's tick, and its place in that. */
  readonly forwarded: readonly ItemKey[];
}

export type ItemKey = readonly [from: number, tick: number, index: number];

export interface SavedRegion extends Charter {
  readonly shape: string;
  /** The tick on which its timeline began. */
  readonly firstTick: number;
  readonly cursors: Cursors;
  /** By receiver, oldest first. */
  readonly outboxes: ReadonlyMap<number, readonly PackedBatch[]>;
  readonly repeats: Repeats;
}

/** One tick's batches. It is in the registry before any is sent. */
export interface JournalRecord {
  readonly tick: number;
  /** By receiver. */
  readonly batches: ReadonlyMap<number, PackedBatch>;
  readonly cursors: Cursors;
  readonly forwarded: readonly ItemKey[];
  readonly lastId: number;
  readonly lastPlayerId: number;
}

export function packPlain(data: object): Uint8Array {
  return pack(toPackable(data)).slice();
}

export function unpackPlain<Data>(bytes: Uint8Array): Data {
  return fromPackable(unpack(bytes)) as Data;
}
