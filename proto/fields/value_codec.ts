import type { BitReader, BitWriter } from "../bit_stream.ts";
import { describeValue } from "./field.ts";
import { Columns, type Layout } from "./layout.ts";
import { Section } from "./section.ts";

function refuse(path: string, value: unknown): never {
  throw new RangeError(`${path} cannot carry ${describeValue(value)}`);
}

/** Writes and reads one whole value of a layout, with no baseline: an input, for example. */
export class ValueCodec {
  readonly #layout: Layout;
  readonly #section: Section;
  readonly #columns: Columns;
  readonly #integers: Int32Array;

  constructor(layout: Layout) {
    this.#layout = layout;
    this.#section = new Section(layout.fields);
    this.#columns = new Columns(layout);
    this.#integers = new Int32Array(this.#section.lanes.length);
  }

  /** Throws a `RangeError` for a value that its field cannot carry. */
  write(writer: BitWriter, values: Readonly<Record<string, unknown>>): void {
    const { lanes, bytesFields } = this.#section;
    this.#layout.root.store(this.#columns, 0, values);
    this.#section.quantize(this.#columns, 0, this.#integers, 0, 1, refuse);
    lanes.forEach((lane, index) => lane.write(writer, this.#integers[index]));
    for (const field of bytesFields) field.write(writer, field.toBytes(field.place.load(this.#columns, 0), refuse));
  }

  /** Every number in the result is within its field's range, whatever was sent. */
  read(reader: BitReader): Record<string, unknown> {
    const { lanes, bytesFields } = this.#section;
    lanes.forEach((lane, index) => this.#integers[index] = lane.read(reader));
    this.#section.dequantize(this.#integers, 0, 1, this.#columns, 0);
    for (const field of bytesFields) field.place.store(this.#columns, 0, field.fromBytes(field.read(reader)));
    return this.#layout.root.load(this.#columns, 0);
  }
}
