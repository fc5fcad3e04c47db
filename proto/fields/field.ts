import type { Lane } from "./lane.ts";

/** Who is sent a field: every viewer of the entity, or only the player who owns it. */
export type SendTo = "all" | "owner";

/** What any field may be given where it is declared. */
export interface FieldOptions<Value> {
  /** The value that a new component starts with. It is also the cheapest to send. */
  readonly default?: Value;
  /** Default `"all"`. */
  readonly sendTo?: SendTo;
}

/**
 * A type whose value travels as a fixed set of numbers.
 *
 * A number with one lane called `value`, or a plain object of numbers with a lane per key, needs nothing more.
 * Any other value says how it maps to its lanes, with `toLanes` and `fromLanes`.
 */
export interface LaneType<Value, LaneName extends string = string> {
  /** Appears in errors and in the schema's hash. */
  readonly name: string;
  readonly default: Value;
  readonly lanes: Readonly<Record<LaneName, Lane>>;
  /** Fills `lanes` in the order that they were declared. Rounding and range checks follow. */
  toLanes?(value: Value, lanes: Float64Array): void;
  fromLanes?(lanes: Float64Array): Value;
}

/** A type whose value is immutable and travels as bytes. Equal values must give equal bytes. */
export interface BytesType<Value> {
  /** Appears in errors and in the schema's hash. */
  readonly name: string;
  readonly default: Value;
  readonly maxBytes: number;
  toBytes(value: Value): Uint8Array;
  fromBytes(bytes: Uint8Array): Value;
  /** What to send for a value that takes more than `maxBytes`. Without it, the default is sent. */
  shorten?(value: Value): Value;
}

declare const columnType: unique symbol;

/** One declared field of a component or an input. */
export interface Field<Value = unknown, Column = unknown> {
  readonly type: LaneType<Value> | BytesType<Value>;
  readonly default: Value;
  readonly sendTo: SendTo;
  readonly [columnType]?: Column;
}

/** Call it to declare a field of this type. */
export type FieldType<Value, Column = unknown> = (options?: FieldOptions<Value>) => Field<Value, Column>;

/** Fields by name. */
export type Fields = Readonly<Record<string, Field>>;

/** The object that a set of fields describes. */
export type ValuesOf<F extends Fields> = { -readonly [Name in keyof F]: F[Name]["default"] };

/** The same fields as arrays, indexed by slot. */
export type ColumnsOf<F extends Fields> = { readonly [Name in keyof F]: NonNullable<F[Name][typeof columnType]> };

/** A number is one column, and an object of numbers a column per key. Any other value is stored as its lanes. */
export type LaneColumns<Value, LaneName extends string> = [Value] extends [number] ? Float64Array
  : [Value, Value[keyof Value]] extends [object, number] ? { readonly [Key in keyof Value]: Float64Array }
  : [LaneName] extends ["value"] ? Float64Array
  : { readonly [Key in LaneName]: Float64Array };

/**
 * Defines a field type. The built-in ones in `t` come through this same function.
 *
 * ```ts
 * const cell = { min: 0, max: 255 };
 * const tile = fieldType({ name: "tile", default: { column: 0, row: 0 }, lanes: { column: cell, row: cell } });
 * const Piece = component("Piece", { at: tile() });
 * ```
 */
export function fieldType<Value, LaneName extends string>(
  type: LaneType<Value, LaneName>,
): FieldType<Value, LaneColumns<Value, LaneName>>;
export function fieldType<Value>(type: BytesType<Value>): FieldType<Value, Value[]>;
export function fieldType<Value>(type: LaneType<Value> | BytesType<Value>): FieldType<Value> {
  return (options = {}) => ({ type, default: options.default ?? type.default, sendTo: options.sendTo ?? "all" });
}

/** Whether `value` is a plain object of numbers, which is stored as a column per key. */
export function isNumberRecord(value: unknown): value is Record<string, number> {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype &&
    Object.values(value).every((part) => typeof part === "number");
}

/** A value as it should appear in an error: short, and quoted if it is text. */
export function describeValue(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.length > 40 ? `${value.slice(0, 40)}…` : value);
  if (typeof value === "function") return "a function";
  if (typeof value !== "object" || value === null) return String(value);
  return Array.isArray(value) ? `a list of ${value.length}` : "an object";
}
