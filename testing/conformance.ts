import { isObject, sameValue } from "../base/values.ts";
import { BitReader, BitWriter } from "../proto/bit_stream.ts";
import { refuse } from "../proto/fields/fault.ts";
import type { Field } from "../proto/fields/field.ts";
import { checkField } from "../proto/fields/field_check.ts";
import { LaneMapping } from "../proto/fields/lane_mapping.ts";
import { Layout } from "../proto/fields/layout.ts";
import { fieldOperations } from "../proto/fields/operations.ts";
import { sameSnapshot, ValueCodec } from "../proto/fields/value_codec.ts";
import { MalformedError } from "../proto/malformed.ts";
import { seededRandom } from "../shared/random.ts";
import { ChainPair } from "./chain_pair.ts";
import { randomValue } from "./random_value.ts";

/** What `checkFieldType` takes. */
export interface ConformanceOptions<Value> {
  /** Values that must arrive as they are. A type with lanes is tried on random ones too; a bytes type needs these. */
  readonly samples?: readonly Value[];
  /** How far a number may move on the way. Default: twice the type's widest step, or nothing if it has none. */
  readonly tolerance?: number;
  /** Default 1. */
  readonly seed?: number;
}

const RANDOM_VALUES = 40;
const CORRUPTIONS = 400;
const FLOAT32_ERROR = 2 ** -23;
/** Longer than a lane stays live, so that both going quiet and waking are tried. */
const HOLD_TICKS = 10;

/**
 * Runs a field through all that the engine does with one, and throws at the first promise that its type breaks.
 *
 * ```ts
 * test("tile conforms", () => checkFieldType(tile(), { samples: [{ column: 3, row: 9 }] }));
 * ```
 */
export function checkFieldType<Value>(field: Field<Value>, options: ConformanceOptions<NoInfer<Value>> = {}): void {
  new Conformance(field, options).run();
}

class Conformance {
  readonly #field: Field;
  readonly #codec: ValueCodec;
  readonly #samples: readonly unknown[];
  readonly #tolerance: number;
  readonly #random: () => number;

