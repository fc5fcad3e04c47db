import type { IntList } from "../../base/arrays.ts";
import { slotOf } from "../../shared/ecs/entity.ts";
import { Root } from "../../shared/ecs/schedule.ts";
import { type System, system } from "../../shared/ecs/system.ts";
import { FindVisibleEntities } from "../api/groups.ts";
import type { Scene } from "./interest/scene.ts";
import { judgeSize, reviewSizes } from "./interest/small_entities.ts";
import type { Viewer } from "./viewer.ts";
import { trackerOf, type WorldTracker } from "./world_tracker.ts";

// Steps 1 to 6 of the tracker, which work out what each viewer sees.

/** Step 1. Drops what held for the last tick only, lets cleared viewers back in, and reads the rules. */
export const ClearEntityViewers: System = system("ClearEntityViewers", (world) => {
  const tracker = trackerOf(world), { scene, vetting } = tracker;
  scene.noticeSpawnsAndDeaths();
  scene.lists.entered.length = scene.lists.left.length = 0;
  vetting.beginTick(world.tick);
  tracker.nextPacketTick = world.tick;
  for (const viewer of tracker.viewers) viewer.beginTick();
  noticeRules(tracker);
  vetting.isFinding = true;
}, { group: Root });

/** Step 2. Finds what is within each viewer's radius, and large enough to see. */
export const CollectVisible: System = system("CollectVisible", (world) => {
  const tracker = trackerOf(world);
  const { scene, scene: { positions }, scratch: crossed } = tracker;
  positions.update(scene.networkIds);
  for (const viewer of tracker.viewers) {
    const { looks, entity, assignedFocus: focus, interest, radius } = viewer;
    const centre = focus !== undefined && scene.isAlive(focus) ? focus : entity;
    crossed.length = 0;
    if (focus === undefined && entity === undefined) interest.range.loseCentre(crossed);
    else if (centre !== undefined && scene.isAlive(centre)) positions.centre(interest.range, slotOf(centre));
    if (viewer.inheritedRange) inheritRange(scene, viewer, crossed);
    if (looks) interest.range.update(positions.index, radius, crossed, positions.scratch);
    unsettle(scene, viewer, crossed);
    const { reachPerSize } = viewer.settings.levelOfDetail;
    if (reachPerSize !== Infinity) reviewSizes(scene, interest, reachPerSize, world.tick);
  }
  tracker.centres.noteMoves();
  introduceAppeared(tracker);
  positions.index.forgetMoves();
}, { group: FindVisibleEntities });

/** Step 3. Makes each entity's `previousVisibleTo` its `visibleTo`, and empties its `newlyVisibleTo`. */
export const ClearPreviouslyVisible: System = system("ClearPreviouslyVisible", (world) => {
  const { vetting, visible } = trackerOf(world);
  vetting.isFinding = false;
  visible.forgetChanges();
}, { group: Root });

/** Step 4. Settles what entered and left each view, and gives `Visible` to each entity that entered one. */
export const EnsureVisibleComponent: System = system("EnsureVisibleComponent", (world) => {
  const tracker = trackerOf(world);
  tracker.scene.noticeSpawnsAndDeaths();
  noticeRules(tracker);
  for (const { active, away, interest } of tracker.viewers) {
    if (active) interest.settle(tracker.vetting.passed);
    else if (away) interest.skipSettling();
  }
  const { items, length } = tracker.scene.lists.entered;
  for (let i = 0; i < length; i++) tracker.visible.ensure(items[i]);
  tracker.visible.isCurrent = false;
}, { group: Root });

/** Step 5. Adds each viewer to the `Visible` of what entered its view, and takes it out of what left. */
export const AddToVisible: System = system("AddToVisible", (world) => {
  const { viewers, visible, scene: { networkIds, lists: { entered, left } } } = trackerOf(world);
  visible.isCurrent = true;
  if (entered.length + left.length === 0) return;
  for (const viewer of viewers) {
    const { interest, playerId } = viewer;
    for (let i = interest.enteredStart; i < interest.enteredEnd; i++) visible.enter(entered.items[i], playerId);
    for (let i = interest.leftStart; i < interest.leftEnd; i++) {
      visible.leave(left.items[i], playerId);
      // Now, while the slot still holds the entity that left: the game's next systems may despawn it.
      viewer.noteLeft(left.items[i]);
      viewer.drop(left.items[i], networkIds[left.items[i]], false);
    }
  }
}, { group: Root });

/** Step 6. Takes `Visible` from each entity that nobody sees any more. */
export const RemoveEmptyVisibleComponent: System = system("RemoveEmptyVisibleComponent", (world) => {
  trackerOf(world).visible.removeEmpty();
}, { group: Root });

/** Catches up with the components that overrule the radius, and with the team of each viewer that looks. */
function noticeRules({ scene: { rules }, viewers, slowestPeriod, regrouped }: WorldTracker): void {
  rules.update();
  if (rules.ruledCount === 0 && rules.changed.size === 0) return;
  if (slowestPeriod > 1) { for (const slot of rules.changed) regrouped.push(slot); }
  for (const viewer of viewers) if (viewer.looks) viewer.interest.applyRules(viewer.team);
}

/** Only those near are told. Each viewer looking at each would take time in the square of the world's size. */
function introduceAppeared({ scene, centres, near, scratch: crossed }: WorldTracker): void {
  const { index, scratch: newcomer } = scene.positions;
  for (let i = 0; i < index.appeared.length; i++) {
    newcomer.length = 0;
    newcomer.push(index.appeared.items[i]);
    for (let count = centres.near(index.positions, 3 * index.appeared.items[i], near); count > 0; count--) {
      const viewer = near[count - 1];
      crossed.length = 0;
      if (viewer.looks) viewer.interest.range.meet(index, newcomer, crossed);
      unsettle(scene, viewer, crossed);
    }
  }
}

function inheritRange(scene: Scene, viewer: Viewer, crossed: IntList): void {
  for (const entity of viewer.looks ? viewer.inheritedRange! : []) {
    if (!scene.isAlive(entity) || !scene.positions.index.has(slotOf(entity))) continue;
    viewer.interest.range.inherit(slotOf(entity));
    crossed.push(slotOf(entity));
  }
  viewer.inheritedRange = undefined;
}

function unsettle(scene: Scene, { interest, settings }: Viewer, crossed: IntList): void {
  const { reachPerSize } = settings.levelOfDetail;
  for (let i = 0; i < crossed.length; i++) {
    interest.unsettle(crossed.items[i]);
    if (reachPerSize !== Infinity) judgeSize(scene, interest, reachPerSize, crossed.items[i], 0);
  }
}
