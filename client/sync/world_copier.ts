import { grown, IntList } from "../../base/arrays.ts";
import { Owner } from "../../shared/components/owner.ts";
import type { ComponentStore, Watcher } from "../../shared/ecs/component_store.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import { slotOf } from "../../shared/ecs/entity.ts";
import { NetworkId } from "../../shared/ecs/network_id.ts";
import { type Mirror, Owned } from "../confirmed/mirror.ts";
import { refersToEntities, resolveReferences } from "./references.ts";

interface CopiedStore {
  readonly from: ComponentStore;
  readonly to: ComponentStore;
  readonly watcher: Watcher;
  readonly hasReferences: boolean;
}

/** Fills the mirror from a world that the client simulates. It costs in proportion to what was written there. */
export class WorldCopier {
  readonly #source: Ecs;
  readonly #mirror: Mirror;
  readonly #playerId: number;
  readonly #pairs: readonly CopiedStore[];
  readonly #idWatcher: Watcher;
  readonly #ownerWatcher: Watcher;
  /** By the source's slot: the NetworkId that the mirror has from it, or 0; and the mirror's slot for that. */
  #networkIds = new Float64Array(0);
  #mirrorSlots = new Int32Array(0);
  /** The reverse, by NetworkId. */
  readonly #sourceSlots = new Map<number, number>();
  readonly #written = new IntList();
  #isFirst = true;

  constructor(source: Ecs, mirror: Mirror, playerId: number) {
    this.#source = source;
    this.#mirror = mirror;
    this.#playerId = playerId;
    this.#pairs = mirror.stores.slice(0, -2).map((to) => {
      const from = source.storage.storeOf(to.component);
      return { from, to, watcher: from.watch(), hasReferences: refersToEntities(to.layout) };
    });
    this.#idWatcher = source.storage.storeOf(NetworkId).watch();
    this.#ownerWatcher = source.storage.storeOf(Owner).watch();
  }

  /** `replaced` are the NetworkIds that a rollback has given to other entities. */
  copy(replaced: ReadonlySet<number>): void {
    const mirror = this.#mirror;
    mirror.beginChange(this.#source.tick);
    this.#followSpawns(replaced);
    for (const pair of this.#pairs) {
      for (const slot of this.#drain(pair.watcher)) {
        if (!(this.#networkIds[slot] > 0)) continue;
        if (pair.hasReferences) mirror.stale.add(this.#networkIds[slot]);
        else this.#copyRow(pair, slot);
      }
    }
    for (const slot of this.#drain(this.#ownerWatcher)) if (this.#networkIds[slot] > 0) this.#copyOwned(slot);
    for (const networkId of mirror.stale) this.#copyWhole(networkId);
    mirror.stale.clear();
  }

  #followSpawns(replaced: ReadonlySet<number>): void {
    const mirror = this.#mirror;
    const { members, columns } = this.#source.storage.storeOf(NetworkId);
    const gone = new Set<number>();
    const arrived = new Map<number, number>();
    for (const slot of this.#drain(this.#idWatcher)) {
      const networkIds = this.#networkIds = grown(this.#networkIds, slot + 1);
      const [before, now] = [networkIds[slot], members.has(slot) ? columns.numbers[0][slot] : 0];
      if (before === now && !replaced.has(now)) continue;
      if (before !== 0) gone.add(before);
      if (now !== 0) arrived.set(now, slot);
      networkIds[slot] = now;
    }
    if (this.#isFirst) mirror.keep((networkId) => arrived.has(networkId));
    this.#isFirst = false;
    for (const networkId of gone) {
      if (!arrived.has(networkId) || replaced.has(networkId)) mirror.remove(networkId, "died");
      this.#sourceSlots.delete(networkId);
    }
    for (const [networkId, slot] of arrived) {
      if (!mirror.entities.has(networkId)) mirror.create(networkId);
      (this.#mirrorSlots = grown(this.#mirrorSlots, slot + 1))[slot] = slotOf(mirror.entities.get(networkId)!);
      this.#sourceSlots.set(networkId, slot);
      mirror.stale.add(networkId);
    }
  }

  #copyWhole(networkId: number): void {
    const slot = this.#sourceSlots.get(networkId);
    if (slot === undefined) return;
    const resolve = this.#mirror.resolverFor(networkId);
    const { toNetworkId } = this.#source.storage;
    for (const pair of this.#pairs) {
      if (!this.#copyRow(pair, slot) || !pair.hasReferences) continue;
      resolveReferences(pair.to, this.#mirrorSlots[slot], (entity) => {
        const target = toNetworkId(entity);
        return target && resolve(target);
      });
    }
    this.#copyOwned(slot);
  }

  /** Returns whether there is one. */
  #copyRow({ from, to }: CopiedStore, slot: number): boolean {
    const mirrorSlot = this.#mirrorSlots[slot];
    if (!from.members.has(slot)) {
      to.delete(mirrorSlot);
      return false;
    }
    to.reserve(mirrorSlot + 1);
    to.columns.copyRow(mirrorSlot, from.columns, slot);
    to.layout.unshare(to.columns, mirrorSlot);
    to.admit(mirrorSlot);
    return true;
  }

  #copyOwned(slot: number): void {
    const { members, columns } = this.#source.storage.storeOf(Owner);
    const owned = this.#mirror.world.storage.storeOf(Owned);
    if (members.has(slot) && columns.numbers[0][slot] === this.#playerId) owned.put(this.#mirrorSlots[slot], {});
    else owned.delete(this.#mirrorSlots[slot]);
  }

  #drain(watcher: Watcher): Int32Array {
    this.#written.length = 0;
    watcher.drainInto(this.#written);
    return this.#written.items.subarray(0, this.#written.length);
  }
}
