import type { IntList } from "../../base/arrays.ts";
import { writeCodes } from "../bit_copy.ts";
import type { BitReader, BitWriter } from "../bit_stream.ts";
import { MAX_ENTITIES } from "../fields/entity.ts";
import { MalformedError } from "../malformed.ts";
import { writeSwitch } from "./arrival.ts";
import type { ChainDecoder } from "./chain_decoder.ts";
import { type ChainEncoder, isRecord } from "./chain_encoder.ts";
import type { KnownSet, SetChanges } from "./known_set.ts";

// A channel update takes one viewer's known set from one tick to the next:
//
//   the number of drops; for each, the gap to its position, and 1 bit: did it die?
//   1 bit: dense? If so, for each remaining chain that is due, 1 bit and perhaps a record.
//                 If not, for each record, the gap to its position; then a zero.
//   the number of switches; for each, the gap to its position, and what makes that chain another of the same entity.
//   the number of joins; for each, the gap to its NetworkId, and a catch-up.

/** Below one record in this many chains, gaps are shorter than a bit per chain. */
const SPARSE_RATIO = 6;
const TYPICAL_RECORD_BITS = 6;
const DROP_GAP_ORDER = 5;
const RECORD_GAP_ORDER = 2;
const ID_GAP_ORDER = 6;

/** A known set as the sim has it. */
export interface FollowedSet extends KnownSet {
  /** The form of the next update: whichever would have suited the last. */
  dense: boolean;
  /** How many of its chains are due on an average tick. */
  readonly dueCount: number;
}

export interface ChannelChanges extends SetChanges {
  /** In order of NetworkId: chains that take the place of their entities' others. */
  readonly switches: IntList;
  /** Set by `writeChannelUpdate`: how much of the update was switches and joins. */
  arrivalBits: number;
}

/** Call it between `applyDrops` and `applyJoins`. Returns whether the update says anything, if it has no slow chain. */
export function writeChannelUpdate(
  writer: BitWriter,
  known: FollowedSet,
  changes: ChannelChanges,
  encoder: ChainEncoder,
): boolean {
  const { drops, switches, joins } = changes;
  writer.writeGolomb(drops.length);
  for (let i = 0, next = 0; i < drops.length; i++) {
    const position = drops.items[i] >> 1;
    writer.writeGolomb(position - next, DROP_GAP_ORDER);
    writer.writeBits(drops.items[i] & 1, 1);
    next = position + 1;
  }

  const { dense } = known;
  writer.writeFlag(dense);
  const records = dense ? writeDense(writer, known, encoder) : writeSparse(writer, known, encoder);
  known.dense = records * SPARSE_RATIO > known.dueCount;

  const arrivalsStart = writer.bitLength;
  writer.writeGolomb(switches.length);
  for (let i = 0, next = 0; i < switches.length; i++) {
    const position = known.positionOf(encoder.table.networkIds[switches.items[i]]);
    writer.writeGolomb(position - next, DROP_GAP_ORDER);
    writeSwitch(writer, encoder.table, known.items[position], switches.items[i]);
    next = position + 1;
  }

  writer.writeGolomb(joins.length);
  for (let i = 0, previous = 0; i < joins.length; i++) {
    const networkId = encoder.table.networkIds[joins.items[i]];
    writer.writeGolomb(networkId - previous - 1, ID_GAP_ORDER);
    encoder.writeCatchUp(writer, joins.items[i]);
    previous = networkId;
  }
  changes.arrivalBits = writer.bitLength - arrivalsStart;
  return drops.length + records + switches.length + joins.length > 0;
}

/** Returns about how many records it wrote, and with no slow chain, zero only for none: counting them would slow the hottest loop. */
function writeDense(
  writer: BitWriter,
  { items, length, dueCount }: FollowedSet,
  encoder: ChainEncoder,
): number {
  const start = writer.bitLength;
  for (let i = 0; (i = writeCodes(writer, encoder.codes, items, i, length)) < length; i++) {
    writer.writeFlag(true);
    encoder.writeRecord(writer, items[i]);
  }
  return Math.ceil((writer.bitLength - start - dueCount) / TYPICAL_RECORD_BITS);
}

function writeSparse(writer: BitWriter, { items, length }: KnownSet, encoder: ChainEncoder): number {
  const { codes } = encoder;
  let records = 0;
  for (let i = 0, previous = -1; i < length; i++) {
    if (!isRecord(codes[items[i]])) continue;
    writer.writeGolomb(i - previous, RECORD_GAP_ORDER);
    encoder.writeRecord(writer, items[i]);
    previous = i;
    records++;
  }
  writer.writeGolomb(0, RECORD_GAP_ORDER);
  return records;
}

/** Reads an update and applies it to `known`, and lists what it did in `changes`, which must be empty. */
export function readChannelUpdate(
  reader: BitReader,
  known: KnownSet,
  changes: SetChanges,
  decoder: ChainDecoder,
  onDrop: (networkId: number, died: boolean) => void,
): void {
  const { table } = decoder;
  for (let count = reader.readGolomb(), position = -1; count > 0; count--) {
    position += reader.readGolomb(DROP_GAP_ORDER) + 1;
    if (position >= known.length) throw new MalformedError("a removal names an entity that is not known");
    const died = reader.readFlag();
    changes.drops.push(position * 2 + Number(died));
    onDrop(table.networkIds[known.items[position]], died);
    table.close(known.items[position]);
  }
  known.applyDrops(changes);

  if (reader.readFlag()) {
    for (let i = 0; i < known.length; i++) {
      if (decoder.isDue(known.items[i])) decoder.advance(known.items[i], reader.readFlag() ? reader : undefined);
    }
  } else {
    readSparse(reader, known, decoder);
  }

  for (let count = reader.readGolomb(), position = -1; count > 0; count--) {
    position += reader.readGolomb(DROP_GAP_ORDER) + 1;
    if (position >= known.length) throw new MalformedError("a switch names an entity that is not known");
    decoder.readSwitch(reader, known.items[position]);
  }

  const joinCount = reader.readGolomb();
  if (known.length + joinCount > MAX_ENTITIES) throw new MalformedError(`a view has over ${MAX_ENTITIES} entities`);
  for (let count = joinCount, networkId = 0; count > 0; count--) {
    networkId += reader.readGolomb(ID_GAP_ORDER) + 1;
    if (networkId > Number.MAX_SAFE_INTEGER || known.positionOf(networkId) >= 0) {
      throw new MalformedError(`entity ${networkId} cannot enter: it is already known, or out of range`);
    }
    changes.joins.push(decoder.readCatchUp(reader, networkId));
  }
  known.applyJoins(changes);
}

function readSparse(reader: BitReader, known: KnownSet, decoder: ChainDecoder): void {
  let next = 0;
  for (let gap = reader.readGolomb(RECORD_GAP_ORDER); gap > 0; gap = reader.readGolomb(RECORD_GAP_ORDER)) {
    const position = next + gap - 1;
    if (position >= known.length) throw new MalformedError("an update names an entity that is not known");
    coast(known, decoder, next, position);
    decoder.advance(known.items[position], reader);
    next = position + 1;
  }
  coast(known, decoder, next);
}

/** Advances chains that have no record on this tick, as those of an update that was left out. */
export function coast(known: KnownSet, decoder: ChainDecoder, from = 0, to = known.length): void {
  for (let i = from; i < to; i++) if (decoder.isDue(known.items[i])) decoder.advance(known.items[i], undefined);
}
