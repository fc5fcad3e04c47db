import { BitSet, grown } from "../../proto/arrays.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import { type ComponentType, engineComponent } from "../../shared/ecs/component.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";
import { Ecs } from "../../shared/ecs/ecs.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import { NetworkId } from "../../shared/ecs/network_id.ts";
import type { AnyGame } from "../../shared/game.ts";
import type { EntityLeaveReason } from "../client.ts";
import { Handles } from "../handles.ts";
import type { Feed } from "./packet_decoder.ts";
import { References } from "./references.ts";

/** Marks what the player owns, in each of a client's worlds. */
export const Owned: ComponentType = engineComponent("Owned", {});

const NO_REFERENCES: EntityMap = () => null;

/** A world with no systems, and a store for each of the game's components in order, then the client's own two. */
export function createReplica(game: AnyGame, name: string): [Ecs, ComponentStore[]] {
  const world = new Ecs({ name, tickRate: game.tickRate, seed: 0, systems: [], onError: () => {} });
  const stores = [...game.components, NetworkId, Owned].map((type) => world.storage.storeOf(type));
  world.storage.sealed = true;
  return [world, stores];
}

/** The confirmed state: the decoded chains of the latest tick, copied into an ECS. */
export class Mirror {
  readonly world: Ecs;
  readonly stores: readonly ComponentStore[];
  readonly handles = new Handles();
  /** By NetworkId. */
  readonly entities = new Map<number, Entity>();
  /** The slots whose values are exact. */
  readonly exact = new BitSet();
  /** Who came and went in the last change. */
  entered: Entity[] = [];
  left = new Map<Entity, EntityLeaveReason>();
  /** Gives an owned entity that enters the handle of the prediction that it confirms, if there is one. */
  matchSpawn: (components: ReadonlySet<ComponentType>) => Entity | undefined = () => undefined;

  /** For the load test: it follows who is in view, and leaves their values in the chains. */
  undrawn = false;

  readonly #feeds: readonly Feed[];
  /** For each feed: the slot of each chain's entity. */
  readonly #slots: Int32Array<ArrayBuffer>[];
  readonly #references = new References();
  /** The NetworkIds of entities that must be copied from their chains anew. */
  readonly #stale = new Set<number>();

  constructor(game: AnyGame, worldName: string, feeds: readonly Feed[]) {
    [this.world, this.stores] = createReplica(game, worldName);
    this.#feeds = feeds;
    this.#slots = feeds.map(() => new Int32Array(0));
  }

  readonly fromNetworkId: EntityMap = (networkId) => this.entities.get(networkId) ?? null;

