import { Root } from "../../../shared/ecs/schedule.ts";
import { type System, system } from "../../../shared/ecs/system.ts";
import { trackerOf } from "../world_tracker.ts";

/** Step 3. Makes each entity's `previousVisibleTo` its `visibleTo`, and empties its `newlyVisibleTo`. */
export const ClearPreviouslyVisible: System = system("ClearPreviouslyVisible", (world) => {
  const tracker = trackerOf(world);
  tracker.finding = false;
  tracker.visible.forgetChanges();
}, { group: Root });
