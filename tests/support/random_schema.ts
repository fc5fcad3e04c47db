import { type Entity, type Field, fieldType, t } from "sightline";

/** A random field, with values that it must carry. */
export interface Specimen {
  field: Field;
  /** A value, which is often near `previous`. */
  next(previous: unknown): unknown;
  /** Whether `got` is what a client should hold for `sent`. */
  matches(got: unknown, sent: unknown): boolean;
}

/** How references are made and checked. */
export interface Entities {
  pick(): Entity | null;
  matches(got: unknown, sent: unknown): boolean;
}

// deno-lint-ignore no-explicit-any
type Any = any;

const int32 = (value: number) => value | 0;

/** A type that overrides its bits, its delta and nothing else. */
export const ownBits = fieldType({
  name: "ownBits",
  default: { a: 0, b: 0 },
  lanes: { a: { min: 0, max: 1000 }, b: { min: -1000, max: 1000 } },
  write: (writer, [a, b]) => (writer.writeBits(a, 10), writer.writeSigned(b)),
  read: (reader, steps) => steps.set([reader.readBits(10), reader.readSigned()]),
  writeDelta: (writer, [a, b], [oldA, oldB]) => (writer.writeUnsigned(a ^ oldA), writer.writeSigned(b - oldB)),
  readDelta: (reader, steps, [a, b]) => steps.set([reader.readUnsigned() ^ a, reader.readSigned() + b]),
});

/** A type that expects a constant acceleration. */
export const falling = fieldType({
  name: "falling",
  default: 0,
  lanes: { value: { predict: (latest, previous, earliest) => 3 * latest - 3 * previous + earliest } },
});

