import type { BitReader, BitWriter } from "../bit_stream.ts";
import type { Quantizer } from "../fields/lane.ts";
import { LaneState, Outcome, readResiduals, writeResiduals } from "./predictor.ts";

const { VALUE, TARGET, VELOCITY, HISTORY, STRIDE, LIVE_TICKS } = LaneState;
const { NEWS, STILL_LIVE } = Outcome;

// A lane whose type predicts for itself keeps its last step as its velocity. Its history is the ticks left to stay
// live, and above them the low 28 bits of the step before that one.
const TICKS_BITS = 4;
const TICKS_MASK = (1 << TICKS_BITS) - 1;

/** The residuals of a section in which some type predicts for itself. It is apart so that no other section pays. */
export class OwnPredictors {
  readonly lanes: readonly Quantizer[];
  /** For each lane: its own alone, to run the engine's predictor on one lane. */
  readonly wrapShifts: readonly Int32Array[];

  constructor(lanes: readonly Quantizer[]) {
    this.lanes = lanes;
    this.wrapShifts = lanes.map((lane) => Int32Array.of(lane.wrapShift));
  }

  /** As `readResiduals`. */
  read(reader: BitReader | undefined, state: Int32Array, at: number): number {
    let outcome = 0;
    for (let i = 0; i < this.lanes.length; i++, at += STRIDE) {
      const lane = this.lanes[i];
      if (lane.predictor && state[at + HISTORY] !== 0) {
        const value = lane.wrap(guess(lane, state, at) + (reader?.readSigned() ?? 0));
        outcome |= (value !== state[at + VALUE] ? NEWS : 0) | moveTo(lane, state, at, value);
      } else outcome |= readResiduals(reader, state, at, this.wrapShifts[i]);
    }
    return outcome;
  }
}

/** As `writeResiduals`. */
export function writeOwnResiduals(
  { lanes, wrapShifts }: Pick<OwnPredictors, "lanes" | "wrapShifts">,
  writer: BitWriter,
  state: Int32Array,
  at: number,
): number {
  let outcome = 0;
  for (let i = 0; i < lanes.length; i++, at += STRIDE) {
    const lane = lanes[i];
    if (lane.predictor && state[at + HISTORY] !== 0) {
      const residual = lane.wrap(state[at + TARGET] - guess(lane, state, at));
      writer.writeSigned(residual);
      outcome |= (residual !== 0 ? NEWS : 0) | moveTo(lane, state, at, state[at + TARGET]);
    } else outcome |= writeResiduals(writer, state, at, wrapShifts[i]);
  }
  return outcome;
}

/** As `wake`. */
export function wakeOwn(state: Int32Array, at: number, step: number): void {
  state[at + VELOCITY] = step;
  state[at + HISTORY] = LIVE_TICKS;
}

function guess(lane: Quantizer, state: Int32Array, at: number): number {
  const latest = lane.lowest < 0 ? state[at + VALUE] : state[at + VALUE] >>> 0;
  const previous = latest - state[at + VELOCITY];
  try {
    return Math.round(lane.predictor!(latest, previous, previous - (state[at + HISTORY] >> TICKS_BITS))) | 0;
  } catch {
    // It throws at the other end too, so they still agree.
    return latest | 0;
  }
}

function moveTo(lane: Quantizer, state: Int32Array, at: number, value: number): number {
  const step = lane.wrap(value - state[at + VALUE]);
  const ticksLeft = step !== 0 ? LIVE_TICKS : (state[at + HISTORY] & TICKS_MASK) - 1;
  state[at + VALUE] = value;
  state[at + HISTORY] = ticksLeft > 0 ? ticksLeft | state[at + VELOCITY] << TICKS_BITS : 0;
  state[at + VELOCITY] = step;
  return ticksLeft > 0 ? STILL_LIVE : 0;
}
