import { type Field, type FieldOptions, fieldType } from "../../proto/fields/field.ts";
import { t } from "../../proto/fields/types/t.ts";

// What the standard components are made of.

/** 0xRRGGBB, white by default. It is not predicted or blended, since nearby numbers are not nearby colours. */
export const color = fieldType({
  name: "color",
  default: 0xffffff,
  lanes: { value: { min: 0, max: 0xffffff, predict: false } },
});

/** The game's name for a model, a sound, an item or the like. */
export function assetName(): Field<string, string[]> {
  return t.string({ maxBytes: 128 });
}

/** The key of a slot, a part or a stat. */
export function shortName(): Field<string, string[]> {
  return t.string({ maxBytes: 32 });
}

/** A number that a player reads, to two decimal places. */
export function amount(options?: FieldOptions<number>): Field<number, Float64Array> {
  return t.float64({ step: 0.01, ...options });
}

/** A multiplier from 0 to `max`, 1 by default. */
export function factor(max: number): Field<number, Float64Array> {
  return t.float32({ step: 1 / 256, min: 0, max, default: 1 });
}
