import { ExpireEffects } from "../shared/components/entity_effects.ts";
import { DespawnOrphans } from "../shared/components/parent.ts";
import { schedule } from "../shared/ecs/schedule.ts";
import type { System } from "../shared/ecs/system.ts";
import { HandleMessages, QueueMessages } from "./messages/post_office.ts";
import { RecordHistory } from "./rewind/history.ts";
import { AddToVisible } from "./tracker/systems/add_to_visible.ts";
import { ClearEntityViewers } from "./tracker/systems/clear_entity_viewers.ts";
import { ClearPreviouslyVisible } from "./tracker/systems/clear_previously_visible.ts";
import { CollectVisible } from "./tracker/systems/collect_visible.ts";
import { EnsureVisibleComponent } from "./tracker/systems/ensure_visible_component.ts";
import { FindVisibleEntities, QueueUpdate } from "./tracker/systems/groups.ts";
import { QueueEntityUpdates } from "./tracker/systems/queue_entity_updates.ts";
import { RemoveEmptyVisibleComponent } from "./tracker/systems/remove_empty_visible_component.ts";
import { SendPackets } from "./tracker/systems/send_packets.ts";

/** What follows the game's simulation: the tracker's eight steps, with one of the engine's on either side. */
const STEPS = [
  DespawnOrphans,
  ClearEntityViewers,
  FindVisibleEntities,
  ClearPreviouslyVisible,
  EnsureVisibleComponent,
  AddToVisible,
  RemoveEmptyVisibleComponent,
  QueueUpdate,
  SendPackets,
  RecordHistory,
];

/** Orders a game's systems and the engine's into one tick. */
export function orderTick(gameSystems: readonly System[]): System[] {
  const own = STEPS.filter((step) => step.kind === "system");
  // Within a group, the order of this list decides: nothing of the game's can name these.
  const [first, last] = [[ExpireEffects, HandleMessages, CollectVisible], [QueueEntityUpdates, QueueMessages]];
  return schedule([...first, ...gameSystems, ...last, ...own], STEPS);
}
