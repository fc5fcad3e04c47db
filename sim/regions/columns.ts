import { grown, type IntList } from "../../base/arrays.ts";
import { BitReader, BitWriter } from "../../proto/bit_stream.ts";

// The numbers of a ghost update, column after column. Each is a byte for its kind, and then its values. Most of what a
// border costs is the copying of these bytes, so they are few, and go beside the rest of a message, not inside it.

const Kind = { Doubles: 0, Integers: 1, OneDouble: 2 } as const;

/** Room for one column. */
class Scratch {
  doubles = new Float64Array(1);
  integers = new Int32Array(1);

  reserve(count: number): this {
    [this.doubles, this.integers] = [grown(this.doubles, count), grown(this.integers, count)];
    return this;
  }
}

const scratch = new Scratch();

export class ColumnWriter {
  readonly #writer = new BitWriter();

  /** Appends a column's values at some slots. */
  write(column: Float64Array, { items: slots, length }: IntList): void {
    const { doubles, integers } = scratch.reserve(length), first = column[slots[0]];
    let [areSame, areIntegers] = [length > 0, true];
    for (let i = 0; i < length; i++) {
      const value = doubles[i] = column[slots[i]];
      if (value !== first) areSame = false;
      if (value !== (integers[i] = value | 0)) areIntegers = false;
      else if (value === 0 && 1 / value < 0) areSame = areIntegers = false;
    }
    const kind = areSame ? Kind.OneDouble : areIntegers ? Kind.Integers : Kind.Doubles;
    this.#writer.writeBits(kind, 8);
    this.#writer.writeBytes(bytesFor(kind, length));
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
    const { doubles, integers } = scratch.reserve(count),
      kind = this.#reader.readBits(8),
      bytes = bytesFor(kind, count);
    bytes.set(this.#reader.readBytes(bytes.length));
    if (kind === Kind.OneDouble) doubles.fill(doubles[0], 1, count);
    if (kind === Kind.Integers) doubles.set(integers.subarray(0, count));
    return doubles;
  }
}

function bytesFor(kind: number, count: number): Uint8Array {
  if (kind === Kind.Integers) return new Uint8Array(scratch.integers.buffer, 0, 4 * count);
  return new Uint8Array(scratch.doubles.buffer, 0, kind === Kind.OneDouble ? 8 : 8 * count);
}
