import type { IntList } from "../../../base/arrays.ts";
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

/** What a viewer may be sent past its window of the few entities that should not wait behind a long sync. */
const RESERVE_BYTES = 8192;
const NONE: readonly number[] = [];

/** What one viewer's full sync, or its backlog, may take of a tick. */
export interface Share {
  readonly entities: number;
  readonly bytes: number;
}

/** Decides when one viewer is first sent each entity, and then how often. */
export class Pacer {
  budget: Budget | undefined;
  /** Only while something waits. */
  backlog: Backlog | undefined;
  /** About how many bytes of new entities this tick's packet has. */
  arrivalBytes = 0;
  // The next four are the connection's to say, before each tick.
  /** Whether the client's strategy can follow rates. If not, all is sent on every tick, and only bytes hold it back. */
  hasRates = true;
  /** How many bytes of new entities the link has room for. */
  windowBytes = Infinity;
  /** Slots that a message is waiting for. */
  hurried = NONE;
  /** What the session added to the last packet. */
  linkBytes = 0;
  /** Whether what enters next is the start of a full sync. */
  #startsSync = true;
  /** What is left of this tick's bytes. One entity may take it below zero. */
  #roomBytes = 0;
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
    return this.hasRates &&
      (this.budget !== undefined || this.#slowsFar || this.#viewer.body.hasSlow);
  }

