import { grown } from "../../proto/arrays.ts";

/** Offsets into one range's numbers. `REACH` is how far it can know of anything. */
export const Centre = { X: 0, Y: 1, Z: 2, RADIUS: 3, REACH: 4, STRIDE: 5 } as const;
const { X, Y, Z, RADIUS, REACH, STRIDE } = Centre;

/** Where every viewer of a world looks from, in one array, so that finding those near a point follows no pointer. */
export class Centres<Owner> {
  numbers: Float64Array<ArrayBuffer> = new Float64Array(0);
  readonly #owners: (Owner | undefined)[] = [];
  readonly #free: number[] = [];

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

  /** Puts those that reach the point at `at` in `positions` at the start of `found`, and returns how many. */
  near(positions: Float64Array, at: number, found: Owner[]): number {
    const { numbers } = this;
    const x = positions[at], y = positions[at + 1], z = positions[at + 2];
    let count = 0;
    for (let index = 0, from = 0, end = this.#owners.length; index < end; index++, from += STRIDE) {
      const dx = x - numbers[from + X], dy = y - numbers[from + Y], dz = z - numbers[from + Z];
      if (dx * dx + dy * dy + dz * dz <= numbers[from + REACH] * numbers[from + REACH]) {
        found[count++] = this.#owners[index]!;
      }
    }
    return count;
  }
}
