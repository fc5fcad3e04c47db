import { type Batch, FROM_CLIENT, readBatch, writeBatch } from "./batch.ts";
import { BitReader, BitWriter } from "./bit_stream.ts";
import { MalformedError } from "./malformed.ts";

/** The first byte of every message from a client. */
export const ClientKind = {
  /** MessagePack follows: see control.ts. */
  Control: 0,
  Input: 1,
  /** A batch of the game's messages: see batch.ts. */
  Batch: 2,
} as const;

export const MAX_CLIENT_MESSAGE_BYTES = 4096;
/** What that leaves for the controls in an input message. */
export const MAX_CONTROLS_BYTES = 4000;
/** A client sends its input when it changes, and at least this often. */
export const INPUT_INTERVAL_MS = 100;

/** What a client keeps telling the sim. It is state, not news: a lost message is made good by the next. */
export interface InputMessage {
  /** The tick on which `controls` take effect. */
  readonly frame: number;
  /** The sequence number of the last packet received. */
  readonly acknowledged: number;
  /** Whether the client needs a full sync later than that packet. */
  readonly wantsResync: boolean;
  /** The view radius that the client asks for, in blocks, or 0 for the game's own. */
  readonly viewRadius: number;
  /** How many of the game's messages the client has received. */
  readonly messagesReceived: number;
  /** The game's input fields. The gateway cannot read them. */
  readonly controls: Uint8Array;
}

const WANTS_RESYNC = 1;

export function encodeInputMessage(message: InputMessage): Uint8Array<ArrayBuffer> {
  const writer = new BitWriter(32);
  writer.writeBits(ClientKind.Input, 8);
  writer.writeBits(message.wantsResync ? WANTS_RESYNC : 0, 8);
  writer.writeBits(message.acknowledged, 16);
  writer.writeVarint(message.frame);
  writer.writeVarint(message.viewRadius);
  writer.writeVarint(message.messagesReceived);
  writer.writeSized(message.controls);
  return writer.toBytes();
}

export function decodeInputMessage(bytes: Uint8Array): InputMessage {
  const reader = new BitReader(bytes);
  const kind = reader.readBits(8);
  if (kind !== ClientKind.Input) throw new MalformedError(`unknown message kind ${kind}`);
  const flags = reader.readBits(8);
  if (flags > WANTS_RESYNC) throw new MalformedError(`unknown input flags ${flags}`);
  const message = {
    wantsResync: flags === WANTS_RESYNC,
    acknowledged: reader.readBits(16),
    frame: reader.readVarint(),
    viewRadius: reader.readVarint(),
    messagesReceived: reader.readVarint(),
    controls: reader.readSized(),
  };
  reader.expectEnd();
  return message;
}

export function encodeBatchMessage(batch: Batch): Uint8Array<ArrayBuffer> {
  const writer = new BitWriter();
  writer.writeBits(ClientKind.Batch, 8);
  writeBatch(writer, batch);
  return writer.toBytes();
}

export function decodeBatchMessage(bytes: Uint8Array): Batch {
  const reader = new BitReader(bytes.subarray(1));
  const batch = readBatch(reader, FROM_CLIENT);
  reader.expectEnd();
  return batch;
}