  setBudget(bytesPerSecond: number): void {
    if (bytesPerSecond === Infinity) this.budget = undefined;
    else (this.budget ??= new Budget(bytesPerSecond, this.#tracker.game.tickRate)).bytesPerSecond = bytesPerSecond;
  }

  /** Whether the client has yet to be sent some of its last full sync. */
  get isSyncing(): boolean {
    return this.#startsSync || (this.backlog?.isSyncing ?? false);
  }

  /** For a viewer that has been cleared. */
  restart(): void {
    this.backlog = undefined;
    this.#startsSync = true;
  }

  /** Whether the entity is sent on every tick and ahead of others, whatever the budget. */
  isVital(slot: number): boolean {
    const viewer = this.#viewer;
    return slot === viewer.sight.ownSlot || this.#tracker.ownerAt(slot) === viewer.playerId || viewer.predicts(slot);
  }

  /** Holds back what has entered, if it must, and adds to `slots`, which are to be routed, whatever has its turn. */
  admit(tick: number, share: Share, slots: IntList): void {
    const { enteredStart, enteredEnd } = this.#viewer.sight;
    const budget = this.hasRates ? this.budget : undefined;
    const startsSync = this.#startsSync, isSyncing = this.isSyncing;
    this.#startsSync = false;
    this.arrivalBytes = 0;
    budget?.beginTick();
    if (enteredStart === enteredEnd && this.backlog === undefined) return;

    const shareBytes = isSyncing || this.backlog ? share.bytes : Infinity;
    this.#roomBytes = Math.min(this.windowBytes, shareBytes, this.#tracker.arrivalBytesLeft);
    const most = Math.min(budget?.allowance ?? Infinity, isSyncing && this.hasRates ? share.entities : Infinity);
    const mustWait = enteredEnd - enteredStart > most || (this.backlog !== undefined && budget !== undefined);
    let admitted = enteredEnd - enteredStart;
    if (mustWait || !this.#takeAllEntered()) this.#holdEntered(tick, startsSync);
    if (this.backlog !== undefined) admitted = this.#release(this.backlog, most, tick, slots);
    if (budget) budget.allowance -= admitted;
  }

  /** Lists in `slots` those of this tick's share of the view whose cadence should change. */
  review(tick: number, slots: IntList): void {
    const { items: chains, length, channel, table: { cadences } } = this.#viewer.body;
    const { familyRates, rules } = this.#tracker;
    for (let i = 0; i < length; i++) {
      const slot = channel.slotOf(chains[i]);
      if (slot < 0) continue;
      const root = rules.ruledCount > 0 ? familyRates.rootOf(slot) : slot;
      if (((root ^ tick) & (REVIEW_TICKS - 1)) !== 0) continue;
      const current = cadences[chains[i]];
      const plan = familyRates.planFor(this.#viewer, slot, tick);
      const wanted = plan ? plan.cadence ?? current : this.cadenceFor(slot, current, tick);
      if (wanted > current || (wanted < current && (!this.budget || this.budget.allowance-- > 0))) slots.push(slot);
    }
  }

  /** `current` is that of the chain that the viewer follows, or 0. Those with the same `spread` are due together. */
  cadenceFor(slot: number, current: number, tick: number, spread = slot): number {
    if (this.#tracker.details.isUrgent(slot, tick)) return EVERY_TICK;
    const distance = this.#distanceTo(slot);
    if (current === 0) return cadenceAt(this.#levelAt(distance, 0), spread);
    const level = levelOf(current);
    let wanted = Math.min(Math.max(level, this.#levelAt(distance, -1)), this.#levelAt(distance, 1));
    while (wanted > level && !isDue(cadenceAt(wanted, spread), tick)) wanted--;
    // A chain that is not due has older values, and the entity must not go back.
    return isDue(cadenceAt(wanted, spread), tick) ? cadenceAt(wanted, spread) : current;
  }

  /** Lets in all that entered on this tick, if there is room. Returns whether there was. */
  #takeAllEntered(): boolean {
    const { enteredStart, enteredEnd } = this.#viewer.sight;
    const { items } = this.#tracker.lists.entered;
    let bytes = 0;
    for (let i = enteredStart; i < enteredEnd; i++) {
      if ((bytes += this.#bytesOf(items[i])) > this.#roomBytes + RESERVE_BYTES) return false;
    }
    this.#spend(bytes);
    // An earlier entity in the slot may have died waiting.
    for (let i = enteredStart; this.backlog !== undefined && i < enteredEnd; i++) this.backlog.remove(items[i]);
    return true;
  }

  #holdEntered(tick: number, isOfSync: boolean): void {
    const { enteredStart, enteredEnd, ownSlot } = this.#viewer.sight;
    const { items } = this.#tracker.lists.entered;
    const backlog = this.backlog ??= new Backlog(tick);
    for (let i = enteredStart; i < enteredEnd; i++) {
      const slot = items[i];
      if (!this.isVital(slot)) backlog.add(slot, this.#distanceTo(slot), tick, isOfSync);
      else if (this.#take(slot, slot === ownSlot ? Infinity : RESERVE_BYTES)) backlog.remove(slot);
      else backlog.addFirst(slot, isOfSync);
    }
  }

  /** Returns how many entities had their turn. */
  #release(backlog: Backlog, most: number, tick: number, slots: IntList): number {
    this.#hurry(backlog, slots);
    const count = backlog.release(most, tick, this.#viewer.sight.seen, (slot) => this.#take(slot, 0, slots));
    if (backlog.isEmpty) this.backlog = undefined;
    return count;
  }

  /** Takes out of turn what has become vital, among `slots`, and what a message is waiting for. */
  #hurry(backlog: Backlog, slots: IntList): void {
    const { seen, ownSlot } = this.#viewer.sight;
    const vital = slots.length === 0
      ? NONE
      : slots.toArray().filter((slot) => backlog.holds(slot) && this.isVital(slot));
    for (const slot of [ownSlot, ...vital, ...this.hurried]) {
      if (slot < 0 || !backlog.holds(slot) || !seen.has(slot)) continue;
      if (this.#take(slot, slot === ownSlot ? Infinity : RESERVE_BYTES, slots)) backlog.remove(slot);
    }
  }

  /** Counts the entity as sent, and lists it, if any room is left. */
  #take(slot: number, reserveBytes: number, slots?: IntList): boolean {
    if (this.#roomBytes + reserveBytes <= 0) return false;
    this.#spend(this.#bytesOf(slot));
    slots?.push(slot);
    return true;
  }

  #spend(bytes: number): void {
    this.#roomBytes -= bytes;
    this.arrivalBytes += bytes;
    this.#tracker.arrivalBytesLeft -= bytes;
  }

  #bytesOf(slot: number): number {
    return this.#tracker.sizes.bytesOf(slot, this.#tracker.ownerAt(slot) === this.#viewer.playerId, !this.hasRates);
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
