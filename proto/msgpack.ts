// The only module that knows which MessagePack library is in use. `@std/msgpack` can replace this import as is.
import { decode, encode } from "@msgpack/msgpack";
import { MalformedError } from "./malformed.ts";

/** What both libraries write alike. Whole numbers must fit in 32 bits. */
export type Packable =
  | null
  | boolean
  | number
  | string
  | Uint8Array
  | readonly Packable[]
  | { readonly [key: string]: Packable };

const MAX_DEPTH = 64;

export function pack(value: Packable): Uint8Array {
  checkPackable(value);
  return encode(value);
}

/** Decodes bytes from outside. What it allocates is in proportion to their length. */
export function unpack(bytes: Uint8Array): unknown {
  if (skipValue(bytes, 0, 0) !== bytes.length) throw new MalformedError("bytes follow the MessagePack value");
  try {
    return decode(bytes);
  } catch (cause) {
    throw new MalformedError("the MessagePack is not valid", { cause });
  }
}

function checkPackable(value: Packable): void {
  if (typeof value === "number" && Number.isInteger(value) && (value < -(2 ** 31) || value >= 2 ** 32)) {
    throw new RangeError(`Cannot pack ${value}: whole numbers must fit in 32 bits`);
  }
  if (typeof value !== "object" || value === null || value instanceof Uint8Array) return;
  if (!Array.isArray(value) && Object.getPrototypeOf(value) !== Object.prototype) {
    throw new TypeError(`Cannot pack a ${value.constructor?.name}: use a plain object or an array`);
  }
  for (const item of Array.isArray(value) ? value : Object.values(value)) checkPackable(item);
}

/** By first byte: the bytes in its length prefix, and whether it then holds bytes (0), items (1) or pairs (2). */
const PREFIXED: Readonly<Record<number, readonly [prefixBytes: number, valuesPerItem: number]>> = {
  0xc4: [1, 0],
  0xc5: [2, 0],
  0xc6: [4, 0],
  0xd9: [1, 0],
  0xda: [2, 0],
  0xdb: [4, 0],
  0xdc: [2, 1],
  0xdd: [4, 1],
  0xde: [2, 2],
  0xdf: [4, 2],
};

/** By first byte: the bytes that follow in nil, booleans, floats and integers of up to 32 bits. */
const FIXED: Readonly<Record<number, number>> = {
  0xc0: 0,
  0xc2: 0,
  0xc3: 0,
  0xca: 4,
  0xcb: 8,
  0xcc: 1,
  0xcd: 2,
  0xce: 4,
  0xd0: 1,
  0xd1: 2,
  0xd2: 4,
};

/** Returns where the value at `at` ends. Decoders trust declared sizes, so this proves first that all of it is there. */
function skipValue(bytes: Uint8Array, at: number, depth: number): number {
  if (depth > MAX_DEPTH) throw new MalformedError(`the MessagePack nests deeper than ${MAX_DEPTH}`);
  const head = bytes[at];
  at = within(bytes, at + 1);
  if (head < 0x80 || head >= 0xe0) return at;
  if (head in FIXED) return within(bytes, at + FIXED[head]);

  let count = head & (head < 0xa0 ? 0x0f : 0x1f);
  let valuesPerItem = head < 0x90 ? 2 : head < 0xa0 ? 1 : 0;
  if (head >= 0xc0) {
    if (!(head in PREFIXED)) throw new MalformedError(`MessagePack type 0x${head.toString(16)} is not accepted`);
    const end = within(bytes, at + PREFIXED[head][0]);
    for (count = 0; at < end; at++) count = count * 256 + bytes[at];
    valuesPerItem = PREFIXED[head][1];
  }
  if (valuesPerItem === 0) return within(bytes, at + count);
  for (let i = 0; i < count * valuesPerItem; i++) at = skipValue(bytes, at, depth + 1);
  return at;
}

function within(bytes: Uint8Array, end: number): number {
  if (end > bytes.length) throw new MalformedError("the message is truncated");
  return end;
}
