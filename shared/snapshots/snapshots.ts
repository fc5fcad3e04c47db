import { describeValue } from "../../base/values.ts";
import type { Ecs } from "../ecs/ecs.ts";
import type { World } from "../ecs/world.ts";
import { restoreDense, saveDense } from "./dense.ts";
import type { DenseSnapshot, IncrementalStateSnapshot, SparseSnapshot, StateSnapshot } from "./snapshot.ts";
import { applySparse, saveSince } from "./sparse.ts";
import { Versions } from "./versions.ts";
import { asEcs } from "./world_state.ts";

/**
 * Copies a whole world: its entities, tick, ids, random numbers, resources and events. To save the memory, pass a
 * snapshot that is no longer needed as `reuse`, which is overwritten and returned.
 */
export function createStateSnapshot(world: World, reuse?: StateSnapshot): StateSnapshot {
  const ecs = asEcs(world);
  const spare = reuse !== undefined && "handles" in reuse ? reuse as DenseSnapshot : undefined;
  return saveDense(ecs, ecs.resource(Versions).close(ecs.storage), spare);
}

/** Makes a world just as the snapshot's was, so that it goes on as that one did. The snapshot can be used again. */
export function updateStateFromSnapshot(world: World, snapshot: StateSnapshot): void {
  const ecs = restorable(world, snapshot, "whole");
  if ("handles" in snapshot) restoreDense(ecs, snapshot as DenseSnapshot);
  else applySparse(ecs, snapshot as SparseSnapshot);
  ecs.resource(Versions).applied = snapshot.version;
}

/** What was written, spawned, removed or despawned since an earlier snapshot of this world, of either kind. */
export function createIncrementalStateSnapshot(world: World, sinceVersion: number): IncrementalStateSnapshot {
  const ecs = asEcs(world);
  const versions = ecs.resource(Versions);
  if (!Number.isInteger(sinceVersion) || sinceVersion < 1 || sinceVersion > versions.latest) {
    throw new RangeError(`This world has had no snapshot with the version ${describeValue(sinceVersion)}`);
  }
  const version = versions.close(ecs.storage);
  return { kind: "incremental", tick: ecs.tick, sinceVersion, version, ...saveSince(ecs, versions, sinceVersion) };
}

/** Brings a world up to an increment's version. It must hold one from `sinceVersion` on, and not have run since. */
export function applyIncrementalStateSnapshot(world: World, increment: IncrementalStateSnapshot): void {
  const ecs = restorable(world, increment, "incremental");
  const versions = ecs.resource(Versions);
  const { sinceVersion, version } = increment;
  if (versions.applied === undefined || versions.applied < sinceVersion || versions.applied > version) {
    const held = versions.applied === undefined ? "no snapshot" : `version ${versions.applied}`;
    throw new Error(`Cannot apply the changes from version ${sinceVersion} to ${version}: the world holds ${held}`);
  }
  applySparse(ecs, increment as SparseSnapshot);
  versions.applied = version;
}

function restorable(world: World, snapshot: StateSnapshot | IncrementalStateSnapshot, kind: string): Ecs {
  const ecs = asEcs(world);
  if (snapshot?.kind !== kind) {
    const given = snapshot instanceof Uint8Array
      ? "bytes: call decodeSnapshot first"
      : snapshot?.kind ?? describeValue(snapshot);
    throw new TypeError(`Expected a snapshot that is ${kind}, not ${given}`);
  }
  const obstacle = ecs.running || ecs.storage.blockLoops > 0 ? "a system is running" : ecs.pinnedBecause?.();
  if (obstacle !== undefined) throw new Error(`Cannot restore world ${ecs.name}: ${obstacle}`);
  return ecs;
}
