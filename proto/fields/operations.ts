import { isNumberRecord, sameValue } from "../../base/values.ts";
import { type Field, partsOf, type Smoothing } from "./field.ts";
import { checkField } from "./field_check.ts";
import type { BytesType, LaneType } from "./field_type.ts";
import { type Lane, rangeOf } from "./lane.ts";
import { LaneMapping } from "./lane_mapping.ts";

/** What the engine can do with a field's values, derived from its type or as the type overrides it. */
export interface FieldOperations<Value> {
  /** The field's own, or else its type's. */
  readonly smoothing: Smoothing;
  /** `from` at 0 and `to` at 1. Beyond 1, it extrapolates. What cannot be blended changes at 1. */
  interpolate(from: Value, to: Value, progress: number): Value;
  /** `interpolate`, as far as the field's `smoothing` and `snapDistance` allow. */
  smooth(from: Value, to: Value, progress: number): Value;
  distanceSquared(a: Value, b: Value): number;
  backup(value: Value): unknown;
  restore(backup: unknown): Value;
  /** How far off each part of a prediction was, by names such as `position.x`. */
  predictionErrors(predicted: Value, confirmed: Value): Record<string, number>;
}

/** Those that a type can override. Its errors are named by part alone. */
type Overridable = Omit<FieldOperations<unknown>, "smoothing" | "smooth">;
type Parts = Record<string, unknown>;
type Numbers = Record<string, number>;

/** A field's operations. `name` begins the name of each prediction error. */
export function fieldOperations<Value>(field: Field<Value>, name = "value"): FieldOperations<Value> {
  checkField(name, field);
  return operationsOf(field, name) as FieldOperations<Value>;
}

/** What a value that cannot be blended does. */
export function hold<Value>(from: Value, to: Value, progress: number): Value {
  return progress < 1 ? from : to;
}

/** Exact at both ends, and does not overflow between them. */
export function lerp(from: number, to: number, progress: number): number {
  return from === to ? from : from * (1 - progress) + to * progress;
}

/** `fieldOperations`, for a field that has been checked. */
export function operationsOf(field: Field, name: string): FieldOperations<unknown> {
  const { type, options: { snapDistance = Infinity } } = field;
  const operations = "fields" in type ? structOperations(field, name) : leafOperations(type, field, name);
  if (snapDistance === Infinity) return operations;
  const smooth = (from: unknown, to: unknown, progress: number): unknown =>
    (operations.distanceSquared(from, to) > snapDistance ** 2 ? hold : operations.smooth)(from, to, progress);
  return { ...operations, smooth };
}

function structOperations(struct: Field, name: string): FieldOperations<unknown> {
  const parts = partsOf(struct)!.map(([key, part]) => ({ key, operations: operationsOf(part, `${name}.${key}`) }));
  const each = <Result>(
    a: unknown,
    b: unknown,
    call: (part: FieldOperations<unknown>, a: unknown, b: unknown) => Result,
  ) =>
    Object.fromEntries(
      parts.map(({ key, operations }) => [key, call(operations, (a as Parts)[key], (b as Parts)[key])]),
    );
  const anySmoothed = parts.some(({ operations }) => operations.smoothing !== "clamp");
  return {
    smoothing: struct.options.smoothing ?? (anySmoothed ? "interpolate" : "clamp"),
    interpolate: (from, to, progress) => each(from, to, (part, a, b) => part.interpolate(a, b, progress)),
    smooth: (from, to, progress) => each(from, to, (part, a, b) => part.smooth(a, b, progress)),
    distanceSquared: (a, b) => sum(Object.values(each(a, b, (part, a, b) => part.distanceSquared(a, b)))),
    backup: (value) => each(value, value, (part, value) => part.backup(value)),
    restore: (backup) => each(backup, backup, (part, backup) => part.restore(backup)),
    predictionErrors: (a, b) =>
      Object.assign({}, ...Object.values(each(a, b, (part, a, b) => part.predictionErrors(a, b)))),
  };
}

