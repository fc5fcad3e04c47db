import { Root } from "../../../shared/ecs/schedule.ts";
import { type System, system } from "../../../shared/ecs/system.ts";
import { trackerOf } from "../world_tracker.ts";

/** Step 1. Drops what held for the last tick only, lets cleared viewers back in, and reads the rules. */
export const ClearEntityViewers: System = system("ClearEntityViewers", (world) => {
  const tracker = trackerOf(world);
  tracker.noticeSpawnsAndDeaths();
  tracker.lists.entered.length = tracker.lists.left.length = 0;
  tracker.vetting.beginTick(world.tick);
  tracker.nextPacketTick = world.tick;
  for (const viewer of tracker.viewers) viewer.beginTick();
  tracker.noticeRules();
  tracker.finding = true;
}, { group: Root });
