import { deepFreeze, describeValue, isObject, sameValue, wrongType } from "../../../base/values.ts";
import { describeFields } from "../declaration.ts";
import { declareField, type Field, type FieldOptions, type Fields, type Frozen } from "../field.ts";
import type { CheckedReader, CheckedWriter } from "../field_bits.ts";
import { checkPart, MAX_FIELD_BYTES } from "../field_check.ts";
import type { BytesType } from "../field_type.ts";
import { Layout } from "../layout.ts";
import { fieldOperations, hold } from "../operations.ts";
import { ValueCodec, type Values } from "../value_codec.ts";
import { SequenceCodec } from "./sequence.ts";

// All of these hold immutable values, and send them as a sequence of items. Assigning a new value is then the only way
// to change one, so no change goes unnoticed, and a snapshot needs no copy.

/** The bound of a list or a map. */
export interface MaxLength {
  /** How many items it may hold, up to 4,096. Default 64. */
  readonly maxLength?: number;
}

/** A list field's value. */
export type List<Item> = readonly Frozen<Item>[];

/** A map field's value. A key that is given `undefined` is left out. */
export type MapOf<Key extends string | number, Item> = { readonly [Name in Key]?: Frozen<Item> };

const DEFAULT_MAX_LENGTH = 64;
const MAX_LENGTH = 4096;

/** How one kind of collection looks to a game. */
interface Shape<Value> {
  readonly name: string;
  /** What else its type has. */
  traits?(parts: Fields): Partial<BytesType<Value>>;
  /** Throws if `value` is of the wrong kind. */
  toItems(value: unknown, path: string): readonly Values[];
  fromItems(items: readonly Values[]): Value;
}

function collection<Value>(shape: Shape<Value>, parts: Fields, maxLength = DEFAULT_MAX_LENGTH): BytesType<Value> {
  const { name } = shape;
  if (!Number.isInteger(maxLength) || maxLength < 1 || maxLength > MAX_LENGTH) {
    throw new RangeError(`A ${name}'s maxLength must be from 1 to ${MAX_LENGTH}, not ${describeValue(maxLength)}`);
  }
  for (const [key, part] of Object.entries(parts)) checkPart(`the ${key} of a ${name}`, part);
  const layout = new Layout("", parts);
  const codec = new ValueCodec(layout);
  const sequence = new SequenceCodec(codec, maxLength, MAX_FIELD_BYTES);
  const itemsOf = (value: Value): readonly Values[] => shape.toItems(value, name);
  const build = (items: readonly Values[]): Value => deepFreeze(shape.fromItems(items));
  const copy = (value: Value): Value => {
    const items = itemsOf(value);
    return items.length === 0 ? value : build(items.map((item) => codec.copy(item)));
  };
  return {
    name,
    signature: `up to ${maxLength} of ${describeFields(layout.fields)}`,
    default: build([]),
    item: parts.item,
    ownOptions: ["maxLength"],
    maxBytes: MAX_FIELD_BYTES,
    accept(value, path) {
      const items = shape.toItems(value, path);
      if (items.length > maxLength) {
        throw new RangeError(`${path} holds at most ${maxLength} items, not ${items.length}: that is its maxLength`);
      }
      try {
        return build(items.map((item) => codec.copy(layout.root.accept(item))));
      } catch (cause) {
        throw new TypeError(`In ${path}, ${(cause as Error).message}`, { cause });
      }
    },
    toBytes: (value, report) => sequence.pack(itemsOf(value).map((item) => codec.toSnapshot(item, () => report()))),
    fromBytes: (bytes) => build(sequence.unpack(bytes).map((item) => codec.fromSnapshot(item))),
    writeDelta: (writer, bytes, baseline) => sequence.writeDelta((writer as CheckedWriter).stream, bytes, baseline),
    readDelta: (reader, baseline) => sequence.readDelta((reader as CheckedReader).stream, baseline),
    mapEntities: codec.section.refersToEntities
      ? (value, map) => build(itemsOf(value).map((item) => codec.mapEntities(item, map)))
      : undefined,
    ...layout.mutable.length > 0 && { backup: copy, restore: (backup) => backup as Value },
    mapParts: (map) =>
      collection(shape, Object.fromEntries(Object.entries(parts).map(([key, part]) => [key, map(part)])), maxLength),
    ...shape.traits?.(parts),
  };
}

