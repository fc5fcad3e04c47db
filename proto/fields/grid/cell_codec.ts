import { BitReader, BitWriter } from "../../bit_stream.ts";
import { MalformedError } from "../../malformed.ts";
import type { FieldReader, FieldWriter } from "../field_bits.ts";

// Snapshots and saves hold these bytes too, so they describe themselves. A grid is its width, height and depth, each an
// Exp-Golomb code, and the bits in a cell less one (4 bits). Then comes a flag. If it is clear, every cell follows.
// If it is set, steps follow until all cells are made:
//
//   0      a cell
//   1 a n  n + 1 cells, each the same as the one before it on axis a (2 bits)
//
// A delta is the count of changed cells, and for each its place and its value. The first place is an index, and each
// later one the gap from the last.

export type Cells = Uint8Array<ArrayBuffer> | Uint16Array<ArrayBuffer>;

const RUN_ORDER = 2;
/** About what the shortest repeat takes. */
const REPEAT_BITS = 6;
/** More than the header can take. */
export const HEADER_BYTES = 16;

/** The bytes of grids of one size. Cells are in the order x, then y, then z. */
export class CellCodec {
  readonly count: number;
  readonly bits: number;
  readonly #indexBits: number;
  readonly #size: readonly number[];
  /** By axis: how far apart two neighbours are. */
  readonly #strides: readonly number[];

  constructor([width, height, depth = 1]: readonly number[], readonly max: number) {
    this.#size = [width, height, depth];
    this.#strides = [1, width, width * height];
    this.count = width * height * depth;
    this.#indexBits = 32 - Math.clz32(this.count - 1);
    this.bits = 32 - Math.clz32(max);
  }

  create(): Cells {
    return this.bits > 8 ? new Uint16Array(this.count) : new Uint8Array(this.count);
  }

  encode(cells: Cells): Uint8Array {
    const writer = new BitWriter();
    for (const length of this.#size) writer.writeGolomb(length);
    writer.writeBits(this.bits - 1, 4);
    const start = writer.bitLength;
    writer.writeFlag(true);
    this.#writeSteps(writer, cells);
    if (writer.bitLength - start > this.count * this.bits) {
      writer.rewind(start);
      writer.writeFlag(false);
      for (let at = 0; at < cells.length; at++) writer.writeBits(cells[at], this.bits);
    }
    return writer.toBytes();
  }

  decode(bytes: Uint8Array): Cells {
    const reader = new BitReader(bytes), cells = this.create();
    const size = this.#size.map(() => reader.readGolomb()).join(" × ");
    if (size !== this.#size.join(" × ")) throw new MalformedError(`it is ${size}, not ${this.#size.join(" × ")}`);
    const bits = reader.readBits(4) + 1, hasSteps = reader.readFlag();
    for (let at = 0; at < cells.length;) {
      if (!hasSteps || !reader.readFlag()) {
        cells[at++] = this.#checked(reader.readBits(bits));
        continue;
      }
      const stride = this.#strides[reader.readBits(2)], end = at + reader.readGolomb(RUN_ORDER) + 1;
      if (!(stride <= at && end <= cells.length)) throw new MalformedError("a repeat reaches outside the grid");
      for (; at < end; at++) cells[at] = cells[at - stride];
    }
    reader.expectEnd();
    return cells;
  }

  writeDelta(writer: FieldWriter, cells: Cells, baseline: Cells): void {
    const changed: number[] = [];
    for (let at = 0; at < cells.length; at++) if (cells[at] !== baseline[at]) changed.push(at);
    writer.writeUnsigned(changed.length);
    changed.forEach((at, i) => {
      if (i === 0) writer.writeBits(at, this.#indexBits);
      else writer.writeUnsigned(at - changed[i - 1] - 1);
      writer.writeBits(cells[at], this.bits);
    });
  }

  readDelta(reader: FieldReader, baseline: Cells): Cells {
    const cells = baseline.slice();
    for (let left = reader.readUnsigned(), at = -1; left > 0; left--) {
      at = at < 0 ? reader.readBits(this.#indexBits) : at + reader.readUnsigned() + 1;
      if (at >= cells.length) throw new MalformedError("a change is outside the grid");
      cells[at] = this.#checked(reader.readBits(this.bits));
    }
    return cells;
  }

  #writeSteps(writer: BitWriter, cells: Cells): void {
    for (let at = 0; at < cells.length;) {
      let longest = 0, longestAxis = 0;
      for (let axis = 0; axis < 3 && this.#strides[axis] <= at; axis++) {
        const stride = this.#strides[axis];
        let end = at;
        while (end < cells.length && cells[end] === cells[end - stride]) end++;
        if (end - at > longest) [longest, longestAxis] = [end - at, axis];
      }
      const repeats = longest * (1 + this.bits) > REPEAT_BITS;
      writer.writeFlag(repeats);
      if (repeats) {
        writer.writeBits(longestAxis, 2);
        writer.writeGolomb(longest - 1, RUN_ORDER);
        at += longest;
      } else writer.writeBits(cells[at++], this.bits);
    }
  }

  #checked(value: number): number {
    if (value <= this.max) return value;
    throw new MalformedError(`a cell holds ${value}; the most is ${this.max}`);
  }
}