/** Makes specimens of every type, nested up to `depth`. */
export function specimenMaker(random: () => number, entities: Entities) {
  const below = (limit: number) => Math.floor(random() * limit);
  const pick = <T>(items: readonly T[]) => items[below(items.length)];
  const exact = (field: Field, next: (previous: Any) => unknown): Specimen => ({
    field,
    next,
    matches: (a, b) => a === b,
  });
  const whole = (min: number, max: number) => (previous: number) => {
    const near = Math.min(max, Math.max(min, previous + below(7) - 3));
    return pick([near, near, near, min, max, min + below(max - min + 1)]) + 0;
  };
  const stepped = (step: number, reach: number) => (previous: number) =>
    whole(-reach, reach)(previous / step) * step + 0;
  const double = (previous: number) => pick([previous + 1, (random() - 0.5) * 10 ** (below(60) - 30), 0]);
  const floatForms = (bits: 32 | 64) =>
    pick<[Any, (previous: number) => number]>([
      [{}, bits === 32 ? (previous) => Math.fround(double(previous)) : double],
      [{ step: 1 / 64 }, stepped(1 / 64, bits === 32 ? 2 ** 31 - 1 : 2 ** 50)],
      [{ step: 4, min: -400, max: 400 }, stepped(4, 100)],
    ]);
  const record = (field: Field, parts: Record<string, Omit<Specimen, "field">>): Specimen => ({
    field,
    next: (previous: Any) =>
      Object.fromEntries(
        Object.entries(parts).map(([key, part]) => [key, random() < 0.6 ? part.next(previous[key]) : previous[key]]),
      ),
    matches: (got: Any, sent: Any) => Object.entries(parts).every(([key, part]) => part.matches(got[key], sent[key])),
  });
  const numbers = (field: Field, next: (previous: number) => number) =>
    record(field, Object.fromEntries(Object.keys(field.default as object).map((key) => [key, exact(field, next)])));
  const text = () => Array.from({ length: below(6) }, () => pick(["a", "é", "語", "😀", "\0"])).join("");

  const leaves: ((options: Any) => Specimen)[] = [
    (options) => exact(t.bool(options), (previous) => !previous),
    ...[8, 16, 32].flatMap((bits) => [
      (options: Any) => exact((t as Any)[`int${bits}`](options), whole(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)),
      (options: Any) => exact((t as Any)[`uint${bits}`](options), whole(0, 2 ** bits - 1)),
    ]),
    ...(["int64", "uint64"] as const).map((name) => (options: Any) =>
      exact(t[name](options), (previous) => {
        const value = pick([previous + 1n, previous - 1n, 2n ** 63n, BigInt(below(2 ** 40)) << BigInt(below(30))]);
        return name === "int64" ? BigInt.asIntN(64, value) : BigInt.asUintN(64, value);
      })
    ),
    (options) => exact(t.tick(options), whole(0, 2 ** 52)),
    (options) => {
      const names = Array.from({ length: 1 + below(9) }, (_, i) => `name${i}`);
      return exact(t.enum(names, options), () => pick(names));
    },
    (options) => numbers(t.flags(["a", "b", "c"], options), (previous) => !previous as Any),
    ...(["float32", "float64", "vec2", "vec3", "vec4", "dvec2", "dvec3", "dvec4"] as const).map(
      (name) => (options: Any) => {
        const [form, next] = floatForms(/^d|64/.test(name) ? 64 : 32);
        return (name.includes("vec") ? numbers : exact)(t[name]({ ...form, ...options }) as Field, next);
      },
    ),
    (options) => numbers(t.int3(options), whole(-(2 ** 31), 2 ** 31 - 1)),
    (options) => {
      const bits = 2 + below(15);
      return {
        field: t.angle({ bits, ...options }),
        next: (previous) => previous as number + (random() - 0.3) * pick([0.1, 10]),
        matches: (got: Any, sent: Any) => Math.cos(got - sent) >= Math.cos(Math.PI / 2 ** bits) - 1e-12,
      };
    },
    (options) => ({
      field: t.quaternion(options),
      next(previous: Any) {
        const reach = pick([0.05, 5]);
        const [x, y, z, w] = [..."xyzw"].map((key) => previous[key] + (random() - 0.5) * reach);
        const length = Math.hypot(x, y, z, w);
        return { x: x / length, y: y / length, z: z / length, w: w / length };
      },
      matches: (got: Any, sent: Any) => [..."xyzw"].every((key) => Math.abs(got[key] - sent[key]) < 0.002),
    }),
    (options) => exact(t.string(options), text),
    (options) => ({
      field: t.bytes(options),
      next: () => Uint8Array.from({ length: below(9) }, () => below(256)),
      matches: (got, sent) => got instanceof Uint8Array && String(got) === String(sent),
    }),
    (options) => ({ field: t.entity(options), next: entities.pick, matches: entities.matches }),
    (options) => numbers(ownBits(options), whole(0, 1000)),
    (options) => exact(falling(options), (previous) => int32(previous + pick([1, 5, -9, 2 ** 30]))),
  ];

  const containers: ((options: Any, part: () => Specimen) => Specimen)[] = [
    (options, part) => {
      const parts = Object.fromEntries(Array.from({ length: 1 + below(3) }, (_, i) => [`part${i}`, part()]));
      return record(t.struct(fieldsOf(parts), options), parts);
    },
    (options, part) => {
      const item = part();
      return {
        field: t.optional(item.field, options),
        next: (previous) => random() < 0.3 ? null : item.next(previous ?? item.field.default),
        matches: (got, sent) =>
          got === null && sent === null || (got !== null || nullable(item)) && sent !== null && item.matches(got, sent),
      };
    },
    (options, part) => {
      const item = part();
      return {
        field: t.list(item.field, { maxLength: 6, ...options }),
        next(previous) {
          const items = [...previous as unknown[]];
          for (let edits = 1 + below(2); edits > 0; edits--) {
            const at = below(items.length + 1);
            const added = random() < 0.7 ? [item.next(items[at] ?? item.field.default)] : [];
            items.splice(at, below(2), ...added);
          }
          return (random() < 0.1 ? items.reverse() : items).slice(-6);
        },
        matches: (got: Any, sent: Any) =>
          got.length === sent.length && got.every((one: unknown, i: number) => item.matches(one, sent[i])),
      };
    },
    (options, part) => {
      const item = part();
      const [key, names] = pick<[Field<Any>, string[]]>([[t.string(), ["a", "b", "constructor", ""]], [t.int8(), [
        "-3",
        "0",
        "9",
        "10",
      ]]]);
      return {
        field: t.map(key, item.field, options),
        next(previous: Any) {
          const [name, value] = [pick(names), Object.assign(Object.create(null), previous)];
          if (random() < 0.3) delete value[name];
          else value[name] = item.next(value[name] ?? item.field.default);
          return value;
        },
        matches: (got: Any, sent: Any) =>
          String(Object.keys(got).sort()) === String(Object.keys(sent).sort()) &&
          Object.keys(got).length === Object.keys(sent).length &&
          Object.keys(sent).every((name) => item.matches(got[name], sent[name])),
      };
    },
  ];

  function make(depth: number, options: object = {}): Specimen {
    const all = { composite: pick([undefined, undefined, true, false]), ...options };
    return depth > 0 && random() < 0.4 ? pick(containers)(all, () => make(depth - 1)) : pick(leaves)(all);
  }
  return make;
}

function nullable({ field }: Specimen) {
  return field.default === null;
}

export function fieldsOf(specimens: Record<string, Specimen>) {
  return Object.fromEntries(Object.entries(specimens).map(([key, { field }]) => [key, field]));
}
