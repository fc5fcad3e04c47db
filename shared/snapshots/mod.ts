/**
 * `sightline/snapshots`: saving and restoring worlds. It is apart so that a page without it bundles no MessagePack.
 * @module
 */

export { checksumOf } from "./checksum.ts";
export { createWorld, type StandaloneWorld, type WorldOptions } from "./create_world.ts";
export {
  type DecodedSnapshot,
  decodeIncrementalSnapshot,
  type DecodeOptions,
  decodeSnapshot,
  SnapshotError,
  type StoredWorld,
} from "./decode.ts";
export { type Difference, findDifference } from "./difference.ts";
export { type EncodeOptions, encodeSnapshot } from "./encode.ts";
export type { IncrementalStateSnapshot, StateSnapshot } from "./snapshot.ts";
export {
  applyIncrementalStateSnapshot,
  createIncrementalStateSnapshot,
  createStateSnapshot,
  updateStateFromSnapshot,
} from "./snapshots.ts";
