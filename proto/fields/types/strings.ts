import { wrongType } from "../../../base/values.ts";
import { decodeUtf8, encodeUtf8, truncateUtf8 } from "../../bit_stream.ts";
import { type Field, type FieldOptions, fieldType } from "../field.ts";

/** The bound of text or bytes. */
export interface MaxBytes {
  /** Up to 65,535. Default 255. */
  readonly maxBytes?: number;
}

/** Bytes. Any change, by assigning or in place, sends them whole. */
export type Bytes = Readonly<Uint8Array>;

const DEFAULT_MAX_BYTES = 255;

export function string(options: FieldOptions<string> & MaxBytes = {}): Field<string, string[]> {
  const { maxBytes = DEFAULT_MAX_BYTES } = options;
  return fieldType<string>({
    name: "string",
    default: "",
    ownOptions: ["maxBytes"],
    maxBytes,
    toBytes(text, report) {
      const bytes = encodeUtf8(text);
      if (bytes.length <= maxBytes) return bytes;
      report();
      return truncateUtf8(text, maxBytes);
    },
    fromBytes: decodeUtf8,
  })(options);
}

export function bytes(options: FieldOptions<Bytes> & MaxBytes = {}): Field<Bytes, Bytes[]> {
  const { maxBytes = DEFAULT_MAX_BYTES } = options;
  // Bytes cannot be frozen, so the wire and the game never share an array.
  const copy = (value: Bytes): Uint8Array => new Uint8Array(value);
  return fieldType<Bytes>({
    name: "bytes",
    default: new Uint8Array(),
    ownOptions: ["maxBytes"],
    maxBytes,
    accept(value, path) {
      if (!(value instanceof Uint8Array)) throw wrongType(path, "a Uint8Array", value);
      if (value.length > maxBytes) throw new RangeError(`${path} holds at most ${maxBytes} bytes, not ${value.length}`);
      return copy(value);
    },
    toBytes: copy,
    fromBytes: copy,
    backup: copy,
    restore: copy,
  })(options);
}
