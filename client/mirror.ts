import { BitSet, grown, IntList } from "../proto/arrays.ts";
import { BLOCK_AUDIENCES } from "../proto/packet.ts";
import type { ComponentType } from "../shared/ecs/component.ts";
import type { ComponentStore } from "../shared/ecs/component_store.ts";
import { Ecs } from "../shared/ecs/ecs.ts";
import { type Entity, slotOf } from "../shared/ecs/entity.ts";
import { NetworkId } from "../shared/ecs/network_id.ts";
import type { AnyGame } from "../shared/game.ts";
import type { EntityLeaveReason } from "./client.ts";
import { Listeners } from "./listeners.ts";
import type { Feed } from "./packet_decoder.ts";

const OWNER_FEED = BLOCK_AUDIENCES.indexOf("owner");

/** One replicated component in the view, and the news of it that this tick has yet to tell. */
class Mirrored {
  readonly onChange = new Listeners<[Entity, unknown]>();
  readonly onRemove = new Listeners<[Entity]>();
  readonly changed = new BitSet();
  readonly removed: Entity[] = [];

  constructor(readonly store: ComponentStore) {}
}

/** The world that a client sees. It copies decoded chains into an ECS, and tells the game what changed. */
export class Mirror {
  readonly world: Ecs;
  readonly onEnter = new Listeners<[Entity]>();
  readonly onLeave = new Listeners<[Entity, EntityLeaveReason]>();
  /** By NetworkId. */
  readonly entities = new Map<number, Entity>();
  /** Entities that are in the view, but whose `onEnter` is still to come. */
  readonly entering = new Set<Entity>();
  readonly #feeds: readonly Feed[];
  readonly #components: readonly Mirrored[];
  /** For each feed: the slot of each chain's entity. */
  readonly #slots: Int32Array<ArrayBuffer>[];
  readonly #owned = new BitSet();
  readonly #changedSlots = new IntList();

  constructor(game: AnyGame, worldName: string, feeds: readonly Feed[]) {
    this.world = new Ecs({ name: worldName, tickRate: game.tickRate, seed: 0, systems: [], onError: () => {} });
    this.#feeds = feeds;
    this.#components = game.components.map((component) => new Mirrored(this.world.storage.storeOf(component)));
    this.#slots = feeds.map(() => new Int32Array(0));
    this.world.storage.sealed = true;
  }

  listenersOf(component: ComponentType): Pick<Mirrored, "onChange" | "onRemove"> {
    const store = this.world.storage.storeOf(component);
    return this.#components.find((mirrored) => mirrored.store === store) ?? new Mirrored(store);
  }

  owns(entity: Entity): boolean {
    return this.world.isAlive(entity) && this.#owned.has(slotOf(entity));
  }

  /**
   * Applies the packet that the feeds have just read. Entities that a full sync lists again keep their handles.
   * It calls back for those that leave; `announce` tells the rest.
   */
  apply(tick: number, fullSync: boolean): void {
    const { known, dropped } = this.#feeds[0];
    for (const networkId of fullSync ? this.entities.keys() : dropped.keys()) {
      // An entity that was dropped and is known again has only moved to another chain.
      if (known.positionOf(networkId) < 0) this.#remove(networkId, dropped.get(networkId) ? "died" : "left");
    }
    this.world.tick = tick;
    for (const networkId of this.#restructured()) this.#rebuild(networkId);
    this.#feeds.forEach((feed, index) => this.#copyChanges(feed, this.#slots[index]));
  }

  /** Calls back for what the last `apply` added and changed. */
  announce(): void {
    for (const entity of this.entering) {
      this.entering.delete(entity);
      this.onEnter.emit(entity);
    }
    for (const { store, changed, removed, onChange, onRemove } of this.#components) {
      if (removed.length > 0) { for (const entity of removed.splice(0)) onRemove.emit(entity); }
      const slots = this.#changedSlots;
      slots.length = 0;
      changed.appendTo(slots);
      changed.clear();
      for (let i = 0; i < slots.length; i++) {
        onChange.emit(this.world.storage.entities.at(slots.items[i]), store.accessor(slots.items[i]));
      }
    }
  }

  removeAllBut(ownId: number): void {
    for (const networkId of this.entities.keys()) if (networkId !== ownId) this.#remove(networkId, "left");
  }

  #remove(networkId: number, reason: EntityLeaveReason): void {
    const entity = this.entities.get(networkId)!;
    this.onLeave.emit(entity, reason);
    this.entities.delete(networkId);
    this.world.despawn(entity);
  }

