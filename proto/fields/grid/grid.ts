import { describeValue } from "../../../base/values.ts";
import type { CellCodec, Cells } from "./cell_codec.ts";

/** A cell's place: x and y, and in 3D z. Each is a whole number from 0. */
export type GridIndex = [x: number, y: number] | [x: number, y: number, z: number];

/** A grid field's value. Each method throws a `RangeError` for a place or a value that does not fit. */
export interface Grid<At extends GridIndex = GridIndex> {
  readonly size: Readonly<At>;
  /** All of them, to read: x counts up first, then y, then z. Ask again after a change. */
  readonly cells: ArrayLike<number> & Iterable<number>;
  get(...at: At): number;
  set(...atAndValue: [...At, value: number]): void;
  /** Sets every cell: to one value, or from a list in the order of `cells`. */
  fill(values: number | ArrayLike<number>): void;
  copy(): Grid<At>;
}

/** What the grids of one field share. */
export interface GridShape {
  readonly size: Readonly<GridIndex>;
  readonly codec: CellCodec;
  /** Its result is kept, so the cells must not change afterwards. */
  encode(cells: Cells): Uint8Array;
}

const packedTexts = new WeakMap<Uint8Array, string>();
/** The engine compares values by their own keys, and that must not take a visit to every cell. */
const PACKED = {
  enumerable: true,
  get(this: CopyOnWriteGrid): string {
    const bytes = this.toBytes();
    if (!packedTexts.has(bytes)) packedTexts.set(bytes, bytes.join());
    return packedTexts.get(bytes)!;
  },
};

/** The engine copies a value for each tick that it may go back to, so copies share their cells until one is changed. */
export class CopyOnWriteGrid implements Grid {
  readonly #shape: GridShape;
  #cells: Cells;
  #isShared = true;

  constructor(shape: GridShape, cells: Cells) {
    this.#shape = shape;
    this.#cells = cells;
    Object.defineProperty(this, "packed", PACKED);
  }

  get size(): Readonly<GridIndex> {
    return this.#shape.size;
  }

  get cells(): Cells {
    return this.#cells;
  }

  get(x: number, y: number, z = 0): number {
    return this.#cells[this.#indexOf(x, y, z)];
  }

  set(x: number, y: number, third: number, fourth?: number): void {
    const isFlat = this.#shape.size.length === 2;
    const index = this.#indexOf(x, y, isFlat ? 0 : third), value = this.#checked(isFlat ? third : fourth);
    if (this.#cells[index] === value) return;
    if (this.#isShared) [this.#cells, this.#isShared] = [this.#cells.slice(), false];
    this.#cells[index] = value;
  }

  fill(values: number | ArrayLike<number>): void {
    const cells = this.#shape.codec.create();
    if (typeof values === "number") cells.fill(this.#checked(values));
    else if (values?.length !== cells.length) {
      throw new RangeError(`The grid has ${cells.length} cells, and cannot be filled from ${describeValue(values)}`);
    } else for (let i = 0; i < cells.length; i++) cells[i] = this.#checked(values[i]);
    [this.#cells, this.#isShared] = [cells, false];
  }

  copy(): CopyOnWriteGrid {
    this.#isShared = true;
    return new CopyOnWriteGrid(this.#shape, this.#cells);
  }

  toBytes(): Uint8Array {
    this.#isShared = true;
    return this.#shape.encode(this.#cells);
  }

  /** For logs and the inspector. */
  toJSON(): string {
    return `a grid of ${this.size.join(" × ")}, in ${this.toBytes().length} bytes`;
  }

  hasShape(shape: GridShape): boolean {
    return this.#shape === shape;
  }

  #indexOf(x: number, y: number, z: number): number {
    const { size } = this.#shape, width = size[0], height = size[1];
    if (isBelow(x, width) && isBelow(y, height) && isBelow(z, size[2] ?? 1)) return x + width * (y + height * z);
    throw new RangeError(`A grid of ${size.join(" × ")} has no cell ${[x, y, z].slice(0, size.length).join(", ")}`);
  }

  #checked(value: unknown): number {
    const { max } = this.#shape.codec;
    if (isBelow(value as number, max + 1)) return value as number;
    throw new RangeError(`A cell must be a whole number from 0 to ${max}, not ${describeValue(value)}`);
  }
}

function isBelow(value: number, limit: number): boolean {
  return Number.isInteger(value) && value >= 0 && value < limit;
}
