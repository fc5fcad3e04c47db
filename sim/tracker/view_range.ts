import { BitSet, IntList } from "../../proto/arrays.ts";
import type { SpatialIndex } from "./spatial_index.ts";

/** An entity enters view at the radius, and leaves this far beyond it, so one on the edge does not flicker. */
export const HYSTERESIS = 2;

/** How far to each side of the edge entities are watched. It differs by viewer, which spreads scans over ticks. */
const MIN_MARGIN = 8;
const MARGIN_SPREAD = 6;
/** Travel is counted in whole parts of a block, always rounded to the safe side. */
const PARTS_PER_BLOCK = 1024;

// Offsets into a range's numbers. As fields, each would be a heap object of its own, and so a cache miss.
const X = 0, Y = 1, Z = 2, RADIUS = 3;

/**
 * The entities within one viewer's radius.
 *
 * Measuring every nearby entity on every tick would be most of the tracker's work. But an entity that is some way from
 * the edge cannot cross it until the viewer and the fastest entity have together travelled that far, unless it jumps.
 * So a scan lists those within a margin of the edge, each with the travel at which to measure it again, and the next
 * scan comes when the travel reaches the margin.
 */
export class ViewRange {
  readonly slots = new BitSet();
  #size = 0;
  readonly #numbers = Float64Array.of(NaN, NaN, NaN, 0);
  readonly #margin: number;
  /** Since the last scan. */
  #travel: number;
  /** Pairs: twice a slot, plus one if it was inside; and the travel at which it is due. */
  readonly #watched = new IntList();
  /** How many entities the last scan measured: past this many, checking one by one is no saving. */
  #scanCost = 0;

