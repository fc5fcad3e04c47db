import { decodeUtf8, encodeUtf8, truncateUtf8 } from "../bit_stream.ts";
import { type Field, type FieldOptions, type FieldType, fieldType } from "./field.ts";
import type { Lane } from "./lane.ts";

export interface Vec2 {
  x: number;
  y: number;
}

export interface Vec3 extends Vec2 {
  z: number;
}

/** How a fractional number is rounded for the wire. The world keeps the exact value. */
export interface Quantization {
  /** The precision: clients get the nearest multiple of it. */
  readonly step: number;
  /** Default: about two billion steps below zero. */
  readonly min?: number;
  /** Default: about two billion steps above zero. */
  readonly max?: number;
}

type VectorField<Vector> = Field<Vector, { readonly [Axis in keyof Vector]: Float64Array }>;

function integer(name: string, min: number, max: number): FieldType<number, Float64Array> {
  return fieldType({ name, default: 0, lanes: { value: { min, max } } });
}

function quantized({ step, min = -(2 ** 31) * step, max = (2 ** 31 - 1) * step }: Quantization): Lane {
  return { step, min, max };
}

const bool: FieldType<boolean, Float64Array> = fieldType<boolean, "value">({
  name: "bool",
  default: false,
  lanes: { value: { min: 0, max: 1, predict: false } },
  toLanes: (value, lanes) => lanes[0] = value ? 1 : 0,
  fromLanes: (lanes) => lanes[0] !== 0,
});

function float32(options: FieldOptions<number> & Quantization): Field<number, Float64Array> {
  return fieldType({ name: "float32", default: 0, lanes: { value: quantized(options) } })(options);
}

function angle(options: FieldOptions<number> & { readonly bits?: number } = {}): Field<number, Float64Array> {
  const value = { min: -Math.PI, max: Math.PI, step: 2 * Math.PI / 2 ** (options.bits ?? 9), wraps: true };
  return fieldType({ name: "angle", default: 0, lanes: { value } })(options);
}

function vec2(options: FieldOptions<Vec2> & Quantization): VectorField<Vec2> {
  const lane = quantized(options);
  return fieldType({ name: "vec2", default: { x: 0, y: 0 }, lanes: { x: lane, y: lane } })(options);
}

function vec3(options: FieldOptions<Vec3> & Quantization): VectorField<Vec3> {
  const lane = quantized(options);
  return fieldType({ name: "vec3", default: { x: 0, y: 0, z: 0 }, lanes: { x: lane, y: lane, z: lane } })(options);
}

function string(options: FieldOptions<string> & { readonly maxBytes?: number } = {}): Field<string, string[]> {
  const { maxBytes = 255 } = options;
  return fieldType<string>({
    name: "string",
    default: "",
    maxBytes,
    toBytes: encodeUtf8,
    fromBytes: decodeUtf8,
    shorten: (text) => decodeUtf8(truncateUtf8(text, maxBytes)),
  })(options);
}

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
  /** A whole number from 0 to 255. */
  uint8: integer("uint8", 0, 2 ** 8 - 1),
  /** A whole number from 0 to 65,535. */
  uint16: integer("uint16", 0, 2 ** 16 - 1),
  /** A whole number from 0 to 2^32 - 1. */
  uint32: integer("uint32", 0, 2 ** 32 - 1),
  /** A fractional number, sent to the nearest `step`. */
  float32,
  /** Radians, sent in `bits` bits (default 9). Clients get it between -π and π. */
  angle,
  /** `{ x, y }`, each sent to the nearest `step`. */
  vec2,
  /** `{ x, y, z }`, each sent to the nearest `step`. */
  vec3,
  /** Text of up to `maxBytes` of UTF-8 (default 255). */
  string,
} as const;
