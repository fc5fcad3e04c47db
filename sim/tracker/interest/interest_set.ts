import { BitSet, countBits, IntList, lowestBit } from "../../../base/arrays.ts";
import { EMPTY, ListPool } from "../../../base/list_pool.ts";
import type { ViewRange } from "./view_range.ts";
import type { VisibilityRules } from "./visibility_rules.ts";

export const NO_SLOT = -1;

/** What all of a world's interest sets share. */
export class InterestLists {
  readonly pool = new ListPool();
  /** What entered and left views on this tick. Each set has a run of each. */
  readonly entered = new IntList();
  readonly left = new IntList();
}

/** What is said of single slots, beyond range and rules. Most viewers never have any. */
class Exceptions {
  readonly hidden = new BitSet();
  /** Of those in range. */
  readonly tooSmall = new BitSet();
  // These two hold for one tick. Their slots are listed too, so that emptying costs no more than filling.
  readonly added = new BitSet();
  readonly withheld = new BitSet();
  readonly filtered = new IntList();
  /** Those whose answer waits for a tick on which the game's systems vet it. */
  readonly deferred = new BitSet();
  anyDeferred = false;
}

/**
 * Which slots one viewer sees. Whatever may change the answer for a slot lists it as unsettled, so a tick's work is
 * in proportion to those and not to all that is in view.
 */
export class InterestSet {
  /** The answer as last settled. */
  readonly seen = new BitSet();
  // What `settle` found on this tick, as runs of the shared lists.
  enteredStart = 0;
  enteredEnd = 0;
  leftStart = 0;
  leftEnd = 0;
  ownSlot = NO_SLOT;
  exceptions: Exceptions | undefined;
  #unsettled = EMPTY;
  readonly #lists: InterestLists;
  readonly #rules: VisibilityRules;
  readonly #playerId: number;
  /** The team for which all rules were last applied, or null if they have not been. */
  #team: number | undefined | null = null;

  constructor(playerId: number, readonly range: ViewRange, rules: VisibilityRules, lists: InterestLists) {
    this.#lists = lists;
    this.#rules = rules;
    this.#playerId = playerId;
  }

  unsettle(slot: number): void {
    this.#unsettled = this.#lists.pool.push(this.#unsettled, slot);
  }

