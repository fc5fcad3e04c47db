import { describeValue } from "../base/values.ts";
import type { Fields } from "../proto/fields/field.ts";
import { columnOf, LanesPlace, type Place, RecordPlace } from "../proto/fields/place.ts";
import { type ComponentType, definitionOf } from "./ecs/component.ts";

/** Names the vector field that says where an entity is. Distances and radii are then in its units. */
export interface PositionField<F extends Fields = Fields> {
  readonly component: ComponentType<F>;
  readonly field: keyof F & string;
  /**
   * Which of its numbers count: two along the ground, or three with the height in the middle. Default: those of `x`,
   * `y` and `z` that it has, or else all.
   */
  readonly axes?: readonly string[];
}

/** Where a `PositionField` is stored. A flat world has no `y`. */
export interface PositionColumns {
  readonly component: ComponentType;
  readonly place: Place;
  readonly axes: readonly string[];
  readonly x: number;
  readonly y: number | undefined;
  readonly z: number;
}

export function locatePosition({ component, field, axes }: PositionField): PositionColumns {
  const { name, root } = definitionOf(component).layout;
  const place = root.part(field);
  if (place === undefined) {
    throw new TypeError(
      `${name} has no field ${describeValue(field)} to be the position; it has: ${root.keys.join(", ")}`,
    );
  }
  const numbers = partNames(place).filter((part) => columnOf(place, part) !== undefined);
  const usual = ["x", "y", "z"].filter((axis) => numbers.includes(axis));
  const chosen = axes ?? (usual.length >= 2 ? usual : numbers);
  if (chosen.length < 2 || chosen.length > 3 || !chosen.every((axis) => numbers.includes(axis))) {
    const found = numbers.length > 0 ? `its numbers are ${numbers.join(", ")}` : "it is not a vector";
    throw new TypeError(`${place.path} cannot be the position: that takes two or three axes, and ${found}`);
  }
  const columns = chosen.map((axis) => columnOf(place, axis)!);
  return {
    component,
    place,
    axes: chosen,
    x: columns[0],
    y: columns.length === 3 ? columns[1] : undefined,
    z: columns.at(-1)!,
  };
}

function partNames(place: Place): readonly string[] {
  return place instanceof RecordPlace ? place.keys : place instanceof LanesPlace ? Object.keys(place.type.lanes) : [];
}
