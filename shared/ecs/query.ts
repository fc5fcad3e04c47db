import { countBits, lowestBit } from "../../base/arrays.ts";
import type { ColumnsOf, Fields } from "../../proto/fields/field.ts";
import { checkUnmanaged, type ComponentType } from "./component.ts";
import type { ComponentStore } from "./component_store.ts";
import type { Entity } from "./entity.ts";
import type { Storage } from "./storage.ts";

/**
 * The entities that have some components, in slot order. A `for … of` loop visits those that matched when it began
 * and still do, so it is safe to spawn and despawn inside one.
 */
export interface ReadonlyQuery extends Iterable<Entity> {
  readonly size: number;
  first(): Entity | undefined;
  /** The same query, less the entities that have any of `components`. */
  without(...components: ComponentType[]): this;
}

/** A query of a world that may be written. */
export interface Query extends ReadonlyQuery {
  /**
   * Visits the matches a block at a time, as columns: the fast way through many entities. Inside, spawn, despawn,
   * add and remove through `world.commands`.
   *
   * ```ts
   * world.query(Transform, Velocity).eachBlock((block) => {
   *   const { position } = block.write(Transform);
   *   const velocity = block.read(Velocity);
   *   for (const slot of block.slots) position.x[slot] += velocity.x[slot];
   * });
   * ```
   */
  eachBlock(visit: (block: QueryBlock) => void): void;
}

/** Some of a query's matches. It and its columns are good only until the callback returns. */
export interface QueryBlock {
  /** The indexes into the columns. */
  readonly slots: Int32Array;
  entity(slot: number): Entity;
  /** A component's columns, to read. A write to them would not replicate. */
  read<F extends Fields>(component: ComponentType<F>): ReadonlyColumns<ColumnsOf<F>>;
  /** A component's columns, to write at this block's slots. */
  write<F extends Fields>(component: ComponentType<F>): ColumnsOf<F>;
}

export type ReadonlyColumns<C> = C extends ArrayLike<infer Value> ? ArrayLike<Value>
  : { readonly [Name in keyof C]: ReadonlyColumns<C[Name]> };

const BLOCK_WORDS = 8;
const PREFETCH_WORDS = 16;

export class CachedQuery implements Query {
  readonly #storage: Storage;
  readonly #required: readonly ComponentStore[];
  readonly #excluded: readonly ComponentStore[];
  /** Queries with one more component. Following these finds a query again without building a key. */
  readonly #requiring = new Map<ComponentType, CachedQuery>();
  readonly #excluding = new Map<ComponentType, CachedQuery>();
  #matches = new Int32Array(0);
  #version = -1;
  #idleBlock: ReusedBlock | undefined;

  constructor(storage: Storage, required: readonly ComponentStore[] = [], excluded: readonly ComponentStore[] = []) {
    this.#storage = storage;
    this.#required = required;
    this.#excluded = excluded;
  }

  get size(): number {
    return this.#refresh().reduce((size, bits) => size + countBits(bits), 0);
  }

  first(): Entity | undefined {
    return this[Symbol.iterator]().next().value;
  }

