import { grown } from "./arrays.ts";
import { sameValue } from "./values.ts";

/**
 * The values of many rows, a column per number. Every number is a double: that is exact for all types, lets a value
 * out of range be reported instead of wrapping in silence, and keeps each loop over columns monomorphic.
 */
export class Columns {
  readonly numbers: Float64Array<ArrayBuffer>[];
  readonly objects: unknown[][];
  #capacity = 0;

  constructor(layout: { readonly numberCount: number; readonly objectCount: number }, capacity = 1) {
    this.numbers = Array.from({ length: layout.numberCount }, () => new Float64Array(0));
    this.objects = Array.from({ length: layout.objectCount }, () => []);
    this.reserve(capacity);
  }

  /** Makes room for `rows`. Returns whether that replaced the arrays. */
  reserve(rows: number): boolean {
    if (rows <= this.#capacity) return false;
    this.#capacity = Math.max(rows, this.#capacity * 2);
    for (let i = 0; i < this.numbers.length; i++) this.numbers[i] = grown(this.numbers[i], this.#capacity);
    for (const column of this.objects) while (column.length < this.#capacity) column.push(undefined);
    return true;
  }

  copyRow(row: number, source: Columns, sourceRow: number): void {
    for (let i = 0; i < this.numbers.length; i++) this.numbers[i][row] = source.numbers[i][sourceRow];
    for (let i = 0; i < this.objects.length; i++) this.objects[i][row] = source.objects[i][sourceRow];
  }

  sameRow(row: number, other: Columns, otherRow: number): boolean {
    return this.numbers.every((column, i) => Object.is(column[row], other.numbers[i][otherRow])) &&
      this.objects.every((column, i) => sameValue(column[row], other.objects[i][otherRow]));
  }

  /** Every cell of one row, to compare with another. */
  rowAt(row: number): unknown[] {
    return [...this.numbers, ...this.objects].map((column) => column[row]);
  }
}
