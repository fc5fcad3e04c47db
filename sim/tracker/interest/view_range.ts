import { BitSet, grown, type IntList } from "../../../base/arrays.ts";
import { Centre, type Centres } from "./centres.ts";
import type { SpatialIndex } from "./spatial_index.ts";

/** An entity enters view at the radius, and leaves this far beyond it, so one on the edge does not flicker. */
const LEAVE_MARGIN = 2;
export const HYSTERESIS = LEAVE_MARGIN;
/** How far to each side of the edge entities are watched. It differs by viewer, which spreads scans over ticks. */
const MIN_MARGIN = 8;
const MARGIN_SPREAD = 6;
/** Travel is counted in whole parts of a block, always rounded to the safe side. */
const PARTS_PER_BLOCK = 128;
// A watched entity is one integer. From bit 0: whether it was inside (1 bit), its slot (20), and the travel at which it
// is due (11), less 1,024 so that the sign's bit is used too.
const SLOT_MASK = (1 << 20) - 1;
const DUE_SHIFT = 21;
const DUE_BIAS = 1024;

const { X, Y, Z, RADIUS, REACH } = Centre;

/**
 * The entities within one viewer's radius.
 *
 * Measuring every nearby entity on every tick would be most of the tracker's work. But an entity that is some way from
 * the edge cannot cross it until the viewer and the fastest entity have together travelled that far, unless it jumps.
 * So a scan lists those within a margin of the edge, each with the travel at which to measure it again, and the next
 * scan comes when the travel reaches the margin.
 *
 * No fraction is passed to a call in the loops here: unless V8 inlined that, each would be allocated.
 */
export class ViewRange extends BitSet {
  #size = 0;
  readonly #centres: Centres<unknown>;
  readonly #margin: number;
  /** Since the last scan. */
  #travel: number;
  #watched = new Int32Array(0);
  #watchedCount = 0;
  /** How many entities the last scan measured: past this many, checking one by one is no saving. */
  #scanCost = 0;
  #hasJustScanned = false;

