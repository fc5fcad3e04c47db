import { describeValue } from "../../../base/values.ts";
import { type Field, type FieldOptions, type FieldType, fieldType, type Quantization } from "../field.ts";
import type { LaneType } from "../field_type.ts";
import { clamp, lerp } from "../operations.ts";
import type { Range } from "./integers.ts";
import { exactFloat32, exactFloat64, type NumberForm, wideSteps } from "./number_forms.ts";

// These are not interfaces, which would not pass for the records of numbers that spatial queries take.

/** The value of a `t.vec2` or a `t.dvec2`. */
export type Vec2 = { x: number; y: number };

/** The value of a `t.vec3` or a `t.dvec3`. */
export type Vec3 = { x: number; y: number; z: number };

/** The value of a `t.vec4` or a `t.dvec4`. */
export type Vec4 = { x: number; y: number; z: number; w: number };

export type VectorColumns<Vector> = { readonly [Axis in keyof Vector]: Float64Array };
export type FloatType = FieldType<number, Float64Array, Quantization>;
export type VectorType<Vector> = FieldType<Vector, VectorColumns<Vector>, Quantization & Axes<Vector>>;

/** Sends part of a vector: a 3D position as 2D, for example. */
export interface Axes<Vector> {
  /** The axes that are sent. Clients hold the others at their defaults. */
  readonly axes?: readonly (keyof Vector & string)[];
}

type AxisValues = Record<string, number>;
type FloatOptions = FieldOptions<AxisValues> & Quantization & Axes<AxisValues>;

/** The form for these options, or undefined where a plain lane will do, which is far quicker. */
function formOf(bits: 32 | 64, name: string, options: Quantization): NumberForm | undefined {
  const { step, min = -Infinity, max = Infinity } = options;
  if (step !== undefined && (bits === 32 || Math.max(-min, max) / step < 2 ** 31 - 1)) return undefined;
  if (step !== undefined && !(step > 0 && Number.isFinite(step))) {
    throw new RangeError(`The step of a ${name} must be a positive number, not ${describeValue(step)}`);
  }
  if (!(min < max)) throw new RangeError(`The min of a ${name} must be below its max, not ${min} and ${max}`);
  return (step !== undefined ? wideSteps : bits === 32 ? exactFloat32 : exactFloat64)(options);
}

function split(form: NumberForm, value: number, lanes: Float64Array, at: number, report: () => void): void {
  if (Number.isNaN(value)) return void lanes.fill(NaN, at, at + Object.keys(form.lanes).length);
  if (value < form.min || value > form.max) report();
  form.split(clamp(value, form.min, form.max), lanes, at);
}

function join(form: NumberForm, lanes: Float64Array, at: number): number {
  return clamp(form.join(lanes, at), form.min, form.max);
}

function lanesFor(form: NumberForm, names: readonly string[]): LaneType<unknown>["lanes"] {
  const parts = Object.entries(form.lanes);
  return Object.fromEntries(names.flatMap((name) => parts.map(([suffix, lane]) => [name + suffix, lane])));
}

function numberType(name: string, form: NumberForm): LaneType<number> {
  return {
    name,
    signature: form.signature,
    default: 0,
    lanes: lanesFor(form, ["value"]),
    toLanes: (value, lanes, report) => split(form, value, lanes, 0, report),
    fromLanes: (lanes) => join(form, lanes, 0),
    interpolate: (from, to, progress) => clamp(lerp(from, to, progress), form.min, form.max),
    distanceSquared: (a, b) => (a - b) ** 2,
    predictionErrors: (predicted, confirmed) => ({ value: Math.abs(predicted - confirmed) }),
  };
}

export function float(name: string, bits: 32 | 64): FloatType {
  return (options = {}) => {
    const form = formOf(bits, name, options);
    if (form) return fieldType({ ...numberType(name, form), ownOptions: ["step", "min", "max"] })(options);
    return fieldType({ name, default: 0, lanes: { value: { step: options.step } } })(options);
  };
}

export function tick(options?: FieldOptions<number>): Field<number, Float64Array> {
  const form = wideSteps({ min: 0 });
  return fieldType({
    ...numberType("tick", form),
    smoothing: "clamp",
    interpolate: (from, to, progress) => clamp(Math.round(lerp(from, to, progress)), form.min, form.max),
  })(options);
}

export function vector<Vector>(
  name: string,
  bits: 32 | 64,
  keys: readonly (keyof Vector & string)[],
): VectorType<Vector> {
  const byKey = <Part>(valueOf: (key: string) => Part): Record<string, Part> =>
    Object.fromEntries(keys.map((key) => [key, valueOf(key)]));
  const zero = byKey(() => 0);

  const declare = (options: FloatOptions = {}): Field<AxisValues> => {
    const { axes = keys, step } = options;
    if (!Array.isArray(axes) || axes.length === 0 || !axes.every((axis) => axis in zero)) {
      throw new TypeError(`The axes of a ${name} must be a list of some of ${keys.join(", ")}`);
    }
    const form = formOf(bits, name, options);
    if (form === undefined) {
      const lanes = byKey((key) => axes.includes(key) ? { step } : null);
      return fieldType({ name, default: zero, ownOptions: ["axes"], lanes })(options);
    }
    const sent = keys.filter((key) => axes.includes(key));
    const width = Object.keys(form.lanes).length;
    return fieldType<AxisValues, string>({
      name,
      signature: form.signature,
      default: zero,
      ownOptions: ["axes", "step", "min", "max"],
      lanes: lanesFor(form, sent),
      toLanes: (value, lanes, report) => sent.forEach((key, i) => split(form, value[key], lanes, i * width, report)),
      fromLanes: (lanes) => Object.fromEntries(sent.map((key, i) => [key, join(form, lanes, i * width)])),
      interpolate: (from, to, progress) =>
        byKey((key) => clamp(lerp(from[key], to[key], progress), form.min, form.max)),
      distanceSquared: (a, b) => sent.reduce((sum, key) => sum + (a[key] - b[key]) ** 2, 0),
      predictionErrors: (a, b) => Object.fromEntries(sent.map((key) => [key, Math.abs(a[key] - b[key])])),
    })(options);
  };
  return declare as unknown as VectorType<Vector>;
}

export const int3: FieldType<Vec3, VectorColumns<Vec3>, Range> = fieldType({
  name: "int3",
  default: { x: 0, y: 0, z: 0 },
  lanes: { x: {}, y: {}, z: {} },
});
