import { type BitReader, type BitWriter, writeInt32 } from "../bit_stream.ts";

// Guesses a lane's next step from its past ones. Both ends run it on the same integers, so they always agree.
//
// A line through the last two values inherits their rounding, and misses a steady walk by one on about half of all
// ticks. So this keeps the velocity, and the position within the current step, to 1/32 of a step, and only nudges
// them when it misses by one. It also scores the line against simply holding the last value, follows whichever has
// done better lately, and sizes the residual's code by that score.

// A lane's state is four integers, at these offsets.
const VALUE = 0;
/** What `VALUE` is to reach on this tick. In the encoder, it is the world's value, rounded. */
const TARGET = 1;
const VELOCITY = 2;
/** Zero while quiet. From bit 0: ticks left to stay live (4 bits), fraction (6), line error and hold error (11 each). */
const HISTORY = 3;
const STRIDE = 4;
/** A lane stays live, and its residual needs no change mask, for this many ticks after it last moved. */
const LIVE_TICKS = 8;

/** For other modules to destructure: V8 folds a module's own constants into its code, but not those it exports. */
export const LaneState = { VALUE, TARGET, VELOCITY, HISTORY, STRIDE, LIVE_TICKS } as const;

// What a tick did to a run of lanes, as bits.
/** Encoder: a residual was not zero. Decoder: a value moved. */
const NEWS = 1;
const STILL_LIVE = 2;
/** Encoder: a quiet lane is off its target, and needs a change mask. */
const WAKING = 4;
export const Outcome = { NEWS, STILL_LIVE, WAKING } as const;

const TICKS_MASK = 0xf;
const FRACTION_SHIFT = 4;
const FRACTION_BITS = 6;
const LINE_ERROR_SHIFT = 10;
const HOLD_ERROR_SHIFT = 21;
const MAX_ERROR = 0x7ff;

/** Velocity and fraction count 1/32 of a step. */
const SUBSTEP_BITS = 5;
const HALF_STEP = 1 << (SUBSTEP_BITS - 1);
/** After missing by one, the true value is probably just across the boundary: this far from the step's centre. */
const BOUNDARY = 12;
/** Errors count 1/16 of a step. */
const ERROR_BITS = 4;
const VELOCITY_ORDER = 7;
/** What one `writeBits` takes. */
const GATHERED_BITS = 24;

// V8 compiles Math.min and Math.abs to branches, which these inputs would mispredict half of the time.

function smaller(a: number, b: number): number {
  const difference = (a - b) | 0;
  return (b + (difference & (difference >> 31))) | 0;
}

function magnitude(value: number): number {
  return (((value ^ (value >> 31)) - (value >> 31)) | 0) & 0x7fffffff;
}

function fractionOf(history: number): number {
  return (history << (32 - FRACTION_SHIFT - FRACTION_BITS)) >> (32 - FRACTION_BITS);
}

function lineErrorOf(history: number): number {
  return (history >>> LINE_ERROR_SHIFT) & MAX_ERROR;
}

function holdErrorOf(history: number): number {
  return history >>> HOLD_ERROR_SHIFT;
}

function expectedStep(history: number, velocity: number): number {
  const line = ((fractionOf(history) + velocity + HALF_STEP) | 0) >> SUBSTEP_BITS;
  // The mask is all ones where the line has done better.
  return line & ((lineErrorOf(history) - holdErrorOf(history)) >> 31);
}

/** The Exp-Golomb order for a live lane's residual: higher after larger misses. */
function residualOrder(history: number): number {
  return 31 - Math.clz32((smaller(lineErrorOf(history), holdErrorOf(history)) >> 3) | 1);
}

/** Moves a running error a quarter of the way to `miss`. One teleport must not drown it, hence the cap. */
function averaged(error: number, miss: number, cap: number): number {
  return error + (((smaller(magnitude(miss), cap) << ERROR_BITS) - error) >> 2);
}

