import { IntList, lowestBit } from "../../base/arrays.ts";
import type { Columns } from "../../base/columns.ts";
import type { BitReader } from "../bit_stream.ts";
import type { EntityMap } from "../fields/entity.ts";
import type { Section } from "../fields/section.ts";
import { MalformedError } from "../malformed.ts";
import { EVERY_TICK, isDue, MAX_CADENCE } from "./cadence.ts";
import { ChainTable, type SectionMasks, type SectionState } from "./chain_table.ts";
import { LaneState, Outcome, readPredictor, readResiduals } from "./predictor.ts";

const { VALUE, TARGET, HISTORY, STRIDE } = LaneState;
const { NEWS, STILL_LIVE } = Outcome;

/** Follows the chains that a `ChainEncoder` writes, and notes what changed for whoever mirrors them. */
export class ChainDecoder {
  readonly table: ChainTable;
  /** Pairs of chain and section whose values changed. The reader of this list empties it. */
  readonly changed = new IntList();
  /** Chains that gained or lost a section. The reader of this list empties it. */
  readonly reshaped = new IntList();
  /** Chains that changed their cadence. The reader of this list empties it. */
  readonly switched = new IntList();
  /** That of the packet being read. */
  tick = 0;
  /** The sections with a live lane. */
  readonly #live: SectionMasks;

  constructor(sections: readonly Section[]) {
    this.table = new ChainTable(sections);
    this.#live = this.table.createMasks();
  }

  /** Starts following a chain from its whole state. */
  readCatchUp(reader: BitReader, networkId: number): number {
    const chain = this.table.open(networkId, readCadence(reader));
    this.#live.open(chain);
    this.#readSections(reader, chain);
    return chain;
  }

  readSwitch(reader: BitReader, chain: number): void {
    const { present, sections, cadences } = this.table;
    cadences[chain] = readCadence(reader);
    this.switched.push(chain);
    for (let index = present.next(chain, 0); index >= 0; index = present.next(chain, index + 1)) {
      const { section, state, stride } = sections[index];
      const [start, end] = [chain * stride, (chain + 1) * stride];
      section.changeMask.read(reader, state, start + TARGET, state, start + VALUE, STRIDE);
      for (let at = start; at < end; at += STRIDE) state[at + VALUE] = state[at + TARGET];
      this.#readPredictors(reader, chain, index);
      this.#noteChange(chain, index);
    }
  }

  isDue(chain: number): boolean {
    return isDue(this.table.cadences[chain], this.tick);
  }

  /** Advances a chain that is due: by its record, or without a reader, exactly as predicted. */
  advance(chain: number, reader: BitReader | undefined): void {
    const { words: live, wordsPerChain } = this.#live;
    for (let word = 0, at = chain * wordsPerChain; word < wordsPerChain; word++, at++) {
      for (let bits = live[at]; bits !== 0; bits &= bits - 1) {
        const index = word * 32 + lowestBit(bits);
        const { state, stride, wrapShifts, ownPredictors } = this.table.sections[index];
        const outcome = ownPredictors === undefined
          ? readResiduals(reader, state, chain * stride, wrapShifts)
          : ownPredictors.read(reader, state, chain * stride);
        if ((outcome & STILL_LIVE) === 0) live[at] ^= bits & -bits;
        if ((outcome & NEWS) !== 0) this.#noteChange(chain, index);
      }
    }
    if (reader?.readFlag()) this.#readMore(reader, chain);
  }

  /** Stores the chain's values for section `index` in `row` of `columns`. `resolve` is given each NetworkId in them. */
  copyOut(chain: number, index: number, columns: Columns, row: number, resolve: EntityMap): void {
    const { section, state, stride, bytesFields, values } = this.table.sections[index];
    section.dequantize(state, chain * stride + VALUE, STRIDE, columns, row);
    for (let field = 0; field < bytesFields.length; field++) {
      const value = bytesFields[field].mapEntities(values[chain * bytesFields.length + field], resolve);
      bytesFields[field].place.store(columns, row, value);
    }
  }

  hash(chain: number): number {
    return this.table.hash(chain, VALUE);
  }

  #readMore(reader: BitReader, chain: number): void {
    const { present } = this.table;
    for (let index = present.next(chain, 0); index >= 0; index = present.next(chain, index + 1)) {
      if (reader.readFlag()) this.#readChangeMask(reader, chain, index);
    }
    if (!reader.readFlag()) return;
    for (let index = present.next(chain, 0); index >= 0; index = present.next(chain, index + 1)) {
      if (!reader.readFlag()) continue;
      present.set(chain, index, false);
      this.#live.set(chain, index, false);
    }
    this.#readSections(reader, chain);
    this.reshaped.push(chain);
  }

  #readChangeMask(reader: BitReader, chain: number, index: number): void {
    const section = this.table.sections[index];
    const { state, stride, bytesFields, bytes } = section;
    section.section.changeMask.read(reader, state, chain * stride + TARGET, state, chain * stride + VALUE, STRIDE);
    if (section.applyChanges(chain)) this.#live.set(chain, index, true);
    for (let i = 0, at = chain * bytesFields.length; i < bytesFields.length; i++, at++) {
      if (reader.readFlag()) keepBytes(section, chain, i, bytesFields[i].readChange(reader, bytes[at]!));
    }
    this.#noteChange(chain, index);
  }

  #readSections(reader: BitReader, chain: number): void {
    for (let index = -1, gap = reader.readGolomb(1); gap > 0; gap = reader.readGolomb(1)) {
      index += gap;
      if (index >= this.table.sections.length) throw new MalformedError(`the schema has no section ${index}`);
      this.#readWhole(reader, chain, index);
    }
  }

  #readWhole(reader: BitReader, chain: number, index: number): void {
    const section = this.table.sections[index];
    section.open(chain);
    this.table.present.set(chain, index, true);
    const { state, stride, bytesFields } = section;
    section.section.readLanes(reader, state, chain * stride + VALUE, STRIDE);
    this.#readPredictors(reader, chain, index);
    bytesFields.forEach((field, i) => keepBytes(section, chain, i, field.read(reader)));
  }

  #readPredictors(reader: BitReader, chain: number, index: number): void {
    const { lanes, state, stride } = this.table.sections[index];
    for (let i = 0, at = chain * stride; i < lanes.length; i++, at += STRIDE) {
      if (lanes[i].predicts) readPredictor(reader, state, at);
      if (state[at + HISTORY] !== 0) this.#live.set(chain, index, true);
    }
  }

  #noteChange(chain: number, index: number): void {
    this.changed.push(chain);
    this.changed.push(index);
  }
}

function keepBytes(section: SectionState, chain: number, field: number, bytes: Uint8Array): void {
  const at = chain * section.bytesFields.length + field;
  section.bytes[at] = bytes;
  section.values[at] = section.bytesFields[field].fromBytes(bytes);
}

function readCadence(reader: BitReader): number {
  const cadence = reader.readGolomb() + EVERY_TICK;
  if (cadence > MAX_CADENCE) throw new MalformedError(`there is no cadence ${cadence}`);
  return cadence;
}
