import type { IntList } from "../arrays.ts";
import type { BitReader, BitWriter } from "../bit_stream.ts";
import { MalformedError } from "../malformed.ts";
import { type BytesType, describeValue, type LaneType } from "./field.ts";
import { Quantizer } from "./lane.ts";
import { type Columns, LanesPlace, NumberPlace, type Place, type PlacedField, RecordPlace } from "./layout.ts";

/** Told of a value that its field cannot carry. The nearest that it can carry is sent instead. */
export type FaultReporter = (path: string, value: unknown) => void;

/** A lane that is a column, rounded. Most are, and they need no call into their type. */
interface ColumnLane {
  readonly path: string;
  readonly column: number;
  readonly lane: number;
  readonly quantizer: Quantizer;
}

/** A field whose lanes its type computes from the stored value. */
interface ComputedField {
  readonly place: Place;
  readonly type: LaneType<unknown>;
  readonly firstLane: number;
  readonly scratch: Float64Array;
}

/** A field that travels as bytes. */
export class BytesField {
  readonly #type: BytesType<unknown>;
  readonly #defaultBytes: Uint8Array;

  constructor(readonly place: Place, type: BytesType<unknown>, defaultValue: unknown) {
    this.#type = type;
    this.#defaultBytes = type.toBytes(defaultValue);
    if (this.#defaultBytes.length > type.maxBytes) throw badDefault(place.path, defaultValue);
  }

  toBytes(value: unknown, report: FaultReporter): Uint8Array {
    const type = this.#type;
    try {
      const bytes = type.toBytes(this.place.accept(value));
      if (bytes.length <= type.maxBytes) return bytes;
    } catch {
      report(this.place.path, value);
      return this.#defaultBytes;
    }
    report(this.place.path, value);
    const shortened = type.shorten && type.toBytes(type.shorten(value));
    return shortened && shortened.length <= type.maxBytes ? shortened : this.#defaultBytes;
  }

  fromBytes(bytes: Uint8Array): unknown {
    try {
      return this.#type.fromBytes(bytes);
    } catch (cause) {
      throw new MalformedError(`${this.place.path} is not a valid ${this.#type.name}`, { cause });
    }
  }

  write(writer: BitWriter, bytes: Uint8Array): void {
    writer.writeGolomb(bytes.length, 2);
    writer.writeBytes(bytes);
  }

  /** The result shares no memory with the reader. */
  read(reader: BitReader): Uint8Array {
    const length = reader.readGolomb(2);
    if (length > this.#type.maxBytes) {
      throw new MalformedError(`${this.place.path} has ${length} bytes; its limit is ${this.#type.maxBytes}`);
    }
    return new Uint8Array(reader.readBytes(length));
  }
}

/** Fields that travel together, flattened to integer lanes and byte strings: a component's share for one audience. */
export class Section {
  readonly lanes: Quantizer[] = [];
  readonly bytesFields: BytesField[] = [];
  readonly #columnLanes: ColumnLane[] = [];
  readonly #computedFields: ComputedField[] = [];
  /** For each column lane: its scale and limits. Dequantizing from these is quicker than asking its quantizer. */
  readonly #rounding: Float64Array;

  constructor(readonly fields: readonly PlacedField[]) {
    for (const { field, place } of fields) {
      if ("lanes" in field.type) this.#addLanes(place, field.type, field.default);
      else this.bytesFields.push(new BytesField(place, field.type, field.default));
    }
    this.#rounding = Float64Array.from(
      this.#columnLanes.flatMap(({ quantizer }) => [quantizer.scale, quantizer.lowest, quantizer.highest]),
    );
  }

  /** Rounds one row of `columns` into `integers`: the first lane at `at`, and one every `stride` after it. */
  quantize(
    columns: Columns,
    row: number,
    integers: Int32Array,
    at: number,
    stride: number,
    report: FaultReporter,
  ): void {
    for (const { path, column, lane, quantizer } of this.#columnLanes) {
      const value = columns.numbers[column][row];
      if (!quantizer.holds(value)) report(path, value);
      integers[at + lane * stride] = quantizer.quantize(value);
    }
    this.#computeLanes(columns, row, integers, at, stride, report);
  }

