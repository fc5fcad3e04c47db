import { concatenate } from "../base/arrays.ts";
import { mixBytes } from "../base/hash.ts";
import { MalformedError } from "./malformed.ts";

// A file that is only ever appended to. Each record is its length, a hash of that, and a hash of its content, each in 32
// bits with the lowest byte first; and then the content. The first hash tells a file that was cut from one that is wrong.
export const RECORD_HEADER_BYTES = 12;

export function frameRecord(content: Uint8Array): Uint8Array {
  const header = new Uint8Array(RECORD_HEADER_BYTES);
  const view = new DataView(header.buffer);
  view.setUint32(0, content.length, true);
  view.setInt32(4, mixBytes(0, header.subarray(0, 4)), true);
  view.setInt32(8, mixBytes(0, content), true);
  return concatenate(header, content);
}

/** Yields each whole record, and returns whether the file was cut short after them. Throws at one that is corrupt. */
export function* readRecords(bytes: Uint8Array, kind = "replay"): Generator<Uint8Array, boolean> {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  for (let at = 0; at < bytes.length;) {
    if (at + RECORD_HEADER_BYTES > bytes.length) return true;
    const end = at + RECORD_HEADER_BYTES + view.getUint32(at, true);
    const lengthIsRight = view.getInt32(at + 4, true) === mixBytes(0, bytes.subarray(at, at + 4));
    if (lengthIsRight && end > bytes.length) return true;
    const content = bytes.subarray(at + RECORD_HEADER_BYTES, end);
    if (!lengthIsRight || view.getInt32(at + 8, true) !== mixBytes(0, content)) {
      // A crash can leave a file longer than what was written to it.
      if (at > 0 && bytes.subarray(at).every((byte) => byte === 0)) return true;
      throw new MalformedError(
        at === 0 ? `it is not a ${kind}, or its start is corrupt` : `it is corrupt at byte ${at}`,
      );
    }
    yield content;
    at = end;
  }
  return false;
}
