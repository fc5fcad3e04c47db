import { grown } from "../arrays.ts";
import { describeValue, type Field, type Fields, isNumberRecord, type LaneType } from "./field.ts";
import { checkField } from "./field_check.ts";

/**
 * The values of many rows, a column per number. Every number is a double: that is exact for all types, lets a value
 * out of range be reported instead of wrapping in silence, and keeps each loop over columns monomorphic.
 */
export class Columns {
  readonly numbers: Float64Array<ArrayBuffer>[];
  readonly objects: unknown[][];
  #capacity = 0;

  constructor(layout: Layout, capacity = 1) {
    this.numbers = Array.from({ length: layout.numberCount }, () => new Float64Array(0));
    this.objects = Array.from({ length: layout.objectCount }, () => []);
    this.reserve(capacity);
  }

  /** Makes room for `rows`. Returns whether that replaced the arrays. */
  reserve(rows: number): boolean {
    if (rows <= this.#capacity) return false;
    this.#capacity = Math.max(rows, this.#capacity * 2);
    this.numbers.forEach((column, index) => this.numbers[index] = grown(column, this.#capacity));
    for (const column of this.objects) while (column.length < this.#capacity) column.push(undefined);
    return true;
  }

  /** Every cell of one row, to compare with another. */
  rowAt(row: number): unknown[] {
    return [...this.numbers, ...this.objects].map((column) => column[row]);
  }
}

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

function wrongType(path: string, expected: string, value: unknown): TypeError {
  return new TypeError(`${path} must be ${expected}, not ${describeValue(value)}`);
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

/** An object whose parts each have a place: a component or a vector. */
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
    if (typeof value !== "object" || value === null) {
      throw wrongType(this.path, `an object with ${this.keys.join(", ")}`, value);
    }
    return this.#build((part, key) => part.accept((value as Record<string, unknown>)[key]));
  }

  load(columns: Columns, row: number): Record<string, unknown> {
    return this.#build((part) => part.load(columns, row));
  }

  store(columns: Columns, row: number, value: unknown): void {
    for (let i = 0; i < this.parts.length; i++) {
      this.parts[i].store(columns, row, (value as Record<string, unknown>)[this.keys[i]]);
    }
  }

  arrays(columns: Columns): Record<string, unknown> {
    return this.#build((part) => part.arrays(columns));
  }

  #build(valueOf: (part: Place, key: string) => unknown): Record<string, unknown> {
    const record: Record<string, unknown> = {};
    for (let i = 0; i < this.parts.length; i++) record[this.keys[i]] = valueOf(this.parts[i], this.keys[i]);
    return record;
  }
}

function acceptLikeDefault(path: string, { type }: Field, value: unknown): unknown {
  if (typeof value !== typeof type.default || value === null) throw wrongType(path, `of type ${type.name}`, value);
  return value;
}

/** A value that is not made of plain numbers, such as a boolean, kept as its lanes before rounding. */
export class LanesPlace implements Place {
  readonly #type: LaneType<unknown>;
  readonly #lanes: Float64Array;

  constructor(readonly path: string, readonly field: Field, readonly firstColumn: number) {
    this.#type = field.type as LaneType<unknown>;
    this.#lanes = new Float64Array(Object.keys(this.#type.lanes).length);
  }

  accept(value: unknown): unknown {
    return acceptLikeDefault(this.path, this.field, value);
  }

  load(columns: Columns, row: number): unknown {
    for (let i = 0; i < this.#lanes.length; i++) this.#lanes[i] = columns.numbers[this.firstColumn + i][row];
    return this.#type.fromLanes!(this.#lanes);
  }

  store(columns: Columns, row: number, value: unknown): void {
    this.#type.toLanes!(value, this.#lanes);
    for (let i = 0; i < this.#lanes.length; i++) columns.numbers[this.firstColumn + i][row] = this.#lanes[i];
  }

  arrays(columns: Columns): unknown {
    const names = Object.keys(this.#type.lanes);
    if (names.length === 1 && names[0] === "value") return columns.numbers[this.firstColumn];
    return Object.fromEntries(names.map((name, i) => [name, columns.numbers[this.firstColumn + i]]));
  }
}

/** An immutable value of a bytes type, kept by reference. */
export class ObjectPlace implements Place {
  constructor(readonly path: string, readonly field: Field, readonly column: number) {}

  accept(value: unknown): unknown {
    return acceptLikeDefault(this.path, this.field, value);
  }

  load(columns: Columns, row: number): unknown {
    return columns.objects[this.column][row];
  }

  store(columns: Columns, row: number, value: unknown): void {
    columns.objects[this.column][row] = value;
  }

  arrays(columns: Columns): unknown[] {
    return columns.objects[this.column];
  }
}

/** A declared field and where it is stored. */
export interface PlacedField {
  readonly field: Field;
  readonly place: Place;
}

/** Gives each of a set of fields its columns, having checked how they are declared. */
export class Layout {
  readonly root: RecordPlace;
  readonly fields: PlacedField[] = [];
  readonly defaults: Readonly<Record<string, unknown>>;
  numberCount = 0;
  objectCount = 0;

  constructor(readonly name: string, fields: Fields) {
    const keys = Object.keys(fields);
    this.root = new RecordPlace(name, keys, keys.map((key) => this.#place(`${name}.${key}`, fields[key])));
    this.defaults = this.root.accept(Object.fromEntries(keys.map((key) => [key, fields[key].default])));
  }

  /** A checked copy of `base` with `changes` applied. Throws on an unknown name or a value of the wrong type. */
  merge(base: Readonly<Record<string, unknown>>, changes: object): Record<string, unknown> {
    if (typeof changes !== "object" || changes === null) throw wrongType(this.name, "given an object", changes);
    const { keys, parts } = this.root;
    for (const key of Object.getPrototypeOf(changes) === Object.prototype ? Object.keys(changes) : []) {
      if (key.startsWith("$")) throw new TypeError(`A live ${this.name} cannot be spread: take a copy with world.read`);
      if (!keys.includes(key)) throw new TypeError(`${this.name} has no field ${key}; it has: ${keys.join(", ")}`);
    }
    const merged = { ...base };
    // Read by our own keys, because a live accessor has none to list.
    keys.forEach((key, i) => {
      const value = (changes as Record<string, unknown>)[key];
      if (value !== undefined) merged[key] = parts[i].accept(value);
    });
    return merged;
  }

  #place(path: string, field: Field): Place {
    checkField(path, field);
    const place = this.#allocate(path, field);
    this.fields.push({ field, place });
    return place;
  }

  #allocate(path: string, field: Field): Place {
    const { type } = field;
    if (!("lanes" in type)) return new ObjectPlace(path, field, this.objectCount++);
    if (typeof type.default === "number") return new NumberPlace(path, this.numberCount++);
    if (isNumberRecord(type.default)) {
      const keys = Object.keys(type.default);
      return new RecordPlace(path, keys, keys.map((key) => new NumberPlace(`${path}.${key}`, this.numberCount++)));
    }
    const place = new LanesPlace(path, field, this.numberCount);
    this.numberCount += Object.keys(type.lanes).length;
    return place;
  }
}
