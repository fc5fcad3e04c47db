import { sameBytes } from "../../base/arrays.ts";
import type { BitReader, BitWriter } from "../bit_stream.ts";
import { MalformedError } from "../malformed.ts";
import type { EntityMap } from "./entity.ts";
import { badDefault, type FaultReporter, invalid } from "./fault.ts";
import { CheckedReader, CheckedWriter } from "./field_bits.ts";
import type { BytesType } from "./field_type.ts";
import type { ObjectPlace, Place } from "./place.ts";

const LENGTH_ORDER = 2;

/** A field that travels as bytes. Its type's code may fail in any way without harm to the stream. */
export class BytesField {
  readonly defaultBytes: Uint8Array;

  constructor(readonly place: Place, readonly type: BytesType<unknown>, defaultValue: unknown) {
    this.defaultBytes = new Uint8Array();
    this.defaultBytes = this.toBytes(defaultValue, badDefault, () => badDefault(place.path, defaultValue));
  }

  /** `toNetworkId` is left out where the value holds NetworkIds already. */
  toBytes(value: unknown, report: FaultReporter, toNetworkId?: EntityMap): Uint8Array {
    const { place, type } = this;
    let bytes = this.defaultBytes;
    let altered = false;
    let cause: unknown;
    try {
      // A write to its column has not been checked.
      const encoded = type.toBytes(this.mapEntities(place.accept(value), toNetworkId), () => altered = true);
      if (!(encoded instanceof Uint8Array)) throw new TypeError("toBytes must return a Uint8Array");
      if (encoded.length <= type.maxBytes) bytes = encoded;
      else altered = true;
    } catch (error) {
      [altered, cause] = [true, error];
    }
    if (altered) report(place.path, value, cause);
    return bytes;
  }

  fromBytes(bytes: Uint8Array): unknown {
    try {
      return this.type.fromBytes(bytes);
    } catch (cause) {
      throw invalid(this.place.path, this.type.name, cause);
    }
  }

  mapEntities(value: unknown, map: EntityMap | undefined): unknown {
    return map && this.type.mapEntities ? this.type.mapEntities(value, map) : value;
  }

  /** Whether `value` is sure to give `sent`, as `sampled` did. One that is mutable may have been changed in place. */
  isUnchanged(value: unknown, sampled: unknown, sent: Uint8Array): boolean {
    if (!Object.is(value, sampled)) return false;
    if (!(this.place as ObjectPlace).isMutable) return true;
    return this.type.name === "bytes" && sameBytes(value as Uint8Array, sent);
  }

  /** Whether its type wants `bytes` sent to those who hold `sent`, which differ. */
  worthSending(bytes: Uint8Array, sent: Uint8Array, report: FaultReporter): boolean {
    try {
      return this.type.changed?.(this.fromBytes(bytes), this.fromBytes(sent)) ?? true;
    } catch (cause) {
      report(this.place.path, bytes, cause);
      return true;
    }
  }

  write(writer: BitWriter, bytes: Uint8Array): void {
    writer.writeGolomb(bytes.length, LENGTH_ORDER);
    writer.writeBytes(bytes);
  }

  /** The result shares no memory with the reader. */
  read(reader: BitReader): Uint8Array {
    return reader.copyBytes(this.#checkLength(reader.readGolomb(LENGTH_ORDER)));
  }

  /** Writes bytes that differ from `baseline`. If the type has a delta, one bit says whether that follows. */
  writeChange(writer: BitWriter, bytes: Uint8Array, baseline: Uint8Array, report: FaultReporter): void {
    if (this.type.writeDelta) {
      const start = writer.bitLength;
      writer.writeFlag(true);
      try {
        this.type.writeDelta(new CheckedWriter(writer), bytes, baseline);
        if (writer.bitLength - start <= 8 * bytes.length) return;
      } catch (cause) {
        report(this.place.path, bytes, cause);
      }
      writer.rewind(start);
      writer.writeFlag(false);
    }
    this.write(writer, bytes);
  }

  readChange(reader: BitReader, baseline: Uint8Array): Uint8Array {
    if (!this.type.readDelta || !reader.readFlag()) return this.read(reader);
    try {
      const bytes = this.type.readDelta(new CheckedReader(reader), baseline);
      this.#checkLength(bytes.length);
      return bytes;
    } catch (cause) {
      throw invalid(this.place.path, this.type.name, cause);
    }
  }

  #checkLength(length: number): number {
    if (length <= this.type.maxBytes) return length;
    throw new MalformedError(`${this.place.path} has ${length} bytes; its limit is ${this.type.maxBytes}`);
  }
}
