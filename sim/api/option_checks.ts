import { describeValue } from "../../base/values.ts";

export const MAX_VIEW_RADIUS = 4096;

export function wholeNumberFrom(least: number, name: string, value: number): number {
  if (Number.isSafeInteger(value) && value >= least) return value;
  throw new RangeError(`${name} must be a whole number from ${least} up, not ${describeValue(value)}`);
}

export function checkViewRadius(name: string, radius: number): number {
  if (typeof radius === "number" && radius >= 0 && radius <= MAX_VIEW_RADIUS) return radius;
  throw new RangeError(`${name} must be from 0 to ${MAX_VIEW_RADIUS} blocks, not ${describeValue(radius)}`);
}

export function numberWithin(least: number, most: number, name: string, value: number): number {
  if (typeof value === "number" && value >= least && value <= most) return value;
  throw new RangeError(`${name} must be from ${least} to ${most}, not ${describeValue(value)}`);
}
