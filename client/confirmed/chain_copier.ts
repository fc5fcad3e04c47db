import { grown } from "../../base/arrays.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import type { ChannelDecoder } from "../../proto/packet_decoder.ts";
import type { ConfirmedSpawn } from "../../proto/spawn_key.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";
import { slotOf } from "../../shared/ecs/entity.ts";
import { NetworkId } from "../../shared/ecs/network_id.ts";
import { type Mirror, Owned } from "./mirror.ts";

const NO_REFERENCES: EntityMap = () => null;

/** Fills the mirror from the decoded chains. */
export class ChainCopier {
  readonly #mirror: Mirror;
  readonly #channels: readonly ChannelDecoder[];
  /** For each channel: the slot of each chain's entity. */
  readonly #slots: Int32Array<ArrayBuffer>[];

  /** Whether the mirror has entities from before a full sync that is still coming in. */
  #hasLeftovers = false;

  constructor(mirror: Mirror, channels: readonly ChannelDecoder[]) {
    this.#mirror = mirror;
    this.#channels = channels;
    this.#slots = channels.map(() => new Int32Array(0));
  }

  /** Applies the packet that the channels have just read. Entities that a full sync lists again keep their handles. */
  apply(fullSync: boolean, isSyncing: boolean, spawns: readonly ConfirmedSpawn[]): void {
    const mirror = this.#mirror;
    const { known, changes, decoder, dropped } = this.#channels[0];
    this.#hasLeftovers ||= fullSync;
    if (this.#hasLeftovers) this.#sweep(isSyncing);
    for (const networkId of dropped.keys()) {
      // An entity that was dropped and is known again has only moved to another chain.
      if (known.positionOf(networkId) < 0) mirror.remove(networkId, dropped.get(networkId) ? "died" : "left");
    }
    const predicted = spawns.length > 0
      ? mirror.matchSpawns?.(spawns.filter(({ networkId }) => !mirror.entities.has(networkId)))
      : undefined;
    // All that enter get their handles first, because they may refer to each other.
    for (let i = 0; i < changes.joins.length; i++) {
      const networkId = decoder.table.networkIds[changes.joins.items[i]];
      if (!mirror.entities.has(networkId)) mirror.create(networkId, predicted?.get(networkId));
    }
    if (mirror.undrawn) return;
    for (const { items, length } of [changes.joins, decoder.switched]) {
      for (let i = 0; i < length; i++) {
        mirror.onCadence(mirror.entities.get(decoder.table.networkIds[items[i]])!, decoder.table.cadences[items[i]]);
      }
    }
    for (const channel of this.#channels) this.#findRestructured(channel);
    this.#channels.forEach((channel, index) => this.#copyChanges(channel, this.#slots[index]));
    for (const networkId of mirror.stale) this.#rebuild(networkId);
    if (mirror.stale.size > 0) mirror.stale.clear();
  }

  /** What the sync has not listed stands still until it ends, so that nothing flickers, and then leaves. */
  #sweep(isSyncing: boolean): void {
    const [mirror, { known, dropped }] = [this.#mirror, this.#channels[0]];
    this.#hasLeftovers = isSyncing;
    for (const [networkId, entity] of mirror.entities) {
      if (known.positionOf(networkId) >= 0 || dropped.has(networkId)) continue;
      if (!isSyncing || mirror.exact.has(slotOf(entity))) mirror.remove(networkId, "left");
      else {
        for (const store of mirror.stores) {
          if (store.members.has(slotOf(entity)) && store.layout.resetOneShots(store.columns, slotOf(entity))) {
            store.markWritten(slotOf(entity));
          }
        }
      }
    }
  }

  /** Lists the entities whose chains, or whose sets of components, are new. */
  #findRestructured({ changes, decoder, dropped }: ChannelDecoder): void {
    const { stale } = this.#mirror;
    for (const { items, length } of [changes.joins, decoder.reshaped]) {
      for (let i = 0; i < length; i++) stale.add(decoder.table.networkIds[items[i]]);
    }
    for (const networkId of dropped.keys()) stale.add(networkId);
  }

  /** The hot path: values that changed in place. What needs more than a copy is left for `#rebuild`. */
  #copyChanges({ decoder, sections }: ChannelDecoder, slots: Int32Array): void {
    const { stores, exact, stale } = this.#mirror;
    const { items, length } = decoder.changed;
    for (let i = 0; i < length; i += 2) {
      const chain = items[i], index = items[i + 1], slot = slots[chain];
      const { component, section } = sections[index];
      const store = stores[component];
      if (slot < 0 || !decoder.table.present.has(chain, index) || !store.members.has(slot)) continue;
      if (section.refersToEntities || exact.has(slot)) stale.add(decoder.table.networkIds[chain]);
      else {
        decoder.copyOut(chain, index, store.columns, slot, NO_REFERENCES);
        store.markWritten(slot);
      }
    }
  }

  /** Makes an entity hold just what its chains do. Exact channels come last, and so overwrite the rounded values. */
  #rebuild(networkId: number): void {
    const { entities, stores, exact, world: { storage } } = this.#mirror;
    const entity = entities.get(networkId);
    const slot = entity === undefined ? -1 : slotOf(entity);
    if (slot >= 0 && this.#channels[0].known.positionOf(networkId) < 0) return;
    const held = new Set([storage.storeOf(NetworkId)]);
    const hold = (store: ComponentStore): void => {
      // Fields that this client is no longer sent go back to their defaults.
      if (!held.has(store)) store.put(slot, store.layout.defaults);
      held.add(store);
    };
    const resolve = this.#mirror.resolverFor(networkId);
    if (slot >= 0) exact.delete(slot);
    this.#channels.forEach((channel, feedIndex) => {
      const chain = channel.known.chainOf(networkId);
      if (chain < 0) return;
      (this.#slots[feedIndex] = grown(this.#slots[feedIndex], chain + 1))[chain] = slot;
      if (slot < 0) return;
      if (channel.marksOwned) hold(storage.storeOf(Owned));
      if (channel.exact) exact.add(slot);
      channel.eachSection(chain, (section, component) => {
        hold(stores[component]);
        channel.decoder.copyOut(chain, section, stores[component].columns, slot, resolve);
      });
    });
    if (slot >= 0) { for (const store of stores) if (!held.has(store)) store.delete(slot); }
  }
}
