import { deepFreeze, describeValue, isObject, sameValue } from "../../base/values.ts";
import { encodeUtf8 } from "../../proto/bit_stream.ts";
import { type Field, type Fields, partsOf } from "../../proto/fields/field.ts";
import { checkFields } from "../../proto/fields/field_check.ts";
import { Layout } from "../../proto/fields/layout.ts";
import { ValueCodec } from "../../proto/fields/value_codec.ts";
import { type Condition, isScalar, type PlainValues } from "../../proto/search.ts";

/** As JSON. A search holds two sets, and a listing two. */
const MAX_BYTES = 1024;
const MAX_FIELDS = 32;
const NOT_JSON = ["entity", "int64", "uint64", "bytes", "oneShots", "press"];

/** One of a kind's sets of fields: its params, its join params, or its listing. Their values travel as JSON. */
export class ParamSet {
  readonly defaults: PlainValues;
  readonly isEmpty: boolean;
  readonly #codec: ValueCodec;

  constructor(readonly name: string, readonly fields: Fields = {}) {
    const entries = Object.entries(checkFields(name, fields));
    if (entries.length > MAX_FIELDS) throw new RangeError(`${name} may have at most ${MAX_FIELDS} fields`);
    for (const [key, field] of entries) {
      if (!isJson(field)) throw new TypeError(`Cannot declare ${name}.${key}: its values must fit in JSON`);
    }
    this.isEmpty = entries.length === 0;
    this.#codec = new ValueCodec(new Layout(name, fields));
    this.defaults = this.check({});
  }

  /** Every field, frozen, and rounded as it would be in a message. Throws if `given` has what they cannot carry. */
  check(given: object = {}): PlainValues {
    const codec = this.#codec, { layout } = codec;
    const values = codec.decode(codec.encode(layout.merge(layout.defaults, given)), () => null);
    const text = JSON.stringify(values), plain = JSON.parse(text) as PlainValues;
    const odd = Object.keys(values).find((key) => !sameValue(values[key], plain[key], (a, b) => a === b));
    if (odd !== undefined) throw new RangeError(`${this.name}.${odd} must be finite`);
    if (encodeUtf8(text).length > MAX_BYTES) throw new RangeError(`${this.name} take over ${MAX_BYTES} bytes as JSON`);
    return deepFreeze(plain);
  }

  /** Like `check`, but only the fields that are given. */
  checkGiven(given: PlainValues): PlainValues {
    return Object.fromEntries(Object.entries(this.check(given)).filter(([key]) => given[key] !== undefined));
  }

  /** For what another version of the game may have stored: fields that are gone are dropped. */
  restore(stored: PlainValues | undefined): PlainValues {
    if (stored === undefined || this.isEmpty) return this.defaults;
    return this.check(Object.fromEntries(Object.entries(stored).filter(([key]) => this.has(key))));
  }

  has(key: string): boolean {
    return Object.hasOwn(this.fields, key);
  }

  /** Returns it with its value rounded as the field's are, so that the two can be equal. */
  checkCondition(key: string, condition: Condition): Condition {
    const path = `${this.name}.${key}`, usual = this.defaults[key];
    if (!isScalar(usual)) throw new TypeError(`Cannot filter by ${path}: it is not a number, text or a boolean`);
    if (!isObject(condition)) return this.check({ [key]: condition })[key] as Condition;
    if (typeof usual === "number" || usual === null || Object.keys(condition).length === 0) return condition;
    throw new TypeError(`Cannot filter ${path} by a range: it holds values such as ${describeValue(usual)}`);
  }
}

function isJson(field: Field): boolean {
  const { type } = field;
  if (NOT_JSON.includes(type.name) || ("item" in type && type.item && !isJson(type.item))) return false;
  if ("fields" in type) return partsOf(field)!.every(([, part]) => isJson(part));
  const value = field.default;
  return !isObject(value) || [Object.prototype, Array.prototype, null].includes(Object.getPrototypeOf(value));
}
