import type { Vec3 } from "../proto/fields/types/floats.ts";
import type { Quaternion } from "../proto/fields/types/rotations.ts";
import type { ColliderValues } from "./components.ts";
import { angleAbout, type Axis, fromAngles, ZERO } from "./pose.ts";
import type { ColliderDesc, Rapier, RapierRotation, RapierVector } from "./rapier.ts";

/** The plane of a 2D game: the ground, seen from above, or a view from the side. */
export type Plane = "xz" | "xy";

/** Turns a game's values, which are always in three dimensions, into those of one build of Rapier, and back. */
export interface Space {
  readonly is3d: boolean;
  /** Those along which things move. A grid uses the first two. */
  readonly axes: readonly Axis[];
  /** That about which an upright body turns, and the angle of `Transform` that says how far. */
  readonly turnAxis: Axis;
  readonly turnAngle: "yaw" | "roll";
  toVector(vector: Vec3): RapierVector;
  /** What Rapier lacks comes from `rest`. */
  fromVector(vector: RapierVector, rest?: Vec3): Vec3;
  toSpin(spin: Vec3): RapierVector | number;
  fromSpin(spin: RapierVector | number): Vec3;
  toRotation(rotation: Quaternion): RapierRotation;
  fromRotation(rotation: RapierRotation): Quaternion;
  shapeOf(collider: ColliderValues): ColliderDesc;
}

export function space3d({ ColliderDesc }: Rapier): Space {
  const copy = ({ x, y, z = 0 }: RapierVector): Vec3 => ({ x, y, z });
  return {
    ...{ is3d: true, axes: ["x", "z", "y"], turnAxis: "y", turnAngle: "yaw" },
    ...{ toVector: copy, fromVector: copy, toSpin: copy },
    fromSpin: (spin) => copy(spin as RapierVector),
    toRotation: (rotation) => rotation,
    fromRotation: (rotation) => rotation as Quaternion,
    shapeOf({ shape, size: { x, y, z } }) {
      if (shape === "box") return ColliderDesc.cuboid(x / 2, y / 2, z / 2);
      if (shape === "cylinder") return ColliderDesc.cylinder!(y / 2, x / 2);
      return shape === "ball" || y <= x ? ColliderDesc.ball(x / 2) : ColliderDesc.capsule((y - x) / 2, x / 2);
    },
  };
}

export function space2d({ ColliderDesc }: Rapier, plane: Plane): Space {
  const isSide = plane === "xy";
  // Seen from above, z points toward the viewer's feet. So a yaw turns the same way as in 3D.
  const [second, sign, turnAxis] = isSide ? ["y", 1, "z"] as const : ["z", -1, "y"] as const;
  return {
    ...{ is3d: false, axes: ["x", second], turnAxis, turnAngle: isSide ? "roll" : "yaw" },
    toVector: (vector) => ({ x: vector.x, y: sign * vector[second] }),
    fromVector: ({ x, y }, rest = ZERO) => ({ x, y: rest.y, z: rest.z, [second]: sign * y + 0 }),
    toSpin: (spin) => spin[turnAxis],
    fromSpin: (spin) => ({ ...ZERO, [turnAxis]: spin }),
    toRotation: (rotation) => angleAbout(rotation, turnAxis),
    fromRotation: (angle) => isSide ? fromAngles(0, 0, angle as number) : fromAngles(angle as number, 0, 0),
    shapeOf({ shape, size, size: { x, y } }) {
      if (shape === "box" || (isSide && shape === "cylinder")) return ColliderDesc.cuboid(x / 2, size[second] / 2);
      return isSide && shape === "capsule" && y > x
        ? ColliderDesc.capsule((y - x) / 2, x / 2)
        : ColliderDesc.ball(x / 2);
    },
  };
}
