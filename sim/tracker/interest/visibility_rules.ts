import { BitSet, grown, IntList } from "../../../base/arrays.ts";
import type { FaultReporter } from "../../../proto/fields/fault.ts";
import { Owner } from "../../../shared/components/owner.ts";
import { Parent } from "../../../shared/components/parent.ts";
import { AlwaysVisible, OwnerOnly, Team, TeamOnly, VisibleToTeam } from "../../../shared/components/visibility.ts";
import type { ComponentStore, Watcher } from "../../../shared/ecs/component_store.ts";
import { type Entity, slotOf } from "../../../shared/ecs/entity.ts";
import type { Storage } from "../../../shared/ecs/storage.ts";
import { Families, MAX_DEPTH } from "./families.ts";

/** What decides whether a viewer sees an entity. */
export type Verdict = "never" | "always" | "inRange" | "withParent" | "onlyIfAdded";

// A slot's rules, as bits. The first four are those of `TAGS`.
const TAGS = [AlwaysVisible, OwnerOnly, TeamOnly, VisibleToTeam];
const ALWAYS = 1, OWNER_ONLY = 2, TEAM_ONLY = 4, TO_TEAM = 8, CHILD = 16;
/** A child whose parent does not replicate, or is too far down. */
const STRANDED = 32;

const NONE = -1;

/**
 * The components that overrule the radius, as they stood at the last `update`. A viewer looks again at a slot only
 * when told to, so it must not read them live.
 */
export class VisibilityRules {
  /** The slots that have any rule. */
  readonly ruled = new BitSet();
  ruledCount = 0;
  /** Slots whose rules changed in the last `update`. */
  readonly changed = new Set<number>();
  readonly families = new Families();

  #rules = new Int32Array(0);
  /** NaN for none, which equals no viewer's. */
  #owners = new Float64Array(0);
  #teams = new Float64Array(0);
  readonly #storage: Storage;
  readonly #report: FaultReporter;
  readonly #tagStores: readonly ComponentStore[];
  readonly #watchers: readonly Watcher[];
  readonly #pending = new IntList();
  #lateNetworkIds = 0;

  constructor(storage: Storage, report: FaultReporter) {
    this.#storage = storage;
    this.#report = report;
    this.#tagStores = TAGS.map((tag) => storage.storeOf(tag));
    this.#watchers = [...TAGS, Parent, Owner, Team].map((component) => storage.storeOf(component).watch());
  }

  /** For a slot in `ruled`. */
  verdict(slot: number, playerId: number, team: number | undefined): Verdict {
    const rules = this.#rules[slot];
    const teammate = this.#teams[slot] === team;
    if ((rules & OWNER_ONLY && this.#owners[slot] !== playerId) || (rules & TEAM_ONLY && !teammate)) return "never";
    if (rules & CHILD) return rules & STRANDED ? "onlyIfAdded" : "withParent";
    return rules & (ALWAYS | OWNER_ONLY | TEAM_ONLY) || (rules & TO_TEAM && teammate) ? "always" : "inRange";
  }

  /** The id in the entity's `Team` as it is now. */
  teamOf(entity: Entity | undefined): number | undefined {
    if (entity === undefined || !this.#storage.entities.isAlive(entity)) return undefined;
    return numberAt(this.#storage.storeOf(Team), slotOf(entity));
  }

  /** For a slot whose entity is gone, or no longer replicates. */
  forget(slot: number): void {
    if (this.ruledCount === 0) return;
    for (const child of [...this.families.childrenOf(slot) ?? []]) {
      this.families.link(child, NONE);
      this.#rules[child] |= STRANDED;
      this.#pending.push(child);
    }
    this.families.link(slot, NONE);
    if (this.ruled.has(slot)) this.#setRules(slot, 0);
  }

  /** Catches up with the world, whose spawns and deaths the tracker must have noticed. */
  update(): void {
    const { changed, families } = this;
    const pending = this.#pending;
    if (changed.size > 0) changed.clear();
    for (const watcher of this.#watchers) watcher.drainInto(pending);
    if (this.#lateNetworkIds !== this.#storage.lateNetworkIds) {
      // An entity has begun to replicate with none of these written: it may have rules, or children.
      this.#lateNetworkIds = this.#storage.lateNetworkIds;
      for (const store of [...this.#tagStores, this.#storage.storeOf(Parent)]) store.members.appendTo(pending);
    }
    for (let i = 0; i < pending.length; i++) this.#read(pending.items[i]);
    pending.length = 0;

    // A move changes the depth of all below it. The loop also visits what it adds.
    for (const slot of changed) {
      families.childrenOf(slot)?.forEach((child) => changed.add(child));
      if (!this.ruled.has(slot) || !(this.#rules[slot] & CHILD)) continue;
      const tooDeep = families.isTooDeep(slot);
      if (tooDeep) {
        this.#report(
          "Parent.entity",
          this.#storage.entities.at(families.parentOf(slot)),
          new RangeError(`parents form a cycle, or are over ${MAX_DEPTH} deep`),
        );
      }
      this.#rules[slot] = this.#rules[slot] & ~STRANDED | (tooDeep || families.parentOf(slot) === NONE ? STRANDED : 0);
    }
  }

  #read(slot: number): void {
    const storage = this.#storage;
    const parentStore = storage.storeOf(Parent);
    const parent = parentStore.members.has(slot) ? parentStore.columns.objects[0][slot] as Entity | null : null;
    let rules = parent === null ? 0 : CHILD;
    for (let i = 0; i < TAGS.length; i++) if (this.#tagStores[i].members.has(slot)) rules |= 1 << i;
    if (rules === 0 ? !this.ruled.has(slot) : storage.toNetworkId(storage.entities.at(slot)) === null) return;

    this.#setRules(slot, rules);
    (this.#owners = grown(this.#owners, slot + 1))[slot] = numberAt(storage.storeOf(Owner), slot) ?? NaN;
    (this.#teams = grown(this.#teams, slot + 1))[slot] = numberAt(storage.storeOf(Team), slot) ?? NaN;
    this.families.link(slot, parent !== null && storage.toNetworkId(parent) !== null ? slotOf(parent) : NONE);
    this.changed.add(slot);
  }

  #setRules(slot: number, rules: number): void {
    this.ruledCount += Number(rules !== 0) - Number(this.ruled.has(slot));
    (this.#rules = grown(this.#rules, slot + 1))[slot] = rules;
    if (rules === 0) this.ruled.delete(slot);
    else this.ruled.add(slot);
  }
}

function numberAt({ members, columns }: ComponentStore, slot: number): number | undefined {
  return members.has(slot) ? columns.numbers[0][slot] : undefined;
}
