import { type Batch, FROM_CLIENT, readBatch, writeBatch } from "./batch.ts";
import { BitReader, BitWriter } from "./bit_stream.ts";
import { MalformedError } from "./malformed.ts";

/** The first byte of every message from a client. */
export const ClientKind = {
  /** JSON follows: see control.ts. */
  Control: 0,
  Input: 1,
  /** A batch of the game's messages: see batch.ts. */
  Batch: 2,
  /** MessagePack follows: all that a client with no schema has to say. */
  Plain: 3,
} as const;

export const MAX_CLIENT_MESSAGE_BYTES = 4096;
/** How many entities a client may predict, or not, against the rule. */
export const MAX_PREDICTION_EXCEPTIONS = 64;
/** A client sends its input when it changes, and at least this often. */
export const INPUT_INTERVAL_MS = 100;

/** What a client keeps telling the sim. It is state, not news: a lost message is made good by the next. */
export interface InputMessage {
  /** The last of `frames`: the tick on which the newest controls take effect. */
  readonly frame: number;
  /** The sequence number of the last packet received. */
  readonly acknowledged: number;
  /** Whether the client needs a full sync later than that packet. */
  readonly wantsResync: boolean;
  /** The view radius that the client asks for, in blocks, or 0 for the game's own. */
  readonly viewRadius: number;
  /** How many of the game's messages the client has received. */
  readonly messagesReceived: number;
  /** Whether the client predicts what it owns. */
  readonly predictsOwned: boolean;
  /** From revision 1: whether the view shows each tick as it arrives, with no interpolation. */
  readonly drawsWholeTicks?: boolean;
  /** The NetworkIds of owned entities for which that is reversed, and of others that it predicts. */
  readonly exceptions: readonly number[];
  /** The strategy that the client wants, as an index into the welcome's list. */
  readonly strategy: number;
  /** The game's controls, which the gateway cannot read: see input_frames.ts. */
  readonly frames: Uint8Array;
}

const WANTS_RESYNC = 1;
const PREDICTS_OWNED = 2;
const DRAWS_WHOLE_TICKS = 4;
const FLAG_BITS = 4;
const STRATEGY_BITS = 4;
const NO_EXCEPTIONS: readonly number[] = [];

/** A new one for each message would cost more than the message does. */
const scratchWriter = /* @__PURE__ */ new BitWriter();

export function encodeInputMessage(message: InputMessage): Uint8Array<ArrayBuffer> {
  const writer = scratchWriter;
  writer.rewind();
  writer.writeBits(ClientKind.Input, 8);
  writer.writeBits(
    (message.wantsResync ? WANTS_RESYNC : 0) | (message.predictsOwned ? PREDICTS_OWNED : 0) |
      (message.drawsWholeTicks ? DRAWS_WHOLE_TICKS : 0),
    FLAG_BITS,
  );
  writer.writeBits(message.strategy, STRATEGY_BITS);
  writer.writeBits(message.acknowledged, 16);
  writer.writeVarint(message.frame);
  writer.writeVarint(message.viewRadius);
  writer.writeVarint(message.messagesReceived);
  writer.writeVarint(message.exceptions.length);
  for (const networkId of message.exceptions) writer.writeVarint(networkId);
  writer.writeSized(message.frames);
  return writer.toBytes();
}

export function decodeInputMessage(bytes: Uint8Array): InputMessage {
  const reader = new BitReader(bytes);
  const kind = reader.readBits(8);
  if (kind !== ClientKind.Input) throw new MalformedError(`unknown message kind ${kind}`);
  const flags = reader.readBits(FLAG_BITS);
  if (flags > (WANTS_RESYNC | PREDICTS_OWNED | DRAWS_WHOLE_TICKS)) {
    throw new MalformedError(`unknown input flags ${flags}`);
  }
  const message = {
    wantsResync: (flags & WANTS_RESYNC) !== 0,
    predictsOwned: (flags & PREDICTS_OWNED) !== 0,
    drawsWholeTicks: (flags & DRAWS_WHOLE_TICKS) !== 0,
    strategy: reader.readBits(STRATEGY_BITS),
    acknowledged: reader.readBits(16),
    frame: reader.readVarint(),
    viewRadius: reader.readVarint(),
    messagesReceived: reader.readVarint(),
    exceptions: readExceptions(reader),
    frames: reader.readSized(),
  };
  reader.expectEnd();
  return message;
}

function readExceptions(reader: BitReader): readonly number[] {
  const length = reader.readVarint();
  if (length === 0) return NO_EXCEPTIONS;
  if (length <= MAX_PREDICTION_EXCEPTIONS) return Array.from({ length }, () => reader.readVarint());
  throw new MalformedError(`it names ${length} entities to predict; the limit is ${MAX_PREDICTION_EXCEPTIONS}`);
}

export function encodeBatchMessage(batch: Batch, kind: number = ClientKind.Batch): Uint8Array<ArrayBuffer> {
  const writer = new BitWriter();
  writer.writeBits(kind, 8);
  writeBatch(writer, batch);
  return writer.toBytes();
}

export function decodeBatchMessage(bytes: Uint8Array, limits = FROM_CLIENT): Batch {
  const reader = new BitReader(bytes.subarray(1));
  const batch = readBatch(reader, limits);
  reader.expectEnd();
  return batch;
}
