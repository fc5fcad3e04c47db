import type { Axis, Bounds } from "./pose.ts";

const CELL_SIZE = 8;
/** An item that covers more cells than this is not in any, and is always looked at. */
const MAX_CELLS = 256;
/** More than there are cells in a row. */
const ROW = 2 ** 20;

/** Finds the items whose bounds touch a box. */
export class BoundsGrid<Item extends { readonly bounds: Bounds }> {
  readonly #axes: readonly Axis[];
  readonly #all = new Set<Item>();
  readonly #large = new Set<Item>();
  readonly #cells = new Map<number, Set<Item>>();

  /** It is divided along the first two `axes`, and ignores any that is not listed. */
  constructor(axes: readonly Axis[]) {
    this.#axes = axes;
  }

  add(item: Item): void {
    const keys = this.#keysOf(item.bounds, MAX_CELLS);
    this.#all.add(item);
    if (keys === undefined) this.#large.add(item);
    for (const key of keys ?? []) this.#cells.set(key, (this.#cells.get(key) ?? new Set<Item>()).add(item));
  }

  delete(item: Item): void {
    this.#all.delete(item);
    this.#large.delete(item);
    for (const key of this.#keysOf(item.bounds, MAX_CELLS) ?? []) {
      if (this.#cells.get(key)?.delete(item) && this.#cells.get(key)!.size === 0) this.#cells.delete(key);
    }
  }

  /** Adds them to `found`. */
  find(box: Bounds, found: Set<Item>): void {
    const keys = this.#keysOf(box, this.#all.size);
    const take = (item: Item): void => {
      const { min, max } = item.bounds;
      if (this.#axes.every((axis) => min[axis] <= box.max[axis] && max[axis] >= box.min[axis])) found.add(item);
    };
    (keys ? this.#large : this.#all).forEach(take);
    for (const key of keys ?? []) this.#cells.get(key)?.forEach(take);
  }

  /** Nothing if there would be more than `most`. */
  #keysOf({ min, max }: Bounds, most: number): number[] | undefined {
    const [u, v] = this.#axes;
    const [firstU, firstV, lastU, lastV] = [min[u], min[v], max[u], max[v]].map((at) => Math.floor(at / CELL_SIZE));
    if (!((lastU - firstU + 1) * (lastV - firstV + 1) <= most)) return undefined;
    const keys: number[] = [];
    for (let i = firstU; i <= lastU; i++) for (let j = firstV; j <= lastV; j++) keys.push(i * ROW + j);
    return keys;
  }
}
