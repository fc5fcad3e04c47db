import type { Entity } from "../shared/ecs/entity.ts";
import { type BodyValues, Collider, type ColliderValues } from "./components.ts";
import type { Triangle } from "./level.ts";
import type { RapierBody, RapierCollider, RapierWorld } from "./rapier.ts";
import type { Setup } from "./setup.ts";
import { describeCollider, type Solid } from "./solid.ts";

/** A solid that this tick moves. */
export interface Mover extends Solid {
  readonly entity: Entity;
  readonly body: BodyValues;
  /** Whether it has a `Rotation`, in 3D. */
  readonly tumbles: boolean;
}

/** A collider that is in Rapier's world. */
export interface Placed extends Pick<Solid, "entity" | "order" | "collider"> {
  readonly raw: RapierCollider;
}

/**
 * Rapier's world for one tick. One that was kept would carry its contacts from tick to tick, and that is state which
 * no snapshot or rollback has.
 */
export class Scene {
  readonly raw: RapierWorld;
  /** By Rapier's handle, in the order in which they were added. */
  readonly placed = new Map<number, Placed>();
  readonly #setup: Setup;

  constructor(setup: Setup, deltaSeconds: number) {
    this.#setup = setup;
    this.raw = new setup.rapier.World(setup.space.toVector(setup.gravity));
    this.raw.timestep = deltaSeconds;
  }

  addFixed(solid: Solid): void {
    const { rapier, space } = this.#setup,
      desc = describeCollider(rapier, space.shapeOf(solid.collider), solid.collider);
    [desc.translation, desc.rotation] = [space.toVector(solid.position), space.toRotation(solid.rotation)];
    this.#note(solid, this.raw.createCollider(desc));
  }

  addMesh(triangles: ReadonlySet<Triangle>): void {
    if (triangles.size === 0) return;
    const { rapier, level } = this.#setup, collider = Collider().values as ColliderValues;
    const raw = this.raw.createCollider(describeCollider(rapier, level.meshOf(triangles), collider));
    this.#note({ entity: null, order: -Infinity, collider }, raw);
  }

  addMover(mover: Mover): [RapierBody, Placed] {
    const { rapier, rapier: { RigidBodyDesc }, space } = this.#setup, { body, collider, tumbles } = mover;
    const kinds = {
      dynamic: "dynamic",
      kinematic: "kinematicVelocityBased",
      character: "kinematicPositionBased",
    } as const;
    const desc = RigidBodyDesc[kinds[body.kind]]();
    [desc.translation, desc.rotation] = [space.toVector(mover.position), space.toRotation(mover.rotation)];
    if (body.kind !== "character") {
      desc.linvel = space.toVector(body.velocity);
      desc.angvel = space.toSpin(tumbles || !space.is3d ? body.spin : { x: 0, y: body.spin.y, z: 0 });
    }
    [desc.linearDamping, desc.angularDamping, desc.gravityScale] = [body.damping, body.spinDamping, body.gravityScale];
    [desc.canSleep, desc.ccdEnabled] = [false, isFast(mover, this.raw.timestep)];
    if (body.keepsSpin) desc.lockRotations();
    else if (space.is3d && !tumbles) desc.enabledRotations(false, true, false);
    const raw = this.raw.createRigidBody(desc), shape = describeCollider(rapier, space.shapeOf(collider), collider);
    shape.setMass(body.mass);
    return [raw, this.#note(mover, this.raw.createCollider(shape, raw))];
  }

  #note({ entity, order, collider }: Omit<Placed, "raw">, raw: RapierCollider): Placed {
    const placed = { entity, order, collider, raw };
    this.placed.set(raw.handle, placed);
    return placed;
  }
}

/** Whether it could pass through something in one tick. */
function isFast({ body: { kind, velocity: { x, y, z } }, collider: { size } }: Mover, deltaSeconds: number): boolean {
  return kind === "dynamic" && Math.sqrt(x * x + y * y + z * z) * deltaSeconds > Math.min(size.x, size.y, size.z) / 2;
}
