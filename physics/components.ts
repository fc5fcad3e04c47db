import type { ValuesOf } from "../proto/fields/field.ts";
import type { Vec3 } from "../proto/fields/types/floats.ts";
import { t } from "../proto/fields/types/t.ts";
import { component } from "../shared/ecs/component.ts";
import type { Entity } from "../shared/ecs/entity.ts";
import { event, type EventType } from "../shared/ecs/events.ts";

/** Gives an entity with a `Transform` a solid shape, about its position. With no `Body`, it stays where it is. */
export const Collider = component("Collider", {
  /** A capsule and a cylinder stand upright. In 2D, each is its outline in the plane. */
  shape: t.enum(["box", "ball", "capsule", "cylinder"]),
  /** Its whole extent on each axis. A round shape's diameter is `x`. */
  size: t.vec3({ default: { x: 1, y: 1, z: 1 }, smoothing: "clamp" }),
  friction: t.float32({ default: 0.5 }),
  /** From 0, for none, to 1. Of two that meet, the higher counts. */
  bounce: t.float32(),
  /** A sensor stops nothing, and reports all that overlaps it. */
  isSensor: t.bool(),
  /** Whether there is a `Contact` for all that touches it. */
  reportsContacts: t.bool(),
  /** Bits. Two colliders meet only if each is in a layer that the other `collidesWith`. */
  layers: t.uint16({ default: 1 }),
  collidesWith: t.uint16({ default: 0xffff }),
});

/** Makes an entity with a `Collider` move. To push it, add to its `velocity`. */
export const Body = component("Body", {
  /** A `kinematic` one keeps its velocity, and nothing pushes it. A `character` walks by its velocity, and slides along what it meets. */
  kind: t.enum(["dynamic", "kinematic", "character"]),
  /** In blocks a second. */
  velocity: t.vec3({ step: 1 / 8, smoothing: "clamp" }),
  /** About each axis, in radians a second. */
  spin: t.vec3({ step: 1 / 8, smoothing: "clamp" }),
  mass: t.float32({ default: 1 }),
  /** About the share of its velocity, and of its spin, that it loses in a second. */
  damping: t.float32(),
  spinDamping: t.float32(),
  gravityScale: t.float32({ default: 1 }),
  /** Whether what it hits leaves its spin alone. */
  keepsSpin: t.bool(),
  /** Set for a character that stands on something. */
  isGrounded: t.bool(),
});

/** In 3D, lets a body tumble, and stands in for the angles of its `Transform`. One without it stays upright, and turns by its `yaw`. */
export const Rotation = component("Rotation", { value: t.quaternion() });

/** Two colliders that touch on this tick. `entity` is one that reports contacts, and if both do, each has its own. */
export interface Contact {
  readonly entity: Entity;
  /** Null for the level. */
  readonly other: Entity | null;
  /** Of length 1, from the other toward the entity. It is zero if either is a sensor. */
  readonly normal: Vec3;
  /** How hard they pushed each other on this tick, as mass times velocity. */
  readonly impulse: number;
}

/** Read it with `world.events(Contact)`, in a system after the physics. */
export const Contact: EventType<Contact> = event("Contact");

export type ColliderValues = ValuesOf<typeof Collider.fields>;
export type BodyValues = ValuesOf<typeof Body.fields>;
