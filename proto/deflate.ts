// The platform's CompressionStream is asynchronous, and a tick is not.
import { Unzlib, zlibSync } from "fflate";
import { concatenate } from "../base/arrays.ts";
import { MalformedError } from "./malformed.ts";

/** Deflate expands by about 1,000 at most, so feeding it this much at a time overshoots a cap by about 1 MB. */
const INFLATE_CHUNK_BYTES = 1024;

/** In the zlib form, which `new DecompressionStream("deflate")` reads. It runs within a tick, so it takes the quickest level. */
export function deflate(bytes: Uint8Array): Uint8Array {
  return zlibSync(bytes, { level: 1 });
}

/** Throws a `MalformedError` as soon as the result would pass `maxBytes`. */
export function inflate(bytes: Uint8Array, maxBytes: number): Uint8Array {
  const parts: Uint8Array[] = [];
  let length = 0;
  const stream = new Unzlib((part) => {
    if ((length += part.length) > maxBytes) throw new MalformedError(`it inflates to over ${maxBytes} bytes`);
    parts.push(part);
  });
  try {
    for (let at = 0; at < bytes.length; at += INFLATE_CHUNK_BYTES) {
      stream.push(bytes.subarray(at, at + INFLATE_CHUNK_BYTES), at + INFLATE_CHUNK_BYTES >= bytes.length);
    }
  } catch (cause) {
    throw cause instanceof MalformedError ? cause : new MalformedError("it is not valid deflate", { cause });
  }
  return concatenate(...parts);
}
