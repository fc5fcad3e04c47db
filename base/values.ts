/** Whether `value` is a plain object of numbers, which is stored as a column per key. */
export function isNumberRecord(value: unknown): value is Record<string, number> {
  return isObject(value) && Object.getPrototypeOf(value) === Object.prototype &&
    Object.values(value).every((part) => typeof part === "number");
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}

/** Whether JSON holds it exactly, with each text that `takesText`. It allocates nothing, and gives up on what is deep. */
export function isSimpleData(
  value: unknown,
  takesText: (text: string, isKey: boolean) => boolean,
  depth = 16,
): boolean {
  if (typeof value === "number") return Number.isFinite(value) && !Object.is(value, -0);
  if (typeof value === "string") return takesText(value, false);
  if (!isObject(value)) return value === null || typeof value === "boolean";
  if (depth === 0) return false;
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length; i++) if (!isSimpleData(value[i], takesText, depth - 1)) return false;
    return true;
  }
  const prototype = Object.getPrototypeOf(value);
  if (prototype !== Object.prototype && prototype !== null) return false;
  for (const key in value) if (!takesText(key, true) || !isSimpleData(value[key], takesText, depth - 1)) return false;
  return true;
}

/** A value as it should appear in an error: short, and quoted if it is text. */
export function describeValue(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.length > 40 ? `${value.slice(0, 40)}…` : value);
  if (typeof value === "function") return "a function";
  if (!isObject(value)) return String(value);
  if (value instanceof Map || value instanceof Set) return value instanceof Map ? "a Map" : "a Set";
  if (value instanceof Uint8Array) return `${value.length} bytes`;
  return Array.isArray(value) ? `a list of ${value.length}` : "an object";
}

export function wrongType(path: string, expected: string, value: unknown): TypeError {
  return new TypeError(`${path} must be ${expected}, not ${describeValue(value)}`);
}

/** Compares by content, with `sameNumber` for the numbers in it. */
export function sameValue(a: unknown, b: unknown, sameNumber: (a: number, b: number) => boolean = Object.is): boolean {
  if (Object.is(a, b)) return true;
  if (typeof a === "number" && typeof b === "number") return sameNumber(a, b);
  if (!isObject(a) || !isObject(b)) return false;
  if (a instanceof Date && b instanceof Date) return a.getTime() === b.getTime();
  if (Symbol.iterator in a && Symbol.iterator in b) {
    const [ours, theirs] = [[...a as Iterable<unknown>], [...b as Iterable<unknown>]];
    return ours.length === theirs.length && ours.every((item, i) => sameValue(item, theirs[i], sameNumber));
  }
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => sameValue(a[key], b[key], sameNumber));
}

/** Makes a change in place throw, where it would otherwise go unnoticed. Typed arrays cannot be frozen. */
export function deepFreeze<Value>(value: Value): Value {
  if (!isObject(value) || Object.isFrozen(value) || ArrayBuffer.isView(value)) return value;
  Object.values(Object.freeze(value)).forEach(deepFreeze);
  return value;
}

/** `value`, or a `RangeError` that names it. */
export function within(name: string, value: number, min: number, max: number): number {
  if (typeof value === "number" && value >= min && value <= max) return value;
  throw new RangeError(`${name} must be from ${min} to ${max}, not ${describeValue(value)}`);
}
