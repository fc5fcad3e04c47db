import { atan2, cos, sin } from "../../../base/stable_math.ts";
import { describeValue } from "../../../base/values.ts";
import { sentKeys } from "../exact.ts";
import { type Field, type FieldOptions, fieldType, type Quantization } from "../field.ts";
import type { LaneType } from "../field_type.ts";
import type { Lane } from "../lane.ts";
import type { Vec4, VectorColumns } from "./floats.ts";

/** A rotation. The identity is `{ x: 0, y: 0, z: 0, w: 1 }`. */
export type Quaternion = Vec4;

/** The precision of an angle. */
export interface AngleBits {
  /** How many bits a full turn takes, from 1 to 30. Default 9. */
  readonly bits?: number;
}

/** A quaternion is sent as its three smallest parts, each to `step` (default 1/1024), or as an angle about `axis`. */
export type QuaternionEncoding =
  | (Pick<Quantization, "step"> & { readonly axis?: undefined })
  | (AngleBits & { readonly axis: "x" | "y" | "z" });

const PARTS = ["x", "y", "z", "w"] as const;
/** All but the largest part of a unit quaternion are within the square root of a half. */
const SMALL_PART: Lane = { min: -0.75, max: 0.75, step: 1 / 1024 };
const NEGATIVE = 4;

function angleLane({ bits = 9 }: AngleBits): Lane {
  if (!Number.isInteger(bits) || bits < 1 || bits > 30) {
    throw new RangeError(`An angle's bits must be a whole number from 1 to 30, not ${describeValue(bits)}`);
  }
  return { min: -Math.PI, max: Math.PI, step: 2 * Math.PI / 2 ** bits, wraps: true };
}

export function angle(options: FieldOptions<number> & AngleBits = {}): Field<number, Float64Array> {
  return fieldType({ name: "angle", default: 0, ownOptions: ["bits"], lanes: { value: angleLane(options) } })(options);
}

function dot(a: Quaternion, b: Quaternion): number {
  return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

function combine(a: Quaternion, ofA: number, b: Quaternion, ofB: number): Quaternion {
  return { x: a.x * ofA + b.x * ofB, y: a.y * ofA + b.y * ofB, z: a.z * ofA + b.z * ofB, w: a.w * ofA + b.w * ofB };
}

function normalized(q: Quaternion): Quaternion {
  return combine(q, 1 / Math.sqrt(dot(q, q)), q, 0);
}

/** In radians, from 0 to π. The arc cosine of the dot product would lose small angles to rounding. */
function angleBetween(from: Quaternion, to: Quaternion): number {
  const [a, b] = [normalized(from), normalized(to)];
  const gap = combine(a, 1, b, dot(a, b) < 0 ? 1 : -1);
  return 4 * Math.asin(Math.sqrt(dot(gap, gap)) / 2);
}

function slerp(from: Quaternion, to: Quaternion, progress: number): Quaternion {
  if (progress === 0 || progress === 1) return { ...progress === 0 ? from : to };
  const [a, b] = [normalized(from), normalized(to)];
  const shortWay = dot(a, b) < 0 ? -1 : 1;
  const arc = angleBetween(a, b) / 2;
  if (arc < 1e-6) return normalized(combine(a, 1 - progress, b, shortWay * progress));
  const sine = Math.sin(arc);
  return combine(a, Math.sin((1 - progress) * arc) / sine, b, shortWay * Math.sin(progress * arc) / sine);
}

const ROTATION: Omit<LaneType<Quaternion>, "lanes"> = {
  name: "quaternion",
  default: { x: 0, y: 0, z: 0, w: 1 },
  interpolate: slerp,
  distanceSquared: (a, b) => angleBetween(a, b) ** 2,
  predictionErrors: (predicted, confirmed) => ({ value: angleBetween(predicted, confirmed) }),
};

/** The sign of the largest part travels too. Negating the whole is the same rotation, but would make every part jump. */
const smallestThree = fieldType<Quaternion, "largest" | "a" | "b" | "c">({
  ...ROTATION,
  lanes: { largest: { min: 0, max: 7, predict: false }, a: SMALL_PART, b: SMALL_PART, c: SMALL_PART },
  toLanes({ x, y, z, w }, lanes) {
    const length = Math.sqrt(x * x + y * y + z * z + w * w);
    if (!(length > 0 && length < Infinity)) return void lanes.fill(NaN);
    const parts = [x, y, z, w];
    let largest = 0;
    for (let i = 1; i < 4; i++) if (Math.abs(parts[i]) > Math.abs(parts[largest])) largest = i;
    lanes[0] = largest + (parts[largest] < 0 ? NEGATIVE : 0);
    for (let i = 0; i < 3; i++) lanes[1 + i] = parts[i < largest ? i : i + 1] / length;
  },
  fromLanes(lanes) {
    const largest = lanes[0] % NEGATIVE;
    const rest = 1 - lanes[1] * lanes[1] - lanes[2] * lanes[2] - lanes[3] * lanes[3];
    const q = { x: 0, y: 0, z: 0, w: 0 };
    for (let i = 0; i < 3; i++) q[PARTS[i < largest ? i : i + 1]] = lanes[1 + i];
    if (rest <= 0) return normalized(q);
    q[PARTS[largest]] = Math.sqrt(rest) * (lanes[0] < NEGATIVE ? 1 : -1);
    return q;
  },
});

export function quaternion(
  options: FieldOptions<Quaternion> & QuaternionEncoding = {},
): Field<Quaternion, VectorColumns<Quaternion>> {
  const { axis } = options;
  if (axis === undefined) return smallestThree(options);
  if (!["x", "y", "z"].includes(axis)) {
    throw new TypeError(`The axis of a quaternion must be x, y or z, not ${describeValue(axis)}`);
  }
  return fieldType<Quaternion, "angle">({
    ...ROTATION,
    signature: `about ${axis}`,
    ...{ [sentKeys]: [axis, "w"] },
    ownOptions: ["axis", "bits"],
    lanes: { angle: angleLane(options) },
    // Frame sync gives systems what every peer decodes for itself, so this must be the same on every engine.
    toLanes: (q, lanes) => lanes[0] = dot(q, q) > 0 ? 2 * atan2(q[axis], q.w) : NaN,
    fromLanes: (lanes) => ({ x: 0, y: 0, z: 0, [axis]: sin(lanes[0] / 2), w: cos(lanes[0] / 2) }),
  })(options);
}
