import type { IntList } from "../../base/arrays.ts";
import { writeCodes } from "../bit_copy.ts";
import type { BitWriter } from "../bit_stream.ts";
import { writeSwitch } from "./arrival.ts";
import { type ChainEncoder, isRecord } from "./chain_encoder.ts";
import { GapOrder } from "./channel_update.ts";
import type { KnownSet, SetChanges } from "./known_set.ts";

// The sim's half of channel_update.ts. It is apart so that a page's bundle has none of the encoder.

const { DROP_GAP_ORDER, RECORD_GAP_ORDER, ID_GAP_ORDER } = GapOrder;
/** Below one record in this many chains, gaps are shorter than a bit per chain. */
const SPARSE_RATIO = 6;
const TYPICAL_RECORD_BITS = 6;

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
