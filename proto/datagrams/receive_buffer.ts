import { concatenate } from "../../base/arrays.ts";
import { MalformedError } from "../malformed.ts";
import { LENGTH_BYTES, type Segment } from "./segment.ts";

/** Beyond a gap. Any more are dropped, and so sent again. */
const MAX_EARLY_SEGMENTS = 64;

/** A message is longer than its receiver allows. */
export class TooLargeError extends MalformedError {}

/** Puts the other end's run of bytes back in order, and cuts it into messages. */
export class ReceiveBuffer {
  /** How many bytes have come with no gap. */
  received = 0;
  /** By offset. */
  readonly #early: Segment[] = [];
  /** Received, but not yet a whole message. */
  #rest: Uint8Array = new Uint8Array(0);
  readonly #maxMessageBytes: number;

  constructor(maxMessageBytes: number) {
    this.#maxMessageBytes = maxMessageBytes;
  }

  add(segment: Segment): void {
    const early = this.#early;
    if (segment.offset > this.received && segment.bytes.length === 0) return;
    early.splice(early.findLastIndex(({ offset }) => offset <= segment.offset) + 1, 0, segment);
    while (early.length > 0 && early[0].offset <= this.received) {
      const { offset, bytes } = early.shift()!, fresh = bytes.subarray(this.received - offset);
      this.#rest = this.#rest.length > 0 ? concatenate(this.#rest, fresh) : fresh;
      this.received += fresh.length;
    }
    if (early.length > MAX_EARLY_SEGMENTS) early.pop();
  }

  /** The next whole message, if there is one. Throws a `TooLargeError`. */
  take(): Uint8Array | undefined {
    const rest = this.#rest;
    if (rest.length < LENGTH_BYTES) return undefined;
    const length = rest[0] | rest[1] << 8, end = LENGTH_BYTES + length;
    if (length > this.#maxMessageBytes) {
      throw new TooLargeError(`a message may hold at most ${this.#maxMessageBytes} bytes`);
    }
    if (rest.length < end) return undefined;
    this.#rest = rest.subarray(end);
    return rest.subarray(LENGTH_BYTES, end);
  }
}
