import { BitSet, IntList, lowestBit } from "../../base/arrays.ts";
import { Columns } from "../../base/columns.ts";
import type { Layout } from "../../proto/fields/layout.ts";
import type { NumberPlace } from "../../proto/fields/place.ts";
import type { Accessor, AccessorClass, AccessorStore } from "./accessor.ts";
import { type ComponentType, definitionOf } from "./component.ts";

/** The slots of one component that were written, added or removed since its holder last looked. */
export class Watcher {
  readonly #store: ComponentStore;
  readonly #slots = new BitSet();
  #empty = true;

  constructor(store: ComponentStore) {
    this.#store = store;
  }

  note(word: number, bits: number): void {
    this.#slots.addWord(word, bits);
    this.#empty = false;
  }

  get isEmpty(): boolean {
    this.#store.notifyWatchers();
    return this.#empty;
  }

  /** Those slots, until the next write. */
  get slots(): BitSet {
    this.#store.notifyWatchers();
    return this.#slots;
  }

  /** Appends them to `list`, in order, and forgets them. */
  drainInto(list: IntList): void {
    if (this.isEmpty) return;
    this.#slots.appendTo(list);
    this.clear();
  }

  clear(): void {
    this.#slots.clear();
    this.#empty = true;
  }
}

/** One component's values in one world, by slot. */
export class ComponentStore implements AccessorStore {
  readonly layout: Layout;
  readonly columns: Columns;
  readonly numbers: readonly Float64Array[];
  readonly members = new BitSet();
  /** Changes whenever `members` does. */
  version = 0;
  /** Whether `arrays` has been called. */
  hasLentColumns = false;

  readonly #Accessor: AccessorClass;
  /** Kept per slot, so that a steady tick allocates none. */
  readonly #accessors: (Accessor | undefined)[] = [];
  /** The slots whose accessors were made after their neighbours', and so lie far from them in memory. */
  readonly #scattered = new BitSet();
  /** It only keeps V8 from leaving out the reads of `prefetch`. */
  #prefetched = 0;
  #arrays: unknown;
  /** A write marks this one set, however many watch. */
  readonly #written = new BitSet();
  #anyWritten = false;
  readonly #watchers: Watcher[] = [];
  readonly #oneShotWatcher: Watcher | undefined;
  #shotSlots: IntList | undefined;
  #scratch: Columns | undefined;

  constructor(readonly component: ComponentType) {
    const { layout, Accessor } = definitionOf(component);
    this.layout = layout;
    this.columns = new Columns(layout);
    this.numbers = this.columns.numbers;
    this.#Accessor = Accessor;
    this.#oneShotWatcher = layout.oneShots.length > 0 ? this.watch() : undefined;
  }

  /** Adds the component to a slot, or overwrites it there. */
  put(slot: number, values: Readonly<Record<string, unknown>>): void {
    this.reserve(slot + 1);
    this.layout.root.store(this.columns, slot, values);
    this.admit(slot);
  }

  /** Makes a slot hold what it does in another store of the same component, or nothing if it has nothing there. */
  copyFrom(source: ComponentStore, slot: number): void {
    if (!source.members.has(slot)) return void this.delete(slot);
    this.reserve(slot + 1);
    this.columns.copyRow(slot, source.columns, slot);
    this.layout.unshare(this.columns, slot);
    this.admit(slot);
  }

  reserve(slots: number): void {
    if (this.columns.reserve(slots)) this.#arrays = undefined;
  }

  /** Says that a slot has the component, with the values that were just stored in its columns. */
  admit(slot: number): void {
    this.markWritten(slot);
    if (this.members.has(slot)) return;
    this.members.add(slot);
    this.version++;
  }

  delete(slot: number): boolean {
    if (!this.members.has(slot)) return false;
    this.members.delete(slot);
    this.version++;
    this.markWritten(slot);
    for (const column of this.columns.objects) column[slot] = undefined;
    this.detachAccessor(slot);
    return true;
  }

  /** Whoever has kept the slot's accessor can use it no more. */
  detachAccessor(slot: number): void {
    const accessor = this.madeAccessor(slot);
    if (accessor === undefined) return;
    accessor.$detach();
    this.#accessors[slot] = undefined;
  }

