import { LENGTH_BYTES } from "./segment.ts";

const LEAST_BYTES = 4096;

/** The part of one end's run of bytes that is not yet acknowledged. */
export class SendBuffer {
  acknowledged = 0;
  end = 0;
  #bytes = new Uint8Array(0);
  /** The offset in the run of the first of `#bytes`. */
  #start = 0;

  /** Takes a message of under 65,536 bytes. */
  append(message: Uint8Array): void {
    const length = LENGTH_BYTES + message.length;
    if (this.end - this.#start + length > this.#bytes.length) {
      const kept = this.slice(this.acknowledged, this.end);
      (this.#bytes = new Uint8Array(Math.max(LEAST_BYTES, 2 * (kept.length + length)))).set(kept);
      this.#start = this.acknowledged;
    }
    const at = this.end - this.#start;
    this.#bytes[at] = message.length;
    this.#bytes[at + 1] = message.length >> 8;
    this.#bytes.set(message, at + LENGTH_BYTES);
    this.end += length;
  }

  acknowledge(offset: number): void {
    this.acknowledged = Math.max(this.acknowledged, offset);
    // What a burst took is given back.
    if (this.#bytes.length > LEAST_BYTES && this.acknowledged === this.end) {
      [this.#bytes, this.#start] = [new Uint8Array(0), this.end];
    }
  }

  slice(from: number, to: number): Uint8Array {
    return this.#bytes.subarray(from - this.#start, to - this.#start);
  }
}
