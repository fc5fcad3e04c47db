import assert from "node:assert/strict";
import { test } from "node:test";
import { IntList } from "../../../base/arrays.ts";
import { ColumnReader, ColumnWriter } from "../../../sim/regions/columns.ts";

test("ghosts' columns come back exactly, in as few bytes as their kind allows", () => {
  const cases: [values: number[], bytes: number][] = [
    [[], 1],
    [[0.1, 0.1, 0.1], 9],
    [[NaN, NaN], 9],
    [[1, -2, 2 ** 31 - 1], 13],
    [[0, -0, 0], 25],
    [[1, 2 ** 31], 17],
    [[Infinity, NaN, 5e-324], 25],
    [Array.from({ length: 1000 }, (_, i) => i / 3), 8001],
    [[7], 9],
  ];
  const writer = new ColumnWriter();
  for (const [values] of cases) {
    const slots = new IntList();
    values.forEach((_, i) => slots.push(2 * i + 1));
    writer.write(Float64Array.from(values.flatMap((value) => [99, value])), slots);
  }
  const bytes = writer.take(), reader = new ColumnReader(bytes);
  assert.equal(bytes.length, cases.reduce((sum, [, count]) => sum + count, 0));
  for (const [values] of cases) assert.deepEqual([...reader.read(values.length).subarray(0, values.length)], values);
  assert.equal(writer.take().length, 0);
});
