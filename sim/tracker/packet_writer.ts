import { BitWriter } from "../../proto/bit_stream.ts";
import { writeBlock } from "../../proto/chain/block.ts";
import { type EntityUpdates, ServerKind, TAIL_TAG_BITS, TailTag, writePacketHeader } from "../../proto/packet.ts";
import type { Feed } from "./feed.ts";
import type { Viewer } from "./viewer.ts";

/** An entity that jumped on this tick. */
export interface Snapped {
  readonly slot: number;
  readonly networkId: number;
}

/** Builds one packet after another in the same memory. A body serves until the next is written. */
export class PacketWriter implements EntityUpdates {
  readonly header = new BitWriter();
  readonly body = new BitWriter();
  readonly tail = new BitWriter();
  bodyVersion = 0;
  /** Defined on the ticks that carry a checksum. */
  #bodyChecksum: number | undefined;
  /** Of the body's joins and switches. */
  #arrivalBytes = 0;
  #arrivalCount = 0;

  writeBody(feed: Feed, withChecksum: boolean): void {
    this.#beginBody();
    writeBlock(this.body, feed.known, feed.channel.encoder);
    this.#arrivalBytes = feed.known.arrivalBits >> 3;
    this.#arrivalCount = feed.known.joins.length + feed.known.switches.length;
    this.#bodyChecksum = withChecksum ? feed.checksum() : undefined;
  }

  /** Sends the current body between the viewer's own header and tail. */
  send(viewer: Viewer, tick: number, ownId: number, snapped: readonly Snapped[]): void {
    const { tail } = this;
    const fullSync = viewer.countPacket();
    this.#beginPacket(viewer, fullSync ? ServerKind.FullSync : ServerKind.Delta, tick);

    for (let i = 1; i < viewer.feeds.length; i++) {
      const { known, channel } = viewer.feeds[i];
      if (!channel.encoder.anyRecord && !known.changing) continue;
      const start = tail.bitLength;
      tail.writeBits(channel.tag, TAIL_TAG_BITS);
      if (!writeBlock(tail, known, channel.encoder)) tail.rewind(start);
    }
    if (this.#bodyChecksum !== undefined) {
      let checksum = this.#bodyChecksum;
      for (let i = 1; i < viewer.feeds.length; i++) checksum = (checksum + viewer.feeds[i].checksum()) | 0;
      tail.writeBits(TailTag.Checksum, TAIL_TAG_BITS);
      tail.writeInt32(checksum);
    }
    if (fullSync || ownId !== viewer.sentOwnId) {
      tail.writeBits(TailTag.OwnEntity, TAIL_TAG_BITS);
      tail.writeGolomb(viewer.sentOwnId = ownId);
    }
    for (let i = 0; i < snapped.length; i++) {
      if (!viewer.sight.seen.has(snapped[i].slot)) continue;
      tail.writeBits(TailTag.Snapped, TAIL_TAG_BITS);
      tail.writeGolomb(snapped[i].networkId);
    }
    const { backlog, budget } = viewer.pacer;
    if (backlog?.isSyncing) tail.writeBits(TailTag.Syncing, TAIL_TAG_BITS);
    viewer.link?.writeTail(tail, fullSync);
    budget?.spend(
      this.header.byteLength + this.body.byteLength + tail.byteLength,
      this.#arrivalBytes,
      this.#arrivalCount,
    );
    viewer.link?.sendPacket(this, fullSync);
  }

  /** Sends a packet that is a header alone. */
  sendBare(viewer: Viewer, kind: number): void {
    this.#beginBody();
    viewer.sequence++;
    this.#beginPacket(viewer, kind, 0);
    viewer.link?.sendBare(this);
  }

  #beginBody(): void {
    this.body.rewind();
    this.bodyVersion++;
  }

  #beginPacket(viewer: Viewer, kind: number, tick: number): void {
    this.header.rewind();
    this.tail.rewind();
    writePacketHeader(this.header, kind, viewer.sequence, tick);
  }
}
