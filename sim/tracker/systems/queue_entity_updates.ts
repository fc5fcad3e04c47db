import { EVERY_TICK } from "../../../proto/chain/cadence.ts";
import type { Ecs } from "../../../shared/ecs/ecs.ts";
import { type System, system } from "../../../shared/ecs/system.ts";
import type { Viewer } from "../viewer.ts";
import { trackerOf, type WorldTracker } from "../world_tracker.ts";
import { QueueUpdate } from "./groups.ts";

/** Full syncs share this many catch-ups in a tick, so that a crowd that joins at once does not stall the world. */
const SYNCED_PER_TICK = 4096;
const LEAST_SYNCED_PER_VIEWER = 8;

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
  const { scratch: slots, lists: { pool, entered } } = tracker;
  const { sight, pacer } = viewer;
  slots.length = 0;
  viewer.rerouted = pool.drain(viewer.rerouted, slots);
  viewer.noticeChoice(slots);
  pacer.admit(tick, share, slots);
  if (pacer.setsRates) pacer.review(tick, slots);
  // What has entered is followed by nothing yet, and is listed once. The rest may be neither.
  const areAllNew = slots.length === 0;
  for (let i = sight.enteredStart; i < sight.enteredEnd; i++) slots.push(entered.items[i]);
  if (!areAllNew) slots.sort();
  for (let i = 0; i < slots.length; i++) {
    const slot = slots.items[i];
    if (sight.seen.has(slot) && (i === 0 || slot !== slots.items[i - 1])) route(tracker, viewer, slot, tick, areAllNew);
  }
}

/** Puts the viewer on the chains that it should follow of a visible entity, and off the rest. */
function route(tracker: WorldTracker, viewer: Viewer, slot: number, tick: number, isNew: boolean): void {
  const { pacer, body } = viewer;
  const owns = tracker.ownerAt(slot) === viewer.playerId;
  const predicts = viewer.predicts(slot);
  const isVital = owns || predicts || slot === viewer.sight.ownSlot;
  if (isVital) pacer.backlog?.remove(slot);
  else if (pacer.backlog?.holds(slot)) return;

  const networkId = tracker.networkIds[slot];
  const overrides = viewer.overrides?.get(slot);
  const current = isNew ? -1 : body.chainOf(networkId);
  const isPaced = pacer.setsRates && !isVital && overrides === undefined;
  const cadence = isPaced ? pacer.cadenceFor(slot, current < 0 ? 0 : body.table.cadences[current], tick) : EVERY_TICK;
  body.follow(current, slot, networkId, overrides, cadence);
  for (let i = 1; i < tracker.channels.length; i++) {
    const channel = tracker.channels[i];
    const { audience, exact, holders } = channel;
    const belongs = audience === "all" || (audience === "owner" ? owns : !owns && (holders.has(slot) || overrides));
    if (belongs && (!exact || predicts)) {
      viewer.tailFeed(i).follow(viewer.feeds[i].chainOf(networkId), slot, networkId, overrides, EVERY_TICK);
    } else if (current >= 0 && channel.hasChain(slot)) viewer.tailFeed(i).drop(networkId, false);
  }
}
