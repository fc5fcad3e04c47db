import type { Quantization } from "../field.ts";
import type { Lane } from "../lane.ts";
import { clamp } from "../operations.ts";

/** A way to carry one number that a plain lane cannot. NaN fills its lanes with NaN, and so is sent as the default. */
export interface NumberForm {
  readonly signature: string;
  /** By what is added to the number's name. */
  readonly lanes: Readonly<Record<string, Lane>>;
  /** A number outside them is sent as the nearer. */
  readonly min: number;
  readonly max: number;
  /** Takes a number in range. */
  split(value: number, lanes: Float64Array, at: number): void;
  join(lanes: Float64Array, at: number): number;
}

const FLOAT32_MAX = 3.4028234663852886e38;
const MAGNITUDE = 0x7fffffff;

/** Swaps a float's sign and magnitude for an integer that sorts as the float does, so near values are near. */
function ordered(bits: number): number {
  return bits < 0 ? bits ^ MAGNITUDE : bits;
}

export function exactFloat32({ min = -FLOAT32_MAX, max = FLOAT32_MAX }: Quantization): NumberForm {
  const view = new DataView(new ArrayBuffer(4));
  const largest = 0x7f7fffff;
  return {
    signature: `exact ${min}..${max}`,
    lanes: { "": { min: ~largest, max: largest } },
    min: Math.max(min, -FLOAT32_MAX),
    max: Math.min(max, FLOAT32_MAX),
    split(value, lanes, at) {
      view.setFloat32(0, value);
      lanes[at] = ordered(view.getInt32(0));
    },
    join(lanes, at) {
      view.setInt32(0, ordered(lanes[at]));
      return view.getFloat32(0);
    },
  };
}

export function exactFloat64({ min = -Number.MAX_VALUE, max = Number.MAX_VALUE }: Quantization): NumberForm {
  const view = new DataView(new ArrayBuffer(8));
  const largest = 0x7fefffff;
  return {
    signature: `exact ${min}..${max}`,
    lanes: { Low: { predict: false }, High: { min: ~largest, max: largest } },
    min: Math.max(min, -Number.MAX_VALUE),
    max: Math.min(max, Number.MAX_VALUE),
    split(value, lanes, at) {
      view.setFloat64(0, value);
      lanes[at] = view.getInt32(4);
      lanes[at + 1] = ordered(view.getInt32(0));
    },
    join(lanes, at) {
      view.setInt32(4, lanes[at]);
      view.setInt32(0, ordered(lanes[at + 1]));
      return view.getFloat64(0);
    },
  };
}

/** A count of up to 2^52 steps either way: its low 32 bits with their sign, and the rest. */
export function wideSteps({ step = 1, min = -Infinity, max = Infinity }: Quantization): NumberForm {
  const scale = 1 / step;
  const reach = 2 ** 52 * step;
  return {
    signature: `${min}..${max} by ${step}`,
    lanes: { Low: {}, High: {} },
    min: clamp(min, -reach, reach),
    max: clamp(max, -reach, reach),
    split(value, lanes, at) {
      const steps = Math.round(value * scale);
      lanes[at] = steps | 0;
      lanes[at + 1] = (steps - (steps | 0)) / 2 ** 32;
    },
    join: (lanes, at) => (lanes[at + 1] * 2 ** 32 + lanes[at]) / scale,
  };
}
