import { BitSet, grown, IntList } from "../../base/arrays.ts";
import type { EntityViewer, Visible } from "../api/entity_viewer.ts";
import type { InterestSet } from "./interest/interest_set.ts";

const NONE = -1;

type TableViewer = EntityViewer & { readonly active: boolean; readonly interest: InterestSet };

/**
 * Stores `Visible`. Who sees an entity is already a bit in each viewer, so this keeps only a count per entity and a
 * log of this tick's changes, and builds the lists for a game that asks.
 */
export class VisibleTable {
  /** False from when viewers settle what they see until that is counted here. A game's system may run in between. */
  isCurrent = true;
  readonly #present = new BitSet();
  #viewerCounts = new Int32Array(0);
  /** Slots whose count has reached zero since `removeEmpty`. */
  readonly #emptied = new IntList();

  // The log: for each slot, a linked list of the viewers that began or ceased to see it.
  #latestChange = new Int32Array(0);
  readonly #changedSlots = new IntList();
  readonly #earlierChange = new IntList();
  readonly #changedPlayers = new IntList();

  has(slot: number): boolean {
    return this.#present.has(slot);
  }

  viewerCount(slot: number): number {
    return this.#present.has(slot) ? this.#viewerCounts[slot] : 0;
  }

  forgetChanges(): void {
    const { items, length } = this.#changedSlots;
    this.#changedSlots.length = this.#earlierChange.length = this.#changedPlayers.length = 0;
    for (let i = 0; i < length; i++) this.#latestChange[items[i]] = NONE;
  }

  ensure(slot: number): void {
    if (this.#present.has(slot)) return;
    this.#present.add(slot);
    this.#viewerCounts = grown(this.#viewerCounts, slot + 1);
    this.#latestChange = grown(this.#latestChange, slot + 1, NONE);
  }

  enter(slot: number, playerId: number): void {
    this.#viewerCounts[slot]++;
    this.#log(slot, playerId);
  }

  leave(slot: number, playerId: number): void {
    this.withdraw(slot);
    this.#log(slot, playerId);
  }

  /** Takes away a viewer that was cleared, and so counts as never having seen the entity. */
  withdraw(slot: number): void {
    if (--this.#viewerCounts[slot] === 0) this.#emptied.push(slot);
  }

  removeEmpty(): void {
    for (let i = 0; i < this.#emptied.length; i++) {
      const slot = this.#emptied.items[i];
      if (this.#viewerCounts[slot] === 0) this.remove(slot);
    }
    this.#emptied.length = 0;
  }

  remove(slot: number): void {
    if (!this.#present.has(slot)) return;
    this.#present.delete(slot);
    this.#viewerCounts[slot] = 0;
    this.#latestChange[slot] = NONE;
  }

  describe(slot: number, viewers: readonly TableViewer[]): Visible | undefined {
    if (this.viewerCount(slot) === 0) return undefined;
    const changedPlayers = new Set<number>();
    for (let change = this.#latestChange[slot]; change !== NONE; change = this.#earlierChange.items[change]) {
      changedPlayers.add(this.#changedPlayers.items[change]);
    }
    // A viewer that is no longer active was cleared after the change.
    const changed = new Set(viewers.filter(({ active, playerId }) => active && changedPlayers.has(playerId)));
    const sees = (viewer: TableViewer): boolean => viewer.interest.seen.has(slot);
    return {
      visibleTo: viewers.filter(sees),
      previousVisibleTo: viewers.filter((viewer) => sees(viewer) !== changed.has(viewer)),
      newlyVisibleTo: viewers.filter((viewer) => sees(viewer) && changed.has(viewer)),
    };
  }

  #log(slot: number, playerId: number): void {
    this.#earlierChange.push(this.#latestChange[slot]);
    this.#latestChange[slot] = this.#changedSlots.length;
    this.#changedSlots.push(slot);
    this.#changedPlayers.push(playerId);
  }
}
