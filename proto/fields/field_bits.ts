import type { BitReader, BitWriter } from "../bit_stream.ts";

/** Where a type writes bits of its own. A number that does not fit throws. */
export interface FieldWriter {
  writeFlag(flag: boolean): void;
  /** A whole number from 0 up that fits in `count` bits, at most 32. */
  writeBits(value: number, count: number): void;
  /** A whole number from 0 to 2^32 - 1. The smaller it is, the fewer bits it takes. */
  writeUnsigned(value: number): void;
  /** A whole number within 2^32 of zero. The nearer it is, the fewer bits it takes. */
  writeSigned(value: number): void;
  writeBytes(bytes: Uint8Array): void;
}

/** Reads what a `FieldWriter` wrote. Reading past the end throws. */
export interface FieldReader {
  readFlag(): boolean;
  readBits(count: number): number;
  readUnsigned(): number;
  readSigned(): number;
  readBytes(length: number): Uint8Array;
}

const RANGE = 0x1_0000_0000;

/** The engine's own streams trust their callers, and one bad number there would spoil every bit after it. */
export class CheckedWriter implements FieldWriter {
  constructor(readonly stream: BitWriter) {}

  writeFlag(flag: boolean): void {
    this.stream.writeFlag(flag);
  }

  writeBits(value: number, count: number): void {
    this.stream.writeWide(within(value, 0, 2 ** within(count, 0, 32) - 1), count);
  }

  writeUnsigned(value: number): void {
    this.stream.writeGolomb(within(value, 0, RANGE - 1));
  }

  writeSigned(value: number): void {
    this.stream.writeGolomb(within(value, -RANGE, RANGE) < 0 ? -2 * value - 1 : 2 * value);
  }

  writeBytes(bytes: Uint8Array): void {
    this.stream.writeBytes(bytes);
  }
}

export class CheckedReader implements FieldReader {
  constructor(readonly stream: BitReader) {}

  readFlag(): boolean {
    return this.stream.readFlag();
  }

  readBits(count: number): number {
    return this.stream.readWide(within(count, 0, 32));
  }

  readUnsigned(): number {
    return within(this.stream.readGolomb(), 0, RANGE - 1);
  }

  readSigned(): number {
    const code = within(this.stream.readGolomb(), 0, 2 * RANGE);
    return code % 2 === 1 ? -(code + 1) / 2 : code / 2;
  }

  readBytes(length: number): Uint8Array {
    return this.stream.copyBytes(within(length, 0, RANGE));
  }
}

function within(value: number, min: number, max: number): number {
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  throw new RangeError(`expected a whole number from ${min} to ${max}, not ${value}`);
}
