import { Root } from "../../../shared/ecs/schedule.ts";
import { type System, system } from "../../../shared/ecs/system.ts";
import { trackerOf } from "../world_tracker.ts";

/** Step 6. Takes `Visible` from each entity that nobody sees any more. */
export const RemoveEmptyVisibleComponent: System = system("RemoveEmptyVisibleComponent", (world) => {
  trackerOf(world).visible.removeEmpty();
}, { group: Root });
