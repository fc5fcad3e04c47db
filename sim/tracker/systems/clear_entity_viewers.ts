import { Root } from "../../../shared/ecs/schedule.ts";
import { type System, system } from "../../../shared/ecs/system.ts";
import { trackerOf } from "../world_tracker.ts";

/** Step 1. Drops what held for the last tick only, lets cleared viewers back in, and reads the rules. */
export const ClearEntityViewers: System = system("ClearEntityViewers", (world) => {
  const tracker = trackerOf(world);
  tracker.noticeSpawnsAndDeaths();
  for (const viewer of tracker.viewers) {
    viewer.active = !viewer.paused && !viewer.blind;
    if (viewer.active) viewer.sight.beginTick(tracker.singleOut(viewer.entity));
  }
  tracker.noticeRules();
  tracker.finding = true;
}, { group: Root });
