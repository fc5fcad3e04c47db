import type { Entity } from "../../shared/ecs/entity.ts";

/** What has left one viewer's sight. Its client draws the past, and its messages take time, so it may still name these. */
export class LatelySeen {
  /** By NetworkId, oldest first. */
  readonly #left = new Map<number, { readonly entity: Entity; readonly tick: number }>();

  note(networkId: number, entity: Entity, tick: number): void {
    this.#left.delete(networkId);
    this.#left.set(networkId, { entity, tick });
  }

  find(networkId: number): { readonly entity: Entity; readonly tick: number } | undefined {
    return this.#left.get(networkId);
  }

  forgetBefore(firstTick: number): void {
    for (const [networkId, { tick }] of this.#left) {
      if (tick >= firstTick) return;
      this.#left.delete(networkId);
    }
  }
}
