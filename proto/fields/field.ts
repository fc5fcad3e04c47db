import type { BytesType, LaneType, StructType } from "./field_type.ts";

/** Who is sent a field: every viewer of the entity, the player who owns it, every viewer but that one, or nobody. */
export type SendTo = "all" | "owner" | "others" | "none";

/** How a field goes from one tick's value to the next: in one jump, gradually, or gradually and on past the last. */
export type Smoothing = "clamp" | "interpolate" | "extrapolate";

/** What any field may be given where it is declared. */
export interface FieldOptions<Value> {
  /** The value that a new component starts with. It is also the cheapest to send. */
  readonly default?: Value;
  /** Default `"all"`. */
  readonly sendTo?: SendTo;
  /** Default: `"interpolate"` for what is fractional, else `"clamp"`. */
  readonly smoothing?: Smoothing;
  /** A change larger than this is a jump, and is not smoothed. */
  readonly snapDistance?: number;
  /** Whether one bit says that the value changed, in place of one for each lane. Default false. */
  readonly composite?: boolean;
}

/** How a field's numbers are rounded and bounded on the wire. The world keeps the exact values. */
export interface Quantization {
  /** The precision of fractional lanes: clients get the nearest multiple of it. */
  readonly step?: number;
  readonly min?: number;
  readonly max?: number;
}

declare const columnType: unique symbol;

/** One declared field of a component, an input or a message. */
export interface Field<Value = unknown, Column = unknown> {
  readonly type: LaneType<Value> | BytesType<Value> | StructType<Value>;
  readonly default: Value;
  /** As they were declared. */
  readonly options: FieldOptions<Value> & Quantization;
  readonly [columnType]?: Column;
}

/** Call it to declare a field of this type. */
export type FieldType<Value, Column = unknown, Options = object> = (
  options?: FieldOptions<Value> & Options,
) => Field<Value, Column>;

/** Fields by name. */
export type Fields = Readonly<Record<string, Field>>;

/** The object that a set of fields describes. */
export type ValuesOf<F extends Fields> = { -readonly [Name in keyof F]: F[Name]["default"] };

/** A value with nothing in it that can be assigned. */
export type Frozen<Value> = Value extends string | number | bigint | boolean | null | ((...args: never[]) => unknown)
  ? Value
  : { readonly [Key in keyof Value]: Frozen<Value[Key]> };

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
): FieldType<Value, LaneColumns<Value, LaneName>, Quantization>;
export function fieldType<Value>(type: BytesType<Value>): FieldType<Value, Value[]>;
export function fieldType<Value>(type: LaneType<Value> | BytesType<Value>): FieldType<Value, unknown, object> {
  return (options) => declareField(type, options);
}

export function declareField<Value, Column>(
  type: Field<Value>["type"],
  options: FieldOptions<Value> = {},
): Field<Value, Column> {
  return { type, default: options?.default === undefined ? type?.default : options.default, options };
}

/** `field`, standing in for `other` or for a part of it: it takes that one's value, and the options that it lacks. */
export function inheriting(field: Field, { options }: Field, defaultValue: unknown): Field {
  const { sendTo = options.sendTo, smoothing = options.smoothing, composite = options.composite } = field.options;
  return { ...field, default: defaultValue, options: { ...field.options, sendTo, smoothing, composite } };
}

/** The fields of a struct, with its default and its options handed down. Undefined for any other field. */
export function partsOf(struct: Field): [key: string, part: Field][] | undefined {
  if (!("fields" in struct.type)) return undefined;
  const defaults = struct.default as Record<string, unknown>;
  return Object.entries(struct.type.fields).map(([key, part]) => [key, inheriting(part, struct, defaults[key])]);
}

export function isOneShot({ type }: Field): boolean {
  return "oneShot" in type && type.oneShot === true;
}
