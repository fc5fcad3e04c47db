/** For `JSON.stringify`: what it would refuse, or lose. */
export function asJson(_key: string, value: unknown): unknown {
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
  return value instanceof Map || value instanceof Set || ArrayBuffer.isView(value)
    ? [...value as Iterable<unknown>]
    : value;
}
