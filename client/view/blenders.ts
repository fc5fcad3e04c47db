import { checkCallback, throwLater } from "../../base/listeners.ts";
import type { Values } from "../../proto/fields/value_codec.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";

/** Draws one entity's component between two ticks, by its own state. It works on the view alone. */
export interface Interpolatable {
  /** Called as a new tick comes into play, while the component holds the values of the one before. */
  savePreviousState(): void;
  /** Called for each frame, while the component holds the new tick's values. `factor` runs from 0 to 1. */
  applyInterpolation(factor: number): void;
}

/** Writes the view's values for an entity that is `progress` of the way to `tick`. It never throws. */
export type Blender = (entity: Entity, previous: Values, next: Values, progress: number, tick: number) => void;

export function hookBlender(
  store: ComponentStore,
  hook: (previous: Values, next: Values, progress: number, entity: Entity) => object,
): Blender {
  checkCallback(hook);
  return guarded((entity, previous, next, progress) => {
    store.put(slotOf(entity), store.layout.merge(previous, hook(previous, next, progress, entity)));
  });
}

export function interpolatableBlender(
  store: ComponentStore,
  create: (values: object, entity: Entity) => Interpolatable,
): Blender {
  checkCallback(create);
  // By accessor, so that each goes with its entity's component.
  const instances = new WeakMap<object, { readonly instance: Interpolatable; tick: number }>();
  return guarded((entity, previous, next, progress, tick) => {
    const slot = slotOf(entity);
    const values = store.accessor(slot);
    let held = instances.get(values);
    if (held?.tick !== tick) {
      store.put(slot, previous);
      instances.set(values, held = { instance: held?.instance ?? create(values, entity), tick });
      held.instance.savePreviousState();
    }
    store.put(slot, next);
    held.instance.applyInterpolation(progress);
  });
}

function guarded(blender: Blender): Blender {
  return (...args) => {
    try {
      blender(...args);
    } catch (error) {
      throwLater(error);
    }
  };
}
