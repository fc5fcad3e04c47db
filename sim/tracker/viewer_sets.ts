import { IntList, lowestBit } from "../../base/arrays.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import type { ReadonlyEntitySet, VisibleSet } from "./entity_viewer.ts";
import { NO_SLOT } from "./sight.ts";
import type { Viewer } from "./viewer.ts";
import type { WorldTracker } from "./world_tracker.ts";

// A viewer's bit sets, as a game sees them.

export function visibleSet(tracker: WorldTracker, viewer: Viewer): VisibleSet {
  const { sight } = viewer;
  const isDeciding = (): boolean => tracker.finding && viewer.looks;
  const whileFinding = (entity: Entity, change: "add" | "withhold"): void => {
    if (!tracker.finding) {
      throw new Error("Only a system in FindVisibleEntities may change viewer.visible. Elsewhere, use hide and show");
    }
    const slot = tracker.singleOut(entity);
    if (slot !== NO_SLOT && viewer.looks) sight[change](slot);
  };
  return {
    has(entity) {
      const slot = tracker.slotOf(entity);
      return slot !== NO_SLOT && (isDeciding() ? sight.wants(slot) : sight.seen.has(slot));
    },
    add: (entity) => whileFinding(entity, "add"),
    delete: (entity) => whileFinding(entity, "withhold"),
    [Symbol.iterator]() {
      tracker.noticeSpawnsAndDeaths();
      const entities: Entity[] = [];
      for (let word = 0; word * 32 < tracker.networkIds.length; word++) {
        for (let bits = isDeciding() ? sight.wantedWord(word) : sight.seen.word(word); bits !== 0; bits &= bits - 1) {
          entities.push(tracker.entityAt(word * 32 + lowestBit(bits)));
        }
      }
      return entities.values();
    },
  };
}

export function sentSet(tracker: WorldTracker, { body }: Viewer): ReadonlyEntitySet {
  return {
    has(entity) {
      const slot = tracker.slotOf(entity);
      return slot !== NO_SLOT && body.positionOf(tracker.networkIds[slot]) >= 0;
    },
    [Symbol.iterator]() {
      tracker.noticeSpawnsAndDeaths();
      const slots = new IntList();
      for (const chain of body.toArray()) if (body.channel.slotOf(chain) >= 0) slots.push(body.channel.slotOf(chain));
      slots.sort();
      return slots.toArray().map((slot) => tracker.entityAt(slot)).values();
    },
  };
}
