import { MalformedError } from "./malformed.ts";

// Bits fill each byte from its lowest bit upward, so a code of any length is one shift and one store.

/** The most bits that one `writeBits` or `readBits` moves: with up to 7 pending, they still fit in 31. */
const MAX_CHUNK_BITS = 24;
const CHUNK_RANGE = 1 << MAX_CHUNK_BITS;
const MAX_GOLOMB_WIDTH = 52;
/** Within this of zero, a signed number's code fits in one chunk at any order up to 10. */
const SMALL_SIGNED = 1 << 10;
/** Below this many bytes, a loop is quicker than making the subarray that `set` needs. */
const SHORT_COPY_BYTES = 24;
/** Room past the end, so that a whole word can be stored or loaded at any written bit. */
const SLACK_BYTES = 8;

const utf8Encoder = new TextEncoder();
const utf8Decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** Maps 0, -1, 1, -2 … to 0, 1, 2, 3 …, so that small values of either sign get short codes. */
export function zigzag(value: number): number {
  return ((value << 1) ^ (value >> 31)) >>> 0;
}

export function unzigzag(code: number): number {
  return (code >>> 1) ^ -(code & 1);
}

export function encodeUtf8(text: string): Uint8Array {
  return utf8Encoder.encode(text);
}

export function decodeUtf8(bytes: Uint8Array): string {
  try {
    return utf8Decoder.decode(bytes);
  } catch {
    throw new MalformedError("text is not valid UTF-8");
  }
}

/** `text` as at most `maxBytes` of UTF-8, cut between characters. */
export function truncateUtf8(text: string, maxBytes: number): Uint8Array {
  const bytes = encodeUtf8(text);
  if (bytes.length <= maxBytes) return bytes;
  let end = maxBytes;
  while ((bytes[end] & 0xc0) === 0x80) end--;
  return bytes.slice(0, end);
}

/** Appends bits to a buffer that grows as needed and is reused after `rewind`. */
export class BitWriter {
  // Only bit_copy.ts may change these.
  bytes: Uint8Array;
  view: DataView;
  bitLength = 0;
  /** The bits already in the last, unfinished byte. */
  pending = 0;

  constructor(capacityBytes = 256) {
    this.bytes = new Uint8Array(capacityBytes + SLACK_BYTES);
    this.view = new DataView(this.bytes.buffer);
  }

  get byteLength(): number {
    return (this.bitLength + 7) >>> 3;
  }

  /** What has been written, with no copy. It lasts until the next write. */
  get written(): Uint8Array {
    return this.bytes.subarray(0, this.byteLength);
  }

  /** Writes `value`, which must fit in `count` bits, at most 24. */
  writeBits(value: number, count: number): void {
    const at = this.bitLength >>> 3;
    this.reserve(at);
    const used = this.bitLength & 7;
    // Always storing a whole word is quicker than branching on whether one has filled.
    const word = this.pending | (value << used);
    this.view.setInt32(at, word, true);
    this.pending = word >> ((used + count) & ~7);
    this.bitLength += count;
  }

  writeFlag(flag: boolean): void {
    this.writeBits(flag ? 1 : 0, 1);
  }

  /** Writes a whole number that fits in `count` bits, at most 53. */
  writeWide(value: number, count: number): void {
    for (; count > MAX_CHUNK_BITS; count -= MAX_CHUNK_BITS) {
      this.writeBits(value & (CHUNK_RANGE - 1), MAX_CHUNK_BITS);
      value = Math.floor(value / CHUNK_RANGE);
    }
    this.writeBits(value | 0, count);
  }

  /**
   * Writes a whole number below 2^52 as an Exp-Golomb code. With `width` the position of the top bit of
   * `value + 2^order`: `width - order` zeros, a one, then the `width` bits below that top bit.
   */
  writeGolomb(value: number, order = 0): void {
    const shifted = value + (1 << order);
    if (shifted < 1 << (MAX_CHUNK_BITS / 2)) this.#writeShortGolomb(shifted | 0, order);
    else this.#writeLongGolomb(shifted, order);
  }

