import type { Fields, ValuesOf } from "../../proto/fields/field.ts";
import type { Component } from "../ecs/component.ts";
import type { Entity } from "../ecs/entity.ts";
import type { World } from "../ecs/world.ts";

/** `world.get`, which first adds the component if the entity lacks it. */
export function ensure<F extends Fields>(world: World, entity: Entity, component: Component<F>): ValuesOf<F> {
  if (!world.has(entity, component)) world.add(entity, component());
  return world.get(entity, component);
}
