import { describeValue } from "../base/values.ts";
import type { Vec3 } from "../proto/fields/types/floats.ts";
import { Transform } from "../shared/components/transform.ts";
import { Ecs } from "../shared/ecs/ecs.ts";
import type { Entity } from "../shared/ecs/entity.ts";
import type { ReadonlyWorld } from "../shared/ecs/world.ts";
import { Body, Collider } from "./components.ts";
import type { Triangle } from "./level.ts";
import { type Axis, type Bounds, eachAxis, type Pose, UNTURNED, ZERO } from "./pose.ts";
import type { RapierShape } from "./rapier.ts";
import type { Setup } from "./setup.ts";
import { byOrder, isWithinReach, MAX_MAGNITUDE, type Solid, solidOf } from "./solid.ts";

/** What `castRay` takes. */
export interface RayOptions {
  readonly from: Vec3;
  /** Of any length but 0. */
  readonly direction: Vec3;
  readonly maxDistance: number;
  /** An entity to pass through, such as the one that shoots. */
  readonly except?: Entity;
  /** The layers that stop it. Default: all. A level's mesh is in layer 1. */
  readonly collidesWith?: number;
}

/** Where a ray ended. */
export interface RayHit {
  /** Null for the level. */
  readonly entity: Entity | null;
  readonly distance: number;
  readonly point: Vec3;
  /** Of the surface. It is zero for a ray that starts inside. */
  readonly normal: Vec3;
}

export function castRay(setup: Setup, world: ReadonlyWorld, options: RayOptions): RayHit | undefined {
  const { space, level } = setup, { from, maxDistance, except, collidesWith = 0xffff } = options;
  const direction = checkedDirection(options, space.axes);
  const at = (distance: number): Vec3 => eachAxis((axis) => from[axis] + direction[axis] * distance),
    to = at(maxDistance);
  const [min, max] = [Math.min, Math.max].map((most) => eachAxis((axis) => most(from[axis], to[axis])));
  const isCrossed = ({ bounds }: { readonly bounds: Bounds }): boolean =>
    crosses(from, direction, maxDistance, bounds, space.axes);
  const ray = { origin: space.toVector(from), dir: space.toVector(direction) };
  let nearest: RayHit | undefined;
  const tryShape = (entity: Entity | null, shape: RapierShape, { position, rotation }: Pose): void => {
    const hit = shape.castRayAndGetNormal(ray, space.toVector(position), space.toRotation(rotation), maxDistance, true);
    if (!hit || hit.timeOfImpact >= (nearest?.distance ?? Infinity)) return;
    nearest = { entity, distance: hit.timeOfImpact, point: at(hit.timeOfImpact), normal: space.fromVector(hit.normal) };
  };

  const triangles = new Set<Triangle>();
  if (collidesWith & 1) level.triangles.find({ min, max }, triangles);
  const crossed = [...triangles].filter(isCrossed);
  if (crossed.length > 0) tryShape(null, level.meshOf(crossed).shape, { position: ZERO, rotation: UNTURNED });
  for (const solid of solidsNear(setup, world, { min, max }).filter(isCrossed).sort(byOrder)) {
    const { entity, collider } = solid;
    if (entity === except || collider.isSensor || (collider.layers & collidesWith) === 0) continue;
    tryShape(entity, space.shapeOf(collider).shape, solid);
  }
  return nearest;
}

function checkedDirection({ from, direction, maxDistance }: RayOptions, axes: readonly Axis[]): Vec3 {
  const length = Math.sqrt(axes.reduce((sum, axis) => sum + direction?.[axis] * direction?.[axis], 0));
  if (!(length > 0 && length < Infinity)) throw new RangeError(`A ray needs a direction along ${axes.join(", ")}`);
  if (!from || !isWithinReach(from)) throw new RangeError(`A ray must start within ${MAX_MAGNITUDE} of the origin`);
  if (!(maxDistance >= 0 && maxDistance <= MAX_MAGNITUDE)) {
    throw new RangeError(`A ray's maxDistance must be from 0 to ${MAX_MAGNITUDE}, not ${describeValue(maxDistance)}`);
  }
  return eachAxis((axis) => axes.includes(axis) ? direction[axis] / length : 0);
}

/** It may have more than those. */
function solidsNear({ space, level, fixedSolidsOf }: Setup, world: ReadonlyWorld, box: Bounds): Solid[] {
  // A client's view is drawn into without marking what changed, and `asSeenBy` has no stores to watch.
  const found = new Set<Solid>(), isIndexed = world instanceof Ecs && !world.storage.sealed;
  level.solids.find(box, found);
  if (isIndexed) fixedSolidsOf(world).grid.find(box, found);
  for (
    const entity of isIndexed ? world.queryWithGhosts([Collider, Transform, Body]) : world.query(Collider, Transform)
  ) {
    const solid = solidOf(world, entity, space);
    if (typeof solid !== "string") found.add(solid);
  }
  return [...found];
}

/** With a little to spare, for a box that is flat. */
function crosses(from: Vec3, direction: Vec3, length: number, { min, max }: Bounds, axes: readonly Axis[]): boolean {
  let [enters, leaves] = [0, length];
  for (const axis of axes) {
    const [low, high] = [
      (min[axis] - 0.01 - from[axis]) / direction[axis],
      (max[axis] + 0.01 - from[axis]) / direction[axis],
    ];
    [enters, leaves] = [Math.max(enters, Math.min(low, high)), Math.min(leaves, Math.max(low, high))];
  }
  return enters <= leaves;
}