  /** The result shares nothing with the store that could be changed. */
  read(slot: number): Record<string, unknown> {
    const { root, mutable } = this.layout;
    const values = root.load(this.columns, slot);
    if (mutable.length === 0) return values;
    root.store(this.#scratch ??= new Columns(this.layout), 0, values);
    return root.load(this.#scratch, 0);
  }

  /** The slot's accessor, if that has been made. The slot then has the component. */
  madeAccessor(slot: number): Accessor | undefined {
    return slot < this.#accessors.length ? this.#accessors[slot] : undefined;
  }

  /** The slot must have the component, and must not be among `skipped`, which are to have none. */
  accessor(slot: number, skipped?: BitSet): Accessor {
    const accessors = this.#accessors, word = slot >>> 5;
    // Filling the gap keeps the array dense, and so fast.
    while (accessors.length <= (slot | 31)) accessors.push(undefined);
    // Its neighbours' are made with it, and so lie beside it in memory. That halves the time of a loop over thousands.
    const wanted = accessors[slot] ? 0 : this.members.word(word) & ~(skipped?.word(word) ?? 0);
    let made = 0;
    for (let bits = wanted; bits !== 0; bits &= bits - 1) {
      const member = word * 32 + lowestBit(bits);
      if (accessors[member]) continue;
      accessors[member] = new this.#Accessor(this, member);
      made |= 1 << member;
    }
    if (made !== wanted) this.#scattered.addWord(word, made);
    return accessors[slot]!;
  }

  /**
   * A loop would wait on memory for each scattered accessor in turn. This reads those that are in some words of its
   * `matches` ahead of it, and so waits for them all at once. With `all`, any may be scattered.
   */
  prefetch(matches: Int32Array, firstWord: number, endWord: number, all: boolean): void {
    const accessors = this.#accessors;
    let read = 0;
    for (let word = firstWord; word < endWord && 32 * word < accessors.length; word++) {
      for (let bits = matches[word] & (all ? -1 : this.#scattered.word(word)); bits !== 0; bits &= bits - 1) {
        const accessor = accessors[32 * word + lowestBit(bits)];
        if (accessor === undefined) continue;
        const part = accessor.$firstPart;
        read |= part === undefined ? accessor.$slot : part.$slot;
      }
    }
    this.#prefetched |= read;
  }

  /** The columns by field name. They are replaced when the store grows. */
  arrays(): unknown {
    this.hasLentColumns = true;
    return this.#arrays ??= this.layout.root.arrays(this.columns);
  }

  /** For a slot that has the component, and so has been marked before. */
  writeNumber(place: NumberPlace, slot: number, value: unknown): void {
    this.numbers[place.column][slot] = typeof value === "number" ? value : place.accept(value);
    this.#written.words[slot >>> 5] |= 1 << slot;
    this.#anyWritten = true;
  }

  markWritten(slot: number): void {
    this.markWord(slot >>> 5, 1 << slot);
  }

  markWord(word: number, bits: number): void {
    this.#written.addWord(word, bits);
    this.#anyWritten = true;
  }

  /** Ends the tick for the one-shot fields that were written in it. */
  resetOneShots(): void {
    if (this.#oneShotWatcher === undefined) return;
    const written = this.#shotSlots ??= new IntList();
    written.length = 0;
    this.#oneShotWatcher.drainInto(written);
    for (let i = 0; i < written.length; i++) {
      const slot = written.items[i];
      if (this.members.has(slot) && this.layout.resetOneShots(this.columns, slot)) this.markWritten(slot);
    }
  }

  /** Starts a watcher, for which every present slot counts as just added. */
  watch(): Watcher {
    const watcher = new Watcher(this);
    this.members.words.forEach((bits, word) => bits !== 0 && watcher.note(word, bits));
    this.#watchers.push(watcher);
    return watcher;
  }

  notifyWatchers(): void {
    if (!this.#anyWritten) return;
    this.#anyWritten = false;
    const { words } = this.#written;
    for (let word = 0; word < words.length; word++) {
      if (words[word] === 0) continue;
      for (let i = 0; i < this.#watchers.length; i++) this.#watchers[i].note(word, words[word]);
      words[word] = 0;
    }
  }
}