  /** Call it after each update of the rules that left any, or changed any. */
  applyRules(team: number | undefined): void {
    for (const slot of this.#rules.changed) this.unsettle(slot);
    if (team === this.#team) return;
    this.#team = team;
    const ruled = new IntList();
    this.#rules.ruled.appendTo(ruled);
    for (let i = 0; i < ruled.length; i++) this.unsettle(ruled.items[i]);
  }

  /** Drops what held for the last tick only. */
  beginTick(ownSlot: number): void {
    this.enteredStart =
      this.enteredEnd =
      this.leftStart =
      this.leftEnd =
        0;
    if (this.exceptions !== undefined) this.#endFilters(this.exceptions);
    if (ownSlot === this.ownSlot) return;
    if (this.ownSlot !== NO_SLOT) this.unsettle(this.ownSlot);
    if (ownSlot !== NO_SLOT) this.unsettle(ownSlot);
    this.ownSlot = ownSlot;
  }

  add(slot: number): void {
    this.#filter(slot, "added").withheld.delete(slot);
  }

  withhold(slot: number): void {
    this.#filter(slot, "withheld");
  }

  set(exception: "hidden" | "tooSmall", slot: number, holds: boolean): void {
    if ((this.exceptions?.[exception].has(slot) ?? false) === holds) return;
    (this.exceptions ??= new Exceptions())[exception][holds ? "add" : "delete"](slot);
    this.unsettle(slot);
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
    const { exceptions } = this;
    if (verdict === "never" || exceptions?.hidden.has(slot) || exceptions?.withheld.has(slot)) return false;
    if (verdict === "always" || exceptions?.added.has(slot)) return true;
    return verdict === "withParent" && this.wants(rules.families.parentOf(slot));
  }

  /** How many in range are not wanted, of those that are too small or of the rest. */
  countUnwanted(areTooSmall: boolean): number {
    return this.range.words.reduce((count, inRange, word) => {
      const tooSmall = this.exceptions?.tooSmall.word(word) ?? 0;
      return count + countBits(inRange & (areTooSmall ? tooSmall : ~tooSmall) & ~this.wantedWord(word));
    }, 0);
  }

  /**
   * Brings `seen` up to date, and lists the difference. Unless the game's filters have `vetted` this tick, nothing but
   * the viewer's own entity enters, and only what is forbidden leaves: a filter might have added the rest.
   */
  settle(vetted: boolean): void {
    if (vetted && this.exceptions?.anyDeferred) this.#unsettleDeferred(this.exceptions);
    if (this.#unsettled === EMPTY) return;
    const { seen } = this, { pool, entered, left } = this.#lists;
    this.enteredStart = entered.length;
    this.leftStart = left.length;
    while (this.#unsettled !== EMPTY) {
      const slot = pool.values[this.#unsettled] | 0;
      this.#unsettled = pool.pop(this.#unsettled);
      const wanted = this.wants(slot);
      if (wanted === seen.has(slot)) continue;
      if (!vetted && (wanted ? slot !== this.ownSlot : !this.#isForbidden(slot))) {
        this.#defer(slot);
        continue;
      }
      if (wanted) seen.add(slot);
      else seen.delete(slot);
      (wanted ? entered : left).push(slot);
      if (this.#rules.ruledCount > 0) this.#rules.families.childrenOf(slot)?.forEach(this.unsettle, this);
    }
    this.enteredEnd = entered.length;
    this.leftEnd = left.length;
  }

  /** For a viewer that is away, and so keeps no `seen` to bring up to date. */
  skipSettling(): void {
    this.#unsettled = this.#lists.pool.drain(this.#unsettled);
  }

  /** Undoes this tick's entering of a slot. It enters on the next tick that is vetted. */
  takeBack(slot: number): void {
    this.seen.delete(slot);
    this.#defer(slot);
  }

  isDeferred(slot: number): boolean {
    return this.exceptions?.deferred.has(slot) ?? false;
  }

  /** For a slot whose entity is gone: nothing said of it holds for the next. Returns whether it was seen. */
  forget(slot: number): boolean {
    this.range.forget(slot);
    if (this.exceptions !== undefined) {
      const { hidden, tooSmall, added, withheld } = this.exceptions;
      for (const slots of [hidden, tooSmall, added, withheld]) slots.delete(slot);
    }
    if (slot === this.ownSlot) this.ownSlot = NO_SLOT;
    const wasSeen = this.seen.has(slot);
    if (wasSeen) this.seen.delete(slot);
    return wasSeen;
  }

  /** Sees nothing, as a new viewer does, but keeps what the game hid. */
  clear(): void {
    this.beginTick(NO_SLOT);
    this.range.clear();
    this.exceptions?.tooSmall.clear();
    this.seen.clear();
    this.#team = null;
    this.skipSettling();
  }

  #isForbidden(slot: number): boolean {
    const { exceptions } = this, rules = this.#rules;
    if (exceptions?.hidden.has(slot) || exceptions?.withheld.has(slot)) return true;
    const verdict = rules.ruled.has(slot) && rules.verdict(slot, this.#playerId, this.#team ?? undefined);
    return verdict === "never" || (verdict === "withParent" && !this.seen.has(rules.families.parentOf(slot)));
  }

  #defer(slot: number): void {
    const exceptions = this.exceptions ??= new Exceptions();
    exceptions.deferred.add(slot);
    exceptions.anyDeferred = true;
  }

  #unsettleDeferred(exceptions: Exceptions): void {
    const slots = new IntList();
    exceptions.deferred.appendTo(slots);
    exceptions.deferred.clear();
    exceptions.anyDeferred = false;
    for (let i = 0; i < slots.length; i++) this.unsettle(slots.items[i]);
  }

  #filter(slot: number, how: "added" | "withheld"): Exceptions {
    const exceptions = this.exceptions ??= new Exceptions();
    if (!exceptions.added.has(slot) && !exceptions.withheld.has(slot)) {
      exceptions.filtered.push(slot);
      this.unsettle(slot);
    }
    exceptions[how].add(slot);
    return exceptions;
  }

  #endFilters({ added, withheld, filtered }: Exceptions): void {
    for (let i = 0; i < filtered.length; i++) {
      added.delete(filtered.items[i]);
      withheld.delete(filtered.items[i]);
      this.unsettle(filtered.items[i]);
    }
    filtered.length = 0;
  }

  #unruledWord(word: number): number {
    const own = this.ownSlot >> 5 === word ? 1 << this.ownSlot : 0;
    if (this.exceptions === undefined) return own | this.range.word(word);
    const { hidden, tooSmall, added, withheld } = this.exceptions;
    const shown = (this.range.word(word) & ~tooSmall.word(word)) | added.word(word);
    return own | (shown & ~hidden.word(word) & ~withheld.word(word));
  }
}
