import type { IntList } from "../../base/arrays.ts";
import { BitReader, BitWriter } from "../../proto/bit_stream.ts";

// The numbers of a ghost update, column after column. Each is a byte for its kind, and then its values. Most of what a
// border costs is the copying of these bytes, so they are few, and go beside the rest of a message, not inside it.

const Kind = { Doubles: 0, Integers: 1, OneDouble: 2 } as const;

/** Room for one column. */
class Scratch {
  doubles = new Float64Array(0);
  /** The same memory. */
  halves = new Int32Array(0);
  integers = new Int32Array(0);
  #doubleBytes = new Uint8Array(0);
  #integerBytes = new Uint8Array(0);

  reserve(count: number): this {
    if (count < this.doubles.length) return this;
    const { buffer } = this.doubles = new Float64Array(2 * count + 1);
    [this.halves, this.#doubleBytes] = [new Int32Array(buffer), new Uint8Array(buffer)];
    this.integers = new Int32Array(this.doubles.length);
    this.#integerBytes = new Uint8Array(this.integers.buffer);
    return this;
  }

  bytesOf(kind: number): Uint8Array {
    return kind === Kind.Integers ? this.#integerBytes : this.#doubleBytes;
  }
}

const scratch = new Scratch();

export class ColumnWriter {
  readonly #writer = new BitWriter();

  /** Appends a column's values at some slots. */
  write(column: Float64Array, { items: slots, length }: IntList): void {
    const { doubles, halves, integers } = scratch.reserve(length);
    for (let i = 0; i < length; i++) doubles[i] = column[slots[i]];
    const kind = areAlike(halves, length)
      ? Kind.OneDouble
      : toIntegers(doubles, integers, length)
      ? Kind.Integers
      : Kind.Doubles;
    this.#writer.writeBits(kind, 8);
    this.#writer.writeBytes(scratch.bytesOf(kind), byteCount(kind, length));
  }

  /** All since the last time. */
  take(): Uint8Array {
    const bytes = this.#writer.toBytes();
    this.#writer.rewind();
    return bytes;
  }
}

export class ColumnReader {
  readonly #reader: BitReader;

  constructor(bytes: Uint8Array) {
    this.#reader = new BitReader(bytes);
  }

  /** The next column, which has `count` values. They last until the next is read or written. */
  read(count: number): Float64Array {
    const { doubles, integers } = scratch.reserve(count), kind = this.#reader.readBits(8);
    scratch.bytesOf(kind).set(this.#reader.readBytes(byteCount(kind, count)));
    if (kind === Kind.OneDouble) doubles.fill(doubles[0], 1, count);
    for (let i = 0; kind === Kind.Integers && i < count; i++) doubles[i] = integers[i];
    return doubles;
  }
}

/** By their bits, so that -0 is not 0. */
function areAlike(halves: Int32Array, count: number): boolean {
  for (let i = 2; i < 2 * count; i++) if (halves[i] !== halves[i - 2]) return false;
  return count > 0;
}

/** Returns whether they all fit. */
function toIntegers(doubles: Float64Array, integers: Int32Array, count: number): boolean {
  for (let i = 0; i < count; i++) {
    integers[i] = doubles[i];
    if (integers[i] !== doubles[i] || Object.is(doubles[i], -0)) return false;
  }
  return true;
}

function byteCount(kind: number, count: number): number {
  return kind === Kind.OneDouble ? 8 : (kind === Kind.Integers ? 4 : 8) * count;
}
