/**
 * `sightline/physics`: rigid bodies, by Rapier. A game installs Rapier itself, and hands it to `createPhysics`.
 * @module
 */

export { Body, Collider, Contact, Rotation } from "./components.ts";
export { createPhysics, type Physics, type PhysicsOptions } from "./create_physics.ts";
export type { Level, LevelCollider } from "./level.ts";
export type { RayHit, RayOptions } from "./ray_cast.ts";
