import { BitWriter } from "../../proto/bit_stream.ts";
import { type EntityUpdates, ServerKind, TAIL_TAG_BITS, TailTag, writePacketHeader } from "../../proto/packet.ts";
import type { Channel } from "./channel.ts";
import type { Feed } from "./feed.ts";
import type { Viewer } from "./viewer.ts";

/** Builds one packet after another in the same memory. A body serves until the next is written. */
export class PacketWriter implements EntityUpdates {
  readonly header = new BitWriter();
  readonly body = new BitWriter();
  readonly tail = new BitWriter();
  bodyVersion = 0;
  /** The entities that jumped on this tick. */
  readonly snapped: { readonly slot: number; readonly networkId: number }[] = [];
  #tick = 0;
  #withChecksums = false;
  #isVetted = true;
  #anyTailRecord = false;
  #bodyChecksum = 0;
  /** Of the body's joins and switches. */
  #arrivalBytes = 0;
  #arrivalCount = 0;

  beginTick(tick: number, withChecksums: boolean, channels: readonly Channel[], isVetted: boolean): void {
    this.#isVetted = isVetted;
    this.#tick = tick;
    this.#withChecksums = withChecksums;
    this.#anyTailRecord = false;
    for (let i = 1; i < channels.length; i++) this.#anyTailRecord ||= channels[i].encoder.anyRecord;
    if (this.snapped.length > 0) this.snapped.length = 0;
  }

  writeBody(feed: Feed): void {
    const { block, encoder } = feed.channel;
    this.#beginBody();
    feed.write(this.body);
    this.#arrivalBytes = block.arrivalBits >> 3;
    this.#arrivalCount = block.joins.length + block.switches.length;
    if (this.#withChecksums) this.#bodyChecksum = encoder.sumOfHashes(feed);
  }

  /** Sends the current body between the viewer's own header and tail. */
  send(viewer: Viewer, ownId: number): void {
    const { tail, snapped } = this;
    const fullSync = viewer.countPacket();
    this.#beginPacket(viewer, fullSync ? ServerKind.FullSync : ServerKind.Delta, this.#tick);
    if (this.#anyTailRecord || viewer.tailChanged) this.#writeTailBlocks(viewer);
    if (this.#withChecksums) {
      let checksum = this.#bodyChecksum;
      for (let i = 1; i < viewer.feeds.length; i++) {
        checksum = (checksum + viewer.feeds[i].channel.encoder.sumOfHashes(viewer.feeds[i])) | 0;
      }
      tail.writeBits(TailTag.Checksum, TAIL_TAG_BITS);
      tail.writeInt32(checksum);
    }
    if (fullSync || ownId !== viewer.sentOwnId) {
      tail.writeBits(TailTag.OwnEntity, TAIL_TAG_BITS);
      tail.writeGolomb(viewer.sentOwnId = ownId);
    }
    for (let i = 0; i < snapped.length; i++) {
      const { slot, networkId } = snapped[i];
      if (viewer.sight.seen.has(slot) && (this.#isVetted || slot === viewer.sight.ownSlot)) this.#writeSnap(networkId);
    }
    if (viewer.jumps !== undefined) {
      for (const networkId of viewer.jumps) this.#writeSnap(networkId);
      viewer.jumps = undefined;
    }
    const { pacer } = viewer;
    if (pacer.isSyncing) tail.writeBits(TailTag.Syncing, TAIL_TAG_BITS);
    pacer.budget?.spend(
      this.header.byteLength + this.body.byteLength + tail.byteLength + pacer.linkBytes,
      this.#arrivalBytes,
      this.#arrivalCount,
    );
    viewer.link?.writeTail(tail, fullSync);
    viewer.link?.sendPacket(this, fullSync);
  }

  /** Sends a packet that is a header alone. */
  sendBare(viewer: Viewer, kind: number): void {
    this.#beginBody();
    viewer.sequence++;
    this.#beginPacket(viewer, kind, 0);
    viewer.link?.sendBare(this);
  }

  #writeSnap(networkId: number): void {
    this.tail.writeBits(TailTag.Snapped, TAIL_TAG_BITS);
    this.tail.writeGolomb(networkId);
  }

  #writeTailBlocks(viewer: Viewer): void {
    viewer.tailChanged = false;
    for (let i = 1; i < viewer.feeds.length; i++) {
      const feed = viewer.feeds[i];
      if (!feed.channel.encoder.anyRecord && !feed.isChanging) continue;
      const start = this.tail.bitLength;
      this.tail.writeBits(feed.channel.tag, TAIL_TAG_BITS);
      if (!feed.write(this.tail)) this.tail.rewind(start);
    }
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
