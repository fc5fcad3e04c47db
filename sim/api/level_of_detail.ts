import { describeValue, isObject } from "../../base/values.ts";

/** What `defineServer` takes as `levelOfDetail`. */
export interface LevelOfDetail {
  /** Up to three rising distances, beyond which an entity is sent every 2, 4 and 8 ticks. Default: none. */
  readonly slowerBeyond?: readonly number[];
  /** An entity whose `Detail` has a size is seen from at most this many times that. Default: any distance. */
  readonly reachPerSize?: number;
}

const MIN_BYTES_PER_SECOND = 500;

export function checkLevelOfDetail(options: LevelOfDetail = {}): Required<LevelOfDetail> {
  const { slowerBeyond = [], reachPerSize = Infinity, ...rest } = options;
  if (!isObject(options) || Object.keys(rest).length > 0) {
    throw new TypeError("levelOfDetail looks like { slowerBeyond: [24, 48, 72], reachPerSize: 100 }");
  }
  const rises = (distance: number, i: number): boolean => distance > (slowerBeyond[i - 1] ?? 0);
  if (!Array.isArray(slowerBeyond) || slowerBeyond.length > 3 || !slowerBeyond.every(rises)) {
    throw new RangeError(`slowerBeyond must be up to three rising distances, not ${JSON.stringify(slowerBeyond)}`);
  }
  if (!(reachPerSize > 0)) throw new RangeError(`reachPerSize must be above 0, not ${describeValue(reachPerSize)}`);
  return { slowerBeyond: [...slowerBeyond], reachPerSize };
}

export function checkBytesPerSecond(bytes: number): number {
  if (typeof bytes === "number" && bytes >= MIN_BYTES_PER_SECOND) return bytes;
  throw new RangeError(`bytesPerSecond must be at least ${MIN_BYTES_PER_SECOND}, not ${describeValue(bytes)}`);
}
