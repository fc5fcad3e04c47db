import type { Vec3 } from "../proto/fields/types/floats.ts";
import { BoundsGrid } from "./bounds_grid.ts";
import { Collider, type ColliderValues } from "./components.ts";
import { type Bounds, eachAxis, fromAngles, ZERO } from "./pose.ts";
import type { ColliderDesc, Rapier } from "./rapier.ts";
import { isWithinReach, placeSolid, type Solid } from "./solid.ts";
import type { Space } from "./space.ts";

/** A collider of the level, with the fields of `Collider`, and its place as in a `Transform`. */
export interface LevelCollider extends Partial<ColliderValues> {
  readonly position?: Vec3;
  readonly yaw?: number;
  readonly pitch?: number;
  readonly roll?: number;
}

/** What is solid in every world, and never changes. Both sides have it in their code, so none of it is sent. */
export interface Level {
  readonly colliders?: readonly LevelCollider[];
  /** In 3D: triangles, with three numbers for each vertex and three indices for each. They face the side from which they run anticlockwise. */
  readonly mesh?: { readonly vertices: ArrayLike<number>; readonly indices: ArrayLike<number> };
}

export interface Triangle {
  readonly index: number;
  readonly bounds: Bounds;
}

/** A level, indexed once, so that a tick takes only the parts that are near something. */
export class IndexedLevel {
  readonly solids: BoundsGrid<Solid>;
  readonly triangles: BoundsGrid<Triangle>;
  readonly #rapier: Rapier;
  readonly #vertices: Float32Array;
  readonly #indices: Uint32Array;

  /** Throws at any mistake in it. */
  constructor(rapier: Rapier, space: Space, { colliders = [], mesh }: Level) {
    [this.#rapier, this.solids, this.triangles] = [rapier, new BoundsGrid(space.axes), new BoundsGrid(space.axes)];
    colliders.forEach(({ position = ZERO, yaw = 0, pitch = 0, roll = 0, ...fields }, index) => {
      const rotation = fromAngles(yaw, pitch, roll), collider = Collider(fields).values as ColliderValues;
      const solid = placeSolid(null, index - colliders.length, { position, rotation }, collider);
      if (typeof solid === "string") throw new RangeError(`Cannot use collider ${index} of the level: ${solid}`);
      this.solids.add(solid);
    });
    if (mesh && !space.is3d) throw new TypeError("A level's mesh needs Rapier's 3D build");
    [this.#vertices, this.#indices] = [Float32Array.from(mesh?.vertices ?? []), Uint32Array.from(mesh?.indices ?? [])];
    for (let index = 0; 3 * index < this.#indices.length; index++) {
      const corners = [0, 1, 2].map((corner) => this.#vertexAt(this.#indices[3 * index + corner]));
      if (!corners.every(isWithinReach)) throw new RangeError(`Triangle ${index} of the level lacks a vertex`);
      const [min, max] = [Math.min, Math.max].map((most) => eachAxis((axis) => most(...corners.map((at) => at[axis]))));
      this.triangles.add({ index, bounds: { min, max } });
    }
  }

  /** One mesh of just these, in which a body does not catch on the edges between them. */
  meshOf(triangles: Iterable<Triangle>): ColliderDesc {
    const [places, indices] = [new Map<number, number>(), [] as number[]];
    for (const index of Array.from(triangles, ({ index }) => index).sort((a, b) => a - b)) {
      for (const vertex of this.#indices.subarray(3 * index, 3 * index + 3)) {
        if (!places.has(vertex)) places.set(vertex, places.size);
        indices.push(places.get(vertex)!);
      }
    }
    const vertices = new Float32Array(3 * places.size), { ColliderDesc, TriMeshFlags } = this.#rapier;
    for (const [vertex, place] of places) vertices.set(this.#vertices.subarray(3 * vertex, 3 * vertex + 3), 3 * place);
    return ColliderDesc.trimesh(vertices, Uint32Array.from(indices), TriMeshFlags.FIX_INTERNAL_EDGES);
  }

  #vertexAt(vertex: number): Vec3 {
    const [x, y, z] = this.#vertices.subarray(3 * vertex, 3 * vertex + 3);
    return { x, y, z };
  }
}
