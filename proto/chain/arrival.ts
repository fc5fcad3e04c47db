// What a viewer is sent when it comes to a chain: a section's whole state, or its difference from another chain's.

import { sameBytes } from "../../base/arrays.ts";
import type { BitWriter } from "../bit_stream.ts";
import { EVERY_TICK } from "./cadence.ts";
import type { ChainTable, SectionState } from "./chain_table.ts";
import { LaneState, writePredictor } from "./predictor.ts";

const { VALUE, STRIDE } = LaneState;

export function writeWhole(writer: BitWriter, whole: SectionState, chain: number): void {
  const { section, state, stride, bytesFields, bytes } = whole;
  section.writeLanes(writer, state, chain * stride + VALUE, STRIDE);
  writePredictors(writer, whole, chain);
  for (let i = 0; i < bytesFields.length; i++) bytesFields[i].write(writer, bytes[chain * bytesFields.length + i]!);
}

/** Whether two chains have the same sections and the same bytes, and so differ in their lanes at most. */
export function areAlike({ sections, present }: ChainTable, a: number, b: number): boolean {
  for (let index = 0; index < sections.length; index++) {
    if (present.has(a, index) !== present.has(b, index)) return false;
    const { bytes, bytesFields: { length } } = sections[index];
    for (let field = 0; field < length && present.has(a, index); field++) {
      if (!sameBytes(bytes[a * length + field]!, bytes[b * length + field]!)) return false;
    }
  }
  return true;
}

/** Writes what turns one chain into another that is alike, as of this tick. */
export function writeSwitch(
  writer: BitWriter,
  { present, sections, cadences }: ChainTable,
  from: number,
  to: number,
): void {
  writer.writeGolomb(cadences[to] - EVERY_TICK);
  for (let index = present.next(to, 0); index >= 0; index = present.next(to, index + 1)) {
    const { section, state, stride } = sections[index];
    section.changeMask.write(writer, state, to * stride + VALUE, state, from * stride + VALUE, STRIDE);
    writePredictors(writer, sections[index], to);
  }
}

function writePredictors(writer: BitWriter, { lanes, state, stride }: SectionState, chain: number): void {
  for (let i = 0, at = chain * stride; i < lanes.length; i++, at += STRIDE) {
    if (lanes[i].predicts) writePredictor(writer, state, at);
  }
}
