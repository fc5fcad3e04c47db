import { grown } from "../arrays.ts";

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
    this.numbers.forEach((column, index) => this.numbers[index] = grown(column, this.#capacity));
    for (const column of this.objects) while (column.length < this.#capacity) column.push(undefined);
    return true;
  }

  /** Every cell of one row, to compare with another. */
  rowAt(row: number): unknown[] {
    return [...this.numbers, ...this.objects].map((column) => column[row]);
  }
}
