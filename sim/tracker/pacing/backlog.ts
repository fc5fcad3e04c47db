import { BitSet, grown } from "../../../base/arrays.ts";
import { MAX_ENTITIES } from "../../../shared/ecs/entity.ts";

/** A tick of waiting counts as being this much nearer. */
const BLOCKS_PER_TICK = 2;
const FARTHEST_BLOCKS = 4096;
/** One that is this long past its turn goes whatever the budget. */
const OVERDUE_TICKS = 60;

/** What a viewer sees, and has not been sent yet. The nearest and the longest waiting go first. */
export class Backlog {
  readonly #waiting = new BitSet();
  /** Each is a turn times `MAX_ENTITIES`, plus a slot. They are in order from `#start` to `#end`. */
  #entries = new Float64Array(0);
  #start = 0;
  #end = 0;
  #isSorted = true;
  /** The last entry of the full sync that it began with, or -1. */
  #lastOfSync = -1;
  readonly #firstTick: number;

  constructor(tick: number) {
    this.#firstTick = tick;
  }

  get isEmpty(): boolean {
    return this.#start === this.#end;
  }

  get isSyncing(): boolean {
    return !this.isEmpty && this.#entries[this.#start] <= this.#lastOfSync;
  }

  holds(slot: number): boolean {
    return this.#waiting.has(slot);
  }

  add(slot: number, distance: number, tick: number, isOfSync: boolean): void {
    this.#add(slot, this.#turnAt(tick) + Math.floor(Math.min(distance, FARTHEST_BLOCKS)), isOfSync);
  }

  /** Adds it ahead of all that have waited, or moves it there. */
  addFirst(slot: number, isOfSync: boolean): void {
    this.remove(slot);
    this.#add(slot, 0, isOfSync);
  }

  remove(slot: number): void {
    this.#waiting.delete(slot);
  }

  /** Offers `take` up to `count` that are still seen, or else one if it is overdue. Returns how many it took. */
  release(count: number, tick: number, seen: BitSet, take: (slot: number) => boolean): number {
    if (!this.#isSorted) this.#sort();
    const overdue = this.#turnAt(tick - OVERDUE_TICKS) * MAX_ENTITIES;
    let released = 0;
    for (; this.#start < this.#end; this.#start++) {
      const entry = this.#entries[this.#start];
      const slot = entry & (MAX_ENTITIES - 1);
      if (this.#waiting.has(slot) && seen.has(slot)) {
        if (released >= Math.max(count, entry < overdue ? 1 : 0) || !take(slot)) break;
        released++;
      }
      this.#waiting.delete(slot);
    }
    if (!this.isSyncing) this.#lastOfSync = -1;
    return released;
  }

  #add(slot: number, turn: number, isOfSync: boolean): void {
    if (this.#waiting.has(slot)) return;
    const entry = turn * MAX_ENTITIES + slot;
    this.#waiting.add(slot);
    (this.#entries = grown(this.#entries, this.#end + 1))[this.#end++] = entry;
    this.#isSorted = false;
    if (isOfSync) this.#lastOfSync = Math.max(this.#lastOfSync, entry);
  }

  #turnAt(tick: number): number {
    return (tick - this.#firstTick) * BLOCKS_PER_TICK;
  }

  #sort(): void {
    this.#entries.copyWithin(0, this.#start, this.#end);
    this.#end -= this.#start;
    this.#start = 0;
    this.#entries.subarray(0, this.#end).sort();
    this.#isSorted = true;
  }
}
