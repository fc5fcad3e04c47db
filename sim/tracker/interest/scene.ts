import { BitSet, grown, IntList } from "../../../base/arrays.ts";
import type { Entity } from "../../../proto/fields/entity.ts";
import type { FaultReporter } from "../../../proto/fields/fault.ts";
import { Owner } from "../../../shared/components/owner.ts";
import type { ComponentStore, Watcher } from "../../../shared/ecs/component_store.ts";
import { slotOf } from "../../../shared/ecs/entity.ts";
import { NetworkId } from "../../../shared/ecs/network_id.ts";
import type { Storage } from "../../../shared/ecs/storage.ts";
import type { AnyGame } from "../../../shared/game.ts";
import type { PositionColumns } from "../../../shared/position_field.ts";
import { Details } from "./details.ts";
import { InterestLists, NO_SLOT } from "./interest_set.ts";
import { Positions } from "./positions.ts";
import { VisibilityRules } from "./visibility_rules.ts";

/** Is told of an entity that has died, while its slot still names it. Unless it was `singledOut`, only viewers in range know of it. */
type DeathListener = (slot: number, singledOut: boolean) => void;

/** What the tracker knows of a world's replicated entities, by slot. It is the same for all viewers. */
export class Scene {
  /** The entity that the tracker knows in each slot, or 0. It lags the world until `noticeSpawnsAndDeaths`. */
  networkIds: Float64Array<ArrayBuffer> = new Float64Array(0);
  /** Likewise, their handles. */
  entities: Float64Array<ArrayBuffer> = new Float64Array(0);
  readonly positions: Positions;
  readonly rules: VisibilityRules;
  readonly details: Details;
  readonly lists = new InterestLists();
  readonly storage: Storage;
  readonly #idStore: ComponentStore;
  readonly #idWatcher: Watcher;
  readonly #ownerStore: ComponentStore;
  readonly #onDeath: DeathListener;
  readonly #changed = new IntList();
  /** Slots that some viewer has been told something of. */
  readonly #singledOut = new BitSet();

  constructor(
    game: AnyGame,
    position: PositionColumns,
    storage: Storage,
    report: FaultReporter,
    onDeath: DeathListener,
  ) {
    this.storage = storage;
    this.#onDeath = onDeath;
    this.#idStore = storage.storeOf(NetworkId);
    this.#idWatcher = this.#idStore.watch();
    this.#ownerStore = storage.storeOf(Owner);
    this.positions = new Positions(storage.storeOf(position.component), position, report);
    this.rules = new VisibilityRules(storage, report);
    this.details = new Details(game, storage);
  }

  /** The slot of an entity that replicates, or `NO_SLOT`. What the tracker holds for that slot is of this entity. */
  slotOf(entity: Entity | undefined): number {
    this.noticeSpawnsAndDeaths();
    const replicates = entity !== undefined && this.isAlive(entity) && this.#idStore.members.has(slotOf(entity));
    return replicates ? slotOf(entity) : NO_SLOT;
  }

  /** `slotOf`, for a viewer that is about to keep something by that slot, and must be told when its entity dies. */
  singleOut(entity: Entity | undefined): number {
    const slot = this.slotOf(entity);
    if (slot !== NO_SLOT) this.#singledOut.add(slot);
    return slot;
  }

  isAlive(entity: Entity): boolean {
    return this.storage.entities.isAlive(entity);
  }

  entityAt(slot: number): Entity {
    return this.storage.entities.at(slot);
  }

  /** The player who owns the entity in `slot`, or 0. */
  ownerAt(slot: number): number {
    return this.#ownerStore.members.has(slot) ? this.#ownerStore.columns.numbers[0][slot] : 0;
  }

  /** Catches up with the world. A game may spawn and despawn anywhere, so this precedes whatever trusts a slot. */
  noticeSpawnsAndDeaths(): void {
    if (this.#idWatcher.isEmpty) return;
    const changed = this.#changed;
    changed.length = 0;
    this.#idWatcher.drainInto(changed);
    for (let i = 0; i < changed.length; i++) {
      const slot = changed.items[i];
      this.networkIds = grown(this.networkIds, slot + 1);
      if (this.networkIds[slot] !== 0) this.#forget(slot);
      if (!this.#idStore.members.has(slot)) continue;
      this.networkIds[slot] = this.#idStore.columns.numbers[0][slot];
      (this.entities = grown(this.entities, slot + 1))[slot] = this.entityAt(slot);
      this.positions.noteSpawn(slot);
    }
  }

  #forget(slot: number): void {
    this.#onDeath(slot, this.#singledOut.has(slot));
    this.#singledOut.delete(slot);
    this.positions.index.forget(slot);
    this.rules.forget(slot);
    this.networkIds[slot] = 0;
  }
}
