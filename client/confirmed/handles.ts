import { type Entity, EntityAllocator, slotOf } from "../../shared/ecs/entity.ts";

/**
 * Names entities for all of one client's worlds: confirmed, predicted and drawn. An entity has the same handle in each,
 * so values pass between them slot for slot. It lives at different times in each, so its slot is freed by the last.
 */
export class Handles {
  /** Each says whether it still has a use for a handle. */
  readonly holders: ((entity: Entity) => boolean)[] = [];
  readonly #allocator = new EntityAllocator();
  readonly #retired = new Set<Entity>();

  allocate(): Entity {
    return this.#allocator.allocate();
  }

  /** Frees the slot at the first `sweep` at which nothing holds it. */
  retire(entity: Entity): void {
    this.#retired.add(entity);
  }

  sweep(): void {
    if (this.#retired.size === 0) return;
    for (const entity of this.#retired) {
      if (this.holders.some((holds) => holds(entity))) continue;
      this.#retired.delete(entity);
      this.#allocator.release(slotOf(entity));
    }
  }
}
