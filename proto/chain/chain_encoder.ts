import { BitSet, grown, IntList, lowestBit, sameBytes } from "../../base/arrays.ts";
import type { Columns } from "../../base/columns.ts";
import { copyBits, takeFlaggedCode, writeUnflagged } from "../bit_copy.ts";
import { BitWriter } from "../bit_stream.ts";
import type { EntityMap } from "../fields/entity.ts";
import type { FaultReporter } from "../fields/fault.ts";
import type { Section } from "../fields/section.ts";
import { writeWhole } from "./arrival.ts";
import { EVERY_TICK, isDue } from "./cadence.ts";
import { ChainTable, type SectionMasks, type SectionState } from "./chain_table.ts";
import type { Meter } from "./meter.ts";
import { writeOwnResiduals } from "./own_predictor.ts";
import { LaneState, Outcome, writeResiduals } from "./predictor.ts";

const { VALUE, TARGET, STRIDE } = LaneState;
const { NEWS, STILL_LIVE, WAKING } = Outcome;

// A chain's record for a tick is written once, then copied to every viewer that follows it:
//
//   a residual for each live lane, in section order, with no mask
//   1 bit: is there more? If so,
//     for each section: 1 bit, changed? If so, its change mask, then the same for each bytes field
//     1 bit: did the set of sections change? If so, a bit for each, removed? Then those added, with their whole state
//
// A chain that did exactly as predicted has no record. `ChainDecoder` reads all of this.

// A chain's code, as `writeCodes` takes it, is a flag and then its record, or one of these three.
/** No bits: the chain does not advance on this tick. */
const NOT_DUE = 0;
/** One zero bit: no record. */
const NO_RECORD = 1;
/** The record is too long for a code, and is in the arena. */
const LONG_RECORD = -1;

export function isRecord(code: number): boolean {
  return code !== NO_RECORD && code !== NOT_DUE;
}

/** Equal to no value. */
const UNKNOWN = Symbol("unknown");

/** Keeps chains in step with the values that it is given, and encodes each tick's changes once. */
export class ChainEncoder {
  readonly table: ChainTable;
  /** This tick's code for each chain. */
  codes: Int32Array<ArrayBuffer> = new Int32Array(0);
  /** Whether any chain has a record on this tick. */
  anyRecord = false;

  meter: Meter | undefined;
  readonly #report: FaultReporter;
  readonly #toNetworkId: EntityMap;
  /** This tick's long records and catch-ups. Chains keep a start and a length into it. */
  readonly #arena = new BitWriter();
  #recordSpans = new Int32Array(0);
  #catchUpSpans = new Int32Array(0);
  readonly #hasCatchUp = new BitSet();
  #hashes = new Int32Array(0);
  readonly #unhashed = new BitSet();
  #hasHashes = false;

  /** The sections that each chain is to have after this tick. */
  readonly #wanted: SectionMasks;
  /** Those that are live or were sampled: no others can have changed. */
  readonly #due: SectionMasks;
  /** Chains with such a section, or with a code to withdraw. The rest cost nothing. */
  readonly #busy = new BitSet();
  readonly #reshaped = new BitSet();
  readonly #slow = new BitSet();
  #openCount = 0;
  #slowCount = 0;
  readonly #busyList = new IntList();
  /** For the chain being encoded: sections with a change that no live lane covered. */
  readonly #masked = new IntList();
  /** Sampled bytes that differ from those last sent, per section, by their place in `SectionState.bytes`. */
  readonly #newBytes: Map<number, Uint8Array>[];
  #anyNewBytes = false;

  constructor(sections: readonly Section[], report: FaultReporter, toNetworkId: EntityMap) {
    this.table = new ChainTable(sections);
    this.#report = report;
    this.#toNetworkId = toNetworkId;
    this.#wanted = this.table.createMasks();
    this.#due = this.table.createMasks();
    this.#newBytes = sections.map(() => new Map());
  }

  get anySlow(): boolean {
    return this.#slowCount > 0;
  }

