import { type BitReader, type BitWriter, unzigzag, zigzag } from "../bit_stream.ts";

/** One number of a field on the wire. It travels as a whole count of steps, which must fit in 32 bits. */
export interface Lane {
  /** Default: 2^31 steps below zero. */
  readonly min?: number;
  /** Default: 2^31 - 1 steps above zero. */
  readonly max?: number;
  /** The precision: a value is rounded to a multiple of it. Without it, the lane holds whole numbers. */
  readonly step?: number;
  /** Whether `max` meets `min`, as in an angle. The range must then be a power of two of steps. */
  readonly wraps?: boolean;
  /**
   * `false` where earlier values say nothing about the next, as in a flag or an id. A function replaces the engine's
   * guess: it gets the last three ticks' values, in steps, and must give the same on every JavaScript engine.
   */
  readonly predict?: false | LanePredictor;
}

/** Guesses a lane's next value. */
export type LanePredictor = (latest: number, previous: number, earliest: number) => number;

const INT32_MIN = -0x8000_0000;
const INT32_MAX = 0x7fff_ffff;
const UINT32_MAX = 0xffff_ffff;
/** A lane up to this wide is written whole as is; a wider one pays five bits to say how many it needs. */
const NARROW_BITS = 16;
/** The Exp-Golomb order of a change that was not predicted. */
const CHANGE_ORDER = 2;

export function rangeOf({ step = 1, min = INT32_MIN * step, max = INT32_MAX * step }: Lane): [number, number] {
  return [min, max];
}

/** What is wrong with a lane's definition, if anything. */
export function laneProblem(lane: Lane): string | undefined {
  const { step = 1, wraps, predict } = lane;
  const [min, max] = rangeOf(lane);
  if (predict !== undefined && predict !== false && typeof predict !== "function") {
    return "predict must be false or a function";
  }
  if (!(step > 0 && Number.isFinite(step))) return `its step must be a positive number, not ${step}`;
  if (!(Number.isFinite(min) && Number.isFinite(max) && min < max)) {
    return `it needs a finite min below its max, not ${min} and ${max}`;
  }
  const lowest = Math.round(min / step);
  const highest = Math.round(max / step);
  if (lowest < INT32_MIN || highest > (lowest < 0 ? INT32_MAX : UINT32_MAX)) {
    return `${min} to ${max} in steps of ${step} does not fit in 32 bits: narrow the range or widen the step`;
  }
  const steps = highest - lowest;
  if (steps === 0) return `its step, ${step}, is wider than its range, ${min} to ${max}`;
  if (wraps && (steps < 2 || steps > 2 ** 30 || (steps & (steps - 1)) !== 0)) {
    return `it wraps, so its range must be a power of two of steps, up to 2^30, not ${steps}`;
  }
}

/** Turns a lane's numbers into 32-bit integers and back, and writes them. */
export class Quantizer {
  readonly predicts: boolean;
  readonly predictor: LanePredictor | undefined;
  /** Shifting an integer up and back down by this wraps it into the lane. */
  readonly wrapShift: number;
  /** The integer that stands for the field's default, and for NaN. */
  readonly initial: number;
  /** Steps per unit. */
  readonly scale: number;
  /** The range, in steps. */
  readonly lowest: number;
  readonly highest: number;
  readonly #min: number;
  readonly #max: number;
  readonly #bits: number;

  constructor(lane: Lane, initialValue: number) {
    const { step = 1, wraps = false, predict } = lane;
    const [min, max] = rangeOf(lane);
    this.predicts = predict !== false;
    this.predictor = predict || undefined;
    this.#min = min;
    this.#max = max;
    this.scale = 1 / step;
    this.lowest = Math.round(min / step);
    this.highest = Math.round(max / step) - (wraps ? 1 : 0);
    this.#bits = 32 - Math.clz32(this.highest - this.lowest);
    this.wrapShift = wraps ? 32 - this.#bits : 0;
    this.initial = 0;
    this.initial = this.quantize(initialValue);
  }

  /** Whether `value` travels as itself, to within half a step. */
  holds(value: number): boolean {
    const steps = Math.floor(value * this.scale + 0.5);
    return this.wrapShift === 0 ? steps >= this.lowest && steps <= this.highest : Number.isFinite(steps);
  }

  /** A value outside the range becomes the nearer end. NaN, and an infinite angle, become the default. */
  quantize(value: number): number {
    const steps = Math.floor(value * this.scale + 0.5);
    if (this.holds(value)) return this.wrap(steps);
    if (this.wrapShift !== 0 || Number.isNaN(steps)) return this.initial;
    return (steps < this.lowest ? this.lowest : this.highest) | 0;
  }

  /** The result is always in range, whatever the peer sent. */
  dequantize(integer: number): number {
    let steps = this.lowest < 0 ? integer : integer >>> 0;
    if (this.wrapShift !== 0) steps = this.lowest + (((integer - this.lowest) << this.wrapShift) >>> this.wrapShift);
    const value = steps / this.scale;
    return value < this.#min ? this.#min : value > this.#max ? this.#max : value;
  }

  /** Wraps a sum or difference as the lane does: at its own width, or else at 32 bits. */
  wrap(integer: number): number {
    return (integer << this.wrapShift) >> this.wrapShift;
  }

  /** Writes an integer that has no baseline. The default costs one bit. */
  write(writer: BitWriter, integer: number): void {
    writer.writeFlag(integer !== this.initial);
    if (integer === this.initial || this.#bits === 1) return;
    if (this.#bits <= NARROW_BITS) {
      return writer.writeBits((integer - this.lowest) & ((1 << this.#bits) - 1), this.#bits);
    }
    const code = zigzag(this.wrap(integer - this.initial));
    const width = 31 - Math.clz32(code);
    writer.writeBits(width, 5);
    writer.writeWide(code ^ (1 << width), width);
  }

  read(reader: BitReader): number {
    if (!reader.readFlag()) return this.initial;
    if (this.#bits === 1) return this.#other(this.initial);
    if (this.#bits <= NARROW_BITS) return this.wrap(reader.readBits(this.#bits) + this.lowest);
    const width = reader.readBits(5);
    return this.wrap(this.initial + unzigzag(reader.readWide(width) | 1 << width));
  }

  /** Writes an integer that differs from `baseline`: as a step where the lane is predicted, and otherwise whole. */
  writeChange(writer: BitWriter, integer: number, baseline: number): void {
    if (this.#bits === 1) return;
    if (this.predicts) writer.writeGolomb(zigzag(this.wrap(integer - baseline)) - 1, CHANGE_ORDER);
    else this.write(writer, integer);
  }

  readChange(reader: BitReader, baseline: number): number {
    if (this.#bits === 1) return this.#other(baseline);
    return this.predicts ? this.wrap(baseline + unzigzag(reader.readGolomb(CHANGE_ORDER) + 1)) : this.read(reader);
  }

  /** Like `writeChange`, for an integer that may equal `baseline`. */
  writeDifference(writer: BitWriter, integer: number, baseline: number): void {
    if (this.predicts) writer.writeSigned(this.wrap(integer - baseline), CHANGE_ORDER);
    else this.write(writer, integer);
  }

  readDifference(reader: BitReader, baseline: number): number {
    return this.predicts ? this.wrap(baseline + reader.readSigned(CHANGE_ORDER)) : this.read(reader);
  }

  /** In a lane with two values, the one that is not `integer`. */
  #other(integer: number): number {
    return this.wrap(this.lowest + this.highest - integer);
  }
}
