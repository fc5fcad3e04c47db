import { grown, IntList } from "../../../base/arrays.ts";
import { Detail } from "../../../shared/components/detail.ts";
import type { ComponentStore, Watcher } from "../../../shared/ecs/component_store.ts";
import type { Ecs } from "../../../shared/ecs/ecs.ts";
import { slotOf } from "../../../shared/ecs/entity.ts";
import type { Storage } from "../../../shared/ecs/storage.ts";
import type { AnyGame } from "../../../shared/game.ts";

// The columns of `Detail`.
const SIZE = 0, IMPORTANCE = 1;
const LEAST_IMPORTANCE = 1 / 64;
/** What fires once often fires again, and each return to the full rate costs a catch-up. */
const URGENT_TICKS = 30;

/** What is known of each entity, by slot, for deciding how far it is seen and how often it is sent. */
export class Details {
  readonly store: ComponentStore;
  /** The slots that became urgent in the last `update`. */
  readonly newlyUrgent = new IntList();
  readonly #oneShotStores: readonly ComponentStore[];
  #watchers: readonly Watcher[] | undefined;
  readonly #written = new IntList();
  #urgentUntil = new Float64Array(0);

  constructor(game: AnyGame, storage: Storage) {
    this.store = storage.storeOf(Detail);
    this.#oneShotStores = game.components.map((type) => storage.storeOf(type))
      .filter(({ layout }) => layout.oneShots.length > 0);
  }

  /** Infinity for one that is never too small. */
  sizeOf(slot: number): number {
    const size = this.store.members.has(slot) ? this.store.columns.numbers[SIZE][slot] : 0;
    return size > 0 ? size : Infinity;
  }

  importanceOf(slot: number): number {
    const importance = this.store.members.has(slot) ? this.store.columns.numbers[IMPORTANCE][slot] : 1;
    return importance > LEAST_IMPORTANCE ? importance : LEAST_IMPORTANCE;
  }

  /** Whether it has lately jumped or had a one-shot. A slow chain would miss those. */
  isUrgent(slot: number, tick: number): boolean {
    return slot < this.#urgentUntil.length && tick <= this.#urgentUntil[slot];
  }

  /** Call it on each tick on which any viewer is paced. */
  update({ tick, snapped }: Ecs): void {
    const written = this.#written;
    this.newlyUrgent.length = 0;
    for (const entity of snapped) this.#urge(slotOf(entity), tick);
    (this.#watchers ??= this.#oneShotStores.map((store) => store.watch())).forEach((watcher, index) => {
      const { members, columns, layout } = this.#oneShotStores[index];
      written.length = 0;
      watcher.drainInto(written);
      for (let i = 0; i < written.length; i++) {
        const slot = written.items[i];
        const fires = members.has(slot) &&
          layout.oneShots.some(({ place }) => (place.load(columns, slot) as []).length > 0);
        if (fires) this.#urge(slot, tick);
      }
    });
  }

  #urge(slot: number, tick: number): void {
    if (!this.isUrgent(slot, tick)) this.newlyUrgent.push(slot);
    (this.#urgentUntil = grown(this.#urgentUntil, slot + 1))[slot] = tick + URGENT_TICKS;
  }
}
