import { slotOf } from "../../../shared/ecs/entity.ts";
import { type System, system } from "../../../shared/ecs/system.ts";
import { excludeSmall } from "../pacing/small_entities.ts";
import { trackerOf } from "../world_tracker.ts";
import { FindVisibleEntities } from "./groups.ts";

/** Step 2. Finds what is within each viewer's radius, and large enough to see. */
export const CollectVisible: System = system("CollectVisible", (world) => {
  const tracker = trackerOf(world);
  const { positions, scratch: crossed } = tracker;
  positions.update(tracker.networkIds);
  for (const { active, entity, focus, sight, viewRadius, settings } of tracker.viewers) {
    const centre = focus !== undefined && tracker.isAlive(focus) ? focus : entity;
    crossed.length = 0;
    if (focus === undefined && entity === undefined) sight.range.goBlind(crossed);
    else if (centre !== undefined && tracker.isAlive(centre)) positions.centre(sight.range, slotOf(centre));
    if (active) sight.range.update(positions.index, viewRadius, crossed, positions.scratch);
    for (let i = 0; i < crossed.length; i++) sight.unsettle(crossed.items[i]);
    const { reachPerSize } = settings.levelOfDetail;
    if (reachPerSize !== Infinity) excludeSmall(tracker, sight, reachPerSize, crossed, world.tick);
  }
  positions.index.forgetMoves();
}, { group: FindVisibleEntities });
