import type { BitReader, BitWriter } from "./bit_stream.ts";
import { MalformedError } from "./malformed.ts";

// A packet is what a viewer gets for one tick. Each of its three parts starts on a byte:
//
//   header  private: kind (8 bits), sequence number (16), and in a full sync the tick (varint)
//   body    shared by viewers with the same view: the block of fields that go to all
//   tail    private, often empty: items, each after a 4-bit tag

/** The first byte of every message to a client. */
export const ServerKind = {
  /** MessagePack follows: see control.ts. */
  Control: 0,
  /** The next tick, built on the last. */
  Delta: 1,
  /** A tick that builds on nothing, and replaces the client's mirror. */
  FullSync: 2,
  /** A header alone: drop everything but your own entity. A full sync follows. */
  DespawnAll: 3,
  /** A header alone: nothing more comes until you acknowledge this. A full sync follows. */
  Paused: 4,
} as const;

export const TAIL_TAG_BITS = 4;

export const TailTag = {
  /** The padding after the last item. */
  End: 0,
  /** The block of the entities that this viewer owns. */
  OwnerBlock: 1,
  /** The block of the fields that go to all but the owner. */
  OthersBlock: 2,
  /** 32 bits: the sum of the hashes of all chains that the viewer follows. */
  Checksum: 3,
  /** The NetworkId of the viewer's own entity, or 0. */
  OwnEntity: 4,
  /** An input was applied on this tick: how many ticks after its frame. */
  InputApplied: 5,
  /** A batch of the game's messages: see batch.ts. */
  Messages: 6,
  /** How many of the client's messages the sim has handled. */
  MessagesHandled: 7,
} as const;

/** Each audience has a block. The first is the body; the rest go in the tail, under these tags, when not empty. */
export const AUDIENCES = ["all", "owner", "others"] as const;
export const TAIL_BLOCK_TAGS: readonly number[] = [TailTag.OwnerBlock, TailTag.OthersBlock];

export type Audience = (typeof AUDIENCES)[number];

export const SEQUENCE_MASK = 0xffff;

export interface PacketHeader {
  kind: number;
  sequence: number;
  /** Sent only in a full sync. */
  tick: number;
}

export function writePacketHeader(writer: BitWriter, kind: number, sequence: number, tick: number): void {
  writer.writeBits(kind | sequence << 8, 24);
  if (kind === ServerKind.FullSync) writer.writeVarint(tick);
}

export function readPacketHeader(reader: BitReader): PacketHeader {
  const kind = reader.readBits(8);
  if (kind < ServerKind.Delta || kind > ServerKind.Paused) throw new MalformedError(`unknown packet kind ${kind}`);
  return { kind, sequence: reader.readBits(16), tick: kind === ServerKind.FullSync ? reader.readVarint() : 0 };
}

export function readTailTag(reader: BitReader): number {
  return reader.remainingBits < TAIL_TAG_BITS ? TailTag.End : reader.readBits(TAIL_TAG_BITS);
}

/** One viewer's packet, in parts. Its writers are reused for the next viewer: copy what you keep. */
export interface EntityUpdates {
  readonly header: BitWriter;
  readonly body: BitWriter;
  readonly tail: BitWriter;
  /** Changes whenever `body` does, so that a body shared by many viewers crosses the bus once. */
  readonly bodyVersion: number;
}
