import { grown } from "../../../base/arrays.ts";
import { mix } from "../../../base/hash.ts";

/** Offsets into one range's numbers. `REACH` is how far it can know of anything. */
export const Centre = { X: 0, Y: 1, Z: 2, RADIUS: 3, REACH: 4, STRIDE: 5 } as const;
const { X, Y, Z, RADIUS, REACH, STRIDE } = Centre;
const NONE = -1;

/** Where every viewer of a world looks from, in one array, so that finding those near a point follows no pointer. */
export class Centres<Owner> {
  numbers: Float64Array<ArrayBuffer> = new Float64Array(0);
  readonly #owners: (Owner | undefined)[] = [];
  readonly #free: number[] = [];
  // A hash table of cells as wide as the longest reach. It is built when first needed after `noteMoves`.
  #cellSize = 0;
  #firstInBucket = new Int32Array(0);
  #next = new Int32Array(0);
  #cells = new Int32Array(0);

  /** Returns where its numbers start. It has no centre yet. */
  add(owner: Owner): number {
    const index = this.#free.pop() ?? this.#owners.length;
    this.#owners[index] = owner;
    this.numbers = grown(this.numbers, (index + 1) * STRIDE, NaN);
    this.numbers[index * STRIDE + RADIUS] = 0;
    return index * STRIDE;
  }

  remove(at: number): void {
    this.numbers[at + X] = NaN;
    this.#owners[at / STRIDE] = undefined;
    this.#free.push(at / STRIDE);
  }

  noteMoves(): void {
    this.#cellSize = 0;
  }

  /** Puts those that reach the point at `at` in `positions` at the start of `found`, and returns how many. */
  near(positions: Float64Array, at: number, found: Owner[]): number {
    if (this.#cellSize === 0) this.#fillCells();
    const { numbers } = this;
    const x = positions[at], y = positions[at + 1], z = positions[at + 2];
    const column = Math.floor(x / this.#cellSize) | 0, row = Math.floor(z / this.#cellSize) | 0;
    let count = 0;
    for (let around = 0; around < 9; around++) {
      const cell = cellAt(column + around % 3 - 1, row + (around / 3 | 0) - 1);
      let index = this.#firstInBucket[cell & (this.#firstInBucket.length - 1)];
      for (; index !== NONE; index = this.#next[index]) {
        const from = index * STRIDE;
        const dx = x - numbers[from + X], dy = y - numbers[from + Y], dz = z - numbers[from + Z];
        const reaches = dx * dx + dy * dy + dz * dz <= numbers[from + REACH] * numbers[from + REACH];
        if (reaches && this.#cells[index] === cell) found[count++] = this.#owners[index]!;
      }
    }
    return count;
  }

  #fillCells(): void {
    const { numbers } = this, count = this.#owners.length;
    let size = 1;
    for (let index = 0; index < count; index++) {
      if (numbers[index * STRIDE + REACH] >= size) size = (numbers[index * STRIDE + REACH] | 0) + 1;
    }
    this.#cellSize = size;
    const first = (this.#firstInBucket = grown(this.#firstInBucket, 2 << (31 - Math.clz32(count | 1)))).fill(NONE);
    const next = this.#next = grown(this.#next, count), cells = this.#cells = grown(this.#cells, count);
    for (let index = 0; index < count; index++) {
      if (Number.isNaN(numbers[index * STRIDE + X])) continue;
      cells[index] = cellAt(
        Math.floor(numbers[index * STRIDE + X] / size) | 0,
        Math.floor(numbers[index * STRIDE + Z] / size) | 0,
      );
      next[index] = first[cells[index] & (first.length - 1)];
      first[cells[index] & (first.length - 1)] = index;
    }
  }
}

/** Cells that are near each other never have the same number. */
function cellAt(column: number, row: number): number {
  return mix(0, column << 16 | (row & 0xffff));
}
