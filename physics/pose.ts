import { atan2, cos, sin } from "../base/stable_math.ts";
import type { Vec3 } from "../proto/fields/types/floats.ts";
import type { Quaternion } from "../proto/fields/types/rotations.ts";

// All that is done here to a number is the same on every engine.

/** Where a collider is. */
export interface Pose {
  readonly position: Vec3;
  readonly rotation: Quaternion;
}

/** A box along the axes. */
export interface Bounds {
  readonly min: Vec3;
  readonly max: Vec3;
}

export type Axis = "x" | "y" | "z";

export const ZERO: Vec3 = Object.freeze({ x: 0, y: 0, z: 0 });
export const UNTURNED: Quaternion = Object.freeze({ x: 0, y: 0, z: 0, w: 1 });

export function eachAxis(valueOf: (axis: Axis) => number): Vec3 {
  return { x: valueOf("x"), y: valueOf("y"), z: valueOf("z") };
}

/** It rolls about z, then pitches about x, and then yaws about y: the order that three.js calls "YXZ". */
export function fromAngles(yaw: number, pitch: number, roll: number): Quaternion {
  const [sy, cy, sx, cx, sz, cz] = [yaw, pitch, roll].flatMap((angle) => [sin(angle / 2), cos(angle / 2)]);
  return {
    x: sx * cy * cz + cx * sy * sz,
    y: cx * sy * cz - sx * cy * sz,
    z: cx * cy * sz - sx * sy * cz,
    w: cx * cy * cz + sx * sy * sz,
  };
}

/** How far it turns about one axis, from -π to π. */
export function angleAbout(rotation: Quaternion, axis: Axis): number {
  const sign = rotation.w < 0 ? -1 : 1;
  return 2 * atan2(sign * rotation[axis], sign * rotation.w);
}

export function normalize({ x, y, z, w }: Quaternion): Quaternion {
  const length = Math.sqrt(x * x + y * y + z * z + w * w);
  return { x: x / length, y: y / length, z: z / length, w: w / length };
}

/** Of a box with these full extents. */
export function boundsOf({ position, rotation: { x, y, z, w } }: Pose, size: Vec3): Bounds {
  const rows = {
    x: [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
    y: [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
    z: [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
  };
  const reach = eachAxis((axis) => {
    const [ofX, ofY, ofZ] = rows[axis];
    return (Math.abs(ofX) * size.x + Math.abs(ofY) * size.y + Math.abs(ofZ) * size.z) / 2;
  });
  return {
    min: eachAxis((axis) => position[axis] - reach[axis]),
    max: eachAxis((axis) => position[axis] + reach[axis]),
  };
}

/** The nearest multiple of `step`, and never -0. */
export function roundTo(step: number, value: number): number {
  return Math.round(value / step) * step + 0;
}