  constructor(field: Field, { samples = [], tolerance, seed = 1 }: ConformanceOptions<unknown>) {
    checkField("value", field);
    this.#codec = new ValueCodec(new Layout("", { value: field }));
    this.#field = field;
    this.#samples = [field.default, ...samples];
    this.#random = seededRandom(seed);
    const { lanes } = this.#codec.section;
    if (lanes.length === 0 && samples.length === 0) throw new TypeError(`Checking ${field.type.name} needs samples`);
    const steps = this.#codec.section.fields.flatMap(({ field, type }) => {
      return "lanes" in type ? [field.options, ...new LaneMapping(type, field).lanes].map(({ step = 0 }) => step) : [];
    });
    this.#tolerance = tolerance ?? 2 * Math.max(0, ...steps);
  }

  run(): void {
    for (const sample of this.#samples) this.#checkArrives(sample);
    const random = Array.from({ length: RANDOM_VALUES }, () => randomValue(this.#field, this.#random));
    const values = [...this.#samples, ...random].map((value) =>
      this.#attempt("sending", [value], () => this.#sent(value))
    );
    for (const [index, value] of values.entries()) {
      const other = values[(index + 1) % values.length];
      this.#checkArrives(value);
      this.#attempt("a delta", [value, other], () => this.#checkDelta(value, other));
      this.#attempt("its operations", [value, other], () => this.#checkOperations(value, other));
    }
    this.#checkChain(values);
    for (let i = 0; i < CORRUPTIONS; i++) this.#checkCorrupted(values[i % values.length]);
  }

  #sent(value: unknown): unknown {
    return this.#codec.decode(this.#codec.encode(this.#codec.layout.root.accept({ value }))).value;
  }

  /** Whether `a` will do for `b`. A whole number in a lane of whole numbers must be exact. */
  #near(a: unknown, b: unknown): boolean {
    const { type } = this.#field;
    const wholeKeys = "lanes" in type && isObject(a)
      ? Object.keys(a).filter((key) => type.lanes[key] && !type.lanes[key].step)
      : [];
    const close = (x: number, y: number): boolean =>
      Math.abs(x - y) <= this.#tolerance + (Number.isInteger(y) ? 0 : FLOAT32_ERROR * Math.abs(y));
    return sameValue(a, b, close) &&
      wholeKeys.every((key) =>
        sameValue(
          Reflect.get(a as object, key),
          Reflect.get(b as object, key),
          (x, y) => x === y || !Number.isInteger(y),
        )
      );
  }

  #checkArrives(value: unknown): void {
    this.#attempt("sending", [value], () => {
      const arrived = this.#sent(value);
      expect(this.#near(arrived, value), `it arrived as ${show(arrived)}`);
    });
  }

  #checkDelta(from: unknown, to: unknown): void {
    const codec = this.#codec;
    const [baseline, snapshot] = [from, to].map((value) => codec.toSnapshot({ value }, refuse));
    const writer = new BitWriter();
    codec.writeDelta(writer, snapshot, baseline);
    const reader = new BitReader(writer.toBytes());
    expect(
      sameSnapshot(codec.readDelta(reader, baseline), snapshot),
      "readDelta did not give what writeDelta was given",
    );
    expect(
      reader.remainingBits === writer.byteLength * 8 - writer.bitLength,
      "readDelta did not read all that writeDelta wrote",
    );
  }

  #checkOperations(a: unknown, b: unknown): void {
    const operations = fieldOperations(this.#field);
    const before = show([a, b]);
    expect(this.#near(operations.interpolate(a, b, 0), a), "interpolate at 0 is not the first value");
    expect(this.#near(operations.interpolate(a, b, 1), b), "interpolate at 1 is not the second value");
    for (const progress of [0.5, 1.5]) {
      const { value } = this.#codec.layout.root.accept({ value: operations.interpolate(a, b, progress) });
      expect(!hasNaN(value), `interpolate at ${progress} gave ${show(value)}`);
    }
    const [there, back] = [operations.distanceSquared(a, b), operations.distanceSquared(b, a)];
    expect(there >= 0, `distanceSquared is ${there}`);
    expect(there === back || Math.abs(there - back) <= 1e-9 * there, "distanceSquared differs by direction");
    expect(operations.distanceSquared(a, a) <= 1e-12, "distanceSquared from a value to itself is not 0");
    const backup = operations.backup(a);
    expect(
      !isObject(a) || Object.isFrozen(a) || backup !== a || !("lanes" in this.#field.type),
      "backup is not a copy",
    );
    expect(sameValue(operations.restore(backup), a), "restore did not give what backup was given");
    expect(
      Object.values(operations.predictionErrors(a, b)).every((error) => error >= 0),
      "a prediction error is not a number from 0 up",
    );
    expect(
      Object.values(operations.predictionErrors(a, a)).every((error) => error <= 1e-6),
      "a right prediction has an error",
    );
    expect(show([a, b]) === before, "an operation changed the values that it was given");
  }

  /** Moves between the values in jumps, in small steps and with rests, as a world would, and has viewers join. */
  #checkChain(values: readonly unknown[]): void {
    const pair = new ChainPair({ value: this.#field });
    const { interpolate } = fieldOperations(this.#field);
    const mayLag = this.#codec.section.fields.some(({ type }) => type.changed);
    values.forEach((from, index) => {
      const to = values[(index + 1) % values.length];
      this.#attempt("replicating", [from, to], () => {
        const walk = [0, 0.001, 0.002, 0.003, 0.005, 0.008].map((progress) => interpolate(from, to, progress));
        for (const value of [...walk, ...Array(index % 4 === 0 ? HOLD_TICKS : 1).fill(to)]) {
          if (this.#random() < 0.1) pair.rejoin();
          const arrived = pair.send({ value }).value;
          expect(pair.faults.length === 0, `${show(value)} could not be carried`);
          expect(mayLag || sameValue(arrived, this.#sent(value)), `${show(value)} arrived as ${show(arrived)}`);
        }
      });
    });
  }

  /** Whatever a peer sends is either refused, or is a value that the game could have assigned. */
  #checkCorrupted(value: unknown): void {
    const bytes = this.#codec.encode({ value });
    bytes[Math.floor(this.#random() * bytes.length)] ^= 1 + Math.floor(this.#random() * 255);
    this.#attempt("reading corrupt bytes", [bytes], () => {
      try {
        this.#codec.layout.root.accept(this.#codec.decode(bytes));
      } catch (error) {
        if (!(error instanceof MalformedError)) throw error;
      }
    });
  }

  #attempt<Result>(what: string, values: readonly unknown[], action: () => Result): Result {
    try {
      return action();
    } catch (cause) {
      const because = cause instanceof Error ? cause.message : show(cause);
      const given = values.map(show).join(" and ");
      throw new Error(`Type ${this.#field.type.name} failed in ${what}, given ${given}: ${because}`, { cause });
    }
  }
}

function expect(holds: boolean, otherwise: string): void {
  if (!holds) throw new Error(otherwise);
}

function hasNaN(value: unknown): boolean {
  return isObject(value) ? Object.values(value).some(hasNaN) : Number.isNaN(value);
}

/** Unlike JSON, it tells NaN from null, and takes a bigint. */
function show(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (!isObject(value) || value instanceof Date) return String(value);
  if (Symbol.iterator in value) return `[${Array.from(value as Iterable<unknown>, show).join(", ")}]`;
  return `{ ${Object.entries(value).map(([key, part]) => `${key}: ${show(part)}`).join(", ")} }`;
}