  /**
   * `quantize` for many rows. Each goes to the record in `integers` that `records` numbers, from `offset` within it.
   * It takes a lane at a time, so that the loop has nothing to look up.
   */
  quantizeMany(
    columns: Columns,
    rows: IntList,
    integers: Int32Array,
    records: IntList,
    offset: number,
    stride: number,
    report: FaultReporter,
  ): void {
    const recordLength = this.lanes.length * stride;
    for (const lane of this.#columnLanes) {
      const values = columns.numbers[lane.column];
      quantizeColumn(lane, values, rows, integers, records, offset + lane.lane * stride, recordLength, report);
    }
    if (this.#computedFields.length === 0) return;
    for (let i = 0; i < rows.length; i++) {
      this.#computeLanes(columns, rows.items[i], integers, offset + records.items[i] * recordLength, stride, report);
    }
  }

  #computeLanes(
    columns: Columns,
    row: number,
    integers: Int32Array,
    at: number,
    stride: number,
    report: FaultReporter,
  ): void {
    for (let i = 0; i < this.#computedFields.length; i++) {
      const { place, type, firstLane, scratch } = this.#computedFields[i];
      const value = place.load(columns, row);
      type.toLanes!(value, scratch);
      for (let part = 0; part < scratch.length; part++) {
        const quantizer = this.lanes[firstLane + part];
        if (!quantizer.holds(scratch[part])) report(place.path, value);
        integers[at + (firstLane + part) * stride] = quantizer.quantize(scratch[part]);
      }
    }
  }

  /** The inverse of `quantize`. */
  dequantize(integers: Int32Array, at: number, stride: number, columns: Columns, row: number): void {
    const columnLanes = this.#columnLanes;
    const rounding = this.#rounding;
    for (let i = 0; i < columnLanes.length; i++) {
      const { column, lane, quantizer } = columnLanes[i];
      const steps = integers[at + lane * stride];
      const plain = steps > rounding[3 * i + 1] && steps < rounding[3 * i + 2];
      columns.numbers[column][row] = plain ? steps / rounding[3 * i] : quantizer.dequantize(steps);
    }
    for (let i = 0; i < this.#computedFields.length; i++) {
      const { place, type, firstLane, scratch } = this.#computedFields[i];
      for (let part = 0; part < scratch.length; part++) {
        scratch[part] = this.lanes[firstLane + part].dequantize(integers[at + (firstLane + part) * stride]);
      }
      place.store(columns, row, type.fromLanes!(scratch));
    }
  }

  #addLanes(place: Place, type: LaneType<unknown>, defaultValue: unknown): void {
    const names = Object.keys(type.lanes);
    const initial = new Float64Array(names.length);
    const computed = type.toLanes !== undefined && !(place instanceof LanesPlace);
    if (computed) this.#computedFields.push({ place, type, firstLane: this.lanes.length, scratch: initial });
    if (type.toLanes) type.toLanes(defaultValue, initial);
    else if (typeof defaultValue === "number") initial[0] = defaultValue;
    else initial.set(names.map((name) => (defaultValue as Record<string, number>)[name]));

    names.forEach((name, index) => {
      const quantizer = new Quantizer(type.lanes[name], initial[index]);
      if (!quantizer.holds(initial[index])) throw badDefault(place.path, defaultValue);
      if (!computed) {
        const part = place instanceof RecordPlace ? place.part(name)! : place;
        const column = part instanceof NumberPlace ? part.column : (part as LanesPlace).firstColumn + index;
        this.#columnLanes.push({
          path: part.path,
          column,
          lane: this.lanes.length,
          quantizer,
        });
      }
      this.lanes.push(quantizer);
    });
  }
}

function quantizeColumn(
  { path, quantizer }: ColumnLane,
  values: Float64Array,
  { items: rows, length }: IntList,
  integers: Int32Array,
  { items: records }: IntList,
  offset: number,
  recordLength: number,
  report: FaultReporter,
): void {
  const { scale, wrapShift } = quantizer;
  const lowest = wrapShift === 0 ? quantizer.lowest : -Number.MAX_VALUE;
  const highest = wrapShift === 0 ? quantizer.highest : Number.MAX_VALUE;
  for (let i = 0; i < length; i++) {
    const steps = Math.floor(values[rows[i]] * scale + 0.5);
    const at = offset + records[i] * recordLength;
    if (steps >= lowest && steps <= highest) integers[at] = (steps << wrapShift) >> wrapShift;
    else {
      report(path, values[rows[i]]);
      integers[at] = quantizer.quantize(values[rows[i]]);
    }
  }
}

function badDefault(path: string, value: unknown): TypeError {
  return new TypeError(`Cannot declare ${path}: its default, ${describeValue(value)}, is outside what it can carry`);
}
