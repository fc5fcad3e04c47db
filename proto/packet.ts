import { copySized } from "./bit_copy.ts";
import { BitReader, BitWriter } from "./bit_stream.ts";
import { MalformedError } from "./malformed.ts";

// A packet is what a viewer gets for one tick. Each of its three parts starts on a byte:
//
//   header  private: kind (8 bits), sequence number (16), and in a full sync the tick (varint)
//   body    shared by viewers with the same view: the update of the channel whose fields go to all
//   tail    private, often empty: items, each after a 4-bit tag
//
// With any strategy but the default, it is a kind and a sequence number; then, sized, the tick and the strategy's index
// if it is a full sync, and the tail's items; and to the end, what the strategy sent.

/** The first byte of every message to a client. */
export const ServerKind = {
  /** JSON follows: see control.ts. */
  Control: 0,
  /** The next tick, built on the last. */
  Delta: 1,
  /** A tick that builds on nothing, and replaces the client's mirror. */
  FullSync: 2,
  /** A header alone: drop everything but your own entity. A full sync follows. */
  DespawnAll: 3,
  /** A header alone: nothing more comes until you acknowledge this. A full sync follows. */
  Paused: 4,
  /** `Delta` and `FullSync`, for any strategy but the default. */
  State: 5,
  FullState: 6,
  /** From revision 1, as are the next two: some bytes of a message that is too long to send whole. More follow. */
  Part: 7,
  LastPart: 8,
  /** A batch of the game's messages, for a player who is leaving the world and gets no more ticks. */
  LastMessages: 9,
  // 10 and 11 are in datagrams/.
} as const;

/** A client learns of a message only once it has all of it, so on a slow link a long one would pass for silence. */
export const MAX_PART_BYTES = 4096;
export const MAX_STRATEGIES = 16;
/** Half of what a gateway holds for one socket. */
export const MAX_STATE_BYTES = 0x20_0000;

export const TAIL_TAG_BITS = 4;

export const TailTag = {
  /** The padding after the last item. */
  End: 0,
  /** The update of the channel for the entities that this viewer owns. */
  OwnerChannel: 1,
  /** The update of the channel for the fields that go to all but the owner. */
  OthersChannel: 2,
  /** 32 bits: the sum of the hashes of all chains that the viewer follows. */
  Checksum: 3,
  /** The NetworkId of the viewer's own entity, or 0. */
  OwnEntity: 4,
  /** How many ticks ago the frame of the latest input to apply was. It comes when one applies, and in a full sync. */
  InputApplied: 5,
  /** A batch of the game's messages: see batch.ts. */
  Messages: 6,
  /** How many of the client's messages the sim has handled. */
  MessagesHandled: 7,
  /** The updates of the channels of exact values. */
  ExactChannel: 8,
  ExactOwnerChannel: 9,
  ExactOthersChannel: 10,
  /** An input message came: its frame, and when. */
  InputArrived: 11,
  /** The NetworkId of an entity that jumped on this tick, and is not to be smoothed. */
  Snapped: 12,
  /** Nothing follows. The last full sync is still being sent. */
  Syncing: 13,
  /** From revision 1: an entity that a shared system spawned for this player. See spawn_key.ts. */
  Spawned: 14,
} as const;

export const SEQUENCE_MASK = 0xffff;
/** Ticks do not wrap. This is 145 years at the highest rate, and leaves a double room for fractions of one. */
const MAX_TICK = 2 ** 40;

/** What a full sync says of itself. */
export interface SyncStart {
  readonly tick: number;
  /** An index into the welcome's list. */
  readonly strategy: number;
}

export interface PacketHeader {
  readonly kind: number;
  readonly sequence: number;
  readonly start: SyncStart | undefined;
  /** The items of a `State` or a `FullState`. */
  readonly items: BitReader | undefined;
}

export function writePacketHeader(writer: BitWriter, kind: number, sequence: number, tick: number): void {
  writer.writeBits(kind | (sequence & SEQUENCE_MASK) << 8, 24);
  if (kind === ServerKind.FullSync) writer.writeVarint(tick);
}

/** How many bytes `writePacketHeader` takes for a `Delta` or a `FullSync`. */
export function packetHeaderBytes(fullSync: boolean, tick: number): number {
  if (!fullSync) return 3;
  let bytes = 4;
  for (; tick >= 0x80; tick = Math.floor(tick / 0x80)) bytes++;
  return bytes;
}

/** Without `writeItems`, as for a client with no schema, the sized part is empty. */
export function writeStateHeader(
  writer: BitWriter,
  sequence: number,
  start: SyncStart | undefined,
  writeItems: ((items: BitWriter) => void) | undefined,
): void {
  writePacketHeader(writer, start ? ServerKind.FullState : ServerKind.State, sequence, 0);
  const items = new BitWriter(32);
  if (start && writeItems) [start.tick, start.strategy].forEach((number) => items.writeVarint(number));
  writeItems?.(items);
  copySized(writer, items);
}

export function readPacketHeader(reader: BitReader): PacketHeader {
  const kind = reader.readBits(8);
  if (kind < ServerKind.Delta || kind > ServerKind.FullState) throw new MalformedError(`unknown packet kind ${kind}`);
  const sequence = reader.readBits(16);
  const items = kind >= ServerKind.State ? new BitReader(reader.readSized()) : undefined;
  const isFull = kind === ServerKind.FullSync || kind === ServerKind.FullState;
  const start = isFull ? { tick: (items ?? reader).readVarint(), strategy: items?.readVarint() ?? 0 } : undefined;
  if (start && start.tick > MAX_TICK) throw new MalformedError(`tick ${start.tick} is past the last, ${MAX_TICK}`);
  return { kind, sequence, start, items };
}

export function readTailTag(reader: BitReader): number {
  return reader.remainingBits < TAIL_TAG_BITS ? TailTag.End : reader.readBits(TAIL_TAG_BITS);
}

/** When an input message reached the sim. `time` is in ticks, with a fraction. */
export interface Arrival {
  readonly frame: number;
  readonly time: number;
}

const ARRIVAL_STEPS_PER_TICK = 32;

export function writeArrival(tail: BitWriter, frame: number, time: number, tick: number): void {
  tail.writeBits(TailTag.InputArrived, TAIL_TAG_BITS);
  tail.writeSigned((frame - tick) | 0, 1);
  // Rounded so that it never seems earlier than it was.
  tail.writeGolomb(Math.floor((tick - time) * ARRIVAL_STEPS_PER_TICK), 5);
}

export function readArrival(reader: BitReader, tick: number): Arrival {
  return { frame: tick + reader.readSigned(1), time: tick - reader.readGolomb(5) / ARRIVAL_STEPS_PER_TICK };
}

/** One viewer's packet, but for its header. Its writers are reused for the next viewer: copy what you keep. */
export interface EntityUpdates {
  readonly body: BitWriter;
  readonly tail: BitWriter;
  /** Changes whenever `body` does, so that a body shared by many viewers crosses the bus once. */
  readonly bodyVersion: number;
}
