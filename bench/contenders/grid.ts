import { IntList } from "../../base/arrays.ts";
import { LEAVE_MARGIN, type Workload } from "../workload.ts";

const CELL = 16;

type GridWorld = Pick<
  Workload,
  "x" | "y" | "z" | "alive" | "despawned" | "activeCount" | "viewerCount" | "radius" | "lowest" | "span"
>;

/** The peers have no visibility of their own, so they borrow this: a counting sort into cells, read by row spans. */
export class Grid {
  /** Of the viewer last given to `look`. */
  readonly entered = new IntList();
  readonly left = new IntList();
  readonly visible: IntList[];
  readonly #workload: GridWorld;
  readonly #side: number;
  readonly #starts: Int32Array;
  readonly #cells: Int32Array;
  readonly #sorted: Int32Array;
  readonly #positions: Float64Array;
  readonly #marks: Int32Array;
  readonly #died: Uint8Array;
  #mark = 0;
  #spare = new IntList();

  constructor(workload: GridWorld) {
    const { activeCount: capacity, viewerCount, span } = workload;
    this.#workload = workload;
    this.visible = Array.from({ length: viewerCount }, () => new IntList());
    this.#side = Math.floor(span / CELL) + 1;
    this.#starts = new Int32Array(this.#side ** 2 + 2);
    this.#cells = new Int32Array(capacity);
    this.#sorted = new Int32Array(capacity);
    this.#positions = new Float64Array(3 * capacity);
    this.#marks = new Int32Array(capacity);
    this.#died = new Uint8Array(capacity);
  }

  rebuild(): void {
    const { activeCount: capacity, alive, x, y, z, despawned } = this.#workload;
    const starts = this.#starts.fill(0);
    this.#died.fill(0);
    for (const index of despawned) this.#died[index] = 1;
    for (let i = 0; i < capacity; i++) {
      if (alive[i]) starts[(this.#cells[i] = this.#cellOf(z[i]) * this.#side + this.#cellOf(x[i])) + 2]++;
    }
    for (let cell = 2; cell < starts.length; cell++) starts[cell] += starts[cell - 1];
    for (let i = 0; i < capacity; i++) {
      if (!alive[i]) continue;
      const at = starts[this.#cells[i] + 1]++;
      this.#sorted[at] = i;
      this.#positions[3 * at] = x[i];
      this.#positions[3 * at + 1] = y[i];
      this.#positions[3 * at + 2] = z[i];
    }
  }

  /** Updates one viewer's visible list. An entity that died counts as having left. */
  look(viewer: number): void {
    const { radius } = this.#workload;
    const x = this.#workload.x[viewer], y = this.#workload.y[viewer], z = this.#workload.z[viewer];
    const reach = radius + LEAVE_MARGIN;
    const marks = this.#marks, positions = this.#positions;
    const before = this.visible[viewer], now = this.#spare;
    const wasVisible = ++this.#mark, stillVisible = ++this.#mark;
    now.length = this.entered.length = this.left.length = 0;
    for (let i = 0; i < before.length; i++) if (!this.#died[before.items[i]]) marks[before.items[i]] = wasVisible;

    for (let row = this.#cellOf(z - reach); row <= this.#cellOf(z + reach); row++) {
      const end = this.#starts[row * this.#side + this.#cellOf(x + reach) + 1];
      for (let at = this.#starts[row * this.#side + this.#cellOf(x - reach)]; at < end; at++) {
        const dx = positions[3 * at] - x, dy = positions[3 * at + 1] - y, dz = positions[3 * at + 2] - z;
        const distance = dx * dx + dy * dy + dz * dz;
        if (distance > reach * reach) continue;
        const index = this.#sorted[at];
        if (marks[index] === wasVisible) marks[index] = stillVisible;
        else if (distance <= radius * radius) this.entered.push(index);
        else continue;
        now.push(index);
      }
    }
    if (now.length - this.entered.length < before.length) {
      for (let i = 0; i < before.length; i++) {
        if (marks[before.items[i]] !== stillVisible) this.left.push(before.items[i]);
      }
    }
    this.visible[viewer] = now;
    this.#spare = before;
  }

  died(index: number): boolean {
    return this.#died[index] === 1;
  }

  #cellOf(coordinate: number): number {
    return Math.max(0, Math.min(this.#side - 1, Math.floor((coordinate - this.#workload.lowest) / CELL)));
  }
}