  /** `at` is its place among `centres`. */
  constructor(viewerNumber: number, centres: Centres<unknown>, readonly at: number) {
    super();
    this.#centres = centres;
    this.#margin = this.#travel = Math.round(
      (MIN_MARGIN + MARGIN_SPREAD * (viewerNumber * 0.618 % 1)) * PARTS_PER_BLOCK,
    );
  }

  /** Centres it on one row of three columns. */
  moveTo(xs: Float64Array, ys: Float64Array, zs: Float64Array, row: number): void {
    const x = xs[row], y = ys[row], z = zs[row];
    if (!Number.isFinite(x + y + z)) return;
    const { at } = this, { numbers } = this.#centres;
    const dx = x - numbers[at + X], dy = y - numbers[at + Y], dz = z - numbers[at + Z];
    const travel = this.#travel + Math.ceil(Math.sqrt(dx * dx + dy * dy + dz * dz) * PARTS_PER_BLOCK);
    this.#travel = travel < this.#margin ? travel | 0 : this.#margin;
    numbers[at + X] = x;
    numbers[at + Y] = y;
    numbers[at + Z] = z;
  }

  /** Call it on every tick, or after `clear`. Appends the slots that entered or left to `crossed`. */
  update(index: SpatialIndex, radius: number, crossed: IntList, scratch: IntList): void {
    const { positions, jumped } = index;
    const { at } = this, { numbers } = this.#centres;
    if (Number.isNaN(numbers[at + X])) return;
    this.#travel += Math.ceil(index.longestStep * PARTS_PER_BLOCK) | 0;
    const worthChecking = this.#watchedCount + jumped.length <= this.#scanCost;
    this.#hasJustScanned = this.#travel >= this.#margin || radius !== numbers[at + RADIUS] || !worthChecking;
    if (this.#hasJustScanned) {
      numbers[at + RADIUS] = radius;
      numbers[at + REACH] = radius + this.#margin / PARTS_PER_BLOCK;
      return this.#scan(index, crossed, scratch);
    }
    this.#checkWatched(positions, crossed, scratch);
    if (jumped.length > 0) this.#settleAndWatch(jumped, positions, true, crossed);
  }

  /** Call it after `update`, for slots that have just got a position within its reach. */
  meet(index: SpatialIndex, slots: IntList, crossed: IntList): void {
    if (!this.#hasJustScanned) this.#settleAndWatch(slots, index.positions, false, crossed);
  }

  /** NaN if either has no position. */
  distanceTo({ positions }: SpatialIndex, slot: number): number {
    if (3 * slot >= positions.length) return NaN;
    const { at } = this, { numbers } = this.#centres;
    const dx = positions[3 * slot] - numbers[at + X];
    const dy = positions[3 * slot + 1] - numbers[at + Y];
    const dz = positions[3 * slot + 2] - numbers[at + Z];
    return Math.sqrt(dx * dx + dy * dy + dz * dz);
  }

  /** For a slot whose entity is gone: the next one there starts outside. */
  forget(slot: number): void {
    if (!this.has(slot)) return;
    this.delete(slot);
    this.#size--;
  }

  /** Counts a slot as inside until the next scan says otherwise, which must be on this tick. */
  inherit(slot: number): void {
    if (!this.has(slot)) this.#size++;
    this.add(slot);
  }

  /** Has no centre until the next `moveTo`. Appends the slots that so leave to `crossed`. */
  loseCentre(crossed: IntList): void {
    if (Number.isNaN(this.#centres.numbers[this.at + X])) return;
    this.appendTo(crossed);
    this.clear();
    this.#centres.numbers[this.at + X] = NaN;
  }

  override clear(): void {
    super.clear();
    this.#size = 0;
    this.#travel = this.#margin;
  }

  #scan(index: SpatialIndex, crossed: IntList, candidates: IntList): void {
    const { at } = this, { numbers } = this.#centres;
    this.#travel = this.#watchedCount = candidates.length = 0;
    index.collect(numbers[at + X], numbers[at + Z], numbers[at + REACH], candidates);
    this.#scanCost = candidates.length;
    if (this.#settleAndWatch(candidates, index.positions, false, crossed) === this.#size) return;
    // Some that were inside are now out of reach altogether.
    candidates.length = 0;
    this.appendTo(candidates);
    for (let i = 0; i < candidates.length; i++) {
      const slot = candidates.items[i];
      if (!(this.distanceTo(index, slot) <= numbers[at + REACH])) this.#flip(slot, 1, crossed);
    }
  }

  /**
   * An entry remembers its side of the edge, to spare a cache miss in the set. After a jump or a death that may be out
   * of date, which does no harm: a jump makes a new entry, and the set has the last word on any crossing.
   */
  #checkWatched(positions: Float64Array, crossed: IntList, scratch: IntList): void {
    const { at } = this, { numbers } = this.#centres;
    const x = numbers[at + X], y = numbers[at + Y], z = numbers[at + Z], radius = numbers[at + RADIUS];
    const watched = this.#watched, travel = this.#travel, margin = this.#margin;
    const notDue = (travel + 1 - DUE_BIAS) << DUE_SHIFT;
    const dueOnes = scratch.items = grown(scratch.items, this.#watchedCount + 1);
    let dueCount = 0;
    // Which are due cannot be foreseen, so they are picked out with no branch.
    for (let i = 0, count = this.#watchedCount; i < count; i++) {
      dueOnes[dueCount] = i;
      dueCount += ((watched[i] >> 1) - (notDue >> 1)) >>> 31;
    }
    for (let n = 0; n < dueCount; n++) {
      const i = dueOnes[n], entry = watched[i];
      const slot = (entry >> 1) & SLOT_MASK;
      const dx = positions[3 * slot] - x, dy = positions[3 * slot + 1] - y, dz = positions[3 * slot + 2] - z;
      const distance = Math.sqrt(dx * dx + dy * dy + dz * dz);
      let inside = entry & 1;
      if (Number(distance <= radius + inside * LEAVE_MARGIN) !== inside) {
        const wasInside = (this.word(slot >>> 5) >>> slot) & 1;
        inside = Number(distance <= radius + wasInside * LEAVE_MARGIN);
        if (inside !== wasInside) this.#flip(slot, wasInside, crossed);
      }
      const due = travel + Math.abs(radius + inside * LEAVE_MARGIN - distance) * PARTS_PER_BLOCK;
      watched[i] = ((due < margin ? due | 0 : margin) - DUE_BIAS) << DUE_SHIFT | slot << 1 | inside;
    }
  }

  /** Puts slots on their side of the edge, those out of reach only if asked. Returns how many are inside. */
  #settleAndWatch({ items, length }: IntList, positions: Float64Array, evenFar: boolean, crossed: IntList): number {
    const { at } = this, { numbers } = this.#centres;
    const x = numbers[at + X], y = numbers[at + Y], z = numbers[at + Z], radius = numbers[at + RADIUS];
    const reachSquared = numbers[at + REACH] * numbers[at + REACH], travel = this.#travel, margin = this.#margin;
    let insideCount = 0;
    for (let i = 0; i < length; i++) {
      const slot = items[i];
      const dx = positions[3 * slot] - x, dy = positions[3 * slot + 1] - y, dz = positions[3 * slot + 2] - z;
      // NaN for a slot with no position, which no comparison takes for inside.
      const distanceSquared = dx * dx + dy * dy + dz * dz;
      if (!(distanceSquared <= reachSquared || evenFar)) continue;
      const distance = Math.sqrt(distanceSquared);
      const wasInside = (this.word(slot >>> 5) >>> slot) & 1;
      const inside = Number(distance <= radius + wasInside * LEAVE_MARGIN);
      if (inside !== wasInside) this.#flip(slot, wasInside, crossed);
      insideCount += inside;
      const due = travel + Math.abs(radius + inside * LEAVE_MARGIN - distance) * PARTS_PER_BLOCK;
      if (!(due < margin)) continue;
      if (this.#watchedCount === this.#watched.length) this.#watched = grown(this.#watched, this.#watchedCount + 32);
      this.#watched[this.#watchedCount++] = ((due | 0) - DUE_BIAS) << DUE_SHIFT | slot << 1 | inside;
    }
    return insideCount;
  }

  #flip(slot: number, wasInside: number, crossed: IntList): void {
    if (wasInside === 1) this.delete(slot);
    else this.add(slot);
    this.#size += 1 - 2 * wasInside;
    crossed.push(slot);
  }
}