function leafOperations(
  type: LaneType<unknown> | BytesType<unknown>,
  field: Field,
  name: string,
): FieldOperations<unknown> {
  const derived = "lanes" in type ? deriveFromLanes(type, field) : OF_IMMUTABLE;
  const fractional = "lanes" in type && Object.values(type.lanes).some((lane) => lane?.step !== undefined);
  const smoothing = field.options.smoothing ?? type.smoothing ??
    (fractional || type.interpolate ? "interpolate" : "clamp");
  const interpolate = type.interpolate?.bind(type) ?? derived.interpolate;
  const errorsByPart = type.predictionErrors?.bind(type) ?? derived.predictionErrors;
  const farthest = smoothing === "extrapolate" ? Infinity : 1;
  return {
    smoothing,
    interpolate,
    smooth: smoothing === "clamp" ? hold : (from, to, progress) => interpolate(from, to, clamp(progress, 0, farthest)),
    distanceSquared: type.distanceSquared?.bind(type) ?? derived.distanceSquared,
    backup: type.backup?.bind(type) ?? derived.backup,
    restore: type.restore?.bind(type) ?? derived.restore,
    predictionErrors: (predicted, confirmed) =>
      Object.fromEntries(
        Object.entries(errorsByPart(predicted, confirmed))
          .map(([part, error]) => [part === "value" ? name : `${name}.${part}`, error]),
      ),
  };
}

const OF_IMMUTABLE: Overridable = {
  interpolate: hold,
  distanceSquared: () => 0,
  backup: (value) => value,
  restore: (backup) => backup,
  predictionErrors: (predicted, confirmed) => ({ value: sameValue(predicted, confirmed) ? 0 : 1 }),
};

function deriveFromLanes(type: LaneType<unknown>, field: Field): Overridable {
  const mapping = new LaneMapping(type, field);
  const { names, lanes } = mapping;
  // A client compares and blends what it predicts on every frame, and a new typed array is dear.
  const first = new Float64Array(lanes.length), second = new Float64Array(lanes.length);
  const differences = (a: unknown, b: unknown): number[] => {
    const from = mapping.lanesOf(a, first), to = mapping.lanesOf(b, second);
    return lanes.map((lane, i) => difference(lane, from[i], to[i]));
  };
  const unsent = Object.keys(type.lanes).filter((name) => !names.includes(name));
  // Plain numbers are stored as they are, and their lanes may say less than they do.
  const plain = typeof type.default === "number" || isNumberRecord(type.default);
  const copy = (value: unknown): unknown => typeof value === "number" ? value : { ...value as Parts };
  return {
    interpolate(from, to, progress) {
      const numbers = mapping.lanesOf(from, first), end = mapping.lanesOf(to, second);
      for (let i = 0; i < numbers.length; i++) numbers[i] = blend(lanes[i], numbers[i], end[i], progress);
      const value = mapping.fromLanes(numbers);
      for (const key of unsent) (value as Numbers)[key] = lerp((from as Numbers)[key], (to as Numbers)[key], progress);
      return value;
    },
    distanceSquared: (a, b) => sum(differences(a, b).map((along, i) => isLabel(lanes[i]) ? 0 : along ** 2)),
    backup: plain ? copy : (value) => mapping.lanesOf(value),
    restore: plain ? copy : (backup) => mapping.fromLanes(backup as Float64Array),
    predictionErrors: (predicted, confirmed) =>
      Object.fromEntries(differences(predicted, confirmed).map((along, i) => [names[i], Math.abs(along)])),
  };
}

/** A lane of whole numbers that are not predicted names things, and nothing lies between two of them. */
function isLabel(lane: Lane): boolean {
  return lane.predict === false && lane.step === undefined;
}

/** From `from` to `to`: the short way, if the lane wraps. */
function difference(lane: Lane, from: number, to: number): number {
  if (isLabel(lane)) return Number(from !== to);
  if (!lane.wraps) return to - from;
  const [min, max] = rangeOf(lane);
  return to - from - Math.round((to - from) / (max - min)) * (max - min);
}

function blend(lane: Lane, from: number, to: number, progress: number): number {
  if (isLabel(lane) || progress === 0 || progress === 1) return hold(from, to, progress);
  const [min, max] = rangeOf(lane);
  const exact = lane.wraps ? from + difference(lane, from, to) * progress : lerp(from, to, progress);
  // Rounding where it lands, and not how far it went, makes a move and its reverse pass through the same values.
  const value = lane.step === undefined ? Math.floor(exact + 0.5) : exact;
  return lane.wraps ? value - Math.floor((value - min) / (max - min)) * (max - min) : clamp(value, min, max);
}

export function clamp(value: number, min: number, max: number): number {
  return Math.min(Math.max(value, min), max);
}

function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
