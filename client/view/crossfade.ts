import { sameValue } from "../../base/values.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";
import type { SmoothedField } from "../../shared/history/smoother.ts";

/** Call it on each frame, after the entity's new source has drawn. Returns whether it goes on. */
export type Crossfade = (elapsedTicks: number) => boolean;

/**
 * Hides the jump in one field when an entity passes between interpolated and predicted. The value moves as its new
 * source does, while the distance between the two shrinks. So a steady mover neither stops nor turns back.
 * `store` is the view's, and still holds what was last drawn.
 */
export function crossfade(store: ComponentStore, slot: number, field: SmoothedField, ticksLeft: number): Crossfade {
  const { members, columns } = store, { place, operations, snapDistance } = field;
  let drawn = place.load(columns, slot), before: unknown;
  return (elapsedTicks) => {
    if (!members.has(slot)) return false;
    let value = place.load(columns, slot);
    // The first frame cannot tell how the source moves, and so holds.
    const progress = before === undefined ? 0 : elapsedTicks / ticksLeft;
    before ??= value;
    // A source does not write what has not changed.
    if (sameValue(value, drawn)) value = before;
    const goesOn = elapsedTicks < ticksLeft && operations.distanceSquared(value, drawn) <= snapDistance ** 2;
    // This is drawn + value - before, for a type that has only `interpolate`.
    const moved = operations.interpolate(before, operations.interpolate(drawn, value, 0.5), 2);
    place.store(columns, slot, goesOn ? operations.interpolate(moved, value, progress) : value);
    drawn = place.load(columns, slot);
    before = value;
    ticksLeft -= elapsedTicks;
    return goesOn;
  };
}
