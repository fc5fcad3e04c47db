import { grown, IntList } from "../../../base/arrays.ts";

const CELL_SIZE = 32;
/** Cell coordinates wrap at this many bits. Far cells then share a list, which costs time but never exactness. */
const CELL_BITS = 15;
const CELL_MASK = (1 << CELL_BITS) - 1;
const NONE = -1;
/** An entity that moves farther in one tick has jumped. It is checked by itself, and does not count in `longestStep`. */
const MAX_STEP = 2;

function cellAt(column: number, row: number): number {
  return (column & CELL_MASK) << CELL_BITS | (row & CELL_MASK);
}

/** Finds entities by where they are on the ground. It is told only of moves, so what stands still costs nothing. */
export class SpatialIndex {
  /** x, y and z from `3 * slot`. NaN for a slot that is not in the index. */
  positions: Float64Array<ArrayBuffer> = new Float64Array(0);
  /** Slots that had no position before. Like the next two, it covers the time since `forgetMoves`. */
  readonly appeared = new IntList();
  /** Slots that jumped, or lost their position. */
  readonly jumped = new IntList();
  #longestStepSquared = 0;

  // Each cell is a doubly linked list of slots.
  readonly #firstInCell = new Map<number, number>();
  #cells = new Int32Array(0);
  #next = new Int32Array(0);
  #previous = new Int32Array(0);

  /** The farthest that any other slot has moved. Place each at most once in that time. */
  get longestStep(): number {
    return Math.sqrt(this.#longestStepSquared);
  }

  /** The position must be finite. */
  place(slot: number, x: number, y: number, z: number): void {
    if (slot >= this.#cells.length) this.#grow(slot + 1);
    const { positions } = this;
    const at = 3 * slot;
    const dx = x - positions[at], dy = y - positions[at + 1], dz = z - positions[at + 2];
    const stepSquared = dx * dx + dy * dy + dz * dz;
    if (this.#cells[slot] === NONE) this.appeared.push(slot);
    else if (stepSquared > MAX_STEP * MAX_STEP) this.jumped.push(slot);
    else if (stepSquared > this.#longestStepSquared) this.#longestStepSquared = stepSquared;
    positions[at] = x;
    positions[at + 1] = y;
    positions[at + 2] = z;

    const cell = cellAt(Math.floor(x / CELL_SIZE), Math.floor(z / CELL_SIZE));
    if (cell === this.#cells[slot]) return;
    if (this.#cells[slot] !== NONE) this.#unlink(slot);
    this.#link(slot, cell);
  }

  has(slot: number): boolean {
    return slot < this.#cells.length && this.#cells[slot] !== NONE;
  }

  /** For an entity that has lost its position. */
  remove(slot: number): void {
    if (this.has(slot)) this.jumped.push(slot);
    this.forget(slot);
  }

  /** For an entity that is gone, and that no range holds any more. */
  forget(slot: number): void {
    if (!this.has(slot)) return;
    this.#unlink(slot);
    this.positions[3 * slot] = NaN;
  }

  forgetMoves(): void {
    this.appeared.length = this.jumped.length = 0;
    this.#longestStepSquared = 0;
  }

  /** Appends every slot within `reach` of a point on the ground, once, and some beyond. */
  collect(x: number, z: number, reach: number, found: IntList): void {
    const firstColumn = Math.floor((x - reach) / CELL_SIZE);
    const firstRow = Math.floor((z - reach) / CELL_SIZE);
    const columns = Math.floor((x + reach) / CELL_SIZE) - firstColumn + 1;
    const rows = Math.floor((z + reach) / CELL_SIZE) - firstRow + 1;
    if (columns * rows >= this.#firstInCell.size) {
      for (const first of this.#firstInCell.values()) this.#appendCell(first, found);
      return;
    }
    for (let column = 0; column < columns; column++) {
      // Only the rows that the circle touches in this column, and a little more for rounding.
      const across = Math.max(0, Math.abs((firstColumn + column + 0.5) * CELL_SIZE - x) - CELL_SIZE / 2 - 1);
      const along = Math.sqrt(Math.max(0, reach * reach - across * across));
      const endRow = Math.floor((z + along) / CELL_SIZE) - firstRow + 1;
      for (let row = Math.floor((z - along) / CELL_SIZE) - firstRow; row < endRow; row++) {
        this.#appendCell(
          this.#firstInCell.get(cellAt((firstColumn | 0) + column, (firstRow | 0) + row)) ?? NONE,
          found,
        );
      }
    }
  }

  #appendCell(first: number, found: IntList): void {
    for (let slot = first; slot !== NONE; slot = this.#next[slot]) found.push(slot);
  }

  #link(slot: number, cell: number): void {
    const first = this.#firstInCell.get(cell) ?? NONE;
    if (first !== NONE) this.#previous[first] = slot;
    this.#next[slot] = first;
    this.#previous[slot] = NONE;
    this.#cells[slot] = cell;
    this.#firstInCell.set(cell, slot);
  }

  #unlink(slot: number): void {
    const next = this.#next[slot];
    const previous = this.#previous[slot];
    if (next !== NONE) this.#previous[next] = previous;
    if (previous !== NONE) this.#next[previous] = next;
    else if (next !== NONE) this.#firstInCell.set(this.#cells[slot], next);
    else this.#firstInCell.delete(this.#cells[slot]);
    this.#cells[slot] = NONE;
  }

  #grow(slots: number): void {
    this.#cells = grown(this.#cells, slots, NONE);
    this.#next = grown(this.#next, this.#cells.length);
    this.#previous = grown(this.#previous, this.#cells.length);
    this.positions = grown(this.positions, 3 * this.#cells.length, NaN);
  }
}
