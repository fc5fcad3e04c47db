import type { BitReader, BitWriter } from "../bit_stream.ts";
import { MAX_ENTITIES } from "../fields/entity.ts";
import { MalformedError } from "../malformed.ts";
import type { ChainDecoder } from "./chain_decoder.ts";
import { type ChainEncoder, isRecord } from "./chain_encoder.ts";
import type { KnownSet } from "./known_set.ts";

// A block takes one viewer's known set from one tick to the next:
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

/** Call it between `applyDrops` and `applyJoins`. Returns whether the block says anything. */
export function writeBlock(writer: BitWriter, known: KnownSet, encoder: ChainEncoder): boolean {
  const { drops, switches, joins } = known;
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
    encoder.writeSwitch(writer, known.chains.items[position], switches.items[i]);
    next = position + 1;
  }

  writer.writeGolomb(joins.length);
  for (let i = 0, previous = 0; i < joins.length; i++) {
    const networkId = encoder.table.networkIds[joins.items[i]];
    writer.writeGolomb(networkId - previous - 1, ID_GAP_ORDER);
    encoder.writeCatchUp(writer, joins.items[i]);
    previous = networkId;
  }
  known.arrivalBits = writer.bitLength - arrivalsStart;
  return drops.length + records + joins.length > 0 || known.hasSlow || switches.length > 0;
}

/** Returns about how many records it wrote, and with no slow chain, zero only for none: counting them would slow the hottest loop. */
function writeDense(
  writer: BitWriter,
  { chains: { items, length }, dueCount }: KnownSet,
  encoder: ChainEncoder,
): number {
  const start = writer.bitLength;
  for (let i = 0; (i = writer.writeCodes(encoder.codes, items, i, length)) < length; i++) {
    writer.writeFlag(true);
    encoder.writeRecord(writer, items[i]);
  }
  return Math.ceil((writer.bitLength - start - dueCount) / TYPICAL_RECORD_BITS);
}

function writeSparse(writer: BitWriter, { chains: { items, length } }: KnownSet, encoder: ChainEncoder): number {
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

/** Reads a block and applies it to `known`, whose `joins` then list the new chains. */
export function readBlock(
  reader: BitReader,
  known: KnownSet,
  decoder: ChainDecoder,
  onDrop: (networkId: number, died: boolean) => void,
): void {
  const { chains } = known;
  const { table } = decoder;
  for (let count = reader.readGolomb(), position = -1; count > 0; count--) {
    position += reader.readGolomb(DROP_GAP_ORDER) + 1;
    if (position >= chains.length) throw new MalformedError("a removal names an entity that is not known");
    const died = reader.readFlag();
    known.drop(position, died);
    onDrop(table.networkIds[chains.items[position]], died);
    table.close(chains.items[position]);
  }
  known.applyDrops();

  if (reader.readFlag()) {
    for (let i = 0; i < chains.length; i++) {
      if (decoder.isDue(chains.items[i])) decoder.advance(chains.items[i], reader.readFlag() ? reader : undefined);
    }
  } else {
    readSparse(reader, known, decoder);
  }

  for (let count = reader.readGolomb(), position = -1; count > 0; count--) {
    position += reader.readGolomb(DROP_GAP_ORDER) + 1;
    if (position >= chains.length) throw new MalformedError("a switch names an entity that is not known");
    decoder.readSwitch(reader, chains.items[position]);
  }

  const joinCount = reader.readGolomb();
  if (chains.length + joinCount > MAX_ENTITIES) throw new MalformedError(`a view has over ${MAX_ENTITIES} entities`);
  for (let count = joinCount, networkId = 0; count > 0; count--) {
    networkId += reader.readGolomb(ID_GAP_ORDER) + 1;
    if (networkId > Number.MAX_SAFE_INTEGER || known.positionOf(networkId) >= 0) {
      throw new MalformedError(`entity ${networkId} cannot enter: it is already known, or out of range`);
    }
    known.join(decoder.readCatchUp(reader, networkId));
  }
  known.applyJoins();
}

function readSparse(reader: BitReader, known: KnownSet, decoder: ChainDecoder): void {
  const { chains } = known;
  let next = 0;
  for (let gap = reader.readGolomb(RECORD_GAP_ORDER); gap > 0; gap = reader.readGolomb(RECORD_GAP_ORDER)) {
    const position = next + gap - 1;
    if (position >= chains.length) throw new MalformedError("an update names an entity that is not known");
    coast(known, decoder, next, position);
    decoder.advance(chains.items[position], reader);
    next = position + 1;
  }
  coast(known, decoder, next);
}

/** Advances chains that have no record on this tick, as those of a block that was left out. */
export function coast({ chains }: KnownSet, decoder: ChainDecoder, from = 0, to = chains.length): void {
  for (let i = from; i < to; i++) if (decoder.isDue(chains.items[i])) decoder.advance(chains.items[i], undefined);
}