  /** Writes a 32-bit integer of either sign, zigzagged, as an Exp-Golomb code. */
  writeSigned(value: number, order = 0): void {
    const small = value > -SMALL_SIGNED && value < SMALL_SIGNED;
    // Apart from the rare large ones, so that V8 can keep the small ones in integer registers.
    if (small) this.#writeShortGolomb((((value << 1) ^ (value >> 31)) + (1 << order)) | 0, order);
    else this.writeGolomb(zigzag(value), order);
  }

  /** Writes a whole number seven bits at a time, which keeps a byte-aligned stream aligned. */
  writeVarint(value: number): void {
    for (; value >= 0x80; value = Math.floor(value / 0x80)) this.writeBits((value & 0x7f) | 0x80, 8);
    this.writeBits(value | 0, 8);
  }

  /** Writes the first `length` of `bytes`, at any alignment. */
  writeBytes(bytes: Uint8Array, length: number = bytes.length): void {
    if (length < SHORT_COPY_BYTES || (this.bitLength & 7) !== 0) {
      for (let i = 0; i < length; i++) this.writeBits(bytes[i], 8);
      return;
    }
    const at = this.bitLength >>> 3;
    this.reserve(at + length);
    this.bytes.set(length === bytes.length ? bytes : bytes.subarray(0, length), at);
    this.bitLength += length * 8;
  }

  /** Writes a varint length, then the bytes. */
  writeSized(bytes: Uint8Array): void {
    this.writeVarint(bytes.length);
    this.writeBytes(bytes);
  }

  /** Forgets all that was written after `bitLength`. */
  rewind(bitLength = 0): void {
    // The rest of that byte is cleared, since it may be the last, and then is padding.
    this.pending = this.bytes[bitLength >>> 3] &= (1 << (bitLength & 7)) - 1;
    this.bitLength = bitLength;
  }

  /** A copy of what was written, padded with zeros to a whole byte, after `roomBefore` blank bytes. */
  toBytes(roomBefore = 0): Uint8Array<ArrayBuffer> {
    const bytes = new Uint8Array(roomBefore + this.byteLength);
    bytes.set(this.written, roomBefore);
    return bytes;
  }

  /** Makes room for this many bytes in all, and for a word to be stored at any of them. */
  reserve(byteCount: number): void {
    if (byteCount + SLACK_BYTES > this.bytes.length) this.#grow(byteCount);
  }

  #writeShortGolomb(shifted: number, order: number): void {
    const width = 31 - Math.clz32(shifted);
    const zeros = width - order;
    this.writeBits((((shifted ^ (1 << width)) << 1) | 1) << zeros, zeros + 1 + width);
  }

  #writeLongGolomb(shifted: number, order: number): void {
    const width = shifted < 2 ** 32 ? 31 - Math.clz32(shifted) : 63 - Math.clz32(shifted / 2 ** 32);
    this.writeWide(0, width - order);
    this.writeBits(1, 1);
    this.writeWide(width < 31 ? shifted ^ (1 << width) : shifted - 2 ** width, width);
  }

  #grow(neededBytes: number): void {
    const bytes = new Uint8Array((neededBytes + SLACK_BYTES) * 2);
    bytes.set(this.bytes);
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer);
  }
}

