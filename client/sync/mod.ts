/**
 * `sightline/sync`: the ways to keep a client in step. It is apart so that a page with the default bundles none of them.
 * @module
 */

export { SnapshotInterpolationStrategy } from "../../shared/sync/snapshot_interpolation.ts";
export type {
  EntityState,
  PlainFields,
  PlainValue,
  StateSource,
  StateTarget,
  SyncStrategy,
  ViewState,
} from "../../shared/sync/strategy.ts";
export type { Desync } from "./confirmed_world.ts";
export { type FrameSyncOptions, FrameSyncStrategy } from "./frame_sync.ts";
export { type StateCompressionOptions, StateCompressionStrategy } from "./state_compression.ts";
export { applyViewState } from "./view_state.ts";
