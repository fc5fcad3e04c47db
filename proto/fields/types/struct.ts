import { isObject, wrongType } from "../../../base/values.ts";
import { type ColumnsOf, declareField, type Field, type FieldOptions, type Fields, type ValuesOf } from "../field.ts";
import { bool, checkNames } from "./integers.ts";

/** A struct's options. Its `default` may leave fields at their own. */
export type StructOptions<Value> = FieldOptions<Partial<Value>>;

export function struct<F extends Fields>(
  fields: F,
  options?: StructOptions<ValuesOf<F>>,
): Field<ValuesOf<F>, ColumnsOf<F>> {
  if (!isObject(fields)) throw wrongType("The fields of a struct", "an object", fields);
  const own = Object.fromEntries(Object.entries(fields).map(([key, field]) => [key, field?.default])) as ValuesOf<F>;
  const unknown = Object.keys(options?.default ?? {}).find((key) => !Object.hasOwn(fields, key));
  if (unknown) {
    throw new TypeError(`A struct's default names ${unknown}, but it has: ${Object.keys(fields).join(", ")}`);
  }
  const declared = declareField({ name: "struct", default: own, fields }, options) as Field<ValuesOf<F>, ColumnsOf<F>>;
  return { ...declared, default: { ...own, ...options?.default } };
}

export function flags<const Name extends string>(
  names: readonly Name[],
  options?: StructOptions<Record<NoInfer<Name>, boolean>>,
): Field<Record<Name, boolean>, Readonly<Record<Name, Float64Array>>> {
  const fields = Object.fromEntries(checkNames("t.flags", names).map((name) => [name, bool()]));
  return struct(fields, options) as Field<Record<Name, boolean>, Readonly<Record<Name, Float64Array>>>;
}