  with(component: ComponentType): CachedQuery {
    let query = this.#requiring.get(component);
    if (query === undefined) {
      query = new CachedQuery(this.#storage, [...this.#required, this.#storage.storeOf(component)], this.#excluded);
      this.#requiring.set(component, query);
    }
    return query;
  }

  without(...components: ComponentType[]): this {
    return components.reduce((query: CachedQuery, component) => query.#without(component), this) as this;
  }

  [Symbol.iterator](): Iterator<Entity, undefined> {
    const storage = this.#storage;
    const matches = this.#refresh();
    const startVersion = storage.version;
    let word = -1;
    let bits = 0;
    const advance = (): Entity | undefined => {
      for (;;) {
        while (bits === 0 && word + 1 < matches.length) bits = this.#enterWord(matches, ++word);
        if (bits === 0) return;
        const slot = word * 32 + lowestBit(bits);
        bits &= bits - 1;
        const stillMatches = (this.#matchWord(word) & (1 << slot)) !== 0 && storage.aliveSince(slot, startVersion);
        if (stillMatches) return storage.entities.at(slot);
      }
    };
    return {
      // It is short, and makes its result in one place, so that V8 inlines it and then allocates none.
      next() {
        const value = advance();
        return { done: value === undefined, value } as IteratorResult<Entity, undefined>;
      },
    };
  }

  eachBlock(visit: (block: QueryBlock) => void): void {
    const matches = this.#refresh();
    // A nested loop over the same query needs a block of its own.
    const block = this.#idleBlock ?? new ReusedBlock(this.#storage, this.#required);
    this.#idleBlock = undefined;
    this.#storage.blockLoops++;
    try {
      for (let word = 0; word < matches.length; word += BLOCK_WORDS) if (block.load(matches, word)) visit(block);
    } finally {
      this.#storage.blockLoops--;
      this.#idleBlock = block;
    }
  }

  #without(component: ComponentType): CachedQuery {
    let query = this.#excluding.get(component);
    if (query === undefined) {
      query = new CachedQuery(this.#storage, this.#required, [...this.#excluded, this.#storage.storeOf(component)]);
      this.#excluding.set(component, query);
    }
    return query;
  }

  /** Returns the word's bits. It is apart so that the iterator stays short enough to be inlined. */
  #enterWord(matches: Int32Array, word: number): number {
    // The first words are left out: a world that small stays in the cache, and `first` goes no further.
    if (word > 0 && word % PREFETCH_WORDS === 0) {
      const endWord = Math.min(word + PREFETCH_WORDS, matches.length);
      for (const store of this.#required) store.prefetch(matches, word, endWord, this.#storage.prefetchesAll);
    }
    return matches[word];
  }

  #matchWord(word: number): number {
    let bits = this.#storage.entities.alive.word(word);
    for (let i = 0; i < this.#required.length; i++) bits &= this.#required[i].members.word(word);
    for (let i = 0; i < this.#excluded.length; i++) bits &= ~this.#excluded[i].members.word(word);
    return bits;
  }

  #refresh(): Int32Array {
    // Versions only rise, so their sum changes whenever one does.
    let version = this.#required.length === 0 ? this.#storage.version : 0;
    for (const store of this.#required) version += store.version;
    for (const store of this.#excluded) version += store.version;
    if (version === this.#version) return this.#matches;
    this.#version = version;
    // A new array, because a running loop may hold the old one.
    const matches = new Int32Array((this.#required[0]?.members ?? this.#storage.entities.alive).words.length);
    for (let word = 0; word < matches.length; word++) matches[word] = this.#matchWord(word);
    return this.#matches = matches;
  }
}

class ReusedBlock implements QueryBlock {
  slots: Int32Array;
  readonly #storage: Storage;
  readonly #required: readonly ComponentStore[];
  readonly #buffer = new Int32Array(BLOCK_WORDS * 32);
  /** Views of the buffer by length, so that a block allocates nothing. */
  readonly #views: Int32Array[] = new Array(BLOCK_WORDS * 32 + 1);
  #matches: Int32Array = this.#buffer;
  #firstWord = 0;
  #endWord = 0;

  constructor(storage: Storage, required: readonly ComponentStore[]) {
    this.#storage = storage;
    this.#required = required;
    this.slots = this.#buffer;
  }

  /** Moves to the block that starts at `firstWord`. Returns whether it has a match. */
  load(matches: Int32Array, firstWord: number): boolean {
    this.#matches = matches;
    this.#firstWord = firstWord;
    this.#endWord = Math.min(firstWord + BLOCK_WORDS, matches.length);
    let count = 0;
    for (let word = firstWord; word < this.#endWord; word++) {
      for (let bits = matches[word]; bits !== 0; bits &= bits - 1) this.#buffer[count++] = word * 32 + lowestBit(bits);
    }
    this.slots = this.#views[count] ??= this.#buffer.subarray(0, count);
    return count > 0;
  }

  entity(slot: number): Entity {
    return this.#storage.entities.at(slot);
  }

  read<F extends Fields>(component: ComponentType<F>): ReadonlyColumns<ColumnsOf<F>> {
    return this.#storeOf(component).arrays() as ReadonlyColumns<ColumnsOf<F>>;
  }

  write<F extends Fields>(component: ComponentType<F>): ColumnsOf<F> {
    checkUnmanaged(component);
    const store = this.#storeOf(component);
    for (let word = this.#firstWord; word < this.#endWord; word++) store.markWord(word, this.#matches[word]);
    return store.arrays() as ColumnsOf<F>;
  }

  #storeOf(component: ComponentType): ComponentStore {
    for (const store of this.#required) if (store.component === component) return store;
    throw new TypeError(`Cannot take the columns of ${component.name}: add it to the query`);
  }
}
