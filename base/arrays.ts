// Growable typed storage. Plain arrays, Sets and Maps would make garbage on every tick.

type NumberArray = Int32Array<ArrayBuffer> | Float64Array<ArrayBuffer>;

/** `array` itself if it has `length` elements, else a larger copy with `fill` in the new ones. */
export function grown<T extends NumberArray>(array: T, length: number, fill = 0): T {
  if (length <= array.length) return array;
  const larger = new (array.constructor as new (length: number) => T)(Math.max(length, array.length * 2));
  larger.set(array);
  if (fill !== 0) larger.fill(fill, array.length);
  return larger;
}

/** The index of the lowest set bit. Walk a word's bits with `for (; word !== 0; word &= word - 1)`. */
export function lowestBit(word: number): number {
  return 31 - Math.clz32(word & -word);
}

export function countBits(word: number): number {
  const pairs = word - ((word >>> 1) & 0x55555555);
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}

export function concatenate(...parts: Uint8Array[]): Uint8Array<ArrayBuffer> {
  const whole = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

export function sameBytes(a: Uint8Array, b: Uint8Array): boolean {
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return true;
}

/** Up to this length, an insertion sort is done before the built-in one has its subarray. */
const SHORT_LIST = 12;

/** A list of 32-bit integers that keeps its memory when emptied. */
export class IntList {
  items: Int32Array<ArrayBuffer> = new Int32Array(4);
  length = 0;

  push(value: number): void {
    if (this.length === this.items.length) this.items = grown(this.items, this.length + 1);
    this.items[this.length++] = value;
  }

  /** Appends the members that one word of a `BitSet` holds. */
  pushBits(word: number, bits: number): void {
    if (bits === 0) return;
    let { length } = this;
    if (length + 32 > this.items.length) this.items = grown(this.items, length + 32);
    for (const { items } = this; bits !== 0; bits &= bits - 1) items[length++] = word * 32 + lowestBit(bits);
    this.length = length;
  }

  toArray(): number[] {
    return Array.from(this.items.subarray(0, this.length));
  }
}

export function sortInts({ items, length }: IntList): void {
  if (length > SHORT_LIST) return void items.subarray(0, length).sort();
  for (let i = 1; i < length; i++) {
    const item = items[i];
    let at = i;
    for (; at > 0 && items[at - 1] > item; at--) items[at] = items[at - 1];
    items[at] = item;
  }
}

/** Each item is an index into `keys`. This is a Shell sort: the built-in one is slow to call back. */
export function sortByKey({ items, length }: IntList, keys: Float64Array): void {
  for (let gap = length > SHORT_LIST ? length >> 2 : 1; length > 1; gap = Math.max(1, gap * 3 >> 3)) {
    for (let i = gap; i < length; i++) {
      const item = items[i], key = keys[item];
      let at = i;
      for (; at >= gap && keys[items[at - gap]] > key; at -= gap) items[at] = items[at - gap];
      items[at] = item;
    }
    if (gap === 1) return;
  }
}

/** A set of small whole numbers, a bit each. */
export class BitSet {
  words: Int32Array<ArrayBuffer> = new Int32Array(1);

  has(index: number): boolean {
    const word = index >>> 5;
    return word < this.words.length && (this.words[word] & (1 << index)) !== 0;
  }

  add(index: number): void {
    this.addWord(index >>> 5, 1 << index);
  }

  addWord(word: number, bits: number): void {
    if (word >= this.words.length) this.words = grown(this.words, word + 1);
    this.words[word] |= bits;
  }

  delete(index: number): void {
    const word = index >>> 5;
    if (word < this.words.length) this.words[word] &= ~(1 << index);
  }

  /** The 32 members from `32 * word` on, as bits. */
  word(word: number): number {
    return word < this.words.length ? this.words[word] : 0;
  }

  clear(): void {
    this.words.fill(0);
  }

  /** Appends the members to `list`, in order. */
  appendTo(list: IntList): void {
    const words = this.words;
    for (let word = 0; word < words.length; word++) list.pushBits(word, words[word]);
  }
}

/** In order. It allocates, so a hot loop uses `appendTo`. */
export function membersOf(set: BitSet): number[] {
  const members: number[] = [], { words } = set;
  for (let word = 0; word < words.length; word++) {
    for (let bits = words[word]; bits !== 0; bits &= bits - 1) members.push(word * 32 + lowestBit(bits));
  }
  return members;
}

export function sameItems(a: IntList, b: IntList): boolean {
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (a.items[i] !== b.items[i]) return false;
  return true;
}
