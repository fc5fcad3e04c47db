import { BitSet, grown } from "../proto/arrays.ts";
import type { EntityMap } from "../proto/fields/entity.ts";
import { sameValue } from "../proto/fields/values.ts";
import { AUDIENCES } from "../proto/packet.ts";
import type { ComponentType } from "../shared/ecs/component.ts";
import { Ecs } from "../shared/ecs/ecs.ts";
import { type Entity, slotOf } from "../shared/ecs/entity.ts";
import { NetworkId } from "../shared/ecs/network_id.ts";
import type { AnyGame } from "../shared/game.ts";
import type { EntityLeaveReason } from "./client.ts";
import { Listeners } from "./listeners.ts";
import { MirroredComponent } from "./mirrored_component.ts";
import type { Feed } from "./packet_decoder.ts";
import { References } from "./references.ts";

const OWNER_FEED = AUDIENCES.indexOf("owner");

const NO_REFERENCES: EntityMap = () => null;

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
  readonly #components: readonly MirroredComponent[];
  /** For each feed: the slot of each chain's entity. */
  readonly #slots: Int32Array<ArrayBuffer>[];
  readonly #owned = new BitSet();
  readonly #references = new References();
  /** The NetworkIds of entities that must be copied from their chains anew. */
  readonly #stale = new Set<number>();

  constructor(game: AnyGame, worldName: string, feeds: readonly Feed[]) {
    this.world = new Ecs({ name: worldName, tickRate: game.tickRate, seed: 0, systems: [], onError: () => {} });
    this.#feeds = feeds;
    this.#components = game.components.map((component) => new MirroredComponent(this.world.storage.storeOf(component)));
    this.#slots = feeds.map(() => new Int32Array(0));
    this.world.storage.sealed = true;
  }

  readonly fromNetworkId: EntityMap = (networkId) => this.entities.get(networkId) ?? null;

  listenersOf(component: ComponentType): Pick<MirroredComponent, "onChange" | "onRemove" | "oneShotsOf"> {
    const store = this.world.storage.storeOf(component);
    return this.#components.find((mirrored) => mirrored.store === store) ?? new MirroredComponent(store);
  }

  owns(entity: Entity): boolean {
    return this.world.isAlive(entity) && this.#owned.has(slotOf(entity));
  }

  /**
   * Applies the packet that the feeds have just read. Entities that a full sync lists again keep their handles.
   * It calls back for those that leave; `announce` tells the rest.
   */
  apply(tick: number, fullSync: boolean): void {
    const { known, decoder, dropped } = this.#feeds[0];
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
    for (const feed of this.#feeds) this.#findStale(feed);
    for (const networkId of this.#stale) this.#rebuild(networkId);
    if (this.#stale.size > 0) this.#stale.clear();
    this.#feeds.forEach((feed, index) => this.#copyChanges(feed, this.#slots[index]));
  }

  /** Calls back for what the last `apply` added and changed. */
  announce(): void {
    for (const entity of this.entering) {
      this.entering.delete(entity);
      this.onEnter.emit(entity);
    }
    for (const mirrored of this.#components) mirrored.announce(this.world.storage.entities);
  }

  removeAllBut(ownId: number): void {
    for (const networkId of this.entities.keys()) if (networkId !== ownId) this.#remove(networkId, "left");
    // The chains may be in any state by now, so what is left is resolved from the view itself.
    const own = this.entities.get(ownId);
    if (own !== undefined) { for (const mirrored of this.#components) mirrored.forgetOtherEntities(own); }
  }

  #remove(networkId: number, reason: EntityLeaveReason): void {
    const entity = this.entities.get(networkId)!;
    this.onLeave.emit(entity, reason);
    this.entities.delete(networkId);
    this.world.despawn(entity);
    this.#references.forgetHolder(networkId);
    for (const holder of this.#references.holdersOf(networkId)) this.#stale.add(holder);
  }

  /** Lists the entities whose chains, sets of components or references are new. */
  #findStale({ known, decoder, sections, dropped, refersToEntities }: Feed): void {
    const { networkIds } = decoder.table;
    for (const { items, length } of [known.joins, decoder.reshaped]) {
      for (let i = 0; i < length; i++) this.#stale.add(networkIds[items[i]]);
    }
    for (const networkId of dropped.keys()) this.#stale.add(networkId);
    if (!refersToEntities) return;
    const { items, length } = decoder.changed;
    for (let i = 0; i < length; i += 2) {
      if (sections[items[i + 1]].section.refersToEntities) this.#stale.add(networkIds[items[i]]);
    }
  }

  /** Makes an entity hold just what its chains do. */
  #rebuild(networkId: number): void {
    const chains = this.#feeds.map(({ known }) => known.chainOf(networkId));
    const entity = this.entities.get(networkId);
    const slot = entity === undefined ? -1 : slotOf(entity);
    this.#references.forgetHolder(networkId);
    const resolve: EntityMap = (target) => {
      this.#references.add(networkId, target);
      return this.fromNetworkId(target);
    };
    /** For each component that it now has: its values before, if it had it. */
    const before = new Map<MirroredComponent, unknown[] | undefined>();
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
        decoder.copyOut(chain, index, store.columns, slot, resolve);
      }
    });
    if (entity === undefined) return;
    if (chains[OWNER_FEED] >= 0) this.#owned.add(slot);
    else this.#owned.delete(slot);
    if (!this.entering.has(entity)) this.#noteDifferences(slot, before);
  }

  #noteDifferences(slot: number, before: ReadonlyMap<MirroredComponent, unknown[] | undefined>): void {
    for (const mirrored of this.#components) {
      const { store, changed, removed } = mirrored;
      if (before.has(mirrored)) {
        if (!sameValue(before.get(mirrored), store.columns.rowAt(slot))) changed.add(slot);
      } else if (store.delete(slot)) removed.push(this.world.storage.entities.at(slot));
    }
  }

  #create(networkId: number): void {
    const { storage } = this.world;
    const entity = storage.create();
    storage.storeOf(NetworkId).put(slotOf(entity), { id: networkId });
    this.entities.set(networkId, entity);
    this.entering.add(entity);
    for (const holder of this.#references.holdersOf(networkId)) this.#stale.add(holder);
  }

  /** The hot path: values that changed in place. */
  #copyChanges({ decoder, sections }: Feed, slots: Int32Array): void {
    const { items, length } = decoder.changed;
    for (let i = 0; i < length; i += 2) {
      const chain = items[i], index = items[i + 1], slot = slots[chain];
      const { store, changed, onChange } = this.#components[sections[index].component];
      if (slot < 0 || !decoder.table.present.has(chain, index) || !store.members.has(slot)) continue;
      if (sections[index].section.refersToEntities) continue;
      decoder.copyOut(chain, index, store.columns, slot, NO_REFERENCES);
      if (onChange.any) changed.add(slot);
    }
  }
}
