import { describeValue } from "../base/values.ts";

export function wholeNumberFrom(least: number, name: string, value: number): number {
  if (Number.isSafeInteger(value) && value >= least) return value;
  throw new RangeError(`${name} must be a whole number from ${least} up, not ${describeValue(value)}`);
}

export function numberWithin(least: number, most: number, name: string, value: number): number {
  if (typeof value === "number" && value >= least && value <= most) return value;
  throw new RangeError(`${name} must be from ${least} to ${most}, not ${describeValue(value)}`);
}
