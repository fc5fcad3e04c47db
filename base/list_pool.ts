import { grown, type IntList } from "./arrays.ts";

export const EMPTY = -1;

/**
 * Many short lists of numbers in one array. A list is the index of its newest node. Each viewer has several, nearly
 * always empty or of one or two; as arrays of their own, they would be most of the tracker's cache misses.
 */
export class ListPool {
  values: Float64Array<ArrayBuffer> = new Float64Array(0);
  next: Int32Array<ArrayBuffer> = new Int32Array(0);
  #free = EMPTY;
  #count = 0;

  /** Returns the longer list. */
  push(list: number, value: number): number {
    let node = this.#free;
    if (node !== EMPTY) this.#free = this.next[node];
    else if ((node = this.#count++) === this.next.length) {
      this.values = grown(this.values, this.#count);
      this.next = grown(this.next, this.#count);
    }
    this.values[node] = value;
    this.next[node] = list;
    return node;
  }

  /** Returns the list without its newest node, whose value must have been read. */
  pop(list: number): number {
    const rest = this.next[list];
    this.next[list] = this.#free;
    this.#free = list;
    return rest;
  }

  /** Returns the empty list, having appended the values to `into`. */
  drain(list: number, into?: IntList): number {
    for (; list !== EMPTY; list = this.pop(list)) into?.push(this.values[list]);
    return EMPTY;
  }

  equals(a: number, b: number): boolean {
    const { values, next } = this;
    for (; a !== EMPTY && b !== EMPTY && values[a] === values[b]; a = next[a]) b = next[b];
    return a === b;
  }
}
