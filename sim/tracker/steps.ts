import { schedule } from "../../shared/ecs/schedule.ts";
import type { System } from "../../shared/ecs/system.ts";
import { AddToVisible } from "./systems/add_to_visible.ts";
import { ClearEntityViewers } from "./systems/clear_entity_viewers.ts";
import { ClearPreviouslyVisible } from "./systems/clear_previously_visible.ts";
import { CollectVisible } from "./systems/collect_visible.ts";
import { EnsureVisibleComponent } from "./systems/ensure_visible_component.ts";
import { FindVisibleEntities, QueueUpdate } from "./systems/groups.ts";
import { QueueEntityUpdates } from "./systems/queue_entity_updates.ts";
import { RemoveEmptyVisibleComponent } from "./systems/remove_empty_visible_component.ts";
import { SendPackets } from "./systems/send_packets.ts";

/** The tracker's eight steps, after the game's simulation. */
const STEPS = [
  ClearEntityViewers,
  FindVisibleEntities,
  ClearPreviouslyVisible,
  EnsureVisibleComponent,
  AddToVisible,
  RemoveEmptyVisibleComponent,
  QueueUpdate,
  SendPackets,
];

/** Orders a game's systems and the tracker's into one tick. */
export function scheduleWithTracker(gameSystems: readonly System[]): System[] {
  const own = STEPS.filter((step) => step.kind === "system");
  // Within a group, the order of this list decides: nothing of the game's can name these two.
  return schedule([CollectVisible, ...gameSystems, QueueEntityUpdates, ...own], STEPS);
}
