// The sim's quick ways to move bits that have been written once to many packets. A client needs none of them.

import type { BitWriter } from "./bit_stream.ts";

/** What one `writeBits` takes. */
const CHUNK_BITS = 24;
/** A code is up to that many bits in one integer: the bits above, and their count in the low five. */
const LENGTH_BITS = 5;
const LENGTH_MASK = 0b11111;
/** Up to this many bytes, a loop of words is quicker than making the subarray that `set` needs. */
const WORD_COPY_BYTES = 400;

/**
 * Writes `codes[keys[i]]` for `i` from `from` up to `to`, and stops early at a code of -1. Returns where it stopped.
 * It is `writeBits` in a loop, with the state in locals, which is more than twice as fast.
 */
export function writeCodes(writer: BitWriter, codes: Int32Array, keys: Int32Array, from: number, to: number): number {
  writer.reserve((writer.bitLength >>> 3) + (to - from) * (CHUNK_BITS / 8));
  const { view } = writer;
  let bitLength = writer.bitLength | 0;
  let pending = writer.pending | 0;
  for (; from < to; from++) {
    const code = codes[keys[from]];
    if (code < 0) break;
    let count = code & LENGTH_MASK;
    let bits = code >> LENGTH_BITS;
    // Most codes are short, so two nearly always share a store. -1 counts as 31 bits.
    const second = from + 1 < to ? codes[keys[from + 1]] : -1;
    if (count + (second & LENGTH_MASK) <= CHUNK_BITS) {
      bits |= (second >> LENGTH_BITS) << count;
      count += second & LENGTH_MASK;
      from++;
    }
    const used = bitLength & 7;
    const word = pending | bits << used;
    view.setInt32(bitLength >> 3, word, true);
    pending = word >> ((used + count) & ~7);
    bitLength = (bitLength + count) | 0;
  }
  writer.bitLength = bitLength;
  writer.pending = pending;
  return from;
}

/** If what was written from `startBit` on fits in a code after a set flag, takes it back and returns that. Else -1. */
export function takeFlaggedCode(writer: BitWriter, startBit: number): number {
  const count = writer.bitLength - startBit;
  if (count >= CHUNK_BITS) return -1;
  const code = (bitsAt(writer, startBit, count) << 1 | 1) << LENGTH_BITS | (count + 1);
  writer.rewind(startBit);
  return code;
}

/** Writes such a code without its flag. */
export function writeUnflagged(writer: BitWriter, code: number): void {
  writer.writeBits(code >> (LENGTH_BITS + 1), (code & LENGTH_MASK) - 1);
}

/** Appends `count` bits that `source` holds from `startBit` on. */
export function copyBits(writer: BitWriter, source: BitWriter, startBit: number, count: number): void {
  for (const end = startBit + count; startBit < end; startBit += CHUNK_BITS) {
    const chunk = Math.min(CHUNK_BITS, end - startBit);
    writer.writeBits(bitsAt(source, startBit, chunk), chunk);
  }
}

/** Like `writeSized`, for all that `source` holds. */
export function copySized(writer: BitWriter, source: BitWriter): void {
  const length = source.byteLength;
  writer.writeVarint(length);
  if (length > WORD_COPY_BYTES || (writer.bitLength & 7) !== 0) return writer.writeBytes(source.bytes, length);
  const at = writer.bitLength >>> 3;
  writer.reserve(at + length);
  const from = source.view, to = writer.view;
  for (let i = 0; i < length; i += 4) to.setInt32(at + i, from.getInt32(i, true), true);
  writer.bitLength += length * 8;
}

function bitsAt({ view }: BitWriter, startBit: number, count: number): number {
  return (view.getInt32(startBit >>> 3, true) >>> (startBit & 7)) & ((1 << count) - 1);
}
