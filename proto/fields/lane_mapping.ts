import { isNumberRecord } from "../../base/values.ts";
import type { Field } from "./field.ts";
import type { LaneType } from "./field_type.ts";
import type { Lane } from "./lane.ts";

/** Whether a field's `step` applies to the lane. */
export function takesStep(type: LaneType<unknown>, lane: Lane): boolean {
  return !lane.wraps && lane.step !== undefined && !type.ownOptions?.includes("step");
}

/** Whether a field's `min` and `max` apply to the lane. Whole numbers that a type computes are its own business. */
export function takesRange(type: LaneType<unknown>, lane: Lane): boolean {
  return takesStep(type, lane) || (!lane.wraps && !type.toLanes);
}

/** A field's lanes, with its quantization applied, and the way between them and its value. */
export class LaneMapping {
  readonly names: readonly string[];
  readonly lanes: readonly Lane[];
  readonly #type: LaneType<unknown>;
  readonly #default: unknown;
  readonly #isRecord: boolean;

  constructor(type: LaneType<unknown>, { default: defaultValue, options }: Field) {
    this.#type = type;
    this.#default = defaultValue;
    this.#isRecord = isNumberRecord(type.default);
    this.names = Object.keys(type.lanes).filter((name) => type.lanes[name] !== null);
    this.lanes = this.names.map((name) => {
      const lane = { ...type.lanes[name] };
      if (takesStep(type, lane)) lane.step = options.step ?? lane.step;
      if (takesRange(type, lane)) [lane.min, lane.max] = [options.min ?? lane.min, options.max ?? lane.max];
      return lane;
    });
  }

  toLanes(value: unknown, lanes: Float64Array, report: () => void): void {
    if (this.#type.toLanes) this.#type.toLanes(value, lanes, report);
    else if (typeof value === "number") lanes[0] = value;
    else this.names.forEach((name, index) => lanes[index] = (value as Record<string, number>)[name]);
  }

  fromLanes(lanes: Float64Array): unknown {
    if (this.#type.fromLanes) {
      // A key that it leaves out is not sent, and keeps the field's default.
      const value = this.#type.fromLanes(lanes);
      return this.#isRecord ? { ...this.#default as object, ...value as object } : value;
    }
    if (typeof this.#default === "number") return lanes[0];
    const value = { ...this.#default as Record<string, number> };
    this.names.forEach((name, index) => value[name] = lanes[index]);
    return value;
  }

  /** The value's lanes, not rounded. */
  lanesOf(value: unknown, lanes = new Float64Array(this.lanes.length)): Float64Array {
    this.toLanes(value, lanes.fill(0), () => {});
    return lanes;
  }
}
