import type { Columns } from "../../base/columns.ts";
import { deepFreeze } from "../../base/values.ts";
import { LanesPlace, NumberPlace, ObjectPlace, type Place, RecordPlace } from "../../proto/fields/place.ts";

/** What an accessor reads and writes. */
export interface AccessorStore {
  readonly columns: Columns;
  markWritten(slot: number): void;
}

export type AccessorClass = new (store: AccessorStore, slot: number) => Accessor;

const DETACHED = -1;

/**
 * One entity's component, or a vector within it, as an object whose properties are the columns themselves.
 *
 * Its own state has names that no field may have. They are not #private: all accessors share their getters' code, and
 * with many classes behind it V8 can still resolve a named property, but not a private one.
 */
export class Accessor {
  /** The accessors of its nested records that have been used, as a linked list: most have one or none. */
  $firstPart: Accessor | undefined;
  $nextPart: Accessor | undefined;
  /** Which field of the whole it is, if it is a part. */
  $field = 0;

  constructor(readonly $store: AccessorStore, public $slot: number) {}
}

/** Cuts an accessor off from its slot, so that one kept too long cannot reach the slot's next entity. */
export function detach(accessor: Accessor): void {
  accessor.$slot = DETACHED;
  for (let part = accessor.$firstPart; part !== undefined; part = part.$nextPart) detach(part);
}

export function defineAccessor(record: RecordPlace, readOnly: boolean): AccessorClass {
  // Its fields are its prototype's, since making them its own would cost microseconds for each entity. A spread would
  // miss them in silence, so it is given one property of its own that a spread trips on.
  const spreadGuard = { enumerable: true, get: () => refuseSpread(record) };
  const Defined = class extends Accessor {
    constructor(store: AccessorStore, slot: number) {
      super(store, slot);
      Object.defineProperty(this, "$live", spreadGuard);
    }
  };
  function copy(this: Accessor): unknown {
    return this.$slot === DETACHED ? undefined : record.load(this.$store.columns, this.$slot);
  }
  for (const key of ["toJSON", Symbol.for("nodejs.util.inspect.custom")]) {
    Object.defineProperty(Defined.prototype, key, { value: copy, configurable: true });
  }
  record.parts.forEach((place, index) => {
    const set = readOnly ? () => refuseWrite(place) : setter(place);
    Object.defineProperty(Defined.prototype, record.keys[index], {
      get: getter(place, index, readOnly),
      set,
      enumerable: true,
    });
  });
  return Defined;
}

function getter(place: Place, field: number, readOnly: boolean): (this: Accessor) => unknown {
  if (place instanceof NumberPlace) {
    const { column } = place;
    return function () {
      if (this.$slot === DETACHED) refuseUse(place);
      return this.$store.columns.numbers[column][this.$slot];
    };
  }
  if (place instanceof RecordPlace) {
    const Part = defineAccessor(place, readOnly);
    return function () {
      const first = this.$firstPart;
      return first?.$field === field ? first : findPart(this, field, Part);
    };
  }
  const isMutable = place instanceof ObjectPlace && place.isMutable;
  return function () {
    if (this.$slot === DETACHED) refuseUse(place);
    // Whoever holds it may change it in place.
    if (isMutable) this.$store.markWritten(this.$slot);
    const value = place.load(this.$store.columns, this.$slot);
    // A value made from its lanes is a copy, so a change to it in place would be lost in silence.
    return place instanceof LanesPlace ? deepFreeze(value) : value;
  };
}

function setter(place: Place): (this: Accessor, value: unknown) => void {
  if (place instanceof NumberPlace) {
    const { column } = place;
    return function (value) {
      if (this.$slot === DETACHED) refuseUse(place);
      this.$store.columns.numbers[column][this.$slot] = typeof value === "number" ? value : place.accept(value);
      this.$store.markWritten(this.$slot);
    };
  }
  return function (value) {
    if (this.$slot === DETACHED) refuseUse(place);
    place.store(this.$store.columns, this.$slot, place.accept(value));
    this.$store.markWritten(this.$slot);
  };
}

function findPart(whole: Accessor, field: number, Part: AccessorClass): Accessor {
  for (let part = whole.$firstPart; part !== undefined; part = part.$nextPart) if (part.$field === field) return part;
  const part = new Part(whole.$store, whole.$slot);
  part.$field = field;
  part.$nextPart = whole.$firstPart;
  return whole.$firstPart = part;
}

function refuseUse({ path }: Place): never {
  throw new Error(`Cannot use ${path}: its entity or component is gone`);
}

function refuseWrite({ path }: Place): never {
  throw new TypeError(`Cannot change ${path}: the engine manages it`);
}

function refuseSpread({ path }: Place): never {
  throw new TypeError(`A live ${path} cannot be spread: take a copy with world.read`);
}
