import { type Batch, FROM_SIM, readBatch } from "./batch.ts";
import type { BitReader } from "./bit_stream.ts";
import { ChainDecoder } from "./chain/chain_decoder.ts";
import { coast, readChannelUpdate } from "./chain/channel_update.ts";
import { KnownSet, SetChanges } from "./chain/known_set.ts";
import { MalformedError } from "./malformed.ts";
import { type Arrival, readArrival, readTailTag, TailTag } from "./packet.ts";
import type { ChannelSchema, ComponentSection, Schema } from "./schema.ts";
import { type ConfirmedSpawn, readSpawn } from "./spawn_key.ts";

/** The chains that this client follows for one audience. */
export class ChannelDecoder {
  readonly decoder: ChainDecoder;
  readonly known: KnownSet;
  /** From the last packet. */
  readonly changes = new SetChanges();
  readonly sections: readonly ComponentSection[];
  readonly tag: number;
  readonly exact: boolean;
  /** Whether the entities that it knows are those that the player owns. */
  readonly marksOwned: boolean;
  /** From the last packet: the NetworkIds whose chains it dropped, and whether they died. */
  readonly dropped = new Map<number, boolean>();

  constructor({ sections, tag, exact, audience }: ChannelSchema) {
    this.sections = sections;
    this.tag = tag;
    this.exact = exact;
    this.marksOwned = audience === "owner" && !exact;
    this.decoder = new ChainDecoder(sections.map(({ section }) => section));
    this.known = new KnownSet(this.decoder.table);
  }

  beginPacket(tick: number, fullSync: boolean): void {
    this.decoder.tick = tick;
    if (this.dropped.size > 0) this.dropped.clear();
    this.decoder.changed.length = this.decoder.reshaped.length = this.decoder.switched.length = 0;
    this.changes.drops.length = this.changes.joins.length = 0;
    if (!fullSync) return;
    this.known.length = 0;
    this.decoder.table.closeAll();
  }

  read(reader: BitReader): void {
    readChannelUpdate(
      reader,
      this.known,
      this.changes,
      this.decoder,
      (networkId, died) => this.dropped.set(networkId, died),
    );
  }

  /** Visits each section of a chain, with the index of its component. `chain` may be -1. */
  eachSection(chain: number, visit: (section: number, component: number) => void): void {
    const { present } = this.decoder.table;
    for (let index = chain < 0 ? -1 : present.next(chain, 0); index >= 0; index = present.next(chain, index + 1)) {
      visit(index, this.sections[index].component);
    }
  }

  checksum(): number {
    const { items, length } = this.known;
    let sum = 0;
    for (let i = 0; i < length; i++) sum = (sum + this.decoder.hash(items[i])) | 0;
    return sum;
  }
}

/** Decodes packets into chains. The mirror is not touched, so a packet that proves wrong leaves no trace in it. */
export class PacketDecoder {
  /** In the order of the schema's. The first says which entities are in view. */
  readonly channels: readonly ChannelDecoder[];
  /** The NetworkId of the player's own entity, or 0. */
  ownId = 0;
  /** From the last packet: whether its checksum matched, if it had one. */
  checksumMatched: boolean | undefined;
  /** From the last packet: the frame of the latest input to apply, if it said. */
  appliedFrame: number | undefined;
  /** From the last packet: when inputs came, and the NetworkIds of entities that jumped. */
  arrivals: Arrival[] = [];
  snapped: number[] = [];
  /** From the last packet: the entities in it that this client may have predicted. */
  spawns: ConfirmedSpawn[] = [];
  /** From the last packet: the game's messages, if it had any. */
  batch: Batch | undefined;
  /** From the last packet: whether more of a full sync is to come. */
  isSyncing = false;
  /** How many of this client's messages the sim has handled. */
  messagesHandled = 0;

  constructor(schema: Schema) {
    this.channels = schema.channels.map((channel) => new ChannelDecoder(channel));
  }

  /** Reads a packet's body and tail. After a `MalformedError`, only a full sync can follow. */
  read(reader: BitReader, tick: number, fullSync: boolean): void {
    for (const channel of this.channels) channel.beginPacket(tick, fullSync);
    this.channels[0].read(reader);
    reader.alignToByte();

    let tag = readTailTag(reader);
    for (let i = 1; i < this.channels.length; i++) {
      if (tag === this.channels[i].tag) {
        this.channels[i].read(reader);
        tag = readTailTag(reader);
      } else coast(this.channels[i].known, this.channels[i].decoder);
    }
    this.readItems(reader, tick, tag);
  }

  /** Reads the items of a tail that are not channel updates. */
  readItems(reader: BitReader, tick: number, tag = readTailTag(reader)): void {
    this.checksumMatched = this.appliedFrame = this.batch = undefined;
    this.arrivals.length = this.snapped.length = this.spawns.length = 0;
    this.isSyncing = false;
    for (; tag !== TailTag.End; tag = readTailTag(reader)) this.#readItem(reader, tag, tick);
    reader.expectEnd();
  }

  #readItem(reader: BitReader, tag: number, tick: number): void {
    if (tag === TailTag.OwnEntity) this.ownId = reader.readGolomb();
    else if (tag === TailTag.InputApplied) this.appliedFrame = tick - reader.readGolomb();
    else if (tag === TailTag.InputArrived) this.arrivals.push(readArrival(reader, tick));
    else if (tag === TailTag.Snapped) this.snapped.push(reader.readGolomb());
    else if (tag === TailTag.Spawned) this.spawns.push(readSpawn(reader, tick));
    else if (tag === TailTag.Syncing) this.isSyncing = true;
    else if (tag === TailTag.MessagesHandled) this.messagesHandled = reader.readGolomb();
    else if (tag === TailTag.Messages && this.batch === undefined) this.batch = readBatch(reader, FROM_SIM);
    else if (tag === TailTag.Checksum && this.checksumMatched === undefined) {
      this.checksumMatched = reader.readInt32() === this.channels.reduce((sum, channel) =>
        (sum + channel.checksum()) | 0, 0);
    } else throw new MalformedError(`tail item ${tag} is unknown or out of place`);
  }
}
