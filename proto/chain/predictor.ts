import { type BitReader, type BitWriter, unzigzag, zigzag } from "../bit_stream.ts";

// Guesses a lane's next step from its past ones. Both ends run it on the same integers, so they always agree.
//
// A line through the last two values inherits their rounding, and misses a steady walk by one on about half of all
// ticks. So this keeps the velocity, and the position within the current step, to 1/32 of a step, and only nudges
// them when it misses by one. It also scores the line against simply holding the last value, follows whichever has
// done better lately, and sizes the residual's code by that score.

/** A lane's state is four integers, at these offsets. */
export const VALUE = 0;
/** Encoder only: the world's value, rounded, which `VALUE` is to reach on this tick. */
export const TARGET = 1;
const VELOCITY = 2;
/** Zero while the lane is quiet. From bit 0: ticks left to stay live (4), fraction (6), line and hold errors (11 each). */
export const HISTORY = 3;
export const LANE_STRIDE = 4;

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
/** A lane stays live, and its residual needs no change mask, for this many ticks after it last moved. */
const LIVE_TICKS = 8;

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

/** The step that the lane at `at` is expected to take. */
export function expectedStep(state: Int32Array, at: number): number {
  const history = state[at + HISTORY];
  const line = (fractionOf(history) + state[at + VELOCITY] + HALF_STEP) >> SUBSTEP_BITS;
  // The mask is all ones where the line has done better.
  return line & ((lineErrorOf(history) - holdErrorOf(history)) >> 31);
}

/** The Exp-Golomb order for a live lane's residual: higher after larger misses. */
export function residualOrder(history: number): number {
  return 31 - Math.clz32((smaller(lineErrorOf(history), holdErrorOf(history)) >> 3) | 1);
}

/** Moves a running error a quarter of the way to `miss`. One teleport must not drown it, hence the cap. */
function averaged(error: number, miss: number, cap: number): number {
  return error + (((smaller(magnitude(miss), cap) << ERROR_BITS) - error) >> 2);
}

/** Learns from the step that the lane took. The caller moves `VALUE`. */
export function observeStep(state: Int32Array, at: number, step: number): void {
  const history = state[at + HISTORY];
  const ticksLeft = step !== 0 ? LIVE_TICKS : (history & TICKS_MASK) - 1;
  if (ticksLeft <= 0) {
    state[at + VELOCITY] = state[at + HISTORY] = 0;
    return;
  }
  const velocity = state[at + VELOCITY];
  const ahead = (fractionOf(history) + velocity) | 0;
  const miss = (step - ((ahead + HALF_STEP) >> SUBSTEP_BITS)) | 0;
  let fraction = (ahead - (step << SUBSTEP_BITS)) | 0;
  if (miss === 1 || miss === -1) {
    const corrected = -miss * BOUNDARY;
    state[at + VELOCITY] = velocity + (((corrected - fraction) * 3 + 4) >> 3);
    fraction = corrected;
  } else if (miss !== 0) {
    state[at + VELOCITY] = step << SUBSTEP_BITS;
    fraction = 0;
  }
  const lineError = lineErrorOf(history);
  const holdError = holdErrorOf(history);
  const cap = smaller((smaller(lineError, holdError) >> 2) + 4, MAX_ERROR >> ERROR_BITS);
  state[at + HISTORY] = ticksLeft |
    (fraction & ((1 << FRACTION_BITS) - 1)) << FRACTION_SHIFT |
    averaged(lineError, miss, cap) << LINE_ERROR_SHIFT |
    averaged(holdError, step, cap) << HOLD_ERROR_SHIFT;
}

/** Writes what a viewer that joins the chain needs in order to predict as the others do. */
export function writePredictor(writer: BitWriter, state: Int32Array, at: number): void {
  const history = state[at + HISTORY];
  writer.writeFlag(history !== 0);
  if (history === 0) return;
  writer.writeWide(history >>> 0, 32);
  writer.writeGolomb(zigzag(state[at + VELOCITY]), 7);
}

export function readPredictor(reader: BitReader, state: Int32Array, at: number): void {
  const live = reader.readFlag();
  state[at + HISTORY] = live ? reader.readWide(32) : 0;
  state[at + VELOCITY] = live ? unzigzag(reader.readGolomb(7)) : 0;
}
