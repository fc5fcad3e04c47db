import { Root } from "../../../shared/ecs/schedule.ts";
import { type System, system } from "../../../shared/ecs/system.ts";
import { trackerOf } from "../world_tracker.ts";

/** Step 4. Settles what entered and left each view, and gives `Visible` to each entity that entered one. */
export const EnsureVisibleComponent: System = system("EnsureVisibleComponent", (world) => {
  const tracker = trackerOf(world);
  tracker.noticeSpawnsAndDeaths();
  tracker.noticeRules();
  for (const { active, away, sight } of tracker.viewers) {
    if (active) sight.settle(tracker.vetting.passed);
    else if (away) sight.skipSettling();
  }
  const { items, length } = tracker.lists.entered;
  for (let i = 0; i < length; i++) tracker.visible.ensure(items[i]);
}, { group: Root });
