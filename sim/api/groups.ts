import { Root } from "../../shared/ecs/schedule.ts";
import { type SystemGroup, systemGroup } from "../../shared/ecs/system.ts";

/** Step 2. A game's systems here run after the radius has been applied, and may change each `viewer.visible`. */
export const FindVisibleEntities: SystemGroup = systemGroup("FindVisibleEntities", { group: Root });

/** Step 7. A game's systems here know who sees what on this tick, and may call `queueUpdate` and `queueRemove`. */
export const QueueUpdate: SystemGroup = systemGroup("QueueUpdate", { group: Root });
