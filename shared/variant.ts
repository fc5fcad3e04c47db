import { isObject, wrongType } from "../base/values.ts";
import { wireFields } from "../proto/fields/encodings.ts";
import type { Field, Fields } from "../proto/fields/field.ts";
import { Section } from "../proto/fields/section.ts";
import { type ComponentType, definitionOf } from "./ecs/component.ts";

/** A component, with another way to send some of its fields. List it in the game's `components` in its place. */
export interface Variant {
  readonly component: ComponentType;
  readonly replacements: Fields;
}

/**
 * Gives a component another wire schema in one game. Systems use the component as before, and it keeps its defaults.
 *
 * ```ts
 * const Flat = variant(Transform, {
 *   position: t.vec3({ step: 1 / 16, axes: ["x", "z"] }),
 *   roll: t.angle({ sendTo: "none" }),
 * });
 * ```
 */
export function variant<F extends Fields>(
  component: ComponentType<F>,
  replacements: { readonly [Name in keyof F]?: Field<F[Name]["default"]> },
): Variant {
  const { layout } = definitionOf(component);
  if (!isObject(replacements)) throw wrongType(`A variant of ${layout.name}`, "given fields", replacements);
  const { keys } = layout.root;
  const unknown = Object.keys(replacements).find((key) => !keys.includes(key));
  if (unknown) throw new TypeError(`${layout.name} has no field ${unknown} to vary; it has: ${keys.join(", ")}`);
  // Building its wire form now reports a mistake where the variant is declared.
  new Section(layout.place(wireFields(layout, {}, replacements as Fields)));
  return { component, replacements: { ...replacements as Fields } };
}

/** An entry of a game's `components`, as a variant. */
export function asVariant(listed: ComponentType | Variant): Variant {
  return isObject(listed) && "replacements" in listed
    ? listed as Variant
    : { component: listed as ComponentType, replacements: {} };
}
