import { describeValue, wrongType } from "../../../base/values.ts";
import { type Field, type FieldOptions, type FieldType, fieldType, type Quantization } from "../field.ts";

/** Narrows what a field may hold. */
export type Range = Pick<Quantization, "min" | "max">;

export type IntegerType = FieldType<number, Float64Array, Range>;
export type BigIntegerType = FieldType<bigint, { readonly low: Float64Array; readonly high: Float64Array }>;

const MAX_ENUM_NAMES = 65_536;

export function integer(name: string, min: number, max: number): IntegerType {
  return fieldType({ name, default: 0, lanes: { value: { min, max } } });
}

/** Its lanes are the low 32 bits with their sign, and the rest: a small value of either sign has no high part. */
export function bigInteger(name: string, min: bigint, max: bigint): BigIntegerType {
  const within = (value: bigint): bigint => value < min ? min : value > max ? max : value;
  const wrap = (value: bigint): bigint => min < 0n ? BigInt.asIntN(64, value) : BigInt.asUintN(64, value);
  const whole = (lane: number): bigint => BigInt(lane | 0);
  return fieldType<bigint, "low" | "high">({
    name,
    default: 0n,
    lanes: { low: {}, high: {} },
    smoothing: "clamp",
    accept(value, path) {
      if (typeof value !== "bigint") throw wrongType(path, "a bigint, such as 1n", value);
      if (value !== within(value)) throw new RangeError(`${path} must be from ${min} to ${max}, not ${value}`);
      return value;
    },
    toLanes(value, lanes) {
      const low = BigInt.asIntN(32, value);
      lanes[0] = Number(low);
      lanes[1] = Number(BigInt.asIntN(32, (value - low) >> 32n));
    },
    fromLanes: (lanes) => wrap((whole(lanes[1]) << 32n) + whole(lanes[0])),
    interpolate(from, to, progress) {
      const fixedPoint = (from << 32n) + (to - from) * BigInt(Math.round(progress * 2 ** 32));
      return within((fixedPoint + (1n << 31n)) >> 32n);
    },
    distanceSquared: (a, b) => Number(a - b) ** 2,
    predictionErrors: (predicted, confirmed) => ({ value: Math.abs(Number(predicted - confirmed)) }),
  });
}

export const bool: FieldType<boolean, Float64Array> = /* @__PURE__ */ fieldType<boolean, "value">({
  name: "bool",
  default: false,
  lanes: { value: { min: 0, max: 1, predict: false } },
  toLanes: (value, lanes) => lanes[0] = value ? 1 : 0,
  fromLanes: (lanes) => lanes[0] !== 0,
});

export function enumeration<const Name extends string>(
  names: readonly Name[],
  options?: FieldOptions<NoInfer<Name>>,
): Field<Name, Float64Array> {
  const indexes = new Map<unknown, number>(checkNames("t.enum", names).map((name, index) => [name, index]));
  const listed = [...names];
  return fieldType<Name, "value">({
    name: "enum",
    signature: JSON.stringify(listed),
    default: listed[0],
    lanes: { value: { min: 0, max: Math.max(1, listed.length - 1), predict: false } },
    accept(value, path) {
      if (!indexes.has(value)) throw wrongType(path, `one of ${listed.join(", ")}`, value);
      return value as Name;
    },
    toLanes: (value, lanes) => lanes[0] = indexes.get(value) ?? NaN,
    fromLanes: (lanes) => listed[lanes[0]] ?? listed[0],
  })(options) as Field<Name, Float64Array>;
}

export function checkNames<Name>(caller: string, names: readonly Name[]): readonly Name[] {
  if (!Array.isArray(names) || names.length === 0 || names.length > MAX_ENUM_NAMES) {
    throw new TypeError(`${caller} needs a list of 1 to ${MAX_ENUM_NAMES} names, not ${describeValue(names)}`);
  }
  const seen = new Set<string>();
  for (const name of names) {
    if (typeof name !== "string") throw wrongType(`Each name in ${caller}`, "text", name);
    if (seen.has(name)) throw new TypeError(`${caller} lists ${describeValue(name)} twice`);
    seen.add(name);
  }
  return names;
}
