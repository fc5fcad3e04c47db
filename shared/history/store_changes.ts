import { IntList } from "../../base/arrays.ts";
import { Columns } from "../../base/columns.ts";
import type { Layout } from "../../proto/fields/layout.ts";
import type { ComponentStore, Watcher } from "../ecs/component_store.ts";

/** The slots of one store that were written on one tick, and a row of values for each. */
export class StoreChanges {
  /** In order. The index of each is its row. */
  readonly slots = new IntList();
  /** For each: 1 if the slot has the component. */
  readonly present = new IntList();
  readonly columns: Columns;

  constructor(layout: Layout) {
    this.columns = new Columns(layout);
  }

  /** The row for a slot, or -1. */
  rowOf(slot: number): number {
    const { items, length } = this.slots;
    let low = 0;
    for (let high = length; low < high;) {
      const middle = (low + high) >>> 1;
      if (items[middle] < slot) low = middle + 1;
      else high = middle;
    }
    return low < length && items[low] === slot ? low : -1;
  }

  /** Applies these changes to a store that is one tick behind them, and keeps what it held: the way back. */
  exchangeWith(store: ComponentStore): void {
    const { items: slots, length } = this.slots;
    if (length === 0) return;
    store.reserve(slots[length - 1] + 1);
    this.columns.numbers.forEach((ours, column) => swapNumbers(ours, store.columns.numbers[column], slots, length));
    this.columns.objects.forEach((ours, column) => swapObjects(ours, store.columns.objects[column], slots, length));
    for (let row = 0; row < length; row++) {
      const had = store.members.has(slots[row]);
      if (this.present.items[row] === 1) store.admit(slots[row]);
      else store.delete(slots[row]);
      this.present.items[row] = Number(had);
    }
  }
}

// These two are apart so that each loop sees one kind of array.

function swapNumbers(rows: Float64Array, column: Float64Array, slots: Int32Array, length: number): void {
  for (let row = 0; row < length; row++) {
    const value = rows[row];
    rows[row] = column[slots[row]];
    column[slots[row]] = value;
  }
}

function swapObjects(rows: unknown[], column: unknown[], slots: Int32Array, length: number): void {
  for (let row = 0; row < length; row++) [rows[row], column[slots[row]]] = [column[slots[row]], rows[row]];
}

/** Takes down what was written to a store, tick by tick. It costs in proportion to that, and reuses its memory. */
export class ChangeRecorder {
  readonly #store: ComponentStore;
  readonly #watcher: Watcher;
  readonly #spare: StoreChanges[] = [];

  constructor(store: ComponentStore) {
    this.#store = store;
    this.#watcher = store.watch();
  }

  /** What was written since the last call, if anything. */
  record(): StoreChanges | undefined {
    const store = this.#store;
    if (this.#watcher.isEmpty) return undefined;
    const changes = this.#spare.pop() ?? new StoreChanges(store.layout);
    const { slots, present, columns } = changes;
    slots.length = present.length = 0;
    this.#watcher.drainInto(slots);

    const { items, length } = slots;
    columns.reserve(length);
    for (let row = 0; row < length; row++) present.push(Number(store.members.has(items[row])));
    for (let column = 0; column < columns.numbers.length; column++) {
      const from = store.columns.numbers[column], to = columns.numbers[column];
      for (let row = 0; row < length; row++) to[row] = from[items[row]];
    }
    for (let column = 0; column < columns.objects.length; column++) {
      const from = store.columns.objects[column], to = columns.objects[column];
      for (let row = 0; row < length; row++) to[row] = from[items[row]];
    }
    return changes;
  }

  recycle(changes: StoreChanges | undefined): void {
    if (changes) this.#spare.push(changes);
  }
}