const LIST: Shape<readonly unknown[]> = {
  name: "list",
  toItems(value, path) {
    if (!Array.isArray(value)) throw wrongType(path, "an array", value);
    return Array.from(value, (item) => ({ item }));
  },
  fromItems: (items) => items.map(({ item }) => item),
};

export function list<Item>(
  item: Field<Item>,
  options?: FieldOptions<List<NoInfer<Item>>> & MaxLength,
): Field<List<Item>, List<Item>[]> {
  return declareField(collection(LIST as Shape<List<Item>>, { item }, options?.maxLength), options);
}

export function oneShots<Item>(
  item: Field<Item>,
  options?: Pick<FieldOptions<never>, "sendTo"> & MaxLength,
): Field<List<Item>, List<Item>[]> {
  if (options && "default" in options) throw new TypeError("t.oneShots takes no default: it starts each tick empty");
  const shape = { ...LIST as Shape<List<Item>>, name: "oneShots", traits: () => ({ oneShot: true }) };
  return declareField(collection(shape, { item }, options?.maxLength), options);
}

const OPTIONAL: Shape<unknown> = {
  name: "optional",
  toItems: (item) => item === null ? [] : [{ item }],
  fromItems: (items) => items.length === 0 ? null : items[0].item,
  traits({ item }) {
    const operations = fieldOperations(item);
    return {
      ownOptions: [],
      smoothing: operations.smoothing,
      interpolate: (from, to, progress) =>
        (from === null || to === null ? hold : operations.interpolate)(from, to, progress),
      distanceSquared: (a, b) => a === null || b === null ? 0 : operations.distanceSquared(a, b),
      predictionErrors(predicted, confirmed) {
        if (predicted === null || confirmed === null) return { value: sameValue(predicted, confirmed) ? 0 : 1 };
        return { value: Math.max(...Object.values(operations.predictionErrors(predicted, confirmed))) };
      },
    };
  },
};

export function optional<Item>(
  item: Field<Item>,
  options?: FieldOptions<Frozen<NoInfer<Item>> | null>,
): Field<Frozen<Item> | null, (Frozen<Item> | null)[]> {
  return declareField(collection(OPTIONAL as Shape<Frozen<Item> | null>, { item }, 1), options);
}

export function map<Key extends string | number, Item>(
  key: Field<Key>,
  item: Field<Item>,
  options?: FieldOptions<MapOf<NoInfer<Key>, NoInfer<Item>>> & MaxLength,
): Field<MapOf<Key, Item>, MapOf<Key, Item>[]> {
  checkPart("the key of a map", key);
  if (!/^(string|enum|u?int(8|16|32))$/.test(key.type.name)) {
    throw new TypeError(`A map's key must be a string, an enum or an integer of up to 32 bits, not a ${key.type.name}`);
  }
  // A key that the wire altered could collide with another, so it is refused where it is assigned.
  const keyCodec = new ValueCodec(new Layout("", { key }));
  const toKey = (name: string, path: string): string | number => {
    const parsed = typeof key.default === "number" ? Number(name) : name;
    const arrives = keyCodec.fromSnapshot(keyCodec.toSnapshot({ key: parsed }, () => {})).key;
    if (String(arrives) !== name) throw new RangeError(`${path} cannot have the key ${describeValue(name)}`);
    return parsed;
  };
  const shape: Shape<MapOf<Key, Item>> = {
    name: "map",
    toItems(value, path) {
      const plain = isObject(value) && [null, Object.prototype].includes(Object.getPrototypeOf(value));
      if (!plain) throw wrongType(path, "a plain object", value);
      // Sorted, so that equal maps have equal bytes whatever order their keys were added in.
      const names = Object.keys(value).filter((name) => value[name] !== undefined).sort();
      return names.map((name) => ({ key: toKey(name, path), item: value[name] }));
    },
    // With no prototype, a key that a player chose, such as "constructor", is a key like any other.
    fromItems: (items) => Object.setPrototypeOf(Object.fromEntries(items.map(({ key, item }) => [key, item])), null),
  };
  return declareField(collection(shape, { key, item }, options?.maxLength), options);
}
