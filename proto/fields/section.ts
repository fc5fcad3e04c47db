import type { IntList } from "../../base/arrays.ts";
import type { Columns } from "../../base/columns.ts";
import type { BitReader, BitWriter } from "../bit_stream.ts";
import { BytesField } from "./bytes_field.ts";
import { ChangeMask } from "./change_mask.ts";
import { copyRawDouble, RAW_DOUBLE } from "./exact.ts";
import type { FaultReporter } from "./fault.ts";
import type { Quantizer } from "./lane.ts";
import { LaneField } from "./lane_field.ts";
import type { PlacedField } from "./layout.ts";
import { columnOf, LanesPlace, type NumberPlace, RecordPlace } from "./place.ts";

/** So few that their records stay in the nearest cache from one lane to the next. */
const ROWS_AT_ONCE = 128;

/** A lane that is a column, rounded. Most are, and they need no call into their type. */
interface ColumnLane {
  readonly path: string;
  readonly column: number;
  readonly lane: number;
  readonly quantizer: Quantizer;
}

/** A field, and the index of its first lane in the section. */
interface LaneRun {
  readonly field: LaneField;
  readonly firstLane: number;
}

/** Fields that travel together, flattened to integer lanes and byte strings: a component's share for one audience. */
export class Section {
  readonly lanes: Quantizer[] = [];
  /** For each lane, that of its field. */
  readonly lanePaths: string[] = [];
  readonly bytesFields: BytesField[] = [];
  readonly changeMask = new ChangeMask();
  /** Whether `vet` has anything to do. */
  readonly needsVetting: boolean;
  readonly refersToEntities: boolean;
  readonly #runs: LaneRun[] = [];
  readonly #columnLanes: ColumnLane[] = [];
  /** Fields whose lanes their type computes from the stored value. */
  readonly #computed: LaneRun[] = [];
  /** For each column lane: its scale and limits. Dequantizing from these is quicker than asking its quantizer. */
  readonly #rounding: Float64Array;

  constructor(readonly fields: readonly PlacedField[]) {
    for (const { field, type, place, changeGroup } of fields) {
      if ("lanes" in type) this.#addLanes(new LaneField(place, type, field), changeGroup);
      else this.bytesFields.push(new BytesField(place, type, field.default));
    }
    this.needsVetting = this.#runs.some(({ field }) => field.needsVetting);
    this.refersToEntities = this.bytesFields.some(({ type }) => type.mapEntities !== undefined);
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
    for (let start = 0; start < rows.length; start += ROWS_AT_ONCE) {
      for (let i = 0; i < this.#columnLanes.length; i++) {
        const lane = this.#columnLanes[i], values = columns.numbers[lane.column];
        quantizeColumn(lane, values, rows, start, integers, records, offset + lane.lane * stride, recordLength, report);
      }
    }
    if (this.#computed.length === 0) return;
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
    for (let i = 0; i < this.#computed.length; i++) {
      const { field, firstLane } = this.#computed[i];
      const fieldAt = at + firstLane * stride;
      if (field.type === RAW_DOUBLE) {
        copyRawDouble(columns.numbers[(field.place as NumberPlace).column], row, integers, fieldAt, stride);
      } else field.quantize(field.place.load(columns, row), integers, fieldAt, stride, report);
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
    for (let i = 0; i < this.#computed.length; i++) {
      const { field, firstLane } = this.#computed[i];
      field.place.store(columns, row, field.dequantize(integers, at + firstLane * stride, stride));
    }
  }

  /** See `LaneField.vet`. */
  vet(integers: Int32Array, at: number, sentAt: number, stride: number, report: FaultReporter): void {
    for (const { field, firstLane } of this.#runs) {
      const offset = firstLane * stride;
      if (field.needsVetting) field.vet(integers, at + offset, sentAt < 0 ? -1 : sentAt + offset, stride, report);
    }
  }

  /** Writes every lane, with no baseline. */
  writeLanes(writer: BitWriter, integers: Int32Array, at: number, stride: number): void {
    for (const { field, firstLane } of this.#runs) field.write(writer, integers, at + firstLane * stride, stride);
  }

  readLanes(reader: BitReader, integers: Int32Array, at: number, stride: number): void {
    for (const { field, firstLane } of this.#runs) field.read(reader, integers, at + firstLane * stride, stride);
  }

  #addLanes(field: LaneField, changeGroup: string | undefined): void {
    const { place, type, mapping: { names }, quantizers } = field;
    const run = { field, firstLane: this.lanes.length };
    this.#runs.push(run);
    this.lanes.push(...quantizers);
    this.lanePaths.push(...quantizers.map(() => place.path));
    this.changeMask.add(field, changeGroup);

    // A variant's type may differ from the one that the value is stored as.
    const storedAsLanes = type.toLanes === (place instanceof LanesPlace ? place.type.toLanes : undefined);
    const columns = names.map((name) => columnOf(place, name));
    if (!storedAsLanes || columns.includes(undefined)) return void this.#computed.push(run);
    quantizers.forEach((quantizer, index) => {
      const { path } = place instanceof RecordPlace ? place.part(names[index])! : place;
      this.#columnLanes.push({ path, column: columns[index]!, lane: run.firstLane + index, quantizer });
    });
  }
}

function quantizeColumn(
  { path, quantizer }: ColumnLane,
  values: Float64Array,
  { items: rows, length }: IntList,
  start: number,
  integers: Int32Array,
  { items: records }: IntList,
  offset: number,
  recordLength: number,
  report: FaultReporter,
): void {
  const { scale, wrapShift } = quantizer;
  const lowest = wrapShift === 0 ? quantizer.lowest : -Number.MAX_VALUE;
  const highest = wrapShift === 0 ? quantizer.highest : Number.MAX_VALUE;
  for (let i = start, end = Math.min(length, start + ROWS_AT_ONCE); i < end; i++) {
    const steps = Math.floor(values[rows[i]] * scale + 0.5);
    const at = offset + records[i] * recordLength;
    if (steps >= lowest && steps <= highest) integers[at] = (steps << wrapShift) >> wrapShift;
    else {
      report(path, values[rows[i]]);
      integers[at] = quantizer.quantize(values[rows[i]]);
    }
  }
}
