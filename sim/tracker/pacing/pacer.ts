import type { IntList } from "../../../base/arrays.ts";
import { cadenceAt, EVERY_TICK, isDue, levelOf, SLOWEST_LEVEL } from "../../../proto/chain/cadence.ts";
import type { Subscription } from "../channels/subscription.ts";
import type { InterestSet } from "../interest/interest_set.ts";
import type { Scene } from "../interest/scene.ts";
import { Backlog } from "./backlog.ts";
import { Budget } from "./budget.ts";
import type { EntitySizes } from "./entity_sizes.ts";

// An entity keeps its rate within this much of the line between two, since each switch has a cost.
const SLACK_BLOCKS = 4, SLACK_STRAIN = 0.25;
/** Under strain, what is at the edge of view is sent this many times more slowly than what is at hand. */
const EDGE_SLOWNESS = 5;

/** What a viewer may be sent past its window of the few entities that should not wait behind a long sync. */
const RESERVE_BYTES = 8192;
const NONE: readonly number[] = [];

/** What a viewer's connection says of its pace, before each tick. Lag compensation and `viewer.sent` depend on it. */
export interface LinkState {
  /** Whether the client's strategy can follow rates. If not, all is sent on every tick, and only bytes hold it back. */
  hasRates: boolean;
  /** How many bytes of new entities the link has room for. */
  windowBytes: number;
  /** Slots that a message is waiting for. */
  hurried: readonly number[];
  /** What the connection added to the last packet. */
  linkBytes: number;
}

export const OPEN_LINK: Readonly<LinkState> = { hasRates: true, windowBytes: Infinity, hurried: NONE, linkBytes: 0 };

/** What all of a world's pacers share. */
export interface PacingContext {
  readonly tickRate: number;
  readonly sizes: EntitySizes;
  /** What all viewers together may yet be sent of new entities on this tick. */
  arrivalBytesLeft: number;
}

/** What a pacer needs of its viewer. */
export interface PacedViewer {
  readonly playerId: number;
  readonly radius: number;
  readonly interest: InterestSet;
  readonly body: Subscription;
  predicts(slot: number): boolean;
}

/** What one viewer's full sync, or its backlog, may take of a tick. */
export interface SyncShare {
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
  link = OPEN_LINK;
  /** Whether what enters next is the start of a full sync. */
  #startsSync = true;
  /** What is left of this tick's bytes. One entity may take it below zero. */
  #roomBytes = 0;
  readonly #scene: Scene;
  readonly #shared: PacingContext;
  readonly #viewer: PacedViewer;
  readonly #slowerBeyond: readonly number[];
  readonly #slowsFar: boolean;

  constructor(scene: Scene, shared: PacingContext, viewer: PacedViewer, slowerBeyond: readonly number[]) {
    this.#scene = scene;
    this.#shared = shared;
    this.#viewer = viewer;
    this.#slowerBeyond = slowerBeyond;
    this.#slowsFar = slowerBeyond.length > 0;
  }

  /** Whether any entity may be on a slow chain. */
  get setsRates(): boolean {
    return (this.budget !== undefined || this.#slowsFar || this.#viewer.body.hasSlow) && this.link.hasRates;
  }

  setBudget(bytesPerSecond: number): void {
    if (bytesPerSecond === Infinity) this.budget = undefined;
    else (this.budget ??= new Budget(bytesPerSecond, this.#shared.tickRate)).bytesPerSecond = bytesPerSecond;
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
    return slot === viewer.interest.ownSlot || this.#scene.ownerAt(slot) === viewer.playerId || viewer.predicts(slot);
  }

  /** Holds back what has entered, if it must, and adds to `slots`, which are to be routed, whatever has its turn. */
  admit(tick: number, share: SyncShare, slots: IntList): void {
    const { enteredStart, enteredEnd } = this.#viewer.interest;
    const budget = this.budget && this.link.hasRates ? this.budget : undefined;
    const startsSync = this.#startsSync, isSyncing = this.isSyncing;
    this.#startsSync = false;
    this.arrivalBytes = 0;
    budget?.beginTick();
    if (enteredStart === enteredEnd && this.backlog === undefined) return;

    const shareBytes = isSyncing || this.backlog ? share.bytes : Infinity;
    this.#roomBytes = Math.min(this.link.windowBytes, shareBytes, this.#shared.arrivalBytesLeft);
    const most = Math.min(budget?.allowance ?? Infinity, isSyncing && this.link.hasRates ? share.entities : Infinity);
    const mustWait = enteredEnd - enteredStart > most || (this.backlog !== undefined && budget !== undefined);
    let admitted = enteredEnd - enteredStart;
    if (mustWait || !this.#takeAllEntered()) this.#holdEntered(tick, startsSync);
    if (this.backlog !== undefined) admitted = this.#release(this.backlog, most, tick, slots);
    if (budget) budget.allowance -= admitted;
  }

  /** `current` is that of the chain that the viewer follows, or 0. Those with the same `spread` are due together. */
  cadenceFor(slot: number, current: number, tick: number, spread = slot): number {
    if (this.#scene.details.isUrgent(slot, tick)) return EVERY_TICK;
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
    const { enteredStart, enteredEnd } = this.#viewer.interest;
    const { items } = this.#scene.lists.entered;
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
    const { enteredStart, enteredEnd, ownSlot } = this.#viewer.interest;
    const { items } = this.#scene.lists.entered;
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
    const count = backlog.release(most, tick, this.#viewer.interest.seen, (slot) => this.#take(slot, 0, slots));
    if (backlog.isEmpty) this.backlog = undefined;
    return count;
  }

  /** Takes out of turn what has become vital, among `slots`, and what a message is waiting for. */
  #hurry(backlog: Backlog, slots: IntList): void {
    const { seen, ownSlot } = this.#viewer.interest;
    const vital = slots.length === 0
      ? NONE
      : slots.toArray().filter((slot) => backlog.holds(slot) && this.isVital(slot));
    for (const slot of [ownSlot, ...vital, ...this.link.hurried]) {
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
    this.#shared.arrivalBytesLeft -= bytes;
  }

  #bytesOf(slot: number): number {
    return this.#shared.sizes.bytesOf(slot, this.#scene.ownerAt(slot) === this.#viewer.playerId, !this.link.hasRates);
  }

  /** `lean` is -1 for the quickest level that would do, and 1 for the slowest. */
  #levelAt(distance: number, lean: number): number {
    const slowerBeyond = this.#slowerBeyond;
    let level = 0;
    while (level < slowerBeyond.length && distance + lean * SLACK_BLOCKS > slowerBeyond[level]) level++;
    const strain = this.budget?.strain ?? 0;
    if (strain === 0) return level;
    const slowness = (1 + (EDGE_SLOWNESS - 1) * distance / Math.max(1, this.#viewer.radius)) / EDGE_SLOWNESS;
    return Math.min(SLOWEST_LEVEL, Math.max(level, Math.ceil(strain + lean * SLACK_STRAIN + Math.log2(slowness))));
  }

  /** As its importance makes it seem. A child is where its first ancestor is, and what has no position is at hand. */
  #distanceTo(slot: number): number {
    const { rules, positions, details } = this.#scene;
    const place = rules.ruledCount > 0 ? rules.families.rootOf(slot) : slot;
    return (this.#viewer.interest.range.distanceTo(positions.index, place) || 0) / details.importanceOf(slot);
  }
}
