import { grown } from "../../base/arrays.ts";
import type { Columns } from "../../base/columns.ts";
import type { Field, Fields } from "../../proto/fields/field.ts";
import { type Lane, rangeOf } from "../../proto/fields/lane.ts";
import { LaneMapping } from "../../proto/fields/lane_mapping.ts";
import type { Layout } from "../../proto/fields/layout.ts";
import { type FieldOperations, fieldOperations } from "../../proto/fields/operations.ts";
import { columnOf, type Place } from "../../proto/fields/place.ts";

/** Some rows of some columns. */
export interface Rows {
  readonly columns: Columns;
  readonly rows: Int32Array;
}

/** A field that does not simply jump from one tick's value to the next. */
export interface SmoothedField {
  readonly key: string;
  readonly place: Place;
  readonly operations: FieldOperations<unknown>;
  readonly snapDistance: number;
  /** Set if it is just fractional columns, which can be blended with no call into its type. */
  readonly lanes: readonly SmoothedLane[] | undefined;
}

interface SmoothedLane {
  readonly column: number;
  readonly min: number;
  readonly max: number;
  /** The length of its range if it wraps, else 0. */
  readonly turn: number;
}

/** Blends many rows of one component between two ticks, each field by its own rules. */
export class Smoother {
  readonly fields: readonly SmoothedField[];
  readonly extrapolates: boolean;
  #progresses = new Float64Array(0);

  /** `declared` are the layout's fields as the game sends them. */
  constructor({ root }: Layout, declared: Fields) {
    this.fields = root.keys.map((key, index): SmoothedField => {
      const [field, place] = [declared[key], root.parts[index]];
      const { snapDistance = Infinity } = field.options;
      return { key, place, snapDistance, operations: fieldOperations(field), lanes: columnLanesOf(field, place) };
    }).filter(({ operations }) => operations.smoothing !== "clamp");
    this.extrapolates = this.fields.some(({ operations }) => operations.smoothing === "extrapolate");
  }

  /** Writes the smoothed fields of the first `count` rows of `out`, and leaves their other fields as they are. */
  blend(from: Rows, to: Rows, out: Rows, count: number, progress: number): void {
    for (const field of this.fields) {
      const { place, operations, lanes } = field;
      if (lanes) {
        const progresses = this.#progressOfEach(field, from, to, count, progress);
        for (const lane of lanes) blendColumn(lane, from, to, out, count, progresses);
        continue;
      }
      for (let i = 0; i < count; i++) {
        const [a, b] = [place.load(from.columns, from.rows[i]), place.load(to.columns, to.rows[i])];
        place.store(out.columns, out.rows[i], operations.smooth(a, b, progress));
      }
    }
  }

  #progressOfEach(field: SmoothedField, from: Rows, to: Rows, count: number, progress: number): Float64Array {
    const progresses = this.#progresses = grown(this.#progresses, count);
    const smooth = field.operations.smoothing === "extrapolate" ? progress : Math.min(progress, 1);
    if (field.snapDistance === Infinity) return progresses.fill(smooth, 0, count);
    // First the squared distances, in the same memory.
    progresses.fill(0, 0, count);
    for (const { column, turn } of field.lanes!) {
      const a = from.columns.numbers[column], b = to.columns.numbers[column];
      for (let i = 0; i < count; i++) progresses[i] += shortWay(b[to.rows[i]] - a[from.rows[i]], turn) ** 2;
    }
    const limit = field.snapDistance ** 2, held = progress < 1 ? 0 : 1;
    for (let i = 0; i < count; i++) progresses[i] = progresses[i] > limit ? held : smooth;
    return progresses;
  }
}

function shortWay(difference: number, turn: number): number {
  return turn === 0 ? difference : difference - Math.round(difference / turn) * turn;
}

function blendColumn(
  lane: SmoothedLane,
  from: Rows,
  to: Rows,
  out: Rows,
  count: number,
  progresses: Float64Array,
): void {
  const { column, min, max, turn } = lane;
  const a = from.columns.numbers[column], b = to.columns.numbers[column], result = out.columns.numbers[column];
  const fromRows = from.rows, toRows = to.rows, outRows = out.rows;
  for (let i = 0; i < count; i++) {
    const start = a[fromRows[i]];
    const value = start + shortWay(b[toRows[i]] - start, turn) * progresses[i];
    if (value >= min && value <= max) result[outRows[i]] = value;
    else result[outRows[i]] = turn !== 0 ? value - Math.floor((value - min) / turn) * turn : value < min ? min : max;
  }
}

function columnLanesOf(field: Field, place: Place): SmoothedLane[] | undefined {
  const { type } = field;
  if (!("lanes" in type) || type.toLanes || type.interpolate) return undefined;
  if (type.distanceSquared && field.options.snapDistance !== undefined) return undefined;
  const { names, lanes } = new LaneMapping(type, field);
  const isPlain = (lane: Lane, i: number): boolean =>
    lane.step !== undefined && columnOf(place, names[i]) !== undefined;
  if (!lanes.every(isPlain)) return undefined;
  return lanes.map((lane, i) => {
    const [min, max] = rangeOf(lane);
    return { column: columnOf(place, names[i])!, min, max, turn: lane.wraps ? max - min : 0 };
  });
}
