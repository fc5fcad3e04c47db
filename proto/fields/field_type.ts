import type { EntityMap } from "./entity.ts";
import type { Field, Fields, Smoothing } from "./field.ts";
import type { FieldReader, FieldWriter } from "./field_bits.ts";
import type { Lane } from "./lane.ts";

/** What every type has. Each method replaces something that the engine would otherwise derive. */
export interface TypeBasics<Value> {
  /** Appears in errors and in the schema's hash. */
  readonly name: string;
  readonly default: Value;
  /** Whatever else both ends must agree on, such as an enum's names. It goes into the schema's hash. */
  readonly signature?: string;
  /** Options that were read in building this type, and that a field may therefore be given. */
  readonly ownOptions?: readonly string[];
  /** For fields that do not say. Default: `"interpolate"` if it has `interpolate` or a lane with a `step`. */
  readonly smoothing?: Smoothing;

  /**
   * Checks a value that is being assigned, and returns it in a form that is safe to keep. It is not called for
   * numbers, or plain objects of them.
   */
  accept?(value: unknown, path: string): Value;
  /** Whether `value` is worth sending to those who hold `sent`. Default: whenever they differ on the wire. */
  changed?(value: Value, sent: Value): boolean;
  /** `from` at 0 and `to` at 1. Beyond 1, it extrapolates. */
  interpolate?(from: Value, to: Value, progress: number): Value;
  distanceSquared?(a: Value, b: Value): number;
  /** An exact copy that later changes to `value` cannot reach, in any form that `restore` takes. */
  backup?(value: Value): unknown;
  restore?(backup: unknown): Value;
  /** How far off a prediction was, by the name of each part. The name `value` stands for the whole. */
  predictionErrors?(predicted: Value, confirmed: Value): Readonly<Record<string, number>>;
}

/**
 * A type whose value travels as a fixed set of numbers.
 *
 * A number with one lane called `value`, or a plain object of numbers with a lane per key, needs nothing more; a key
 * whose lane is null is not sent. Any other value says how it maps to its lanes, with `toLanes` and `fromLanes`.
 */
export interface LaneType<Value, LaneName extends string = string> extends TypeBasics<Value> {
  readonly lanes: Readonly<Record<LaneName, Lane | null>>;
  /**
   * Fills `lanes` in the order that they were declared. Rounding and range checks follow. Call `report` if the value
   * had to be altered in some other way.
   */
  toLanes?(value: Value, lanes: Float64Array, report: () => void): void;
  fromLanes?(lanes: Float64Array): Value;

  /** Writes a whole value. `steps` holds each lane, rounded to a count of its steps. */
  write?(writer: FieldWriter, steps: Int32Array): void;
  read?(reader: FieldReader, steps: Int32Array): void;
  /** Writes a change from `baseline`, in place of the engine's prediction and its code for each lane. */
  writeDelta?(writer: FieldWriter, steps: Int32Array, baseline: Int32Array): void;
  readDelta?(reader: FieldReader, steps: Int32Array, baseline: Int32Array): void;
}

/** A type whose value is immutable and travels as bytes. Equal values must give equal bytes. */
export interface BytesType<Value> extends TypeBasics<Value> {
  readonly maxBytes: number;
  /** Whether a field goes back to its default after each tick. */
  readonly oneShot?: boolean;
  /** Call `report` if the value had to be altered to fit. If this throws or gives too many, the default is sent. */
  toBytes(value: Value, report: () => void): Uint8Array;
  /** The bytes come from outside: throw if they are not valid. */
  fromBytes(bytes: Uint8Array): Value;

  /** Writes a change from `baseline`. Where the bytes themselves are shorter, they are sent instead. */
  writeDelta?(writer: FieldWriter, bytes: Uint8Array, baseline: Uint8Array): void;
  readDelta?(reader: FieldReader, baseline: Uint8Array): Uint8Array;
  /** For a value that refers to entities: a copy with each of them mapped. */
  mapEntities?(value: Value, map: EntityMap): Value;
  /** For a type that is built of fields: the same type with each of them mapped. A game's `encodings` use it. */
  mapParts?(map: (part: Field) => Field): BytesType<Value>;
  /** For a built-in collection: the field of its items, so that a stored one can be loaded after that has changed. */
  readonly item?: Field;
}

/** Named fields, each stored and sent as if it stood alone. */
export interface StructType<Value> extends Pick<TypeBasics<Value>, "name" | "default"> {
  readonly fields: Fields;
}
