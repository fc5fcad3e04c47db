import { sameBytes } from "../base/arrays.ts";
import { MalformedError } from "./malformed.ts";
import type { Packable } from "./msgpack.ts";

// MessagePack lacks much of what a game keeps, and libraries disagree on the rest. So all but the simplest values are
// stored as a list whose first item says what it is. Objects are too, since any text may be a key.

/** It also stops a value that contains itself. */
const MAX_DEPTH = 48;

const Tag = {
  List: 0,
  Object: 1,
  BareObject: 2,
  Map: 3,
  Set: 4,
  Number: 5,
  BigInt: 6,
  Date: 7,
  Undefined: 8,
  Typed: 9,
} as const;

const TYPED_ARRAYS = { Int8Array, Uint16Array, Int16Array, Uint32Array, Int32Array, Float32Array, Float64Array };

/** A form that shares nothing with `value`. Throws a `TypeError` for what is not data, such as a class's instance. */
export function toPackable(value: unknown, depth = 0): Packable {
  if (value === null || typeof value === "boolean" || typeof value === "string") return value;
  if (typeof value === "number") {
    const simple = Object.is(value, value | 0) || (Number.isFinite(value) && !Number.isInteger(value));
    return simple ? value : [Tag.Number, Object.is(value, -0) ? "-0" : String(value)];
  }
  if (typeof value === "bigint") return [Tag.BigInt, String(value)];
  if (value === undefined) return [Tag.Undefined];
  if (depth === MAX_DEPTH) throw new TypeError(`it is nested over ${MAX_DEPTH} deep, or contains itself`);
  if (Array.isArray(value)) return tagged(Tag.List, value, depth);
  const prototype = Object.getPrototypeOf(value);
  if (prototype === null || prototype === Object.prototype) {
    const packed: Packable[] = [prototype ? Tag.Object : Tag.BareObject];
    for (const key of Object.keys(value)) {
      packed.push(key, toPackable((value as Record<string, unknown>)[key], depth + 1));
    }
    return packed;
  }
  if (value instanceof Uint8Array) return new Uint8Array(value);
  if (value instanceof Map) return tagged(Tag.Map, [...value].flat(), depth);
  if (value instanceof Set) return tagged(Tag.Set, value, depth);
  if (value instanceof Date) return tagged(Tag.Date, [value.getTime()], depth);
  const typed = Object.entries(TYPED_ARRAYS).find(([, type]) => value instanceof type);
  if (typed) return tagged(Tag.Typed, [typed[0], ...value as Float64Array], depth);
  throw new TypeError(`it holds a ${prototype.constructor?.name ?? typeof value}, which is not plain data`);
}

function tagged(tag: number, items: Iterable<unknown>, depth: number): Packable {
  const packed: Packable[] = [tag];
  for (const item of items) packed.push(toPackable(item, depth + 1));
  return packed;
}

/** Compares two results of `toPackable`. */
export function samePackable(a: Packable | undefined, b: Packable): boolean {
  if (a instanceof Uint8Array && b instanceof Uint8Array) return sameBytes(a, b);
  if (!Array.isArray(a) || !Array.isArray(b)) return a === b;
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (!samePackable(a[i], b[i])) return false;
  return true;
}

/** The inverse of `toPackable`. The result shares nothing with `packed`, which may come from outside. */
export function fromPackable(packed: unknown): unknown {
  if (packed instanceof Uint8Array) return new Uint8Array(packed);
  if (typeof packed !== "object" || packed === null) return packed;
  if (!Array.isArray(packed)) throw unknownKind();
  const tag = packed[0];
  if (tag === Tag.Undefined) return undefined;
  if (tag === Tag.Object || tag === Tag.BareObject) {
    return objectFrom(packed, tag === Tag.Object ? {} : Object.create(null));
  }
  const items: unknown[] = [];
  for (let i = 1; i < packed.length; i++) items.push(fromPackable(packed[i]));
  if (tag === Tag.List) return items;
  if (tag === Tag.Set) return new Set(items);
  if (tag === Tag.Map) {
    const map = new Map();
    for (let i = 1; i < items.length; i += 2) map.set(items[i - 1], items[i]);
    return map;
  }
  const [first] = items;
  if (tag === Tag.Date && typeof first === "number") return new Date(first);
  if (typeof first === "string") {
    if (tag === Tag.Number) return Number(first);
    if (tag === Tag.BigInt && /^-?\d+$/.test(first)) return BigInt(first);
    if (
      tag === Tag.Typed && Object.hasOwn(TYPED_ARRAYS, first) &&
      items.slice(1).every((item) => typeof item === "number")
    ) {
      return new TYPED_ARRAYS[first as "Float64Array"](items.slice(1) as number[]);
    }
  }
  throw unknownKind();
}

function objectFrom(packed: readonly unknown[], object: Record<string, unknown>): Record<string, unknown> {
  for (let i = 2; i < packed.length; i += 2) {
    const key = packed[i - 1], value = fromPackable(packed[i]);
    if (typeof key !== "string") throw unknownKind();
    // To assign to a key such as `__proto__` would call a setter.
    if (key in object) {
      Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
    } else object[key] = value;
  }
  return object;
}

function unknownKind(): MalformedError {
  return new MalformedError("a value is of no known kind");
}
