import type { BitWriter } from "../bit_stream.ts";
import type { SectionState } from "./chain_table.ts";
import { writeOwnResiduals } from "./own_predictor.ts";
import { LaneState } from "./predictor.ts";

const { VALUE, TARGET, STRIDE } = LaneState;

/** Finds how many bits of each record are of which field. That is slow, and changes no bit. */
export class Meter {
  readonly #onBits: (chain: number, path: string, bits: number) => void;
  /** Of the record being written, which may yet prove to say nothing. */
  readonly #parts: [path: string, bits: number][] = [];

  constructor(onBits: (chain: number, path: string, bits: number) => void) {
    this.#onBits = onBits;
  }

  /** As `writeResiduals`, a lane at a time. */
  writeResiduals(
    writer: BitWriter,
    { section, lanes, state, stride, wrapShifts }: SectionState,
    chain: number,
  ): number {
    let outcome = 0;
    for (let i = 0; i < lanes.length; i++) {
      const start = writer.bitLength;
      const lane = { lanes: [lanes[i]], wrapShifts: [wrapShifts.subarray(i, i + 1)] };
      outcome |= writeOwnResiduals(lane, writer, state, chain * stride + i * STRIDE);
      if (writer.bitLength > start) this.note(section.lanePaths[i], writer.bitLength - start);
    }
    return outcome;
  }

  /** A change mask's bits are shared out evenly among the lanes that it is about to change. */
  noteMask({ section, state, stride }: SectionState, chain: number, bits: number): void {
    const differs = (at: number): boolean => state[at + TARGET] !== state[at + VALUE];
    const changed = section.lanePaths.filter((_, i) => differs(chain * stride + i * STRIDE));
    for (const path of changed) this.note(path, bits / changed.length);
  }

  note(path: string, bits: number): void {
    this.#parts.push([path, bits]);
  }

  endRecord(chain: number, isSent: boolean): void {
    for (const [path, bits] of this.#parts.splice(0)) if (isSent) this.#onBits(chain, path, bits);
  }
}
