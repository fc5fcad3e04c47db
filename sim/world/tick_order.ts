import { ExpireEffects } from "../../shared/components/entity_effects.ts";
import { DespawnOrphans } from "../../shared/components/parent.ts";
import { schedule } from "../../shared/ecs/schedule.ts";
import type { System } from "../../shared/ecs/system.ts";
import { FindVisibleEntities, QueueUpdate } from "../api/groups.ts";
import { RecordHistory } from "../lag_compensation/history.ts";
import { HandleMessages, QueueMessages } from "../players/messages/message_queue.ts";
import {
  AddToVisible,
  ClearEntityViewers,
  ClearPreviouslyVisible,
  CollectVisible,
  EnsureVisibleComponent,
  RemoveEmptyVisibleComponent,
} from "../tracker/find_visible.ts";
import { QueueEntityUpdates } from "../tracker/queue_entity_updates.ts";
import { SendPackets } from "../tracker/send_packets.ts";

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
