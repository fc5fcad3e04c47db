import { Buffer } from "node:buffer";
import type { Writable } from "node:stream";
// @ts-types="@types/ws"
import { WebSocket } from "ws";

/**
 * The sim pauses a client that does not acknowledge. This stops one that acknowledges without reading. The longest
 * message that waits does not count, so that any one can be sent.
 */
export const MAX_UNSENT_BYTES = 4 * 1024 * 1024;

// The header of an unmasked binary frame: RFC 6455, section 5.2.
const FINAL_BINARY = 0x82;
const LENGTH_16 = 126, LENGTH_64 = 127;

/**
 * Writes all that one socket is sent in one turn of the event loop with one system call. `ws` would make a write of two
 * buffers for each message. It still does the rest of the protocol, and its own frames fall between these.
 */
export class SocketWriter {
  static readonly #due: SocketWriter[] = [];
  readonly #socket: Pick<WebSocket, "readyState" | "terminate">;
  readonly #stream: Pick<Writable, "write" | "writableLength">;
  /** Kept at its longest, since an array that is emptied lets go of its memory. */
  readonly #messages: (Uint8Array | undefined)[] = [];
  #count = 0;
  #framedBytes = 0;
  #longestBytes = 0;

  constructor(socket: Pick<WebSocket, "readyState" | "terminate">, stream: Pick<Writable, "write" | "writableLength">) {
    this.#socket = socket;
    this.#stream = stream;
  }

  /** `wholeBytes` is the length of the message that `bytes` is, or is a part of. */
  send(bytes: Uint8Array, wholeBytes: number): void {
    const unsentBytes = this.#stream.writableLength;
    this.#longestBytes = Math.max(wholeBytes, Math.min(this.#longestBytes, unsentBytes + this.#framedBytes));
    if (unsentBytes - this.#longestBytes > MAX_UNSENT_BYTES) return this.#socket.terminate();
    if (this.#count === 0 && SocketWriter.#due.push(this) === 1) queueMicrotask(SocketWriter.#flushAll);
    this.#messages[this.#count++] = bytes;
    this.#framedBytes += headerBytes(bytes.length) + bytes.length;
  }

  flush(): void {
    if (this.#count === 0) return;
    const frames = Buffer.allocUnsafe(this.#framedBytes);
    for (let i = 0, at = 0; i < this.#count; i++) {
      at = writeFrame(frames, at, this.#messages[i]!);
      this.#messages[i] = undefined;
    }
    this.#count = this.#framedBytes = 0;
    // Nothing may follow a close frame.
    if (this.#socket.readyState === WebSocket.OPEN) this.#stream.write(frames);
  }

  static #flushAll(): void {
    for (const writer of SocketWriter.#due.splice(0)) writer.flush();
  }
}

function headerBytes(length: number): number {
  return length < LENGTH_16 ? 2 : length <= 0xffff ? 4 : 10;
}

/** Returns where the frame ends. */
function writeFrame(frames: Buffer, at: number, message: Uint8Array): number {
  const { length } = message, size = headerBytes(length);
  frames[at] = FINAL_BINARY;
  frames[at + 1] = size === 2 ? length : size === 4 ? LENGTH_16 : LENGTH_64;
  if (size === 4) frames.writeUInt16BE(length, at + 2);
  else if (size === 10) frames.writeBigUInt64BE(BigInt(length), at + 2);
  frames.set(message, at + size);
  return at + size + length;
}
