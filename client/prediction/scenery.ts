import { BitSet, grown, IntList, membersOf } from "../../base/arrays.ts";
import type { ComponentStore, Watcher } from "../../shared/ecs/component_store.ts";
import { slotOf } from "../../shared/ecs/entity.ts";
import type { Storage } from "../../shared/ecs/storage.ts";
import type { TickRecord } from "../confirmed/tick_record.ts";

/** A store of the predicted world, and the confirmed one of the same component if that replicates. */
interface StorePair {
  readonly store: ComponentStore;
  readonly watcher: Watcher;
  readonly source: ComponentStore | undefined;
}

/**
 * Keeps the entities that are not predicted in the predicted world, as last confirmed, for systems to bump into. What
 * a system does to one is never shown. It lasts until the sim has spoken of that tick, so a coin is picked up once.
 */
export class Scenery {
  readonly #storage: Storage;
  readonly #confirmed: Storage;
  readonly #predicted: BitSet;
  readonly #pairs: StorePair[] = [];
  readonly #touched = new BitSet();
  /** For each of those: the first tick on which it was. */
  #touchedOn = new Float64Array(0);
  readonly #slots = new IntList();

  /** `predicted` are the slots that are not its business. */
  constructor(storage: Storage, confirmed: Storage, predicted: BitSet) {
    this.#storage = storage;
    this.#confirmed = confirmed;
    this.#predicted = predicted;
  }

  /** Runs a tick of the predicted world, and notes what that touched. */
  watch(tick: number, step: () => void): void {
    this.#drainWrites();
    step();
    const { items, length } = this.#drainWrites();
    for (let i = 0; i < length; i++) {
      if (this.#touched.has(items[i]) || this.#predicted.has(items[i])) continue;
      this.#touched.add(items[i]);
      (this.#touchedOn = grown(this.#touchedOn, items[i] + 1))[items[i]] = tick;
    }
  }

  /** Follows the confirmed state, which `record` has just changed. `stores` are the predicted ones, in its order. */
  confirm(record: TickRecord, stores: readonly ComponentStore[]): void {
    const { alive } = this.#storage.entities;
    for (const entity of [...record.left.keys(), ...record.entered]) this.refresh(slotOf(entity));
    record.changes.forEach((changes, index) => {
      const source = this.#confirmed.storeOf(stores[index].component);
      for (let row = 0; changes !== undefined && row < changes.slots.length; row++) {
        const slot = changes.slots.items[row];
        if (alive.has(slot) && !this.#predicted.has(slot)) stores[index].copyFrom(source, slot);
      }
    });
    this.undoTouches(-Infinity, record.tick);
  }

  /** Refreshes what was first touched on these ticks, or between them. */
  undoTouches(firstTick: number, lastTick: number): void {
    for (const slot of membersOf(this.#touched)) {
      if (this.#touchedOn[slot] >= firstTick && this.#touchedOn[slot] <= lastTick) this.refresh(slot);
    }
  }

  refreshAll(): void {
    for (const slot of membersOf(this.#confirmed.entities.alive)) this.refresh(slot);
  }

  clear(): void {
    for (const slot of membersOf(this.#storage.entities.alive)) this.#storage.destroy(slot);
    this.#touched.clear();
  }

  /** Makes a slot hold what the confirmed state does. */
  refresh(slot: number): void {
    this.#touched.delete(slot);
    if (this.#predicted.has(slot)) return;
    const [ours, theirs] = [this.#storage.entities, this.#confirmed.entities];
    if (!theirs.alive.has(slot)) return ours.alive.has(slot) ? this.#storage.destroy(slot) : undefined;
    if (!ours.alive.has(slot)) this.#storage.create(theirs.at(slot));
    const pairs = this.#allPairs();
    for (let i = 0; i < pairs.length; i++) {
      const { store, source } = pairs[i];
      if (source) store.copyFrom(source, slot);
      else store.delete(slot);
    }
  }

  /** A system may use a component for the first time on any tick. */
  #allPairs(): readonly StorePair[] {
    if (this.#pairs.length === this.#storage.stores.size) return this.#pairs;
    for (const store of [...this.#storage.stores.values()].slice(this.#pairs.length)) {
      this.#pairs.push({ store, watcher: store.watch(), source: this.#confirmed.stores.get(store.component) });
    }
    return this.#pairs;
  }

  #drainWrites(): IntList {
    this.#slots.length = 0;
    for (const { watcher } of this.#allPairs()) watcher.drainInto(this.#slots);
    return this.#slots;
  }
}