  /** Starts a chain with no sections. Sample them before the next `encodeTick`. */
  open(networkId: number, cadence = EVERY_TICK): number {
    const chain = this.table.open(networkId, cadence);
    if (cadence !== EVERY_TICK) {
      this.#slow.add(chain);
      this.#slowCount++;
    }
    this.#openCount++;
    this.#wanted.open(chain);
    this.#due.open(chain);
    this.codes = grown(this.codes, chain + 1);
    this.#hashes = grown(this.#hashes, chain + 1);
    this.#recordSpans = grown(this.#recordSpans, 2 * chain + 2);
    this.#catchUpSpans = grown(this.#catchUpSpans, 2 * chain + 2);
    this.#busy.add(chain);
    return chain;
  }

  /** Call it only between `encodeTick` and the next `sample`. */
  close(chain: number): void {
    this.#busy.delete(chain);
    if (this.#slow.has(chain)) this.#slowCount--;
    this.#slow.delete(chain);
    this.#unhashed.delete(chain);
    this.#openCount--;
    this.table.close(chain);
  }

  /** Says that the chain has section `index`, with the values in `row` of `columns`. */
  sample(chain: number, index: number, columns: Columns, row: number): void {
    const section = this.table.sections[index];
    if (!this.#wanted.has(chain, index)) {
      this.#wanted.set(chain, index, true);
      this.#reshaped.add(chain);
      if (!this.table.present.has(chain, index)) section.open(chain);
    }
    this.#due.set(chain, index, true);
    this.#busy.add(chain);
    section.section.quantize(columns, row, section.state, chain * section.stride + TARGET, STRIDE, this.#report);
    if (section.section.needsVetting) this.#vet(chain, index);
    if (section.hasBytes) this.#sampleBytes(chain, index, columns, row);
  }

  /** `sample` for chains that have the section already, each with its row: several times as fast. */
  resample(chains: IntList, index: number, columns: Columns, rows: IntList): void {
    const section = this.table.sections[index];
    section.section.quantizeMany(columns, rows, section.state, chains, TARGET, STRIDE, this.#report);
    for (let i = 0; i < chains.length; i++) {
      this.#due.set(chains.items[i], index, true);
      this.#busy.add(chains.items[i]);
      if (section.hasBytes) this.#sampleBytes(chains.items[i], index, columns, rows.items[i]);
    }
    if (section.section.needsVetting) { for (let i = 0; i < chains.length; i++) this.#vet(chains.items[i], index); }
  }

  /** Makes the next sample of section `index` encode its bytes fields, even those that hold the same value. */
  forgetValues(index: number): void {
    this.table.sections[index].values.fill(UNKNOWN);
  }

  /** Says that the one-shot fields of the chain's section are empty again, and that the rest is as it was. */
  endOneShots(chain: number, index: number): void {
    const { bytesFields, bytes, values } = this.table.sections[index];
    if (!this.table.present.has(chain, index)) return;
    bytesFields.forEach(({ type, defaultBytes }, field) => {
      const at = chain * bytesFields.length + field;
      if (!type.oneShot || sameBytes(bytes[at]!, defaultBytes)) return;
      values[at] = UNKNOWN;
      this.#newBytes[index].set(at, defaultBytes);
      this.#anyNewBytes = true;
      this.#due.set(chain, index, true);
      this.#busy.add(chain);
    });
  }

  /** Says that the chain does not have section `index`. */
  remove(chain: number, index: number): void {
    if (!this.#wanted.has(chain, index)) return;
    this.#wanted.set(chain, index, false);
    this.#reshaped.add(chain);
    this.#busy.add(chain);
  }

  /** Advances each chain that is due, to the values just sampled. One that is not may be sampled only as it opens. */
  encodeTick(tick: number): void {
    this.anyRecord = false;
    if (this.#openCount === 0) return;
    this.#arena.rewind();
    this.#hasCatchUp.clear();
    const busy = this.#busyList;
    const { anySlow, table: { cadences } } = this;
    busy.length = 0;
    if (anySlow) this.#slow.appendTo(busy);
    for (let i = 0; i < busy.length; i++) {
      this.codes[busy.items[i]] = isDue(cadences[busy.items[i]], tick) ? NO_RECORD : NOT_DUE;
    }
    busy.length = 0;
    this.#busy.appendTo(busy);
    this.#hasHashes = false;
    for (let word = 0; word < this.#busy.words.length; word++) this.#unhashed.addWord(word, this.#busy.words[word]);
    for (let i = 0; i < busy.length; i++) {
      const chain = busy.items[i];
      if (!anySlow || isDue(cadences[chain], tick) || this.#reshaped.has(chain)) this.#encode(chain);
    }
    if (this.#anyNewBytes) { for (const newBytes of this.#newBytes) newBytes.clear(); }
    this.#anyNewBytes = false;
  }

  /** Copies this tick's record, which the chain must have, without its flag. */
  writeRecord(writer: BitWriter, chain: number): void {
    const code = this.codes[chain];
    if (code !== LONG_RECORD) writeUnflagged(writer, code);
    else copyBits(writer, this.#arena, this.#recordSpans[2 * chain], this.#recordSpans[2 * chain + 1]);
  }

  /** Writes the chain's whole state as of this tick, for a viewer that joins it. */
  writeCatchUp(writer: BitWriter, chain: number): void {
    if (!this.#hasCatchUp.has(chain)) {
      this.#hasCatchUp.add(chain);
      const start = this.#catchUpSpans[2 * chain] = this.#arena.bitLength;
      this.#arena.writeGolomb(this.table.cadences[chain] - EVERY_TICK);
      this.#writeSections(chain, false);
      this.#catchUpSpans[2 * chain + 1] = this.#arena.bitLength - start;
    }
    copyBits(writer, this.#arena, this.#catchUpSpans[2 * chain], this.#catchUpSpans[2 * chain + 1]);
  }

  /** The hashes are of the sampled values, not of the encoder's own sums, so that a fault in the codec shows. */
  sumOfHashes({ items, length }: IntList): number {
    if (!this.#hasHashes) this.#hashChanged();
    const hashes = this.#hashes;
    let sum = 0;
    for (let i = 0; i < length; i++) sum = (sum + hashes[items[i]]) | 0;
    return sum;
  }

  #hashChanged(): void {
    const chains = this.#busyList;
    chains.length = 0;
    this.#unhashed.appendTo(chains);
    for (let i = 0; i < chains.length; i++) this.#hashes[chains.items[i]] = this.table.hash(chains.items[i], TARGET);
    this.#unhashed.clear();
    this.#hasHashes = true;
  }

  #vet(chain: number, index: number): void {
    const { section, state, stride } = this.table.sections[index];
    const sentAt = this.table.present.has(chain, index) ? chain * stride + VALUE : -1;
    section.vet(state, chain * stride + TARGET, sentAt, STRIDE, this.#report);
  }

  #sampleBytes(chain: number, index: number, columns: Columns, row: number): void {
    const { bytesFields, bytes, values } = this.table.sections[index];
    for (let field = 0; field < bytesFields.length; field++) {
      const at = chain * bytesFields.length + field;
      const value = bytesFields[field].place.load(columns, row);
      const sent = bytes[at];
      if (sent !== undefined && bytesFields[field].isUnchanged(value, values[at], sent)) continue;
      values[at] = value;
      const sampled = bytesFields[field].toBytes(value, this.#report, this.#toNetworkId);
      if (sent === undefined || !this.table.present.has(chain, index)) bytes[at] = sampled;
      else if (!sameBytes(sent, sampled) && bytesFields[field].worthSending(sampled, sent, this.#report)) {
        this.#newBytes[index].set(at, sampled);
        this.#anyNewBytes = true;
      } else this.#newBytes[index].delete(at);
    }
  }

  #encode(chain: number): void {
    const arena = this.#arena;
    const { sections, present } = this.table;
    const { words: due, wordsPerChain } = this.#due;
    const start = arena.bitLength;
    let outcomes = 0;
    this.#masked.length = 0;
    for (let word = 0, at = chain * wordsPerChain; word < wordsPerChain; word++, at++) {
      for (let bits = due[at] & present.words[at]; bits !== 0; bits &= bits - 1) {
        const index = word * 32 + lowestBit(bits);
        const { state, stride, wrapShifts, ownPredictors, hasBytes } = sections[index];
        const outcome = this.meter !== undefined
          ? this.meter.writeResiduals(arena, sections[index], chain)
          : ownPredictors === undefined
          ? writeResiduals(arena, state, chain * stride, wrapShifts)
          : writeOwnResiduals(ownPredictors, arena, state, chain * stride);
        if ((outcome & STILL_LIVE) === 0) due[at] ^= bits & -bits;
        if ((outcome & WAKING) !== 0 || (hasBytes && this.#hasNewBytes(chain, index))) this.#masked.push(index);
        outcomes |= outcome;
      }
    }
    if (this.#masked.length > 0 || this.#reshaped.has(chain)) {
      arena.writeBits(1, 1);
      this.#writeMore(chain);
    } else if ((outcomes & NEWS) !== 0) {
      arena.writeBits(0, 1);
    } else {
      this.codes[chain] = NO_RECORD;
      if ((outcomes & STILL_LIVE) === 0) this.#busy.delete(chain);
      this.meter?.endRecord(chain, false);
      return arena.rewind(start);
    }
    this.meter?.endRecord(chain, true);
    this.anyRecord = true;
    if ((this.codes[chain] = takeFlaggedCode(arena, start)) !== LONG_RECORD) return;
    this.#recordSpans[2 * chain] = start;
    this.#recordSpans[2 * chain + 1] = arena.bitLength - start;
  }

  #hasNewBytes(chain: number, index: number): boolean {
    const { length } = this.table.sections[index].bytesFields;
    for (let field = 0; field < length; field++) if (this.#newBytes[index].has(chain * length + field)) return true;
    return false;
  }

  #writeMore(chain: number): void {
    const { present } = this.table;
    let unwritten = 0;
    for (let index = present.next(chain, 0); index >= 0; index = present.next(chain, index + 1)) {
      const changed = unwritten < this.#masked.length && this.#masked.items[unwritten] === index;
      this.#arena.writeFlag(changed);
      if (!changed) continue;
      unwritten++;
      this.#writeChangeMask(chain, index);
    }
    this.#arena.writeFlag(this.#reshaped.has(chain));
    if (this.#reshaped.has(chain)) this.#writeReshape(chain);
  }

  #writeChangeMask(chain: number, index: number): void {
    const arena = this.#arena;
    const { section, state, stride, bytesFields, bytes } = this.table.sections[index];
    let start = arena.bitLength;
    section.changeMask.write(arena, state, chain * stride + TARGET, state, chain * stride + VALUE, STRIDE);
    this.meter?.noteMask(this.table.sections[index], chain, arena.bitLength - start);
    if (this.table.sections[index].applyChanges(chain)) this.#due.set(chain, index, true);
    for (let field = 0, at = chain * bytesFields.length; field < bytesFields.length; field++, at++) {
      const changed = this.#newBytes[index].get(at);
      arena.writeFlag(changed !== undefined);
      if (changed === undefined) continue;
      start = arena.bitLength;
      bytesFields[field].writeChange(arena, changed, bytes[at]!, this.#report);
      this.meter?.note(bytesFields[field].place.path, arena.bitLength - start);
      bytes[at] = changed;
    }
  }

  #writeReshape(chain: number): void {
    const { present } = this.table;
    this.#reshaped.delete(chain);
    for (let index = present.next(chain, 0); index >= 0; index = present.next(chain, index + 1)) {
      const kept = this.#wanted.has(chain, index);
      this.#arena.writeFlag(!kept);
      if (kept) continue;
      present.set(chain, index, false);
      this.#due.set(chain, index, false);
    }
    this.#writeSections(chain, true);
  }

  /** Lists the sections that the chain has, or else adds those that it is to have: each as a gap and its state, then a zero. */
  #writeSections(chain: number, adds: boolean): void {
    const { present, sections } = this.table;
    const masks = adds ? this.#wanted : present;
    let previous = -1;
    for (let index = masks.next(chain, 0); index >= 0; index = masks.next(chain, index + 1)) {
      if (adds && present.has(chain, index)) continue;
      if (adds) {
        adoptTargets(sections[index], chain);
        present.set(chain, index, true);
        this.#due.set(chain, index, false);
      }
      this.#arena.writeGolomb(index - previous, 1);
      writeWhole(this.#arena, sections[index], chain);
      previous = index;
    }
    this.#arena.writeGolomb(0, 1);
  }
}

function adoptTargets({ state, stride }: SectionState, chain: number): void {
  for (let at = chain * stride; at < (chain + 1) * stride; at += STRIDE) state[at + VALUE] = state[at + TARGET];
}
