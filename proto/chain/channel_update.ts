import type { BitReader } from "../bit_stream.ts";
import { MAX_ENTITIES } from "../fields/entity.ts";
import { MalformedError } from "../malformed.ts";
import type { ChainDecoder } from "./chain_decoder.ts";
import type { KnownSet, SetChanges } from "./known_set.ts";

// A channel update takes one viewer's known set from one tick to the next:
//
//   the number of drops; for each, the gap to its position, and 1 bit: did it die?
//   1 bit: dense? If so, for each remaining chain that is due, 1 bit and perhaps a record.
//                 If not, for each record, the gap to its position; then a zero.
//   the number of switches; for each, the gap to its position, and what makes that chain another of the same entity.
//   the number of joins; for each, the gap to its NetworkId, and a catch-up.

const DROP_GAP_ORDER = 5;
const RECORD_GAP_ORDER = 2;
const ID_GAP_ORDER = 6;
export const GapOrder = { DROP_GAP_ORDER, RECORD_GAP_ORDER, ID_GAP_ORDER } as const;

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
