import { type System, system } from "../../../shared/ecs/system.ts";
import type { Viewer } from "../viewer.ts";
import { trackerOf, type WorldTracker } from "../world_tracker.ts";
import { QueueUpdate } from "./groups.ts";

/**
 * Step 7, after the game's own systems in the group. Joins viewers to the chains of what they newly see, which sends
 * its full state, and encodes each chain's delta once for all who follow it.
 */
export const QueueEntityUpdates: System = system("QueueEntityUpdates", (world) => {
  const tracker = trackerOf(world);
  tracker.noticeSpawnsAndDeaths();
  tracker.sampleChanges();
  for (const viewer of tracker.viewers) if (viewer.active) routeChanged(tracker, viewer);
  for (const channel of tracker.channels) channel.encoder.encodeTick();
}, { group: QueueUpdate });

function routeChanged(tracker: WorldTracker, viewer: Viewer): void {
  const { entered, seen } = viewer.sight;
  viewer.noticeChoice();
  const slots = viewer.rerouted;
  // Only rerouting can list a slot twice, and sorting is what brings the two together.
  const mayRepeat = slots.length > 0;
  for (let i = 0; i < entered.length; i++) slots.push(entered.items[i]);
  if (mayRepeat) slots.sort();
  for (let i = 0; i < slots.length; i++) {
    const slot = slots.items[i];
    if (seen.has(slot) && (i === 0 || slot !== slots.items[i - 1])) route(tracker, viewer, slot);
  }
  slots.length = 0;
}

/** Puts the viewer on the chains that it should follow of a visible entity, and off the rest. */
function route(tracker: WorldTracker, viewer: Viewer, slot: number): void {
  const networkId = tracker.networkIds[slot];
  const overrides = viewer.overrides.get(slot);
  const owns = tracker.ownerAt(slot) === viewer.playerId;
  for (const feed of viewer.feeds) {
    const { audience, exact, holders } = feed.channel;
    const belongs = audience === "all" || (audience === "owner" ? owns : !owns && (holders.has(slot) || overrides));
    if (belongs && (!exact || viewer.predicts(slot))) feed.follow(slot, networkId, overrides);
    else feed.drop(networkId, false);
  }
}
