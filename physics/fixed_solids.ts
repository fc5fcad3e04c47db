import { IntList } from "../base/arrays.ts";
import { Transform } from "../shared/components/transform.ts";
import type { Watcher } from "../shared/ecs/component_store.ts";
import type { Ecs } from "../shared/ecs/ecs.ts";
import type { Entity } from "../shared/ecs/entity.ts";
import { NetworkId } from "../shared/ecs/network_id.ts";
import type { World } from "../shared/ecs/world.ts";
import { BoundsGrid } from "./bounds_grid.ts";
import { Body, Collider } from "./components.ts";
import { type Solid, solidOf } from "./solid.ts";
import type { Space } from "./space.ts";

/** One world's colliders that have no `Body`. It follows from the components alone, so no snapshot needs it. */
export class FixedSolids {
  readonly grid: BoundsGrid<Solid>;
  /** By slot: the entities that are left out, and why. */
  readonly faults = new Map<number, readonly [Entity, string]>();
  readonly #world: Ecs;
  readonly #space: Space;
  readonly #watchers: readonly Watcher[];
  readonly #bySlot = new Map<number, Solid>();
  readonly #written = new IntList();

  constructor(world: Ecs, space: Space) {
    [this.#world, this.#space, this.grid] = [world, space, new BoundsGrid(space.axes)];
    this.#watchers = [Transform, Collider, Body, NetworkId].map((type) => world.storage.storeOf(type).watch());
  }

  /** Takes in what has been written since the last call. */
  update(): this {
    const written = this.#written, { storage } = this.#world;
    const [placed, colliding, moving] = [Transform, Collider, Body].map((type) => storage.storeOf(type).members);
    written.length = 0;
    for (const watcher of this.#watchers) watcher.drainInto(written);
    for (let i = 0; i < written.length; i++) {
      const slot = written.items[i], before = this.#bySlot.get(slot);
      if (before && this.#bySlot.delete(slot)) this.grid.delete(before);
      if (this.faults.size > 0) this.faults.delete(slot);
      if (!colliding.has(slot) || !placed.has(slot) || moving.has(slot)) continue;
      const entity = storage.entities.at(slot), solid = solidOf(this.#world as World, entity, this.#space);
      if (typeof solid === "string") this.faults.set(slot, [entity, solid]);
      else this.grid.add(this.#bySlot.set(slot, solid).get(slot)!);
    }
    return this;
  }
}
