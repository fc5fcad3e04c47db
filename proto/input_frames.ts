import { BitReader, BitWriter } from "./bit_stream.ts";
import type { ValueCodec, ValueSnapshot } from "./fields/value_codec.ts";
import { MalformedError } from "./malformed.ts";

// An input message repeats every frame that the sim has not acknowledged, so the loss of one costs nothing. They are
// a count less one, and then for each, oldest first:
//
//   the first      how far it is before the message's frame; its view lag; its values, whole
//   any other      the gap from the one before, less one; the change in view lag; its values, as a delta

/** The controls for one frame, as the wire has them. */
export interface InputFrame {
  readonly frame: number;
  /** How many ticks before `frame` the player's view stood. */
  readonly viewLag: number;
  readonly snapshot: ValueSnapshot;
}

export const MAX_INPUT_FRAMES = 256;
/** What a client's message has room for, and what one frame may take of that. */
const MAX_FRAMES_BYTES = 3500;
export const MAX_CONTROLS_BYTES = 3000;
/** A delta can repeat a long list in a few bits, so what all the frames come to is bounded as well. */
const MAX_UNPACKED_BYTES = 16_384;

const LAG_STEPS_PER_TICK = 16;
const LAG_ORDER = 6;
const LAG_CHANGE_ORDER = 2;

/** A new one for each message would cost more than the message does. */
const scratchWriter = /* @__PURE__ */ new BitWriter();

/** Packs the first of `frames` and as many more as fit. Returns the last one's frame with the bytes. */
export function encodeInputFrames(codec: ValueCodec, frames: readonly InputFrame[]): [number, Uint8Array] {
  const last = frames.at(-1)!.frame, writer = scratchWriter;
  writer.rewind();
  writer.writeGolomb(frames.length - 1);
  frames.forEach((input, i) => {
    const before = frames[i - 1];
    writer.writeGolomb(before ? input.frame - before.frame - 1 : last - input.frame);
    if (before) writer.writeSigned(lagOf(input) - lagOf(before), LAG_CHANGE_ORDER);
    else writer.writeGolomb(lagOf(input), LAG_ORDER);
    if (before) codec.writeDelta(writer, input.snapshot, before.snapshot);
    else codec.write(writer, input.snapshot);
  });
  const unpackedBytes = frames.reduce((sum, { snapshot }) => sum + bytesIn(snapshot), 0);
  const fits = (writer.byteLength <= MAX_FRAMES_BYTES && unpackedBytes <= MAX_UNPACKED_BYTES) || frames.length === 1;
  return fits ? [last, writer.toBytes()] : encodeInputFrames(codec, frames.slice(0, frames.length >> 1));
}

/** Takes the frames of a message in turn. */
export interface FrameTaker {
  /** The snapshot is good only until this returns. */
  takeFrame(frame: number, viewLag: number, snapshot: ValueSnapshot): void;
}

export function readInputFrames(
  codec: ValueCodec,
  last: number,
  bytes: Uint8Array,
  taker: FrameTaker,
): void {
  if (bytes.length === 0) return;
  const reader = new BitReader(bytes), { scratch } = codec;
  const count = reader.readGolomb() + 1;
  if (count > MAX_INPUT_FRAMES) throw new MalformedError(`it has ${count} frames; the limit is ${MAX_INPUT_FRAMES}`);
  let frame = last - reader.readGolomb();
  let lag = reader.readGolomb(LAG_ORDER);
  let snapshot = codec.read(reader, scratch[0]);
  taker.takeFrame(frame, lag / LAG_STEPS_PER_TICK, snapshot);

  for (let i = 1, unpackedBytes = bytesIn(snapshot); i < count; i++) {
    frame += reader.readGolomb() + 1;
    lag += reader.readSigned(LAG_CHANGE_ORDER);
    snapshot = codec.readDelta(reader, snapshot, scratch[i & 1]);
    if ((unpackedBytes += bytesIn(snapshot)) > MAX_UNPACKED_BYTES) {
      throw new MalformedError(`its frames come to over ${MAX_UNPACKED_BYTES} bytes`);
    }
    taker.takeFrame(frame, lag / LAG_STEPS_PER_TICK, snapshot);
  }
  reader.expectEnd();
  if (frame !== last) throw new MalformedError(`its frames end at ${frame}, not at ${last}`);
}

function bytesIn({ bytes }: ValueSnapshot): number {
  let sum = 0;
  for (let i = 0; i < bytes.length; i++) sum += bytes[i].length;
  return sum;
}

/** In steps: the nearest that stays within the tick that was drawn. The next tick is one that the player has not seen. */
function lagOf({ viewLag }: InputFrame): number {
  return Math.max(0, Math.round(viewLag * LAG_STEPS_PER_TICK), (Math.ceil(viewLag) - 1) * LAG_STEPS_PER_TICK + 1);
}
