import { type Batch, FROM_SIM, readBatch } from "../proto/batch.ts";
import type { BitReader } from "../proto/bit_stream.ts";
import { coast, readBlock } from "../proto/chain/block.ts";
import { ChainDecoder } from "../proto/chain/chain_decoder.ts";
import { KnownSet } from "../proto/chain/known_set.ts";
import { MalformedError } from "../proto/malformed.ts";
import { readTailTag, TAIL_BLOCK_TAGS, TailTag } from "../proto/packet.ts";
import type { ComponentSection, Schema } from "../proto/schema.ts";

/** The chains that this client follows for one audience. */
export class Feed {
  readonly decoder: ChainDecoder;
  readonly known: KnownSet;
  readonly refersToEntities: boolean;
  /** From the last packet: the NetworkIds whose chains it dropped, and whether they died. */
  readonly dropped = new Map<number, boolean>();

  constructor(readonly sections: readonly ComponentSection[]) {
    this.decoder = new ChainDecoder(sections.map(({ section }) => section));
    this.known = new KnownSet(this.decoder.table);
    this.refersToEntities = sections.some(({ section }) => section.refersToEntities);
  }

  beginPacket(fullSync: boolean): void {
    if (this.dropped.size > 0) this.dropped.clear();
    this.decoder.changed.length = this.decoder.reshaped.length = 0;
    this.known.settle();
    if (!fullSync) return;
    this.known.clear();
    this.decoder.table.closeAll();
  }

  read(reader: BitReader): void {
    readBlock(reader, this.known, this.decoder, (networkId, died) => this.dropped.set(networkId, died));
  }

  checksum(): number {
    const { items, length } = this.known.chains;
    let sum = 0;
    for (let i = 0; i < length; i++) sum = (sum + this.decoder.hash(items[i])) | 0;
    return sum;
  }
}

/** Decodes packets into chains. The view is not touched, so a packet that proves wrong leaves no trace in it. */
export class PacketDecoder {
  /** In the order of `AUDIENCES`. The first says which entities are in view. */
  readonly feeds: readonly Feed[];
  /** The NetworkId of the player's own entity, or 0. */
  ownId = 0;
  /** From the last packet: whether its checksum matched, if it had one. */
  checksumMatched: boolean | undefined;
  /** From the last packet: if an input applied on its tick, how many ticks after its frame. */
  inputLateness: number | undefined;
  /** From the last packet: the game's messages, if it had any. */
  batch: Batch | undefined;
  /** How many of this client's messages the sim has handled. */
  messagesHandled = 0;

  constructor(schema: Schema) {
    this.feeds = schema.audiences.map(({ sections }) => new Feed(sections));
  }

  /** Reads a packet's body and tail. After a `MalformedError`, only a full sync can follow. */
  read(reader: BitReader, fullSync: boolean): void {
    this.checksumMatched = this.inputLateness = this.batch = undefined;
    for (const feed of this.feeds) feed.beginPacket(fullSync);
    this.feeds[0].read(reader);
    reader.alignToByte();

    let tag = readTailTag(reader);
    for (let i = 1; i < this.feeds.length; i++) {
      if (tag === TAIL_BLOCK_TAGS[i - 1]) {
        this.feeds[i].read(reader);
        tag = readTailTag(reader);
      } else coast(this.feeds[i].known, this.feeds[i].decoder);
    }
    for (; tag !== TailTag.End; tag = readTailTag(reader)) this.#readItem(reader, tag);
    reader.expectEnd();
  }

  #readItem(reader: BitReader, tag: number): void {
    if (tag === TailTag.OwnEntity) this.ownId = reader.readGolomb();
    else if (tag === TailTag.InputApplied) this.inputLateness = reader.readGolomb();
    else if (tag === TailTag.MessagesHandled) this.messagesHandled = reader.readGolomb();
    else if (tag === TailTag.Messages && this.batch === undefined) this.batch = readBatch(reader, FROM_SIM);
    else if (tag === TailTag.Checksum && this.checksumMatched === undefined) {
      this.checksumMatched = reader.readInt32() === this.feeds.reduce((sum, feed) => (sum + feed.checksum()) | 0, 0);
    } else throw new MalformedError(`tail item ${tag} is unknown or out of place`);
  }
}
