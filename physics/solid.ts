import type { Vec3 } from "../proto/fields/types/floats.ts";
import { Transform } from "../shared/components/transform.ts";
import type { Entity } from "../shared/ecs/entity.ts";
import { NetworkId } from "../shared/ecs/network_id.ts";
import type { ReadonlyWorld } from "../shared/ecs/world.ts";
import { Body, Collider, type ColliderValues, Rotation } from "./components.ts";
import { type Bounds, boundsOf, eachAxis, fromAngles, normalize, type Pose, roundTo } from "./pose.ts";
import type { ColliderDesc, Rapier } from "./rapier.ts";
import type { Space } from "./space.ts";

/** Rapier counts in float32, which by here is too coarse to be of use. It also fails for good on what is not a number. */
export const MAX_MAGNITUDE = 1e6;
const MIN_SIZE = 1e-3;
/** Those of `Transform` on the wire. */
const SENT_POSITION_STEP = 1 / 64, SENT_ANGLE_STEP = 2 * Math.PI / 512;

/** A collider in its place. */
export interface Solid extends Pose {
  /** Null in the level. */
  readonly entity: Entity | null;
  /** Rapier is given solids in this order, which is the same on every machine. */
  readonly order: number;
  readonly collider: ColliderValues;
  readonly bounds: Bounds;
}

export function byOrder(a: Solid, b: Solid): number {
  return a.order - b.order || a.entity! - b.entity!;
}

export function isWithinReach({ x, y, z }: Vec3): boolean {
  return Math.abs(x) + Math.abs(y) + Math.abs(z) <= MAX_MAGNITUDE;
}

/** Returns what is wrong with it, if Rapier could not be given it. */
export function placeSolid(entity: Entity | null, order: number, pose: Pose, collider: ColliderValues): Solid | string {
  const { position, rotation } = pose, { shape, size, friction, bounce } = collider;
  const extent = shape === "box" ? size : { x: size.x, y: shape === "ball" ? size.x : size.y, z: size.x };
  if (!isWithinReach(position)) return `its position is not within ${MAX_MAGNITUDE} of the origin`;
  if (!isWithinReach(rotation)) return "its rotation is not a number";
  if (!isWithinReach(extent) || Math.min(extent.x, extent.y, extent.z) < MIN_SIZE) {
    return `its size is not from ${MIN_SIZE} to ${MAX_MAGNITUDE} on each axis`;
  }
  if (!isWithinReach({ x: friction, y: bounce, z: 0 })) return "its friction or bounce is not a number";
  const bounds = boundsOf(pose, shape === "capsule" ? { ...extent, y: Math.max(size.x, size.y) } : extent);
  return { entity, order, position, rotation, collider, bounds };
}

/** Of an entity that has a `Transform` and a `Collider`. */
export function solidOf(world: ReadonlyWorld, entity: Entity, space: Space): Solid | string {
  const transform = world.read(entity, Transform), moves = world.has(entity, Body);
  // A client is sent what does not move only as rounded, so that is where both sides take it to be.
  const position = moves
    ? transform.position
    : eachAxis((axis) => roundTo(SENT_POSITION_STEP, transform.position[axis]));
  const [yaw, pitch, roll] = (["yaw", "pitch", "roll"] as const).map((angle) => {
    if (angle !== space.turnAngle && (moves || !space.is3d)) return 0;
    return moves ? transform[angle] : sentAngle(transform[angle]);
  });
  const tumbles = moves && space.is3d && world.has(entity, Rotation);
  const rotation = tumbles ? normalize(world.get(entity, Rotation).value) : fromAngles(yaw, pitch, roll);
  const order = world.tryGet(entity, NetworkId)?.id ?? Number.MAX_SAFE_INTEGER;
  return placeSolid(entity, order, { position, rotation }, world.read(entity, Collider));
}

/** With no place of its own, as for a body's. */
export function describeCollider(rapier: Rapier, desc: ColliderDesc, collider: ColliderValues): ColliderDesc {
  desc.friction = collider.friction;
  desc.restitution = collider.bounce;
  desc.restitutionCombineRule = rapier.CoefficientCombineRule.Max;
  desc.isSensor = collider.isSensor;
  desc.collisionGroups = groupsOf(collider);
  if (collider.isSensor) desc.activeCollisionTypes = rapier.ActiveCollisionTypes.ALL;
  return desc;
}

export function groupsOf({ layers, collidesWith }: ColliderValues): number {
  return (layers << 16 | collidesWith & 0xffff) >>> 0;
}

/** The same for any two angles that are sent alike. */
function sentAngle(radians: number): number {
  return Number.isFinite(radians) ? (Math.round(radians / SENT_ANGLE_STEP) & 511) * SENT_ANGLE_STEP : NaN;
}
