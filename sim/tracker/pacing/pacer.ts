import type { IntList } from "../../../proto/arrays.ts";
import { cadenceAt, EVERY_TICK, isDue, levelOf, SLOWEST_LEVEL } from "../../../proto/chain/cadence.ts";
import type { Viewer } from "../viewer.ts";
import type { WorldTracker } from "../world_tracker.ts";
import { Backlog } from "./backlog.ts";
import { Budget } from "./budget.ts";

/** Each entity is looked at again once in this many ticks: on one when its chains of up to that period are all due. */
export const REVIEW_TICKS = 8;
// An entity keeps its rate within this much of the line between two, since each switch has a cost.
const SLACK_BLOCKS = 4, SLACK_STRAIN = 0.25;
/** Under strain, what is at the edge of view is sent this many times more slowly than what is at hand. */
const EDGE_SLOWNESS = 5;

/** Decides when one viewer is first sent each entity, and then how often. */
export class Pacer {
  /** Whether the client's strategy can follow it. If not, all is sent at once and on every tick. */
  isOn = true;
  budget: Budget | undefined;
  /** Only while something waits. */
  backlog: Backlog | undefined;
  readonly #tracker: WorldTracker;
  readonly #viewer: Viewer;
  readonly #slowerBeyond: readonly number[];
  readonly #slowsFar: boolean;

  constructor(tracker: WorldTracker, viewer: Viewer, slowerBeyond: readonly number[]) {
    this.#tracker = tracker;
    this.#viewer = viewer;
    this.#slowerBeyond = slowerBeyond;
    this.#slowsFar = slowerBeyond.length > 0;
  }

  /** Whether any entity may be on a slow chain. */
  get setsRates(): boolean {
    return this.isOn &&
      (this.budget !== undefined || this.#slowsFar || this.#viewer.body.hasSlow);
  }

  setBudget(bytesPerSecond: number): void {
    if (bytesPerSecond === Infinity) this.budget = undefined;
    else (this.budget ??= new Budget(bytesPerSecond, this.#tracker.game.tickRate)).bytesPerSecond = bytesPerSecond;
  }

  /** Holds back what has entered, if it must, and lists in `slots` whatever has its turn. `share` is for a full sync. */
  admit(tick: number, share: number, slots: IntList): void {
    const { sight: { enteredStart, enteredEnd, seen }, needsFullSync } = this.#viewer;
    const { entered } = this.#tracker.lists;
    const { budget } = this;
    if (!this.isOn || (budget === undefined && this.backlog === undefined && !needsFullSync)) return;
    budget?.beginTick();
    const most = Math.min(budget?.allowance ?? Infinity, needsFullSync || this.backlog?.isSyncing ? share : Infinity);
    if (enteredEnd - enteredStart > most || (this.backlog !== undefined && budget !== undefined)) {
      const backlog = this.backlog ??= new Backlog(tick);
      for (let i = enteredStart; i < enteredEnd; i++) {
        backlog.add(entered.items[i], this.#distanceTo(entered.items[i]), tick, needsFullSync);
      }
    }
    const admitted = this.backlog?.release(most, tick, seen, slots) ?? enteredEnd - enteredStart;
    if (budget) budget.allowance -= admitted;
    if (this.backlog?.isEmpty) this.backlog = undefined;
  }

  /** Lists in `slots` those of this tick's share of the view whose cadence should change. */
  review(tick: number, slots: IntList): void {
    const { items: chains, length, channel, table: { cadences } } = this.#viewer.body;
    for (let i = 0; i < length; i++) {
      const slot = channel.slotOf(chains[i]);
      if (((slot ^ tick) & (REVIEW_TICKS - 1)) !== 0 || slot < 0) continue;
      const current = cadences[chains[i]];
      const wanted = this.cadenceFor(slot, current, tick);
      if (wanted > current || (wanted < current && (!this.budget || this.budget.allowance-- > 0))) slots.push(slot);
    }
  }

  /** `current` is that of the chain that the viewer follows, or 0. */
  cadenceFor(slot: number, current: number, tick: number): number {
    if (this.#tracker.details.isUrgent(slot, tick)) return EVERY_TICK;
    const distance = this.#distanceTo(slot);
    if (current === 0) return cadenceAt(this.#levelAt(distance, 0), slot);
    const level = levelOf(current);
    let wanted = Math.min(Math.max(level, this.#levelAt(distance, -1)), this.#levelAt(distance, 1));
    // A chain that is not due has older values, and the entity must not go back.
    if (wanted < level && !isDue(cadenceAt(wanted, slot), tick)) return current;
    while (wanted > level && !isDue(cadenceAt(wanted, slot), tick)) wanted--;
    return cadenceAt(wanted, slot);
  }

  /** `lean` is -1 for the quickest level that would do, and 1 for the slowest. */
  #levelAt(distance: number, lean: number): number {
    const slowerBeyond = this.#slowerBeyond;
    let level = 0;
    while (level < slowerBeyond.length && distance + lean * SLACK_BLOCKS > slowerBeyond[level]) level++;
    const strain = this.budget?.strain ?? 0;
    if (strain === 0) return level;
    const slowness = (1 + (EDGE_SLOWNESS - 1) * distance / Math.max(1, this.#viewer.viewRadius)) / EDGE_SLOWNESS;
    return Math.min(SLOWEST_LEVEL, Math.max(level, Math.ceil(strain + lean * SLACK_STRAIN + Math.log2(slowness))));
  }

  /** As its importance makes it seem. A child is where its first ancestor is, and what has no position is at hand. */
  #distanceTo(slot: number): number {
    const { rules, positions, details } = this.#tracker;
    const place = rules.ruledCount > 0 ? rules.families.rootOf(slot) : slot;
    return (this.#viewer.sight.range.distanceTo(positions.index, place) || 0) / details.importanceOf(slot);
  }
}
