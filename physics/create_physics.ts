import { describeValue } from "../base/values.ts";
import type { Vec3 } from "../proto/fields/types/floats.ts";
import type { Ecs } from "../shared/ecs/ecs.ts";
import { resource } from "../shared/ecs/resource.ts";
import { type System, system } from "../shared/ecs/system.ts";
import type { ReadonlyWorld } from "../shared/ecs/world.ts";
import { FixedSolids } from "./fixed_solids.ts";
import { IndexedLevel, type Level } from "./level.ts";
import { ZERO } from "./pose.ts";
import type { Rapier } from "./rapier.ts";
import { castRay, type RayHit, type RayOptions } from "./ray_cast.ts";
import type { Setup } from "./setup.ts";
import { isWithinReach } from "./solid.ts";
import { space2d, space3d } from "./space.ts";
import { step } from "./step.ts";

const EARTH: Vec3 = { x: 0, y: -9.81, z: 0 };

/** What `createPhysics` takes. */
export interface PhysicsOptions {
  /** For Rapier's 2D build: `"xz"`, the default, is the ground seen from above, and `"xy"` a view from the side. */
  readonly plane?: "xz" | "xy";
  /** In blocks a second, each second. Default 9.81 downward, which does nothing in the plane `"xz"`. */
  readonly gravity?: Vec3;
  readonly level?: Level;
  /** The highest step that a character walks up. Default 0.5. */
  readonly stepHeight?: number;
  /** The steepest slope that a character walks up or stands on, in radians. Default a little over 45°. */
  readonly maxSlope?: number;
}

/** A game's physics. */
export interface Physics {
  /** Moves every `Body` on by one tick. List it in the game's `systems`, after those that push things. */
  readonly step: System;
  /** Finds the first collider on a ray, but for sensors. It works in any world, such as a client's view or `asSeenBy`'s. */
  castRay(world: ReadonlyWorld, ray: RayOptions): RayHit | undefined;
}

/**
 * Starts Rapier, and declares a game's physics. Use a deterministic build, or clients will be corrected all the time.
 *
 * ```ts
 * // RAPIER is the default export of @dimforge/rapier3d-deterministic-compat.
 * export const physics = await createPhysics(RAPIER, { level: { colliders: [{ size: { x: 40, y: 1, z: 40 } }] } });
 * ```
 */
export async function createPhysics(module: { init(): Promise<void> }, options: PhysicsOptions = {}): Promise<Physics> {
  const rapier = module as Rapier,
    { plane, gravity = EARTH, level = {}, stepHeight = 0.5, maxSlope = 0.8, ...rest } = options;
  if (typeof rapier?.init !== "function" || rapier.ColliderDesc === undefined) {
    throw new TypeError(`createPhysics takes a "compat" build of Rapier, not ${describeValue(module)}`);
  }
  const is3d = rapier.ColliderDesc.cylinder !== undefined;
  if (Object.keys(rest).length > 0) throw new TypeError(`createPhysics has no option ${Object.keys(rest)[0]}`);
  if (plane !== undefined && (is3d || !["xz", "xy"].includes(plane))) {
    throw new TypeError(`plane is for Rapier's 2D build, and must be "xz" or "xy", not ${describeValue(plane)}`);
  }
  if (!isWithinReach(gravity)) throw new RangeError("gravity must have an x, a y and a z");
  if (!(stepHeight >= 0 && stepHeight <= 100 && maxSlope >= 0 && maxSlope <= Math.PI / 2)) {
    throw new RangeError("stepHeight must be from 0 to 100, and maxSlope from 0 to π/2");
  }
  await rapier.init();
  const space = is3d ? space3d(rapier) : space2d(rapier, plane ?? "xz");
  const Fixed = resource("FixedSolids", (): { solids?: FixedSolids } => ({}), { shouldSerialize: false });
  const setup: Setup = {
    ...{ rapier, space, stepHeight, maxSlope },
    gravity: space.fromVector(space.toVector(gravity), ZERO),
    level: new IndexedLevel(rapier, space, level),
    fixedSolidsOf: (world) => (world.resource(Fixed).solids ??= new FixedSolids(world, space)).update(),
  };
  return {
    step: system("physics", (world) => step(setup, world as Ecs)),
    castRay: (world, ray) => castRay(setup, world, ray),
  };
}
