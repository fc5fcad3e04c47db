import { type Field, partsOf } from "../proto/fields/field.ts";
import { rangeOf } from "../proto/fields/lane.ts";
import { LaneMapping } from "../proto/fields/lane_mapping.ts";

/** A value from anywhere in a field's range. Nothing says what bytes are valid, so a bytes type gives its default. */
export function randomValue(field: Field, random: () => number): unknown {
  const { type } = field;
  if ("fields" in type) {
    return Object.fromEntries(partsOf(field)!.map(([key, part]) => [key, randomValue(part, random)]));
  }
  if (!("lanes" in type)) return field.default;
  const mapping = new LaneMapping(type, field);
  return mapping.fromLanes(Float64Array.from(mapping.lanes, (lane) => {
    const [min, max] = rangeOf(lane);
    const { step = 1 } = lane;
    return Math.min(max, min + Math.round(random() * (max - min) / step) * step);
  }));
}
