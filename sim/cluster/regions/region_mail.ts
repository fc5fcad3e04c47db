import { type BitReader, type BitWriter, readString, writeString } from "../../../proto/bit_stream.ts";
import type { GhostRows, GhostUpdate } from "../../regions/format.ts";
import { packPlain, unpackPlain } from "../../regions/saved_region.ts";
import type { RegionMessage } from "./region_link.ts";
import type { Introduction } from "./region_start.ts";

/** What a region says of itself with each message. */
export interface MailSender extends Omit<Introduction, "knowsAsker" | "wasWhole"> {
  readonly columnsHash: number;
  /** It is empty unless the list has grown, or the message starts afresh. */
  readonly readOnGhosts: readonly string[];
}

/** What passes between two regions' sims. */
export type RegionMail =
  & { readonly to: string; readonly from: number }
  & (
    | { readonly sender: MailSender; readonly message: RegionMessage }
    | { readonly playerId: number; readonly fromClient: Uint8Array }
  );

// Each neighbour is sent mail on every tick, and most of it is a few numbers beside the ghosts' columns. As plain data
// those cost more than the columns did. Sims of two releases may run side by side, so add to mail only at its end.

export function writeMail(writer: BitWriter, mail: RegionMail): void {
  writeString(writer, mail.to);
  writer.writeVarint(mail.from);
  writeBoolean(writer, "playerId" in mail);
  if ("playerId" in mail) {
    writer.writeVarint(mail.playerId);
    writer.writeSized(mail.fromClient);
  } else {
    writeSender(writer, mail.sender);
    writeMessage(writer, mail.message);
  }
}

/** Its bytes share the reader's memory. Throws a `MalformedError`. */
export function readMail(reader: BitReader): RegionMail {
  const to = readString(reader), from = reader.readVarint();
  return readBoolean(reader)
    ? { to, from, playerId: reader.readVarint(), fromClient: reader.readSized() }
    : { to, from, sender: readSender(reader), message: readMessage(reader) };
}

function writeSender(writer: BitWriter, sender: MailSender): void {
  for (const tick of [sender.worldId, sender.originTick]) writeInteger(writer, tick);
  writer.writeVarint(sender.lastId);
  writer.writeVarint(sender.lastPlayerId);
  writeInteger(writer, sender.columnsHash);
  writeList(writer, sender.readOnGhosts, writeString);
}

function readSender(reader: BitReader): MailSender {
  return {
    worldId: readInteger(reader),
    originTick: readInteger(reader),
    lastId: reader.readVarint(),
    lastPlayerId: reader.readVarint(),
    columnsHash: readInteger(reader),
    readOnGhosts: readList(reader, readString),
  };
}

function writeMessage(writer: BitWriter, message: RegionMessage): void {
  const { tick, run, number, taken, saved, wantsEverything, ghosts, players, batches } = message;
  for (const count of [tick, run, number, taken, saved]) writer.writeVarint(count);
  writeBoolean(writer, wantsEverything);
  writeBoolean(writer, ghosts !== undefined);
  if (ghosts) writeGhosts(writer, ghosts);
  writePlain(writer, players);
  writeList(writer, batches, (writer, [previousTick, tick, bytes]) => {
    writer.writeVarint(previousTick);
    writer.writeVarint(tick);
    writer.writeSized(bytes);
  });
}

function readMessage(reader: BitReader): RegionMessage {
  return {
    tick: reader.readVarint(),
    run: reader.readVarint(),
    number: reader.readVarint(),
    taken: reader.readVarint(),
    saved: reader.readVarint(),
    wantsEverything: readBoolean(reader),
    ghosts: readBoolean(reader) ? readGhosts(reader) : undefined,
    players: readPlain(reader),
    batches: readList(reader, (reader) => [reader.readVarint(), reader.readVarint(), reader.readSized()] as const),
  };
}

function writeGhosts(writer: BitWriter, update: GhostUpdate): void {
  writeBoolean(writer, update.isFull);
  writeBoolean(writer, update.hasOneShots);
  for (const ids of [update.entered, update.snapped, update.died]) writeList(writer, ids, writeCount);
  writeList(writer, update.released, (writer, [id, isHandedOff]) => {
    writer.writeVarint(id);
    writeBoolean(writer, isHandedOff);
  });
  writePlain(writer, update.whereabouts.size > 0 ? update.whereabouts : undefined);
  writeList(writer, update.rows, writeRows);
  writer.writeSized(update.columns);
}

function readGhosts(reader: BitReader): GhostUpdate {
  return {
    isFull: readBoolean(reader),
    hasOneShots: readBoolean(reader),
    entered: readList(reader, readCount),
    snapped: readList(reader, readCount),
    died: readList(reader, readCount),
    released: readList(reader, (reader) => [reader.readVarint(), readBoolean(reader)] as const),
    whereabouts: readPlain(reader) ?? new Map(),
    rows: readList(reader, readRows),
    columns: reader.readSized(),
  };
}

function writeRows(writer: BitWriter, { component, count, objects, removed }: GhostRows): void {
  writeString(writer, component);
  writer.writeVarint(count);
  writePlain(writer, objects.length > 0 ? objects : undefined);
  writeList(writer, removed, writeCount);
}

function readRows(reader: BitReader): GhostRows {
  return {
    component: readString(reader),
    count: reader.readVarint(),
    objects: readPlain(reader) ?? [],
    removed: readList(reader, readCount),
  };
}

// All of these take whole bytes, so that the columns are copied at once.

function writeList<Item>(
  writer: BitWriter,
  items: readonly Item[],
  writeItem: (writer: BitWriter, item: Item) => void,
): void {
  writer.writeVarint(items.length);
  for (const item of items) writeItem(writer, item);
}

function readList<Item>(reader: BitReader, readItem: (reader: BitReader) => Item): Item[] {
  const items: Item[] = [];
  for (let count = reader.readVarint(); count > 0; count--) items.push(readItem(reader));
  return items;
}

function writePlain(writer: BitWriter, data: object | undefined): void {
  writeBoolean(writer, data !== undefined);
  if (data) writer.writeSized(packPlain(data));
}

function readPlain<Data>(reader: BitReader): Data | undefined {
  return readBoolean(reader) ? unpackPlain(reader.readSized()) : undefined;
}

function writeCount(writer: BitWriter, count: number): void {
  writer.writeVarint(count);
}

function readCount(reader: BitReader): number {
  return reader.readVarint();
}

/** It may be negative. */
function writeInteger(writer: BitWriter, value: number): void {
  writeBoolean(writer, value < 0);
  writer.writeVarint(Math.abs(value));
}

function readInteger(reader: BitReader): number {
  return readBoolean(reader) ? -reader.readVarint() : reader.readVarint();
}

function writeBoolean(writer: BitWriter, value: boolean): void {
  writer.writeBits(value ? 1 : 0, 8);
}

function readBoolean(reader: BitReader): boolean {
  return reader.readBits(8) === 1;
}
