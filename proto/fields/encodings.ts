import { describeValue } from "../../base/values.ts";
import { type Field, type FieldOptions, type Fields, inheriting, isOneShot } from "./field.ts";
import { checkField } from "./field_check.ts";
import { Layout } from "./layout.ts";
import type { Place } from "./place.ts";

/** By a type's name: what declares, from a field's own options, the field that is sent in its place. */
export type EncodingTable = Readonly<Record<string, ((options: FieldOptions<unknown>) => Field) | undefined>>;

/** A layout's fields as a game sends them: as `replacements` says, or else as `encodings` does, or else as declared. */
export function wireFields(layout: Layout, encodings: EncodingTable, replacements: Fields = {}): Fields {
  const { keys, parts } = layout.root;
  return Object.fromEntries(keys.map((key, index) => {
    const [declared, { path }] = [layout.declared[key], parts[index]];
    const replacement = Object.hasOwn(replacements, key) ? replacements[key] : undefined;
    return [key, replacement ? standIn(path, replacement, declared) : reencode(path, declared, encodings)];
  }));
}

function reencode(path: string, field: Field, encodings: EncodingTable): Field {
  const { type, options } = field;
  const encoding = Object.hasOwn(encodings, type.name) ? encodings[type.name] : undefined;
  if (encoding) return standIn(path, encoding(options), field);
  if (type.name === "press") return field;
  if ("fields" in type) {
    const parts = Object.entries(type.fields).map(([key, part]) => [key, reencode(`${path}.${key}`, part, encodings)]);
    return { ...field, type: { ...type, fields: Object.fromEntries(parts) } };
  }
  if ("lanes" in type || !type.mapParts) return field;
  return { ...field, type: type.mapParts((part) => reencode(`${path}[]`, part, encodings)) };
}

/** The world stores `declared`, so what is sent for it must hold the same kind of value. */
function standIn(path: string, replacement: Field, declared: Field): Field {
  checkField(path, replacement);
  try {
    placeOf(replacement).accept(declared.default);
    placeOf(declared).accept(replacement.default);
    if (isOneShot(replacement) !== isOneShot(declared)) throw new TypeError("only one of them is one-shot");
  } catch (cause) {
    const mismatch = `${declared.type.name} cannot be sent as ${replacement.type.name}`;
    const because = cause instanceof Error ? cause.message : describeValue(cause);
    throw new TypeError(`Cannot encode ${path}: ${mismatch} (${because})`, { cause });
  }
  const inherited = inheriting(replacement, declared, declared.default);
  const field = { ...inherited, options: { snapDistance: declared.options.snapDistance, ...inherited.options } };
  if (!("fields" in declared.type)) return field;

  // What a part of a struct keeps from some viewers, its stand-in must keep too.
  const { type } = field;
  const declaredParts = declared.type.fields;
  if ("fields" in type) {
    const parts = Object.entries(type.fields).map((
      [key, part],
    ) => [key, standIn(`${path}.${key}`, part, declaredParts[key])]);
    return { ...field, type: { ...type, fields: Object.fromEntries(parts) } };
  }
  if (!new Layout("", declaredParts).fields.some(({ field }) => field.options.sendTo !== undefined)) return field;
  throw new TypeError(`Cannot encode ${path} as one ${type.name}: its parts have a sendTo of their own`);
}

function placeOf(value: Field): Place {
  return new Layout("", { value }).root.parts[0];
}
