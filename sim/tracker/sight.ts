import { BitSet, countBits, IntList, lowestBit } from "../../proto/arrays.ts";
import { ViewRange } from "./view_range.ts";
import type { VisibilityRules } from "./visibility_rules.ts";

export const NO_SLOT = -1;

/** Slots that hold for one tick, listed too so that emptying costs no more than filling. */
class TickSet {
  readonly slots = new BitSet();
  readonly #list = new IntList();

  add(slot: number): void {
    if (this.slots.has(slot)) return;
    this.slots.add(slot);
    this.#list.push(slot);
  }

  emptyInto(unsettled: IntList): void {
    for (let i = 0; i < this.#list.length; i++) {
      this.slots.delete(this.#list.items[i]);
      unsettled.push(this.#list.items[i]);
    }
    this.#list.length = 0;
  }
}

/**
 * Which slots one viewer sees. Whatever may change the answer for a slot lists it as unsettled, so a tick's work is
 * in proportion to those and not to all that is in view.
 */
export class Sight {
  readonly range: ViewRange;
  /** The answer as last settled. */
  readonly seen = new BitSet();
  readonly unsettled = new IntList();
  /** What `settle` found on this tick. */
  readonly entered = new IntList();
  readonly left = new IntList();
  ownSlot = NO_SLOT;

  readonly hidden = new BitSet();
  /** Of those in range. */
  readonly tooSmall = new BitSet();
  readonly #added = new TickSet();
  readonly #withheld = new TickSet();
  /** Whether either of those has anything. */
  #filtered = false;
  readonly #rules: VisibilityRules;
  readonly #playerId: number;
  /** The team for which all rules were last applied, or null if they have not been. */
  #team: number | undefined | null = null;

  constructor(playerId: number, rules: VisibilityRules) {
    this.range = new ViewRange(playerId);
    this.#rules = rules;
    this.#playerId = playerId;
  }

  /** Call it after each update of the rules that left any, or changed any. */
  applyRules(team: number | undefined): void {
    for (const slot of this.#rules.changed) this.unsettled.push(slot);
    if (team !== this.#team) this.#rules.ruled.appendTo(this.unsettled);
    this.#team = team;
  }

  /** Drops what held for the last tick only. */
  beginTick(ownSlot: number): void {
    this.entered.length = this.left.length = 0;
    if (this.#filtered) {
      this.#added.emptyInto(this.unsettled);
      this.#withheld.emptyInto(this.unsettled);
      this.#filtered = false;
    }
    if (ownSlot === this.ownSlot) return;
    if (this.ownSlot !== NO_SLOT) this.unsettled.push(this.ownSlot);
    if (ownSlot !== NO_SLOT) this.unsettled.push(ownSlot);
    this.ownSlot = ownSlot;
  }

  add(slot: number): void {
    this.#withheld.slots.delete(slot);
    this.#added.add(slot);
    this.#filtered = true;
    this.unsettled.push(slot);
  }

  withhold(slot: number): void {
    this.#withheld.add(slot);
    this.#filtered = true;
    this.unsettled.push(slot);
  }

  setHidden(slot: number, hidden: boolean): void {
    if (this.hidden.has(slot) === hidden) return;
    if (hidden) this.hidden.add(slot);
    else this.hidden.delete(slot);
    this.unsettled.push(slot);
  }

  setTooSmall(slot: number, tooSmall: boolean): void {
    if (this.tooSmall.has(slot) === tooSmall) return;
    if (tooSmall) this.tooSmall.add(slot);
    else this.tooSmall.delete(slot);
    this.unsettled.push(slot);
  }

  /** The answer as it stands now, for 32 slots. */
  wantedWord(word: number): number {
    const ruled = this.#rules.ruled.word(word);
    let wanted = this.#unruledWord(word) & ~ruled;
    for (let bits = ruled; bits !== 0; bits &= bits - 1) {
      if (this.wants(word * 32 + lowestBit(bits))) wanted |= bits & -bits;
    }
    return wanted;
  }

  /** The answer as it stands now. */
  wants(slot: number): boolean {
    const rules = this.#rules;
    const ruled = rules.ruled.has(slot) && slot !== this.ownSlot;
    const verdict = ruled ? rules.verdict(slot, this.#playerId, this.#team ?? undefined) : "inRange";
    if (verdict === "inRange") return (this.#unruledWord(slot >>> 5) & (1 << slot)) !== 0;
    if (verdict === "never" || (this.#barredWord(slot >>> 5) & (1 << slot)) !== 0) return false;
    if (verdict === "always" || this.#added.slots.has(slot)) return true;
    return verdict === "withParent" && this.wants(rules.families.parentOf(slot));
  }

  get hiddenCount(): number {
    return this.range.slots.words.reduce(
      (count, inRange, word) => count + countBits(inRange & ~this.tooSmall.word(word) & ~this.wantedWord(word)),
      0,
    );
  }

  get lodExcludedCount(): number {
    return this.tooSmall.words.reduce((count, bits, word) => count + countBits(bits & ~this.wantedWord(word)), 0);
  }

  /** Brings `seen` up to date, and lists the difference in `entered` and `left`. */
  settle(): void {
    const { unsettled, seen } = this;
    for (let i = 0; i < unsettled.length; i++) {
      const slot = unsettled.items[i];
      const wanted = this.wants(slot);
      if (wanted === seen.has(slot)) continue;
      if (wanted) seen.add(slot);
      else seen.delete(slot);
      (wanted ? this.entered : this.left).push(slot);
      if (this.#rules.ruledCount > 0) this.#unsettleChildren(slot);
    }
    unsettled.length = 0;
  }

  /** For a slot whose entity is gone: nothing said of it holds for the next. Returns whether it was seen. */
  forget(slot: number): boolean {
    this.range.forget(slot);
    this.hidden.delete(slot);
    this.tooSmall.delete(slot);
    this.#added.slots.delete(slot);
    this.#withheld.slots.delete(slot);
    if (slot === this.ownSlot) this.ownSlot = NO_SLOT;
    const wasSeen = this.seen.has(slot);
    if (wasSeen) this.seen.delete(slot);
    return wasSeen;
  }

  /** Sees nothing, as a new viewer does, but keeps what the game hid. */
  clear(): void {
    this.beginTick(NO_SLOT);
    this.range.clear();
    this.tooSmall.clear();
    this.seen.clear();
    this.#team = null;
    this.unsettled.length = 0;
  }

  #unsettleChildren(slot: number): void {
    for (const child of this.#rules.families.childrenOf(slot) ?? []) this.unsettled.push(child);
  }

  #unruledWord(word: number): number {
    const own = this.ownSlot >> 5 === word ? 1 << this.ownSlot : 0;
    const near = this.range.slots.word(word) & ~this.tooSmall.word(word);
    return own | ((near | this.#added.slots.word(word)) & ~this.#barredWord(word));
  }

  #barredWord(word: number): number {
    return this.hidden.word(word) | this.#withheld.slots.word(word);
  }
}
