import type { Columns } from "../../base/columns.ts";
import { isObject, wrongType } from "../../base/values.ts";
import { refuse } from "./fault.ts";
import type { LaneType, TypeBasics } from "./field_type.ts";

/** Where a value, or a part of one, lives in `Columns`. */
export interface Place {
  /** Its name in errors, such as `Transform.position.x`. */
  readonly path: string;
  /** Returns `value` in a form that is safe to keep, or throws if it is of the wrong type. */
  accept(value: unknown): unknown;
  load(columns: Columns, row: number): unknown;
  /** Takes a value that `accept` returned. */
  store(columns: Columns, row: number, value: unknown): void;
  /** Its arrays, in the shape that a column-wise loop sees. */
  arrays(columns: Columns): unknown;
}

export class NumberPlace implements Place {
  constructor(readonly path: string, readonly column: number) {}

  accept(value: unknown): number {
    if (typeof value !== "number") throw wrongType(this.path, "a number", value);
    return value;
  }

  load(columns: Columns, row: number): number {
    return columns.numbers[this.column][row];
  }

  store(columns: Columns, row: number, value: unknown): void {
    columns.numbers[this.column][row] = value as number;
  }

  arrays(columns: Columns): Float64Array {
    return columns.numbers[this.column];
  }
}

/** An object whose parts each have a place: a component, a struct or a vector. */
export class RecordPlace implements Place {
  constructor(readonly path: string, readonly keys: readonly string[], readonly parts: readonly Place[]) {
    const reserved = keys.find((key) => key.startsWith("$") || key === "__proto__");
    if (reserved) {
      throw new TypeError(`Cannot declare ${path}.${reserved}: that name is reserved, as are all with $ first`);
    }
  }

  part(key: string): Place | undefined {
    return this.parts[this.keys.indexOf(key)];
  }

  accept(value: unknown): Record<string, unknown> {
    const { keys, parts } = this, record: Record<string, unknown> = {};
    if (!isObject(value)) throw wrongType(this.path, `an object with ${keys.join(", ")}`, value);
    for (let i = 0; i < parts.length; i++) record[keys[i]] = parts[i].accept(value[keys[i]]);
    return record;
  }

  load(columns: Columns, row: number): Record<string, unknown> {
    const { keys, parts } = this, record: Record<string, unknown> = {};
    for (let i = 0; i < parts.length; i++) record[keys[i]] = parts[i].load(columns, row);
    return record;
  }

  store(columns: Columns, row: number, value: unknown): void {
    for (let i = 0; i < this.parts.length; i++) {
      this.parts[i].store(columns, row, (value as Record<string, unknown>)[this.keys[i]]);
    }
  }

  arrays(columns: Columns): Record<string, unknown> {
    return Object.fromEntries(this.parts.map((part, i) => [this.keys[i], part.arrays(columns)]));
  }
}

function acceptAs(type: TypeBasics<unknown>, path: string, value: unknown): unknown {
  if (type.accept) return type.accept(value, path);
  if (typeof value !== typeof type.default || value === null) throw wrongType(path, `of type ${type.name}`, value);
  return value;
}

/** A value that is not made of plain numbers, such as a boolean, kept as its lanes before rounding. */
export class LanesPlace implements Place {
  readonly #lanes: Float64Array;

  constructor(readonly path: string, readonly type: LaneType<unknown>, readonly firstColumn: number) {
    this.#lanes = new Float64Array(Object.keys(type.lanes).length);
  }

  accept(value: unknown): unknown {
    const accepted = acceptAs(this.type, this.path, value);
    // Only its lanes are kept, so this is the last moment at which to say that they will not do.
    this.type.toLanes!(accepted, this.#lanes, () => refuse(this.path, value));
    return accepted;
  }

  load(columns: Columns, row: number): unknown {
    for (let i = 0; i < this.#lanes.length; i++) this.#lanes[i] = columns.numbers[this.firstColumn + i][row];
    return this.type.fromLanes!(this.#lanes);
  }

  store(columns: Columns, row: number, value: unknown): void {
    this.type.toLanes!(value, this.#lanes, () => {});
    for (let i = 0; i < this.#lanes.length; i++) columns.numbers[this.firstColumn + i][row] = this.#lanes[i];
  }

  arrays(columns: Columns): unknown {
    const names = Object.keys(this.type.lanes);
    if (names.length === 1 && names[0] === "value") return columns.numbers[this.firstColumn];
    return Object.fromEntries(names.map((name, i) => [name, columns.numbers[this.firstColumn + i]]));
  }
}

/** A value of a bytes type, kept by reference. */
export class ObjectPlace implements Place {
  /** Most such values are frozen. A type with a `backup` says that its are not, so no two rows may share one. */
  readonly isMutable: boolean;

  constructor(readonly path: string, readonly type: TypeBasics<unknown>, readonly column: number) {
    this.isMutable = type.backup !== undefined || type.default instanceof Uint8Array;
  }

  accept(value: unknown): unknown {
    return acceptAs(this.type, this.path, value);
  }

  load(columns: Columns, row: number): unknown {
    return columns.objects[this.column][row];
  }

  store(columns: Columns, row: number, value: unknown): void {
    const { type } = this;
    columns.objects[this.column][row] = value instanceof Uint8Array
      ? value.slice()
      : type.backup && value !== undefined
      ? type.restore!(type.backup(value))
      : value;
  }

  arrays(columns: Columns): unknown[] {
    return columns.objects[this.column];
  }
}

/** The column that holds the number called `name` of the value at `place`, if one does. */
export function columnOf(place: Place, name: string): number | undefined {
  if (place instanceof LanesPlace) {
    const index = Object.keys(place.type.lanes).indexOf(name);
    return index < 0 ? undefined : place.firstColumn + index;
  }
  const part = place instanceof RecordPlace ? place.part(name) : name === "value" ? place : undefined;
  return part instanceof NumberPlace ? part.column : undefined;
}
