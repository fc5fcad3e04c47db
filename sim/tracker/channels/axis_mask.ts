import { Columns } from "../../../base/columns.ts";
import type { ComponentSchema } from "../../../proto/schema.ts";

/** Takes what a component declares unsent, such as a vector's axis, out of the exact values that are sent of it. */
export class AxisMask {
  readonly #unsentColumns: readonly number[];
  /** Row 0 is the result, and row 1 has the defaults. */
  readonly #rows: Columns;

  constructor({ layout, unsentColumns }: ComponentSchema) {
    this.#unsentColumns = unsentColumns;
    this.#rows = new Columns(layout, 2);
    layout.root.store(this.#rows, 1, layout.defaults);
  }

  /** Returns columns whose row 0 is that row, with defaults for what is unsent. They are good until the next call. */
  apply(columns: Columns, row: number): Columns {
    const { numbers } = this.#rows;
    this.#rows.copyRow(0, columns, row);
    for (const column of this.#unsentColumns) numbers[column][0] = numbers[column][1];
    return this.#rows;
  }
}
