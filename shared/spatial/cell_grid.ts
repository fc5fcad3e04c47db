import { grown, IntList } from "../../base/arrays.ts";
import type { ComponentStore, Watcher } from "../ecs/component_store.ts";
import type { PositionColumns } from "../position_field.ts";

/** Cells are named within this many of the origin. Whatever is farther out shares the cells at the edge. */
const REACH = 2 ** 25;

/** One world's entities by the square of ground that each stands on. It catches up with writes when it is asked. */
export class CellGrid {
  readonly #store: ComponentStore;
  readonly #position: PositionColumns;
  readonly #cellSize: number;
  readonly #watcher: Watcher;
  readonly #cells = new Map<number, Set<number>>();
  /** By slot: its cell's key, or 0. */
  #keys = new Float64Array(0);
  readonly #written = new IntList();

  constructor(store: ComponentStore, position: PositionColumns, cellSize: number) {
    [this.#store, this.#position, this.#cellSize, this.#watcher] = [store, position, cellSize, store.watch()];
  }

  /** How many cells a rectangle of ground touches. */
  countCells(minX: number, minZ: number, maxX: number, maxZ: number): number {
    return (this.#cellOf(maxX) - this.#cellOf(minX) + 1) * (this.#cellOf(maxZ) - this.#cellOf(minZ) + 1);
  }

  /** Visits the slots in those cells, in no fixed order. */
  visit(minX: number, minZ: number, maxX: number, maxZ: number, visit: (slot: number) => void): void {
    this.#catchUp();
    for (let x = this.#cellOf(minX), lastX = this.#cellOf(maxX); x <= lastX; x++) {
      for (let z = this.#cellOf(minZ), lastZ = this.#cellOf(maxZ); z <= lastZ; z++) {
        this.#cells.get(keyOf(x, z))?.forEach(visit);
      }
    }
  }

  #catchUp(): void {
    const written = this.#written, cells = this.#cells, { members, numbers } = this.#store;
    const [xs, zs] = [numbers[this.#position.x], numbers[this.#position.z]];
    written.length = 0;
    this.#watcher.drainInto(written);
    for (let i = 0; i < written.length; i++) {
      const slot = written.items[i], keys = this.#keys = grown(this.#keys, slot + 1), before = keys[slot];
      const key = members.has(slot) ? keyOf(this.#cellOf(xs[slot]), this.#cellOf(zs[slot])) || 0 : 0;
      if (key === before) continue;
      if (cells.get(before)?.delete(slot) && cells.get(before)!.size === 0) cells.delete(before);
      if (key !== 0) cells.set(key, (cells.get(key) ?? new Set<number>()).add(slot));
      keys[slot] = key;
    }
  }

  #cellOf(coordinate: number): number {
    return Math.min(Math.max(Math.floor(coordinate / this.#cellSize), 1 - REACH), REACH - 1);
  }
}

/** Never 0, and NaN for a position that is. */
function keyOf(x: number, z: number): number {
  return (x + REACH) * 2 * REACH + z + REACH;
}