/** Learns from the step that the lane at `at` took, and returns its new history. The caller moves `VALUE`. */
function learn(state: Int32Array, at: number, history: number, velocity: number, step: number): number {
  const ticksLeft = step !== 0 ? LIVE_TICKS : (history & TICKS_MASK) - 1;
  if (ticksLeft <= 0) return state[at + VELOCITY] = state[at + HISTORY] = 0;
  const ahead = (fractionOf(history) + velocity) | 0;
  const miss = (step - ((ahead + HALF_STEP) >> SUBSTEP_BITS)) | 0;
  let fraction = (ahead - (step << SUBSTEP_BITS)) | 0;
  if (miss !== 0) {
    const byOne = magnitude(miss) === 1;
    const corrected = byOne ? Math.imul(miss, -BOUNDARY) : 0;
    state[at + VELOCITY] = byOne ? velocity + ((Math.imul(corrected - fraction, 3) + 4) >> 3) : step << SUBSTEP_BITS;
    fraction = corrected;
  }
  const lineError = lineErrorOf(history);
  const holdError = holdErrorOf(history);
  const cap = smaller((smaller(lineError, holdError) >> 2) + 4, MAX_ERROR >> ERROR_BITS);
  return state[at + HISTORY] = ticksLeft |
    (fraction & ((1 << FRACTION_BITS) - 1)) << FRACTION_SHIFT |
    averaged(lineError, miss, cap) << LINE_ERROR_SHIFT |
    averaged(holdError, step, cap) << HOLD_ERROR_SHIFT;
}

/** Makes a quiet lane live, after its first step. */
export function wake(state: Int32Array, at: number, step: number): void {
  learn(state, at, 0, 0, step);
}

/** Moves each live lane from `at` on to its target, and writes its residual. Returns `Outcome` bits. */
export function writeResiduals(writer: BitWriter, state: Int32Array, at: number, wrapShifts: Int32Array): number {
  let residuals = 0;
  let histories = 0;
  let quietSteps = 0;
  // Short codes are gathered here, and written together.
  let bits = 0;
  let bitCount = 0;
  for (let lane = 0; lane < wrapShifts.length; lane++, at += STRIDE) {
    const history = state[at + HISTORY];
    const target = state[at + TARGET];
    const difference = (target - state[at + VALUE]) | 0;
    if (history === 0) {
      quietSteps |= difference;
      continue;
    }
    const shift = wrapShifts[lane];
    const velocity = state[at + VELOCITY];
    const step = (difference << shift) >> shift;
    const residual = ((step - expectedStep(history, velocity)) << shift) >> shift;
    const order = residualOrder(history);
    const shifted = (((residual << 1) ^ (residual >> 31)) + (1 << order)) | 0;
    const width = 31 - Math.clz32(shifted);
    const length = 2 * width - order + 1;
    if (bitCount + length <= GATHERED_BITS && residual >> 12 === residual >> 31) {
      bits |= ((shifted ^ (1 << width)) << 1 | 1) << (width - order + bitCount);
      bitCount += length;
    } else {
      writer.writeBits(bits, bitCount);
      writer.writeSigned(residual, order);
      bits = bitCount = 0;
    }
    state[at + VALUE] = target;
    residuals |= residual;
    histories |= learn(state, at, history, velocity, step);
  }
  writer.writeBits(bits, bitCount);
  return Number(residuals !== 0) * NEWS | (histories !== 0 ? STILL_LIVE : 0) | (quietSteps !== 0 ? WAKING : 0);
}

/** The inverse of `writeResiduals`. Without a reader, every residual is zero. */
export function readResiduals(
  reader: BitReader | undefined,
  state: Int32Array,
  at: number,
  wrapShifts: Int32Array,
): number {
  let steps = 0;
  let histories = 0;
  for (let lane = 0; lane < wrapShifts.length; lane++, at += STRIDE) {
    const history = state[at + HISTORY];
    if (history === 0) continue;
    const shift = wrapShifts[lane];
    const velocity = state[at + VELOCITY];
    const residual = reader ? reader.readSigned(residualOrder(history)) : 0;
    const step = ((expectedStep(history, velocity) + residual) << shift) >> shift;
    state[at + VALUE] = ((state[at + VALUE] + step) << shift) >> shift;
    steps |= step;
    histories |= learn(state, at, history, velocity, step);
  }
  return (steps !== 0 ? NEWS : 0) | (histories !== 0 ? STILL_LIVE : 0);
}

/** Writes what a viewer that joins the chain needs in order to predict as the others do. */
export function writePredictor(writer: BitWriter, state: Int32Array, at: number): void {
  const history = state[at + HISTORY];
  writer.writeFlag(history !== 0);
  if (history === 0) return;
  writeInt32(writer, history);
  writer.writeSigned(state[at + VELOCITY], VELOCITY_ORDER);
}

export function readPredictor(reader: BitReader, state: Int32Array, at: number): void {
  const live = reader.readFlag();
  state[at + HISTORY] = live ? reader.readInt32() : 0;
  state[at + VELOCITY] = live ? reader.readSigned(VELOCITY_ORDER) : 0;
}
