import { BitSet, IntList } from "../../proto/arrays.ts";
import type { SpatialIndex } from "./spatial_index.ts";

/** An entity enters view at the radius, and leaves this far beyond it, so one on the edge does not flicker. */
export const HYSTERESIS = 2;

/** How far to each side of the edge entities are watched. It differs by viewer, which spreads scans over ticks. */
const MIN_MARGIN = 6;
const MARGIN_SPREAD = 4;
/** Keeps rounding in the sums of distances on the safe side. */
const SAFETY = 0.01;

/**
 * The entities within one viewer's radius.
 *
 * Measuring every nearby entity on every tick would be most of the tracker's work. So a scan also lists those within
 * a margin of the edge. Until the viewer and the fastest entity have together moved that far, nothing else can have
 * crossed it, unless it jumped; and only those are measured.
 */
export class ViewRange {
  readonly slots = new BitSet();
  #size = 0;
  readonly #margin: number;
  readonly #watched = new IntList();
  /** What is left of the margin. */
  #slack = 0;
  /** How many entities the last scan measured: past this many, checking one by one is no saving. */
  #scanCost = 0;
  #x = NaN;
  #y = NaN;
  #z = NaN;
  #radius = 0;

  constructor(viewerNumber: number) {
    this.#margin = MIN_MARGIN + MARGIN_SPREAD * (viewerNumber * 0.618 % 1);
  }

  moveTo(x: number, y: number, z: number): void {
    if (!Number.isFinite(x + y + z)) return;
    const dx = x - this.#x, dy = y - this.#y, dz = z - this.#z;
    this.#slack -= Math.sqrt(dx * dx + dy * dy + dz * dz);
    this.#x = x;
    this.#y = y;
    this.#z = z;
  }

  /** Call it on every tick, or after `clear`. Appends the slots that entered or left to `crossed`. */
  update(index: SpatialIndex, radius: number, crossed: IntList, scratch: IntList): void {
    if (Number.isNaN(this.#x)) return;
    this.#slack -= index.longestStep;
    const worthChecking = this.#watched.length + index.jumped.length <= this.#scanCost;
    if (this.#slack > SAFETY && radius === this.#radius && worthChecking) {
      this.#checkWatched(index.positions, crossed);
      this.#measure(index.jumped, index.positions, crossed);
    } else {
      this.#radius = radius;
      this.#scan(index, crossed, scratch);
    }
  }

  /** For a slot whose entity is gone: the next one there starts outside. */
  forget(slot: number): void {
    if (this.slots.has(slot)) this.#flip(slot, true);
  }

  clear(): void {
    this.slots.clear();
    this.#size = this.#slack = 0;
  }

  #scan(index: SpatialIndex, crossed: IntList, candidates: IntList): void {
    this.#slack = this.#margin;
    this.#watched.length = candidates.length = 0;
    index.collect(this.#x, this.#z, this.#radius + this.#margin, candidates);
    this.#scanCost = candidates.length;
    if (this.#measure(candidates, index.positions, crossed) === this.#size) return;
    // Some are now too far away to be candidates at all.
    candidates.length = 0;
    this.slots.appendTo(candidates);
    const watchedCount = this.#watched.length;
    this.#measure(candidates, index.positions, crossed);
    this.#watched.length = watchedCount;
  }

  /** Settles each slot, and watches those near the edge. Returns how many are inside. */
  #measure({ items, length }: IntList, positions: Float64Array, crossed: IntList): number {
    const x = this.#x, y = this.#y, z = this.#z;
    const enter = this.#radius ** 2;
    const leave = (this.#radius + HYSTERESIS) ** 2;
    const inner = Math.max(0, this.#radius + HYSTERESIS - this.#margin) ** 2;
    const outer = (this.#radius + this.#margin) ** 2;
    let insideCount = 0;
    for (let i = 0; i < length; i++) {
      const slot = items[i];
      const dx = positions[3 * slot] - x, dy = positions[3 * slot + 1] - y, dz = positions[3 * slot + 2] - z;
      const distance = dx * dx + dy * dy + dz * dz;
      const wasInside = this.slots.has(slot);
      const inside = distance <= (wasInside ? leave : enter);
      if (inside !== wasInside) {
        this.#flip(slot, wasInside);
        crossed.push(slot);
      }
      if (inside) insideCount++;
      if (distance >= inner && distance <= outer) this.#watched.push(slot);
    }
    return insideCount;
  }

  /** The hottest loop here. Inside and outside are equally likely, so it compares bits instead of branching on them. */
  #checkWatched(positions: Float64Array, crossed: IntList): void {
    const { items, length } = this.#watched;
    const x = this.#x, y = this.#y, z = this.#z;
    const enter = this.#radius ** 2;
    const leave = (this.#radius + HYSTERESIS) ** 2;
    for (let i = 0; i < length; i++) {
      const slot = items[i];
      const dx = positions[3 * slot] - x, dy = positions[3 * slot + 1] - y, dz = positions[3 * slot + 2] - z;
      const distance = dx * dx + dy * dy + dz * dz;
      const wasInside = (this.slots.word(slot >>> 5) >>> slot) & 1;
      const inside = Number(distance <= enter) | (wasInside & Number(distance <= leave));
      if (inside === wasInside) continue;
      this.#flip(slot, wasInside === 1);
      crossed.push(slot);
    }
  }

  #flip(slot: number, wasInside: boolean): void {
    if (wasInside) this.slots.delete(slot);
    else this.slots.add(slot);
    this.#size += wasInside ? -1 : 1;
  }
}
