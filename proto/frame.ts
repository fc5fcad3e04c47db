import { BitReader, BitWriter, readString, writeInt32, writeString } from "./bit_stream.ts";
import type { ValueCodec, ValueSnapshot } from "./fields/value_codec.ts";
import { MalformedError } from "./malformed.ts";

// What a frame-sync client gets for one tick:
//
//   u(8)   1 if a checksum follows, plus 2 if a start does
//   u(32)  the checksum of the world after the frame
//   start  a varint count of turns and a varint for each, then a sized, deflated snapshot of the world after the frame
//   steps  to the end: each a G(0) kind and what that calls for; then a zero kind, unless there were none

/** Something that reached the world from outside, before a tick. References in controls are handles. */
export type FrameStep =
  | { readonly kind: "controls"; readonly player: number; readonly controls: ValueSnapshot }
  | { readonly kind: "join"; readonly player: number; readonly name: string }
  | { readonly kind: "leave"; readonly player: number }
  | { readonly kind: "event"; readonly type: string; readonly payload: Uint8Array };

/** All that a client needs in order to simulate from here on. */
export interface FrameStart {
  /** For each of the sim's systems, in order: which of the shared ones it is, from 1 up, or else 0. */
  readonly turns: readonly number[];
  readonly snapshot: Uint8Array;
}

/** One tick of frame sync. */
export interface ConfirmedFrame {
  readonly steps: Uint8Array;
  readonly checksum: number | undefined;
  readonly start: FrameStart | undefined;
}

const KINDS = [undefined, "controls", "join", "leave", "event"] as const;
const HAS_CHECKSUM = 1;
const HAS_START = 2;
const PLAYER_ORDER = 2;

export function encodeFrame({ steps, checksum, start }: ConfirmedFrame): Uint8Array {
  const writer = new BitWriter(32);
  writer.writeBits((checksum === undefined ? 0 : HAS_CHECKSUM) | (start ? HAS_START : 0), 8);
  if (checksum !== undefined) writeInt32(writer, checksum | 0);
  if (start) {
    writer.writeVarint(start.turns.length);
    for (const turn of start.turns) writer.writeVarint(turn);
    writer.writeSized(start.snapshot);
  }
  writer.writeBytes(steps);
  return writer.toBytes();
}

export function decodeFrame(bytes: Uint8Array): ConfirmedFrame {
  const reader = new BitReader(bytes);
  const flags = reader.readBits(8);
  if (flags > (HAS_CHECKSUM | HAS_START)) throw new MalformedError(`unknown frame flags ${flags}`);
  const checksum = flags & HAS_CHECKSUM ? reader.readInt32() >>> 0 : undefined;
  let start: FrameStart | undefined;
  if (flags & HAS_START) {
    const turns: number[] = [];
    for (let left = reader.readVarint(); left > 0; left--) turns.push(reader.readVarint());
    start = { turns, snapshot: reader.readSized() };
  }
  return { checksum, start, steps: reader.readBytes(reader.remainingBits / 8) };
}

export function encodeSteps(input: ValueCodec, steps: readonly FrameStep[]): Uint8Array {
  if (steps.length === 0) return new Uint8Array();
  const writer = new BitWriter(32);
  for (const step of steps) {
    writer.writeGolomb(KINDS.indexOf(step.kind));
    if (step.kind === "event") {
      writeString(writer, step.type);
      writer.writeSized(step.payload);
    } else writer.writeGolomb(step.player, PLAYER_ORDER);
    if (step.kind === "join") writeString(writer, step.name);
    if (step.kind === "controls") input.write(writer, step.controls);
  }
  writer.writeGolomb(0);
  return writer.toBytes();
}

export function decodeSteps(input: ValueCodec, bytes: Uint8Array): FrameStep[] {
  const steps: FrameStep[] = [];
  if (bytes.length === 0) return steps;
  const reader = new BitReader(bytes);
  for (let index = reader.readGolomb(); index > 0; index = reader.readGolomb()) {
    const kind = KINDS[index];
    if (kind === undefined) throw new MalformedError(`unknown step ${index}`);
    if (kind === "event") {
      steps.push({ kind, type: readString(reader), payload: reader.readSized() });
      continue;
    }
    const player = reader.readGolomb(PLAYER_ORDER);
    if (kind === "join") steps.push({ kind, player, name: readString(reader) });
    else steps.push(kind === "leave" ? { kind, player } : { kind, player, controls: input.read(reader) });
  }
  reader.expectEnd();
  return steps;
}
