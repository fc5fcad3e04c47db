import type { Field, FieldOptions } from "../field.ts";
import { list, map, oneShots, optional } from "./collections.ts";
import { float, int3, tick, type Vec2, type Vec3, type Vec4, vector } from "./floats.ts";
import { bigInteger, bool, enumeration, integer } from "./integers.ts";
import { press } from "./press.ts";
import { entity } from "./reference.ts";
import { angle, quaternion } from "./rotations.ts";
import { bytes, string } from "./strings.ts";
import { flags, struct } from "./struct.ts";

/** The built-in field types. */
export const t = {
  /** `true` or `false`. Its column holds 1 or 0. */
  bool,
  /** A whole number from -128 to 127. */
  int8: integer("int8", -(2 ** 7), 2 ** 7 - 1),
  /** A whole number from -32,768 to 32,767. */
  int16: integer("int16", -(2 ** 15), 2 ** 15 - 1),
  /** A whole number from -2^31 to 2^31 - 1. */
  int32: integer("int32", -(2 ** 31), 2 ** 31 - 1),
  /** A bigint from -2^63 to 2^63 - 1. */
  int64: bigInteger("int64", -(2n ** 63n), 2n ** 63n - 1n),
  /** A whole number from 0 to 255. */
  uint8: integer("uint8", 0, 2 ** 8 - 1),
  /** A whole number from 0 to 65,535. */
  uint16: integer("uint16", 0, 2 ** 16 - 1),
  /** A whole number from 0 to 2^32 - 1. */
  uint32: integer("uint32", 0, 2 ** 32 - 1),
  /** A bigint from 0 to 2^64 - 1. */
  uint64: bigInteger("uint64", 0n, 2n ** 64n - 1n),
  /** A tick's number, up to 2^52. It never wraps. */
  tick,
  /** One of some names: `t.enum(["idle", "walk"])`. Its column holds the name's index. */
  enum: enumeration,
  /** A boolean for each of some names: `t.flags(["running", "jumping"])`. */
  flags,

  /** A number, sent to the nearest `step` and within 2^31 steps of zero, or without one as a 32-bit float. */
  float32: float("float32", 32),
  /** A number, sent to the nearest `step` and within 2^52 steps of zero, or without one exactly. */
  float64: float("float64", 64),
  /** `{ x, y }`, each as a `float32`. */
  vec2: vector<Vec2>("vec2", 32, ["x", "y"]),
  /** `{ x, y, z }`, each as a `float32`. */
  vec3: vector<Vec3>("vec3", 32, ["x", "y", "z"]),
  /** `{ x, y, z, w }`, each as a `float32`. */
  vec4: vector<Vec4>("vec4", 32, ["x", "y", "z", "w"]),
  /** `{ x, y }`, each as a `float64`. */
  dvec2: vector<Vec2>("dvec2", 64, ["x", "y"]),
  /** `{ x, y, z }`, each as a `float64`. */
  dvec3: vector<Vec3>("dvec3", 64, ["x", "y", "z"]),
  /** `{ x, y, z, w }`, each as a `float64`. */
  dvec4: vector<Vec4>("dvec4", 64, ["x", "y", "z", "w"]),
  /** `{ x, y, z }`, each as an `int32`. */
  int3,
  /** Radians, sent in `bits` bits (default 9). Clients get it between -π and π. */
  angle,
  /** A rotation as `{ x, y, z, w }`. Clients get it normalized. */
  quaternion,

  /** Text of up to `maxBytes` of UTF-8 (default 255). */
  string,
  /** A `Uint8Array` of up to `maxBytes` (default 255). */
  bytes,
  /** An entity or null. A client reads null whenever that entity is not in its view. */
  entity,

  /** Named fields, each of which can be assigned by itself: `t.struct({ id: t.uint16(), count: t.uint8() })`. */
  struct,
  /** A value or null: `t.optional(t.vec3())`. */
  optional,
  /** A frozen array of up to `maxLength` items (default 64). Assign a new one; only what changed is sent. */
  list,
  /** A frozen object of up to `maxLength` keys: `t.map(t.string(), t.uint8())`. It is changed and sent like a list. */
  map,
  /** A list that is emptied after each tick, so only those who are watching get its items. In input, a list of events. */
  oneShots,
  /** A button in a game's input. A client sets it to a boolean, and a system sees a `Press`. */
  press,
} as const;

type Plain = Exclude<
  keyof typeof t,
  "enum" | "flags" | "entity" | "struct" | "optional" | "list" | "map" | "oneShots" | "press"
>;

/**
 * By a built-in type's name: the type to send in its place, wherever the game uses it. It is given each such field's
 * own options.
 */
export type Encodings = {
  readonly [Name in Plain]?: (
    options: NonNullable<Parameters<(typeof t)[Name]>[0]> & FieldOptions<unknown>,
  ) => Field<ReturnType<(typeof t)[Name]>["default"]>;
};

export function isReplaceable(name: string): boolean {
  return Object.hasOwn(t, name) && !/^(enum|flags|entity|struct|optional|list|map|oneShots|press)$/.test(name);
}