  /** Applies the packet that the feeds have just read. Entities that a full sync lists again keep their handles. */
  apply(tick: number, fullSync: boolean): void {
    const { known, decoder, dropped } = this.#feeds[0];
    this.#beginChange();
    for (const networkId of fullSync ? this.entities.keys() : dropped.keys()) {
      // An entity that was dropped and is known again has only moved to another chain.
      if (known.positionOf(networkId) < 0) this.#remove(networkId, dropped.get(networkId) ? "died" : "left");
    }
    this.world.tick = tick;
    // All that enter get their handles first, because they may refer to each other.
    for (let i = 0; i < known.joins.length; i++) {
      const networkId = decoder.table.networkIds[known.joins.items[i]];
      if (!this.entities.has(networkId)) this.#create(networkId);
    }
    if (this.undrawn) return;
    for (const feed of this.#feeds) this.#findRestructured(feed);
    this.#feeds.forEach((feed, index) => this.#copyChanges(feed, this.#slots[index]));
    for (const networkId of this.#stale) this.#rebuild(networkId);
    if (this.#stale.size > 0) this.#stale.clear();
  }

  removeAllBut(ownId: number): void {
    this.#beginChange();
    for (const networkId of this.entities.keys()) if (networkId !== ownId) this.#remove(networkId, "left");
  }

  #beginChange(): void {
    this.handles.sweep();
    this.entered = [];
    this.left = new Map();
  }

  #create(networkId: number): void {
    const { storage } = this.world;
    const entity = storage.create(this.#predictedHandle(networkId) ?? this.handles.allocate());
    storage.storeOf(NetworkId).put(slotOf(entity), { id: networkId });
    this.entities.set(networkId, entity);
    this.entered.push(entity);
    for (const holder of this.#references.holdersOf(networkId)) this.#stale.add(holder);
  }

  #predictedHandle(networkId: number): Entity | undefined {
    if (!this.#feeds.some((feed) => feed.marksOwned && feed.known.positionOf(networkId) >= 0)) return undefined;
    const components = new Set<ComponentType>();
    for (const feed of this.#feeds) {
      feed.eachSection(feed.known.chainOf(networkId), (_, index) => components.add(this.stores[index].component));
    }
    return this.matchSpawn(components);
  }

  #remove(networkId: number, reason: EntityLeaveReason): void {
    const entity = this.entities.get(networkId)!;
    this.left.set(entity, reason);
    this.entities.delete(networkId);
    this.exact.delete(slotOf(entity));
    this.world.despawn(entity);
    this.handles.retire(entity);
    this.#references.forgetHolder(networkId);
    for (const holder of this.#references.holdersOf(networkId)) this.#stale.add(holder);
  }

  /** Lists the entities whose chains, or whose sets of components, are new. */
  #findRestructured({ known, decoder, dropped }: Feed): void {
    for (const { items, length } of [known.joins, decoder.reshaped]) {
      for (let i = 0; i < length; i++) this.#stale.add(decoder.table.networkIds[items[i]]);
    }
    for (const networkId of dropped.keys()) this.#stale.add(networkId);
  }

  /** The hot path: values that changed in place. What needs more than a copy is left for `#rebuild`. */
  #copyChanges({ decoder, sections }: Feed, slots: Int32Array): void {
    const { items, length } = decoder.changed;
    for (let i = 0; i < length; i += 2) {
      const chain = items[i], index = items[i + 1], slot = slots[chain];
      const { component, section } = sections[index];
      const store = this.stores[component];
      if (slot < 0 || !decoder.table.present.has(chain, index) || !store.members.has(slot)) continue;
      if (section.refersToEntities || this.exact.has(slot)) this.#stale.add(decoder.table.networkIds[chain]);
      else {
        decoder.copyOut(chain, index, store.columns, slot, NO_REFERENCES);
        store.markWritten(slot);
      }
    }
  }

  /** Makes an entity hold just what its chains do. Exact feeds come last, and so overwrite the rounded values. */
  #rebuild(networkId: number): void {
    const entity = this.entities.get(networkId);
    const slot = entity === undefined ? -1 : slotOf(entity);
    const held = new Set([this.world.storage.storeOf(NetworkId)]);
    const hold = (store: ComponentStore): void => {
      // Fields that this client is no longer sent go back to their defaults.
      if (!held.has(store)) store.put(slot, store.layout.defaults);
      held.add(store);
    };
    const resolve: EntityMap = (target) => {
      this.#references.add(networkId, target);
      return this.fromNetworkId(target);
    };
    this.#references.forgetHolder(networkId);
    if (slot >= 0) this.exact.delete(slot);
    this.#feeds.forEach((feed, feedIndex) => {
      const chain = feed.known.chainOf(networkId);
      if (chain < 0) return;
      (this.#slots[feedIndex] = grown(this.#slots[feedIndex], chain + 1))[chain] = slot;
      if (slot < 0) return;
      if (feed.marksOwned) hold(this.world.storage.storeOf(Owned));
      if (feed.exact) this.exact.add(slot);
      feed.eachSection(chain, (section, component) => {
        hold(this.stores[component]);
        feed.decoder.copyOut(chain, section, this.stores[component].columns, slot, resolve);
      });
    });
    if (slot >= 0) { for (const store of this.stores) if (!held.has(store)) store.delete(slot); }
  }
}
