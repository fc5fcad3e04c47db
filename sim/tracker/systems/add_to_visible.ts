import { Root } from "../../../shared/ecs/schedule.ts";
import { type System, system } from "../../../shared/ecs/system.ts";
import { trackerOf } from "../world_tracker.ts";

/** Step 5. Adds each viewer to the `Visible` of what entered its view, and takes it out of what left. */
export const AddToVisible: System = system("AddToVisible", (world) => {
  const { viewers, visible, networkIds, lists: { entered, left } } = trackerOf(world);
  if (entered.length + left.length === 0) return;
  for (const viewer of viewers) {
    const { sight } = viewer;
    for (let i = sight.enteredStart; i < sight.enteredEnd; i++) visible.enter(entered.items[i], viewer);
    for (let i = sight.leftStart; i < sight.leftEnd; i++) {
      visible.leave(left.items[i], viewer);
      // Now, while the slot still holds the entity that left: the game's next systems may despawn it.
      viewer.noteLeft(left.items[i]);
      viewer.drop(left.items[i], networkIds[left.items[i]], false);
    }
  }
}, { group: Root });
