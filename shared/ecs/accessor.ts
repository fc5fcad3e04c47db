import type { Columns } from "../../base/columns.ts";
import { deepFreeze } from "../../base/values.ts";
import { LanesPlace, NumberPlace, ObjectPlace, type Place, RecordPlace } from "../../proto/fields/place.ts";

/** What an accessor reads and writes. */
export interface AccessorStore {
  readonly columns: Columns;
  /** Those of `columns`. */
  readonly numbers: readonly Float64Array[];
  markWritten(slot: number): void;
  writeNumber(place: NumberPlace, slot: number, value: unknown): void;
}

export type AccessorClass = new (store: AccessorStore, slot: number) => Accessor;

/**
 * One entity's component, or a vector within it, as an object whose properties are the columns themselves.
 *
 * Its own state has names that no field may have. They are not #private: all accessors share their getters' code, and
 * with many classes behind it V8 can still resolve a named property, but not a private one.
 */
export interface Accessor {
  $store: AccessorStore;
  readonly $slot: number;
  /** The accessors of its nested records. Most have one at most, which is so reached without an array. */
  $firstPart?: Accessor;
  $laterParts?: Accessor[];
  /** Cuts it off from its slot, so that one kept too long cannot reach the slot's next entity. */
  $detach(): void;
}

/** With `refuse`, it is read-only, and calls that at a write. */
export function defineAccessor(record: RecordPlace, refuse: ((place: Place) => never) | undefined): AccessorClass {
  const nested = record.parts.filter((place) => place instanceof RecordPlace), gone = storeOfGone(record);
  const [FirstPart, ...LaterParts] = nested.map((place) => defineAccessor(place, refuse));
  // Its fields are its prototype's, since making them its own would cost microseconds for each entity. A spread would
  // miss them in silence, so it is given one property of its own that a spread trips on.
  const spreadGuard = { enumerable: true, get: () => refuseSpread(record) };
  // A loop waits mostly on memory, so each has only the properties that its record needs.
  class Defined implements Accessor {
    declare $firstPart?: Accessor;
    declare $laterParts?: Accessor[];

    constructor(public $store: AccessorStore, readonly $slot: number) {
      if (nested.length > 0) this.$firstPart = new FirstPart($store, $slot);
      if (nested.length > 1) this.$laterParts = LaterParts.map((Part) => new Part($store, $slot));
      Object.defineProperty(this, "$live", spreadGuard);
    }

    $detach(): void {
      this.$store = gone;
      this.$firstPart?.$detach();
      this.$laterParts?.forEach((part) => part.$detach());
    }
  }
  function copy(this: Accessor): unknown {
    return this.$store === gone ? undefined : record.load(this.$store.columns, this.$slot);
  }
  for (const key of ["toJSON", Symbol.for("nodejs.util.inspect.custom")]) {
    Object.defineProperty(Defined.prototype, key, { value: copy, configurable: true });
  }
  record.parts.forEach((place, index) => {
    Object.defineProperty(Defined.prototype, record.keys[index], {
      get: place instanceof RecordPlace ? partGetter(nested.indexOf(place)) : getter(place),
      set: refuse ? () => refuse(place) : setter(place),
      enumerable: true,
    });
  });
  return Defined;
}

// The getters and setters of numbers and of parts are each one short expression, with no check of their own.
// V8 inlines a function that small whatever else the game's loop calls, and there it knows the accessor's class.

function getter(place: Place): (this: Accessor) => unknown {
  if (place instanceof NumberPlace) return numberGetter(place.column);
  const isMutable = place instanceof ObjectPlace && place.isMutable;
  return function () {
    // Whoever holds it may change it in place.
    if (isMutable) this.$store.markWritten(this.$slot);
    const value = place.load(this.$store.columns, this.$slot);
    // A value made from its lanes is a copy, so a change to it in place would be lost in silence.
    return place instanceof LanesPlace ? deepFreeze(value) : value;
  };
}

function numberGetter(column: number): (this: Accessor) => number {
  return function () {
    return this.$store.numbers[column][this.$slot];
  };
}

function partGetter(index: number): (this: Accessor) => Accessor {
  if (index === 0) {
    return function () {
      return this.$firstPart!;
    };
  }
  return function () {
    return this.$laterParts![index - 1];
  };
}

function setter(place: Place): (this: Accessor, value: unknown) => void {
  if (place instanceof NumberPlace) {
    return function (value) {
      this.$store.writeNumber(place, this.$slot, value);
    };
  }
  return function (value) {
    place.store(this.$store.columns, this.$slot, place.accept(value));
    this.$store.markWritten(this.$slot);
  };
}

function storeOfGone(record: Place): AccessorStore {
  const refuse = ({ path }: Place): never => {
    throw new Error(`Cannot use ${path}: its entity or component is gone`);
  };
  return new Proxy({} as AccessorStore, { get: (_, key) => key === "writeNumber" ? refuse : refuse(record) });
}

export function refuseWrite({ path }: Place): never {
  throw new TypeError(`Cannot change ${path}: the engine manages it`);
}

function refuseSpread({ path }: Place): never {
  throw new TypeError(`A live ${path} cannot be spread: take a copy with world.read`);
}