/** Reads what a `BitWriter` wrote. Reading past the end throws a `MalformedError`. */
export class BitReader {
  readonly #bytes: Uint8Array;
  readonly #bitLength: number;
  #position = 0;

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes;
    this.#bitLength = bytes.length * 8;
  }

  get remainingBits(): number {
    return this.#bitLength - this.#position;
  }

  /** Reads at most 24 bits. */
  readBits(count: number): number {
    const value = this.#peek() & ((1 << count) - 1);
    this.#skip(count);
    return value;
  }

  readFlag(): boolean {
    return this.readBits(1) === 1;
  }

  /** Reads at most 53 bits. */
  readWide(count: number): number {
    let value = 0;
    for (let scale = 1; count > 0; count -= MAX_CHUNK_BITS, scale *= CHUNK_RANGE) {
      value += this.readBits(Math.min(count, MAX_CHUNK_BITS)) * scale;
    }
    return value;
  }

  readGolomb(order = 0): number {
    const window = this.#peek();
    const zeros = 31 - Math.clz32(window & -window);
    const width = zeros + order;
    if (window === 0 || zeros + 1 + width > MAX_CHUNK_BITS) return this.#readLongGolomb(order);
    this.#skip(zeros + 1 + width);
    return (((window >>> (zeros + 1)) & ((1 << width) - 1)) | (1 << width)) - (1 << order);
  }

  readSigned(order = 0): number {
    return unzigzag(this.readGolomb(order));
  }

  readInt32(): number {
    return this.readBits(16) | this.readBits(16) << 16;
  }

  readVarint(): number {
    let value = 0;
    for (let scale = 1; scale <= 2 ** 49; scale *= 0x80) {
      const byte = this.readBits(8);
      value += (byte & 0x7f) * scale;
      if (byte < 0x80 && value <= Number.MAX_SAFE_INTEGER) return value;
    }
    throw new MalformedError("a number is wider than 53 bits");
  }

  /** Reads `length` bytes. When the reader is byte-aligned, the result shares memory with its input. */
  readBytes(length: number): Uint8Array {
    if (length * 8 > this.remainingBits) throw truncated();
    if ((this.#position & 7) === 0) {
      const at = this.#position >>> 3;
      this.#position += length * 8;
      return this.#bytes.subarray(at, at + length);
    }
    return this.copyBytes(length);
  }

  /** Like `readBytes`, into memory of its own. For a few bytes, that is quicker than a view. */
  copyBytes(length: number): Uint8Array {
    if (length * 8 > this.remainingBits) throw truncated();
    const bytes = new Uint8Array(length);
    for (let i = 0; i < length; i++) bytes[i] = this.readBits(8);
    return bytes;
  }

  readSized(): Uint8Array {
    return this.readBytes(this.readVarint());
  }

  alignToByte(): void {
    this.#position = (this.#position + 7) & ~7;
  }

  /** Throws unless only the last byte's padding is left. */
  expectEnd(): void {
    if (this.remainingBits >= 8) throw new MalformedError(`${this.remainingBits >>> 3} bytes follow the end`);
  }

  /** The next 24 bits, with zeros past the end. */
  #peek(): number {
    const bytes = this.#bytes;
    const at = this.#position >>> 3;
    let word = 0;
    if (at + 4 <= bytes.length) word = bytes[at] | bytes[at + 1] << 8 | bytes[at + 2] << 16 | bytes[at + 3] << 24;
    else for (let i = at; i < bytes.length; i++) word |= bytes[i] << ((i - at) * 8);
    return (word >>> (this.#position & 7)) & (CHUNK_RANGE - 1);
  }

  #skip(count: number): void {
    if (count > this.remainingBits) throw truncated();
    this.#position += count;
  }

  #readLongGolomb(order: number): number {
    let width = order;
    while (!this.readFlag()) {
      if (++width > MAX_GOLOMB_WIDTH) throw new MalformedError("a number is wider than 53 bits");
    }
    return this.readWide(width) + 2 ** width - 2 ** order;
  }
}

export function writeInt32(writer: BitWriter, value: number): void {
  writer.writeBits(value & 0xffff, 16);
  writer.writeBits(value >>> 16, 16);
}

export function writeString(writer: BitWriter, text: string): void {
  writer.writeSized(encodeUtf8(text));
}

export function readString(reader: BitReader): string {
  return decodeUtf8(reader.readSized());
}

function truncated(): MalformedError {
  return new MalformedError("the message is truncated");
}
