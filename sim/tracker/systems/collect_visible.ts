import type { IntList } from "../../../base/arrays.ts";
import { slotOf } from "../../../shared/ecs/entity.ts";
import { type System, system } from "../../../shared/ecs/system.ts";
import { judgeSize, reviewSizes } from "../pacing/small_entities.ts";
import type { Viewer } from "../viewer.ts";
import { trackerOf, type WorldTracker } from "../world_tracker.ts";
import { FindVisibleEntities } from "./groups.ts";

/** Step 2. Finds what is within each viewer's radius, and large enough to see. */
export const CollectVisible: System = system("CollectVisible", (world) => {
  const tracker = trackerOf(world);
  const { positions, scratch: crossed } = tracker;
  positions.update(tracker.networkIds);
  for (const viewer of tracker.viewers) {
    const { looks, entity, focus, sight, viewRadius } = viewer;
    const centre = focus !== undefined && tracker.isAlive(focus) ? focus : entity;
    crossed.length = 0;
    if (focus === undefined && entity === undefined) sight.range.goBlind(crossed);
    else if (centre !== undefined && tracker.isAlive(centre)) positions.centre(sight.range, slotOf(centre));
    if (looks) sight.range.update(positions.index, viewRadius, crossed, positions.scratch);
    unsettle(tracker, viewer, crossed);
    const { reachPerSize } = viewer.settings.levelOfDetail;
    if (reachPerSize !== Infinity) reviewSizes(tracker, sight, reachPerSize, world.tick);
  }
  tracker.centres.noteMoves();
  introduceAppeared(tracker);
  positions.index.forgetMoves();
}, { group: FindVisibleEntities });

/** Only those near are told. Each viewer looking at each would take time in the square of the world's size. */
function introduceAppeared(tracker: WorldTracker): void {
  const { centres, near, scratch: crossed, positions: { index, scratch: newcomer } } = tracker;
  for (let i = 0; i < index.appeared.length; i++) {
    newcomer.length = 0;
    newcomer.push(index.appeared.items[i]);
    for (let count = centres.near(index.positions, 3 * index.appeared.items[i], near); count > 0; count--) {
      const viewer = near[count - 1];
      crossed.length = 0;
      if (viewer.looks) viewer.sight.range.meet(index, newcomer, crossed);
      unsettle(tracker, viewer, crossed);
    }
  }
}

function unsettle(tracker: WorldTracker, { sight, settings }: Viewer, crossed: IntList): void {
  const { reachPerSize } = settings.levelOfDetail;
  for (let i = 0; i < crossed.length; i++) {
    sight.unsettle(crossed.items[i]);
    if (reachPerSize !== Infinity) judgeSize(tracker, sight, reachPerSize, crossed.items[i], 0);
  }
}
