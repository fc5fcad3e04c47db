import { isObject, wrongType } from "../../base/values.ts";
import { type Field, partsOf } from "../../proto/fields/field.ts";
import type { Layout } from "../../proto/fields/layout.ts";
import { type Place, RecordPlace } from "../../proto/fields/place.ts";
import type { Values } from "../../proto/fields/value_codec.ts";
import { conform, storeValue } from "../snapshots/stored_fields.ts";
import type { PlainFields, PlainValue } from "./strategy.ts";

// Values as any MessagePack library can read them. Libraries differ on integers past 32 bits, so those are text. They
// also refuse or mishandle some keys, and a map's keys may be a player's words, so a map is a list of pairs.

export function toPlainFields({ root }: Layout, values: Values): PlainFields {
  return toPlain(storeValue(root, values)) as PlainFields;
}

/** One field's value, which must be the caller's own. Most are numbers or vectors, which need no converting. */
export function toPlainValue(place: Place, value: unknown): PlainValue {
  if (place instanceof RecordPlace && isObject(value) && Object.values(value).every(isPlainNumber)) {
    return value as PlainValue;
  }
  return toPlain(storeValue(place, value));
}

function isPlainNumber(value: unknown): boolean {
  return typeof value === "number" && !isWide(value);
}

function isWide(value: unknown): boolean {
  return typeof value === "number" && Number.isInteger(value) && (value < -(2 ** 31) || value >= 2 ** 32);
}

function toPlain(value: unknown): PlainValue {
  if (isWide(value) || typeof value === "bigint") return String(value);
  if (!isObject(value) || value instanceof Uint8Array) return value as PlainValue ?? null;
  if (Symbol.iterator in value) return Array.from(value as Iterable<unknown>, toPlain);
  const entries = Object.entries(value).map(([key, part]) => [key, toPlain(part)]);
  return Object.getPrototypeOf(value) === null ? entries : Object.fromEntries(entries);
}

/** A checked copy of `base` with `changes`, which may come from outside. Throws at a wrong name or type. */
export function mergePlainFields(layout: Layout, base: Values, changes: unknown): Values {
  if (!isObject(changes)) throw wrongType(layout.name, "a map", changes);
  const revived = Object.entries(changes).map(([key, value]) => {
    const field = Object.hasOwn(layout.declared, key) ? layout.declared[key] : undefined;
    return [key, field ? conform(field, revive(field, value)) : value];
  });
  return layout.merge(base, Object.fromEntries(revived));
}

function revive(field: Field, value: unknown): unknown {
  const { type } = field;
  const item = "item" in type ? type.item : undefined;
  if (value === null || value === undefined) return value;
  if (item && type.name === "optional") return revive(item, value);
  if (typeof field.default === "bigint") return BigInt(value as string);
  if (typeof value === "string") return typeof field.default === "number" || type.name === "entity" ? +value : value;
  if ("fields" in type && isObject(value)) {
    return Object.fromEntries(partsOf(field)!.map(([key, part]) => [key, revive(part, value[key])]));
  }
  if ("lanes" in type) return withNumbers(value);
  if (item === undefined || !Array.isArray(value)) return value;
  if (type.name !== "map") return value.map((one) => revive(item, one));
  return Object.fromEntries(value.map(([key, one]) => [key, revive(item, one)]));
}

/** For a vector, or a custom type's lanes. */
function withNumbers(value: unknown): unknown {
  if (typeof value === "string") return isWide(+value) && String(+value) === value ? +value : value;
  if (Array.isArray(value)) return value.map(withNumbers);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, withNumbers(part)]));
}
