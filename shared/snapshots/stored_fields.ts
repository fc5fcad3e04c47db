import type { Columns } from "../../base/columns.ts";
import { isNumberRecord, isObject, isSimpleData } from "../../base/values.ts";
import { type Field, partsOf } from "../../proto/fields/field.ts";
import type { BytesType } from "../../proto/fields/field_type.ts";
import type { Layout } from "../../proto/fields/layout.ts";
import { LanesPlace, NumberPlace, type ObjectPlace, type Place, RecordPlace } from "../../proto/fields/place.ts";
import { toPackable } from "../../proto/plain_data.ts";

// A field is stored by its name and as its value, so that an enum's names can be reordered, or a step changed. A custom
// type's value may not be plain data. It is then stored as its lanes or its bytes, under one of these keys.
const LANES = "$lanes";
const BYTES = "$bytes";

/** One number or value of a component, for many entities. Numbers are doubles, little-endian. */
export interface StoredColumn {
  readonly path: readonly string[];
  readonly values: Uint8Array | readonly unknown[];
}

/** The part of a component that one `StoredColumn` holds. */
export interface Leaf {
  readonly path: readonly string[];
  readonly place: Place;
  /** Which of the numbers it is, if it is stored as doubles. */
  readonly column?: number;
}

export function leavesOf(place: Place, path: readonly string[] = []): Leaf[] {
  if (place instanceof RecordPlace) return place.parts.flatMap((part, i) => leavesOf(part, [...path, place.keys[i]]));
  if (place instanceof NumberPlace) return [{ path, place, column: place.column }];
  if (!(place instanceof LanesPlace && typeof place.type.default === "object")) return [{ path, place }];
  return Object.keys(place.type.lanes).map((name, i) => ({
    path: [...path, LANES, name],
    place,
    column: place.firstColumn + i,
  }));
}

export function storeColumn({ path, place, column }: Leaf, columns: Columns, rows: Int32Array): StoredColumn {
  if (column !== undefined) return { path, values: packDoubles(columns.numbers[column], rows) };
  return { path, values: Array.from(rows, (row) => storeValue(place, place.load(columns, row))) };
}

/** One value as plain data, which `conform` takes. Of a record, just the keys that it has. */
export function storeValue(place: Place, value: unknown): unknown {
  if (!isObject(value)) return value;
  if (place instanceof RecordPlace) {
    return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, storeValue(place.part(key)!, part)]));
  }
  if (place instanceof LanesPlace) {
    const names = Object.keys(place.type.lanes);
    const lanes = new Float64Array(names.length);
    place.type.toLanes!(value, lanes, () => {});
    return { [LANES]: Object.fromEntries(names.map((name, i) => [name, lanes[i]])) };
  }
  if (isSimpleData(value, isAnyText)) return value;
  try {
    toPackable(value);
    return value;
  } catch {
    return { [BYTES]: ((place as ObjectPlace).type as BytesType<unknown>).toBytes(value, () => {}) };
  }
}

const isAnyText = (): boolean => true;

/** With `rows`, just the numbers at those. */
export function packDoubles(numbers: ArrayLike<number>, rows?: Int32Array): Uint8Array {
  const { length } = rows ?? numbers;
  const view = new DataView(new ArrayBuffer(8 * length));
  for (let i = 0; i < length; i++) {
    const number = numbers[rows ? rows[i] : i];
    // Engines differ in the bits of a NaN.
    if (Number.isNaN(number)) view.setUint32(8 * i + 4, 0x7ff80000, true);
    else view.setFloat64(8 * i, number, true);
  }
  return new Uint8Array(view.buffer);
}

export function unpackDoubles(bytes: Uint8Array): number[] {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const numbers: number[] = [];
  for (let at = 0; at + 8 <= bytes.length; at += 8) numbers.push(view.getFloat64(at, true));
  return numbers;
}

/** `conform`, for a whole component. Throws if a value does not fit. */
export function conformFields({ root, declared }: Layout, stored: object): Record<string, unknown> {
  const values = root.keys.map((key) => [key, conform(declared[key], own(stored as Record<string, unknown>, key))]);
  return root.accept(Object.fromEntries(values));
}

/** A stored value in the shape that its field has now: parts that are new take their defaults, and old ones go. */
export function conform(field: Field, value: unknown): unknown {
  const { type } = field;
  if (value === undefined) return field.default;
  if (!isObject(value)) return value;
  if ("fields" in type) {
    return Object.fromEntries(partsOf(field)!.map(([key, part]) => [key, conform(part, own(value, key))]));
  }
  if ("lanes" in type) {
    if (isNumberRecord(type.default)) return { ...field.default as object, ...value };
    const stored = value[LANES];
    if (!isObject(stored) || !type.toLanes) return value;
    const lanes = new Float64Array(Object.keys(type.lanes).length);
    type.toLanes(field.default, lanes, () => {});
    Object.keys(type.lanes).forEach((name, i) => lanes[i] = own(stored, name) as number ?? lanes[i]);
    return type.fromLanes!(lanes);
  }
  if (value[BYTES] instanceof Uint8Array && Object.getPrototypeOf(value) !== null) return type.fromBytes(value[BYTES]);
  const { item } = type;
  if (item === undefined) return value;
  if (type.name === "optional") return conform(item, value);
  if (Array.isArray(value)) return value.map((one) => conform(item, one));
  return Object.fromEntries(Object.entries(value).map(([key, one]) => [key, conform(item, one)]));
}

function own(record: Record<string, unknown>, key: string): unknown {
  return Object.hasOwn(record, key) ? record[key] : undefined;
}
