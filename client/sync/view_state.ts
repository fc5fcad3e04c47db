import type { Values } from "../../proto/fields/value_codec.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";
import { slotOf } from "../../shared/ecs/entity.ts";
import { mergePlainFields } from "../../shared/sync/plain_values.ts";
import type { EntityState, StateTarget, ViewState } from "../../shared/sync/strategy.ts";
import { type Mirror, Owned } from "../confirmed/mirror.ts";
import type { Receiver } from "../confirmed/receiver.ts";
import { resolveReferences } from "./references.ts";

/** Brings a client up to date with a `ViewState`. It will do as a strategy's `handleStateUpdate`. */
export function applyViewState(state: ViewState, target: StateTarget): void {
  const receiver = target as Receiver;
  ((receiver.kept ??= new ViewStateCopier(receiver.mirror)) as ViewStateCopier).apply(state, receiver.news.isSyncing);
  for (const networkId of state.snapped) receiver.news.snapped.push(networkId);
}

class ViewStateCopier {
  readonly #mirror: Mirror;
  /** The game's, by name. */
  readonly #stores: ReadonlyMap<string, ComponentStore>;
  /** By NetworkId, with references as NetworkIds too, so that they can be resolved again. */
  readonly #held = new Map<number, Map<ComponentStore, Values>>();

  #hasLeftovers = false;

  constructor(mirror: Mirror) {
    this.#mirror = mirror;
    this.#stores = new Map(mirror.stores.slice(0, -2).map((store) => [store.component.name, store]));
  }

  apply({ full, own, entities, left, died }: ViewState, isSyncing: boolean): void {
    const mirror = this.#mirror;
    if (full) this.#held.clear();
    // What a full sync has not listed stands still until it ends, so that nothing flickers, and then leaves.
    if ((this.#hasLeftovers ||= full) && !isSyncing) {
      const listed = new Set(entities.map(({ id }) => id));
      mirror.keep((networkId) => listed.has(networkId) || this.#held.has(networkId));
      this.#hasLeftovers = false;
    }
    for (const [ids, reason] of [[left, "left"], [died, "died"]] as const) {
      for (const id of ids) if (this.#held.delete(id)) mirror.remove(id, reason);
    }
    for (const entity of entities) this.#take(entity);
    for (const id of mirror.stale) this.#copy(id);
    mirror.stale.clear();
    mirror.ownId = own;
  }

  #take({ id, whole, owned, components }: EntityState): void {
    const mirror = this.#mirror;
    if (whole) this.#held.set(id, new Map(owned ? [[mirror.world.storage.storeOf(Owned), {}]] : []));
    const held = this.#held.get(id);
    if (held === undefined || !Number.isSafeInteger(id)) throw new RangeError(`entity ${id} is not in view`);
    for (const [name, fields] of Object.entries(components)) {
      const store = this.#stores.get(name);
      if (store === undefined) throw new RangeError(`the game has no component ${name}`);
      if (fields === null) held.delete(store);
      else held.set(store, mergePlainFields(store.layout, held.get(store) ?? store.layout.defaults, fields));
    }
    if (!mirror.entities.has(id)) mirror.create(id);
    mirror.stale.add(id);
  }

  #copy(id: number): void {
    const { entities, world } = this.#mirror;
    const [entity, held] = [entities.get(id), this.#held.get(id)];
    if (entity === undefined || held === undefined) return;
    const resolve = this.#mirror.resolverFor(id);
    for (const store of [...this.#stores.values(), world.storage.storeOf(Owned)]) {
      const values = held.get(store);
      if (values === undefined) store.delete(slotOf(entity));
      else {
        store.put(slotOf(entity), values);
        resolveReferences(store, slotOf(entity), resolve);
      }
    }
  }
}