  constructor(viewerNumber: number) {
    this.#margin = this.#travel = Math.round(
      (MIN_MARGIN + MARGIN_SPREAD * (viewerNumber * 0.618 % 1)) * PARTS_PER_BLOCK,
    );
  }

  moveTo(x: number, y: number, z: number): void {
    if (!Number.isFinite(x + y + z)) return;
    const numbers = this.#numbers;
    const dx = x - numbers[X], dy = y - numbers[Y], dz = z - numbers[Z];
    this.#addTravel(Math.sqrt(dx * dx + dy * dy + dz * dz));
    numbers[X] = x;
    numbers[Y] = y;
    numbers[Z] = z;
  }

  /** Call it on every tick, or after `clear`. Appends the slots that entered or left to `crossed`. */
  update(index: SpatialIndex, radius: number, crossed: IntList, scratch: IntList): void {
    const { positions, appeared, jumped } = index;
    if (Number.isNaN(this.#numbers[X])) return;
    this.#addTravel(index.longestStep);
    const worthChecking = this.#watched.length / 2 + appeared.length + jumped.length <= this.#scanCost;
    if (this.#travel >= this.#margin || radius !== this.#numbers[RADIUS] || !worthChecking) {
      this.#numbers[RADIUS] = radius;
      return this.#scan(index, crossed, scratch);
    }
    this.#checkWatched(positions, crossed);
    const reach = this.#reach();
    for (let i = 0; i < appeared.length; i++) {
      const distanceSquared = this.#distanceSquared(appeared.items[i], positions);
      if (distanceSquared <= reach * reach) {
        this.#settleAndWatch(appeared.items[i], Math.sqrt(distanceSquared), crossed);
      }
    }
    for (let i = 0; i < jumped.length; i++) {
      this.#settleAndWatch(jumped.items[i], Math.sqrt(this.#distanceSquared(jumped.items[i], positions)), crossed);
    }
  }

  /** NaN if either has no position. */
  distanceTo(index: SpatialIndex, slot: number): number {
    return index.has(slot) ? Math.sqrt(this.#distanceSquared(slot, index.positions)) : NaN;
  }

  /** A quick test that is true of every slot in the range. */
  mayHold(index: SpatialIndex, slot: number): boolean {
    return index.has(slot) && this.#distanceSquared(slot, index.positions) <= this.#reach() ** 2;
  }

  /** For a slot whose entity is gone: the next one there starts outside. */
  forget(slot: number): void {
    if (this.slots.has(slot)) this.#flip(slot, true);
  }

  /** Has no centre until the next `moveTo`. Appends the slots that so leave to `crossed`. */
  goBlind(crossed: IntList): void {
    if (Number.isNaN(this.#numbers[X])) return;
    this.slots.appendTo(crossed);
    this.clear();
    this.#numbers[X] = NaN;
  }

  clear(): void {
    this.slots.clear();
    this.#size = 0;
    this.#travel = this.#margin;
  }

  #addTravel(blocks: number): void {
    const travel = this.#travel + Math.ceil(blocks * PARTS_PER_BLOCK);
    this.#travel = travel < this.#margin ? travel | 0 : this.#margin;
  }

  #reach(): number {
    return this.#numbers[RADIUS] + this.#margin / PARTS_PER_BLOCK;
  }

  #scan(index: SpatialIndex, crossed: IntList, candidates: IntList): void {
    const { positions } = index;
    const reach = this.#reach();
    this.#travel = this.#watched.length = candidates.length = 0;
    index.collect(this.#numbers[X], this.#numbers[Z], reach, candidates);
    this.#scanCost = candidates.length;
    let insideCount = 0;
    for (let i = 0; i < candidates.length; i++) {
      const slot = candidates.items[i];
      const distanceSquared = this.#distanceSquared(slot, positions);
      if (distanceSquared <= reach * reach) {
        insideCount += this.#settleAndWatch(slot, Math.sqrt(distanceSquared), crossed);
      }
    }
    if (insideCount === this.#size) return;
    // Some that were inside are now out of reach altogether.
    candidates.length = 0;
    this.slots.appendTo(candidates);
    for (let i = 0; i < candidates.length; i++) {
      this.#settle(candidates.items[i], Math.sqrt(this.#distanceSquared(candidates.items[i], positions)), crossed);
    }
  }

  /**
   * An entry remembers its side of the edge, to spare a cache miss in `slots`. After a jump or a death that may be
   * out of date, which does no harm: a jump makes a new entry, and `slots` has the last word on any crossing.
   */
  #checkWatched(positions: Float64Array, crossed: IntList): void {
    const { items, length } = this.#watched;
    const radius = this.#numbers[RADIUS];
    for (let i = 0, travel = this.#travel; i < length; i += 2) {
      if (items[i + 1] > travel) continue;
      const slot = items[i] >> 1;
      const distance = Math.sqrt(this.#distanceSquared(slot, positions));
      let inside = items[i] & 1;
      if (Number(distance <= radius + inside * HYSTERESIS) !== inside) {
        inside = this.#settle(slot, distance, crossed);
        items[i] = slot * 2 + inside;
      }
      items[i + 1] = this.#dueAt(distance, inside);
    }
  }

  #settleAndWatch(slot: number, distance: number, crossed: IntList): number {
    const inside = this.#settle(slot, distance, crossed);
    const due = this.#dueAt(distance, inside);
    if (due < this.#margin) {
      this.#watched.push(slot * 2 + inside);
      this.#watched.push(due);
    }
    return inside;
  }

  /** Puts a slot on its side of the edge. Returns 1 for inside, else 0: these loops cannot afford to branch on it. */
  #settle(slot: number, distance: number, crossed: IntList): number {
    const wasInside = (this.slots.word(slot >>> 5) >>> slot) & 1;
    const inside = Number(distance <= this.#numbers[RADIUS] + wasInside * HYSTERESIS);
    if (inside !== wasInside) {
      this.#flip(slot, wasInside === 1);
      crossed.push(slot);
    }
    return inside;
  }

  /** The travel at which an entity could have crossed the edge, up to the margin. */
  #dueAt(distance: number, inside: number): number {
    const due = this.#travel + Math.abs(this.#numbers[RADIUS] + inside * HYSTERESIS - distance) * PARTS_PER_BLOCK - 1;
    return due < this.#margin ? due | 0 : this.#margin;
  }

  /** NaN for a slot with no position, which no comparison takes for inside. */
  #distanceSquared(slot: number, positions: Float64Array): number {
    const numbers = this.#numbers;
    const dx = positions[3 * slot] - numbers[X];
    const dy = positions[3 * slot + 1] - numbers[Y];
    const dz = positions[3 * slot + 2] - numbers[Z];
    return dx * dx + dy * dy + dz * dz;
  }

  #flip(slot: number, wasInside: boolean): void {
    if (wasInside) this.slots.delete(slot);
    else this.slots.add(slot);
    this.#size += wasInside ? -1 : 1;
  }
}
