import type { Columns } from "../../base/columns.ts";
import { isNumberRecord, isObject, wrongType } from "../../base/values.ts";
import { type Field, type Fields, isOneShot, partsOf } from "./field.ts";
import type { BytesType, LaneType } from "./field_type.ts";
import { LanesPlace, NumberPlace, ObjectPlace, type Place, RecordPlace } from "./place.ts";

/** A field that is not a struct, and where its value is stored. */
export interface PlacedField {
  readonly field: Field;
  readonly type: LaneType<unknown> | BytesType<unknown>;
  readonly place: Place;
  /** If it shares one change bit: the path of the outermost composite value that it is, or is part of. */
  readonly changeGroup: string | undefined;
}

/** Gives each of a set of fields its columns. A game's must have passed `checkFields`. */
export class Layout {
  readonly root: RecordPlace;
  /** In the order declared, with structs taken apart. */
  readonly fields: readonly PlacedField[];
  readonly defaults: Readonly<Record<string, unknown>>;
  /** Those that go back to their defaults after each tick. */
  readonly oneShots: readonly PlacedField[];
  /** Where it keeps values that can be changed in place, such as bytes. */
  readonly mutable: ObjectPlace[] = [];
  numberCount = 0;
  objectCount = 0;

  /** With no `name`, paths start at the fields' own. */
  constructor(readonly name: string, readonly declared: Fields) {
    const entries = Object.entries(declared);

    this.root = this.#allocateRecord(name, entries);
    this.defaults = this.root.accept(Object.fromEntries(entries.map(([key, field]) => [key, field.default])));
    this.fields = this.place(declared);
    this.oneShots = this.fields.filter(({ field }) => isOneShot(field));
  }

  /** Pairs fields with this layout's places. They need not be its own, so long as they hold the same values. */
  place(fields: Fields): PlacedField[] {
    return this.root.keys.flatMap((key, index) => placeField(fields[key], this.root.parts[index], undefined));
  }

  /** A checked copy of `base` with `changes` applied. Throws on an unknown name or a value of the wrong type. */
  merge(base: Readonly<Record<string, unknown>>, changes: object): Record<string, unknown> {
    if (!isObject(changes)) throw wrongType(this.name, "given an object", changes);

    const { keys, parts } = this.root;
    for (const key of Object.getPrototypeOf(changes) === Object.prototype ? Object.keys(changes) : []) {
      if (!keys.includes(key)) throw new TypeError(`${this.name} has no field ${key}; it has: ${keys.join(", ")}`);
    }
    const merged = { ...base };
    // Read by our own keys, because a live accessor has none to list.
    keys.forEach((key, i) => {
      const value = changes[key];
      if (value !== undefined) merged[key] = parts[i].accept(value);
    });
    return merged;
  }

  /** Gives rows that were copied from others their own copies of the mutable values. */
  unshare(columns: Columns, first: number, count = 1): void {
    for (const place of this.mutable) {
      for (let row = first; row < first + count; row++) place.store(columns, row, place.load(columns, row));
    }
  }

  /** Puts a row's one-shot fields back to their defaults. Returns whether any was not there. */
  resetOneShots(columns: Columns, row: number): boolean {
    let any = false;
    for (const { field, place } of this.oneShots) {
      if (place.load(columns, row) === field.default) continue;
      place.store(columns, row, field.default);
      any = true;
    }
    return any;
  }

  #allocateRecord(path: string, parts: readonly [string, Field][]): RecordPlace {
    const places = parts.map(([key, part]) => this.#allocate(pathTo(path, key), part));
    return new RecordPlace(path, parts.map(([key]) => key), places);
  }

  #allocate(path: string, { type }: Field): Place {
    if ("fields" in type) return this.#allocateRecord(path, Object.entries(type.fields));
    if (!("lanes" in type)) {
      const place = new ObjectPlace(path, type, this.objectCount++);
      if (place.isMutable) this.mutable.push(place);
      return place;
    }
    if (typeof type.default === "number") return new NumberPlace(path, this.numberCount++);
    if (isNumberRecord(type.default)) {
      const keys = Object.keys(type.default);
      return new RecordPlace(path, keys, keys.map((key) => new NumberPlace(`${path}.${key}`, this.numberCount++)));
    }
    const place = new LanesPlace(path, type, this.numberCount);
    this.numberCount += Object.keys(type.lanes).length;
    return place;
  }
}

function pathTo(path: string, key: string): string {
  return path === "" ? key : `${path}.${key}`;
}

function placeField(field: Field, place: Place, outerGroup: string | undefined): PlacedField[] {
  const { type, options } = field;
  const changeGroup = options.composite ? outerGroup ?? place.path : undefined;
  if (!("fields" in type)) return [{ field, type, place, changeGroup }];
  return partsOf(field)!.flatMap(([key, part]) => {
    const partPlace = place instanceof RecordPlace ? place.part(key) : undefined;
    if (partPlace === undefined) throw new TypeError(`Cannot send ${place.path} as a struct: it has no part ${key}`);
    return placeField(part, partPlace, changeGroup);
  });
}
