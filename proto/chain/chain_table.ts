import { grown, IntList, lowestBit } from "../../base/arrays.ts";
import { mix, mixBytes } from "../../base/hash.ts";
import type { BytesField } from "../fields/bytes_field.ts";
import type { Quantizer } from "../fields/lane.ts";
import type { Section } from "../fields/section.ts";
import { OwnPredictors, wakeOwn } from "./own_predictor.ts";
import { LaneState, wake } from "./predictor.ts";

const { VALUE, TARGET, STRIDE } = LaneState;

/** One section's state in every chain that has it. */
export class SectionState {
  readonly lanes: readonly Quantizer[];
  readonly bytesFields: readonly BytesField[];
  /** Integers per chain in `state`. */
  readonly stride: number;
  readonly wrapShifts: Int32Array;
  readonly ownPredictors: OwnPredictors | undefined;
  readonly hasBytes: boolean;
  state: Int32Array<ArrayBuffer> = new Int32Array(0);
  /** Each bytes field's latest bytes, at `chain * bytesFields.length + field`. */
  readonly bytes: (Uint8Array | undefined)[] = [];
  /** The values that those bytes stand for. */
  readonly values: unknown[] = [];

  constructor(readonly section: Section) {
    this.lanes = section.lanes;
    this.bytesFields = section.bytesFields;
    this.wrapShifts = Int32Array.from(section.lanes, (lane) => lane.wrapShift);
    this.ownPredictors = this.lanes.some((lane) => lane.predictor) ? new OwnPredictors(this.lanes) : undefined;
    this.hasBytes = section.bytesFields.length > 0;
    this.stride = section.lanes.length * STRIDE;
  }

  /** Gives `chain` blank state. */
  open(chain: number): void {
    this.state = grown(this.state, (chain + 1) * this.stride);
    this.state.fill(0, chain * this.stride, (chain + 1) * this.stride);
    const count = this.bytesFields.length;
    for (let at = Math.min(this.bytes.length, chain * count); at < (chain + 1) * count; at++) {
      this.bytes[at] = this.values[at] = undefined;
    }
  }

  /** Moves each lane to its target, after a change mask. Returns whether that made any live. */
  applyChanges(chain: number): boolean {
    const { lanes, state } = this;
    let woke = false;
    for (let i = 0, at = chain * this.stride; i < lanes.length; i++, at += STRIDE) {
      const step = lanes[i].wrap(state[at + TARGET] - state[at + VALUE]);
      state[at + VALUE] = state[at + TARGET];
      if (step === 0 || !lanes[i].predicts) continue;
      if (lanes[i].predictor) wakeOwn(state, at, step);
      else wake(state, at, step);
      woke = true;
    }
    return woke;
  }
}

/** For each chain, a set of sections, as bits. */
export class SectionMasks {
  words: Int32Array<ArrayBuffer> = new Int32Array(0);

  constructor(readonly wordsPerChain: number) {}

  /** Gives `chain` the empty set. */
  open(chain: number): void {
    this.words = grown(this.words, (chain + 1) * this.wordsPerChain);
    this.words.fill(0, chain * this.wordsPerChain, (chain + 1) * this.wordsPerChain);
  }

  has(chain: number, section: number): boolean {
    return (this.words[chain * this.wordsPerChain + (section >>> 5)] & (1 << section)) !== 0;
  }

  set(chain: number, section: number, member: boolean): void {
    const at = chain * this.wordsPerChain + (section >>> 5);
    this.words[at] = member ? this.words[at] | (1 << section) : this.words[at] & ~(1 << section);
  }

  /** The first of the chain's sections that is at least `from`, or -1. */
  next(chain: number, from: number): number {
    let unseen = -1 << from;
    for (let word = from >>> 5; word < this.wordsPerChain; word++, unseen = -1) {
      const bits = this.words[chain * this.wordsPerChain + word] & unseen;
      if (bits !== 0) return word * 32 + lowestBit(bits);
    }
    return -1;
  }
}

/**
 * The state that both ends keep of chains. A chain is one entity's values for one audience, each built on those
 * sent just before. It is known by a small number, which is reused once it is closed.
 */
export class ChainTable {
  readonly sections: readonly SectionState[];
  networkIds: Float64Array<ArrayBuffer> = new Float64Array(0);
  cadences: Int32Array<ArrayBuffer> = new Int32Array(0);
  /** The sections that each chain has. */
  readonly present: SectionMasks;
  readonly #closed = new IntList();
  #count = 0;

  constructor(sections: readonly Section[]) {
    this.sections = sections.map((section) => new SectionState(section));
    this.present = this.createMasks();
  }

  createMasks(): SectionMasks {
    return new SectionMasks(Math.ceil(this.sections.length / 32));
  }

  open(networkId: number, cadence: number): number {
    const chain = this.#closed.length > 0 ? this.#closed.items[--this.#closed.length] : this.#count++;
    this.networkIds = grown(this.networkIds, chain + 1);
    this.networkIds[chain] = networkId;
    (this.cadences = grown(this.cadences, chain + 1))[chain] = cadence;
    this.present.open(chain);
    return chain;
  }

  close(chain: number): void {
    this.#closed.push(chain);
  }

  closeAll(): void {
    this.#closed.length = this.#count = 0;
  }

  /** A hash of the chain's entity, sections and values, with each lane's taken from `laneOffset`. */
  hash(chain: number, laneOffset: number): number {
    let hash = mix(0, this.networkIds[chain]);
    for (let index = this.present.next(chain, 0); index >= 0; index = this.present.next(chain, index + 1)) {
      const { state, stride, bytes, bytesFields: { length } } = this.sections[index];
      hash = mix(hash, index);
      for (let at = 0; at < stride; at += STRIDE) hash = mix(hash, state[chain * stride + at + laneOffset]);
      for (let field = 0; field < length; field++) hash = mixBytes(hash, bytes[chain * length + field]!);
    }
    return hash;
  }
}
