import { type Columns, NumberPlace, type Place, RecordPlace } from "../../proto/fields/layout.ts";

/** What an accessor reads and writes. */
export interface AccessorStore {
  readonly columns: Columns;
  markWritten(slot: number): void;
}

export type AccessorClass = new (store: AccessorStore, slot: number) => Accessor;

const DETACHED = -1;

/**
 * One entity's component, or a vector within it, as an object whose properties are the columns themselves.
 * Its own state is private and its helpers static, so that no name can clash with a game's field.
 */
export class Accessor {
  readonly #store: AccessorStore;
  #slot: number;
  /** Accessors of nested records, made on first use. */
  #parts: (Accessor | undefined)[] | undefined;

  constructor(store: AccessorStore, slot: number) {
    this.#store = store;
    this.#slot = slot;
  }

  /** Cuts an accessor off from its slot, so that one kept too long cannot reach the slot's next entity. */
  static detach(accessor: Accessor): void {
    accessor.#slot = DETACHED;
    accessor.#parts?.forEach((part) => part && Accessor.detach(part));
  }

  static property(place: Place, index: number, readOnly: boolean): PropertyDescriptor {
    const { path } = place;
    const slotOf = (accessor: Accessor): number => {
      if (accessor.#slot === DETACHED) throw new Error(`Cannot use ${path}: its entity or component is gone`);
      return accessor.#slot;
    };
    const property: PropertyDescriptor & ThisType<Accessor> = {
      enumerable: true,
      get() {
        return place.load(this.#store.columns, slotOf(this));
      },
      set(value: unknown) {
        const slot = slotOf(this);
        place.store(this.#store.columns, slot, place.accept(value));
        this.#store.markWritten(slot);
      },
    };
    if (place instanceof NumberPlace) {
      const { column } = place;
      property.get = function (this: Accessor) {
        return this.#store.columns.numbers[column][slotOf(this)];
      };
      property.set = function (this: Accessor, value: unknown) {
        const slot = slotOf(this);
        this.#store.columns.numbers[column][slot] = place.accept(value);
        this.#store.markWritten(slot);
      };
    } else if (place instanceof RecordPlace) {
      const Part = defineAccessor(place, readOnly);
      property.get = function (this: Accessor) {
        return (this.#parts ??= new Array(index + 1))[index] ??= new Part(this.#store, slotOf(this));
      };
    }
    if (readOnly) {
      property.set = () => {
        throw new TypeError(`Cannot change ${path}: the engine manages it`);
      };
    }
    return property;
  }

  static copy(accessor: Accessor, record: RecordPlace): unknown {
    return accessor.#slot === DETACHED ? undefined : record.load(accessor.#store.columns, accessor.#slot);
  }
}

export function defineAccessor(record: RecordPlace, readOnly: boolean): AccessorClass {
  const Defined = class extends Accessor {};
  function copy(this: Accessor): unknown {
    return Accessor.copy(this, record);
  }
  for (const key of ["toJSON", Symbol.for("nodejs.util.inspect.custom")]) {
    Object.defineProperty(Defined.prototype, key, { value: copy, configurable: true });
  }
  record.keys.forEach((key, index) => {
    Object.defineProperty(Defined.prototype, key, Accessor.property(record.parts[index], index, readOnly));
  });
  return Defined;
}
