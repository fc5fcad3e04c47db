import type { Ecs } from "../../shared/ecs/ecs.ts";
import { type System, system } from "../../shared/ecs/system.ts";
import { QueueUpdate } from "../api/groups.ts";
import { routeChanged, routeOwnAlone } from "./routing.ts";
import { trackerOf, type WorldTracker } from "./world_tracker.ts";

/** Full syncs share this much of a tick, so that a crowd that joins at once does not stall the world. */
const SYNCED_PER_TICK = 4096, SYNCED_BYTES_PER_TICK = 1 << 20;
const LEAST_SYNCED_PER_VIEWER = 8;
/** Of new entities, to all viewers together. It keeps a tick's entries within what the bus takes. */
const MAX_ARRIVAL_BYTES_PER_TICK = 4 << 20;

/**
 * Step 7, after the game's own systems in the group. Joins viewers to the chains of what they newly see, which sends
 * its full state, and encodes each chain's delta once for all who follow it.
 */
export const QueueEntityUpdates: System = system("QueueEntityUpdates", (world) => {
  const tracker = trackerOf(world);
  tracker.scene.noticeSpawnsAndDeaths();
  if (tracker.vetting.passed) routeAll(tracker, world as Ecs);
  else holdViews(tracker, world as Ecs);
  tracker.regrouped.length = 0;
  for (const channel of tracker.channels) channel.encoder.encodeTick(world.tick);
}, { group: QueueUpdate });

function routeAll(tracker: WorldTracker, world: Ecs): void {
  const { untoldSnaps } = tracker.vetting;
  if (untoldSnaps.size > 0) {
    for (const entity of untoldSnaps) world.snap(entity);
    untoldSnaps.clear();
  }
  tracker.sampleChanges(world.tick);
  let syncingCount = 0, waitingCount = 0, setsRates = false;
  for (const { active, pacer } of tracker.viewers) {
    if (active && pacer.isSyncing) syncingCount++;
    if (active && (pacer.isSyncing || pacer.backlog)) waitingCount++;
    setsRates ||= pacer.setsRates;
  }
  if (setsRates) {
    tracker.scene.details.update(world);
    tracker.reroute(tracker.scene.details.newlyUrgent);
    tracker.reroute(tracker.regrouped);
  }
  const share = {
    entities: Math.max(LEAST_SYNCED_PER_VIEWER, Math.floor(SYNCED_PER_TICK / (syncingCount || 1))),
    bytes: Math.ceil(SYNCED_BYTES_PER_TICK / (waitingCount || 1)),
  };
  tracker.pacing.arrivalBytesLeft = MAX_ARRIVAL_BYTES_PER_TICK;
  for (const viewer of tracker.viewers) if (viewer.active) routeChanged(tracker, viewer, world, share);
}

/** For a tick that is not vetted. What was written stays marked in the stores, for the next tick that is. */
function holdViews(tracker: WorldTracker, world: Ecs): void {
  const { untoldSnaps } = tracker.vetting;
  for (const entity of untoldSnaps) if (!world.isAlive(entity)) untoldSnaps.delete(entity);
  for (const entity of world.snapped) untoldSnaps.add(entity);
  for (const channel of tracker.channels) channel.endOneShots();
  for (const viewer of tracker.viewers) if (viewer.active) routeOwnAlone(tracker, viewer);
}
