import { isObject, isSimpleData } from "../../base/values.ts";
import { pack, unpack } from "../../proto/msgpack.ts";
import { fromPackable, toPackable } from "../../proto/plain_data.ts";

// A record is JSON, so that SQL can read it. What JSON lacks, or Postgres cannot take out of it, is an object with one key:
//
//   {"$number": "NaN"}    also "Infinity", "-Infinity" and "-0"
//   {"$bigint": "12"}
//   {"$packed": "…"}      any other plain data, as in a checkpoint, in base64

const TAGS = ["$number", "$bigint", "$packed"];

/** Takes plain data, and gives what `JSON.stringify` keeps exactly. */
export function toJsonValue(value: unknown): unknown {
  // Nearly all is, and to copy it would be most of what saving costs.
  if (isSimpleData(value, needsNoTag)) return value;
  if (typeof value === "number") return { $number: Object.is(value, -0) ? "-0" : String(value) };
  if (typeof value === "bigint") return { $bigint: String(value) };
  if (Array.isArray(value)) return value.map(toJsonValue);
  if (!isPlainObject(value)) return { $packed: pack(toPackable(value)).toBase64() };
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, toJsonValue(part)]));
}

/** Throws if a tag's text is not what it should be. */
export function fromJsonValue(json: unknown): unknown {
  if (Array.isArray(json)) return json.map(fromJsonValue);
  if (!isObject(json)) return json;
  if (typeof json.$number === "string") return Number(json.$number);
  if (typeof json.$bigint === "string") return BigInt(json.$bigint);
  if (typeof json.$packed === "string") return fromPackable(unpack(Uint8Array.fromBase64(json.$packed)));
  return Object.fromEntries(Object.entries(json).map(([key, part]) => [key, fromJsonValue(part)]));
}

function needsNoTag(text: string, isKey: boolean): boolean {
  return isPlainText(text) && !(isKey && text.startsWith("$"));
}

function isPlainText(text: string): boolean {
  return !text.includes("\0") && text.isWellFormed();
}

/** A map has no prototype, and its keys may be users' text. Were one `$bytes`, only that would tell it from a custom type. */
function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (!isObject(value)) return false;
  const prototype = Object.getPrototypeOf(value);
  const isTag = (key: string): boolean => prototype === null ? key.startsWith("$") : TAGS.includes(key);
  return (prototype === null || prototype === Object.prototype) &&
    Object.keys(value).every((key) => isPlainText(key) && !isTag(key));
}