  /** The entities whose chains, or whose sets of components, are new. */
  #restructured(): Set<number> {
    const networkIds = new Set<number>();
    for (const { known, decoder, dropped } of this.#feeds) {
      for (const { items, length } of [known.joins, decoder.reshaped]) {
        for (let i = 0; i < length; i++) networkIds.add(decoder.table.networkIds[items[i]]);
      }
      for (const networkId of dropped.keys()) networkIds.add(networkId);
    }
    return networkIds;
  }

  /** Makes an entity hold just what its chains do. */
  #rebuild(networkId: number): void {
    const chains = this.#feeds.map(({ known }) => known.chainOf(networkId));
    const isNew = !this.entities.has(networkId);
    const slot = chains[0] < 0 ? -1 : slotOf(this.entities.get(networkId) ?? this.#create(networkId));
    /** For each component that it now has: its values before, if it had it. */
    const before = new Map<Mirrored, unknown[] | undefined>();
    chains.forEach((chain, feedIndex) => {
      if (chain < 0) return;
      (this.#slots[feedIndex] = grown(this.#slots[feedIndex], chain + 1))[chain] = slot;
      if (slot < 0) return;
      const { decoder, sections } = this.#feeds[feedIndex];
      const { present } = decoder.table;
      for (let index = present.next(chain, 0); index >= 0; index = present.next(chain, index + 1)) {
        const mirrored = this.#components[sections[index].component];
        const { store } = mirrored;
        if (!before.has(mirrored)) {
          before.set(mirrored, store.members.has(slot) ? store.columns.rowAt(slot) : undefined);
          // Fields that this client is no longer sent go back to their defaults.
          store.put(slot, store.layout.defaults);
        }
        decoder.copyOut(chain, index, store.columns, slot);
      }
    });
    if (slot < 0) return;
    if (chains[OWNER_FEED] >= 0) this.#owned.add(slot);
    else this.#owned.delete(slot);
    if (!isNew) this.#noteDifferences(slot, before);
  }

  #noteDifferences(slot: number, before: ReadonlyMap<Mirrored, unknown[] | undefined>): void {
    for (const mirrored of this.#components) {
      const { store, changed, removed } = mirrored;
      if (before.has(mirrored)) {
        const now = store.columns.rowAt(slot);
        if (!before.get(mirrored)?.every((cell, index) => Object.is(cell, now[index]))) changed.add(slot);
      } else if (store.delete(slot)) removed.push(this.world.storage.entities.at(slot));
    }
  }

  #create(networkId: number): Entity {
    const { storage } = this.world;
    const entity = storage.create();
    storage.storeOf(NetworkId).put(slotOf(entity), { id: networkId });
    this.entities.set(networkId, entity);
    this.entering.add(entity);
    return entity;
  }

  /** The hot path: values that changed in place. */
  #copyChanges({ decoder, sections }: Feed, slots: Int32Array): void {
    const { items, length } = decoder.changed;
    for (let i = 0; i < length; i += 2) {
      const chain = items[i], index = items[i + 1], slot = slots[chain];
      const { store, changed, onChange } = this.#components[sections[index].component];
      if (slot < 0 || !decoder.table.present.has(chain, index) || !store.members.has(slot)) continue;
      decoder.copyOut(chain, index, store.columns, slot);
      if (onChange.any) changed.add(slot);
    }
  }
}
