// The little of Rapier's API that is used, as both its 2D and its 3D build have it. Sightline depends on neither.

export interface RapierVector {
  readonly x: number;
  readonly y: number;
  readonly z?: number;
}

/** An angle in 2D, and a quaternion in 3D. */
export type RapierRotation = number | RapierVector & { readonly w: number };

export interface RapierRay {
  readonly origin: RapierVector;
  readonly dir: RapierVector;
}

export interface RapierShape {
  castRayAndGetNormal(
    ray: RapierRay,
    at: RapierVector,
    rotation: RapierRotation,
    maxDistance: number,
    isSolid: boolean,
  ): { readonly timeOfImpact: number; readonly normal: RapierVector } | null;
}

export interface ColliderDesc {
  readonly shape: RapierShape;
  translation: RapierVector;
  rotation: RapierRotation;
  friction: number;
  restitution: number;
  restitutionCombineRule: number;
  isSensor: boolean;
  collisionGroups: number;
  activeCollisionTypes: number;
  setMass(mass: number): void;
}

export interface BodyDesc {
  translation: RapierVector;
  rotation: RapierRotation;
  linvel: RapierVector;
  angvel: RapierVector | number;
  linearDamping: number;
  angularDamping: number;
  gravityScale: number;
  canSleep: boolean;
  ccdEnabled: boolean;
  lockRotations(): void;
  /** In 3D. */
  enabledRotations(x: boolean, y: boolean, z: boolean): void;
}

export interface RapierCollider {
  readonly handle: number;
  parent(): RapierBody | null;
  castRayAndGetNormal(ray: RapierRay, maxDistance: number, isSolid: boolean): { readonly normal: RapierVector } | null;
}

export interface RapierBody {
  isDynamic(): boolean;
  mass(): number;
  applyImpulse(impulse: RapierVector, wakes: boolean): void;
  translation(): RapierVector;
  rotation(): RapierRotation;
  linvel(): RapierVector;
  angvel(): RapierVector | number;
}

export interface Manifold {
  normal(): RapierVector;
  numContacts(): number;
  contactDist(index: number): number;
  contactImpulse(index: number): number;
}

export interface ShapeHit {
  readonly collider: RapierCollider;
  readonly time_of_impact: number;
  /** On the collider that was hit, in the world's axes. */
  readonly witness1: RapierVector;
  readonly normal1: RapierVector;
}

export interface RapierWorld {
  timestep: number;
  createRigidBody(desc: BodyDesc): RapierBody;
  createCollider(desc: ColliderDesc, body?: RapierBody): RapierCollider;
  castShape(
    from: RapierVector,
    rotation: RapierRotation,
    direction: RapierVector,
    shape: RapierShape,
    gap: number,
    maxDistance: number,
    stopsIfInside: boolean,
    flags: number,
    groups: number,
    except: RapierCollider,
  ): ShapeHit | null;
  step(): void;
  contactPairsWith(collider: RapierCollider, visit: (other: RapierCollider) => void): void;
  intersectionPairsWith(collider: RapierCollider, visit: (other: RapierCollider) => void): void;
  contactPair(a: RapierCollider, b: RapierCollider, visit: (manifold: Manifold, isFlipped: boolean) => void): void;
  free(): void;
}

export interface Rapier {
  init(): Promise<void>;
  readonly World: new (gravity: RapierVector) => RapierWorld;
  readonly RigidBodyDesc: Record<"dynamic" | "kinematicVelocityBased" | "kinematicPositionBased", () => BodyDesc>;
  readonly ColliderDesc: {
    ball(radius: number): ColliderDesc;
    cuboid(halfX: number, halfY: number, halfZ?: number): ColliderDesc;
    capsule(halfHeight: number, radius: number): ColliderDesc;
    /** Only in 3D. */
    cylinder?(halfHeight: number, radius: number): ColliderDesc;
    trimesh(vertices: Float32Array, indices: Uint32Array, flags?: number): ColliderDesc;
  };
  readonly ActiveCollisionTypes: { readonly ALL: number };
  readonly CoefficientCombineRule: { readonly Max: number };
  readonly QueryFilterFlags: { readonly EXCLUDE_SENSORS: number };
  readonly TriMeshFlags: { readonly FIX_INTERNAL_EDGES: number };
}
