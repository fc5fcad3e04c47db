import { EVERY_TICK } from "../../../proto/chain/cadence.ts";
import type { Ecs } from "../../../shared/ecs/ecs.ts";
import { type System, system } from "../../../shared/ecs/system.ts";
import type { Viewer } from "../viewer.ts";
import { trackerOf, type WorldTracker } from "../world_tracker.ts";
import { QueueUpdate } from "./groups.ts";

/** Full syncs share this many catch-ups in a tick, so that a crowd that joins at once does not stall the world. */
const SYNCED_PER_TICK = 8192;
const LEAST_SYNCED_PER_VIEWER = 16;

/**
 * Step 7, after the game's own systems in the group. Joins viewers to the chains of what they newly see, which sends
 * its full state, and encodes each chain's delta once for all who follow it.
 */
export const QueueEntityUpdates: System = system("QueueEntityUpdates", (world) => {
  const tracker = trackerOf(world);
  const { tick } = world;
  tracker.noticeSpawnsAndDeaths();
  tracker.sampleChanges(tick);
  let syncingCount = 0, setsRates = false;
  for (const { active, needsFullSync, pacer } of tracker.viewers) {
    if (active && (needsFullSync || pacer.backlog?.isSyncing)) syncingCount++;
    setsRates ||= pacer.setsRates;
  }
  if (setsRates) {
    tracker.details.update(world as Ecs);
    tracker.reroute(tracker.details.newlyUrgent);
  }
  const share = Math.max(LEAST_SYNCED_PER_VIEWER, Math.floor(SYNCED_PER_TICK / (syncingCount || 1)));
  for (const viewer of tracker.viewers) if (viewer.active) routeChanged(tracker, viewer, tick, share);
  for (const channel of tracker.channels) channel.encoder.encodeTick(tick);
}, { group: QueueUpdate });

function routeChanged(tracker: WorldTracker, viewer: Viewer, tick: number, share: number): void {
  const { sight: { entered, seen }, rerouted: slots, pacer } = viewer;
  viewer.noticeChoice();
  pacer.admit(tick, share, slots);
  if (pacer.setsRates) pacer.review(tick, slots);
  // Only those can list a slot twice, and sorting is what brings the two together.
  const mayRepeat = slots.length > 0;
  for (let i = 0; i < entered.length; i++) slots.push(entered.items[i]);
  if (mayRepeat) slots.sort();
  for (let i = 0; i < slots.length; i++) {
    const slot = slots.items[i];
    if (seen.has(slot) && (i === 0 || slot !== slots.items[i - 1])) route(tracker, viewer, slot, tick);
  }
  slots.length = 0;
}

/** Puts the viewer on the chains that it should follow of a visible entity, and off the rest. */
function route(tracker: WorldTracker, viewer: Viewer, slot: number, tick: number): void {
  const { pacer, feeds } = viewer;
  const owns = tracker.ownerAt(slot) === viewer.playerId;
  const predicts = viewer.predicts(slot);
  const isVital = owns || predicts || slot === viewer.sight.ownSlot;
  if (isVital) pacer.backlog?.remove(slot);
  else if (pacer.backlog?.holds(slot)) return;

  const networkId = tracker.networkIds[slot];
  const overrides = viewer.overrides.size > 0 ? viewer.overrides.get(slot) : undefined;
  const isPaced = pacer.setsRates && !isVital && overrides === undefined;
  feeds[0].follow(
    slot,
    networkId,
    overrides,
    isPaced ? pacer.cadenceFor(slot, feeds[0].cadenceOf(networkId), tick) : EVERY_TICK,
  );
  for (let i = 1; i < feeds.length; i++) {
    const { audience, exact, holders } = feeds[i].channel;
    const belongs = audience === "all" || (audience === "owner" ? owns : !owns && (holders.has(slot) || overrides));
    if (belongs && (!exact || predicts)) feeds[i].follow(slot, networkId, overrides, EVERY_TICK);
    else feeds[i].drop(networkId, false);
  }
}
