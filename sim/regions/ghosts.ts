import { BitSet, grown, membersOf } from "../../base/arrays.ts";
import type { ComponentType } from "../../shared/ecs/component.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import { NetworkId } from "../../shared/ecs/network_id.ts";
import { conform } from "../../shared/snapshots/stored_fields.ts";
import { Ghost } from "../api/regions.ts";
import { keepExceptions, restoreExceptions } from "../tracker/saved_viewer.ts";
import type { WorldTracker } from "../tracker/world_tracker.ts";
import { Absent, Identity, type RegionEcs } from "../world/region_ecs.ts";
import { ColumnReader } from "./columns.ts";
import { objectFieldsOf } from "./copied_stores.ts";
import { absenceExpiry, handleOf, toHandles } from "./entity_ids.ts";
import type { GhostRows, GhostUpdate } from "./format.ts";
import type { Geography } from "./geography.ts";

/** How long the ghost of an entity that was handed off waits for its new region to send it. */
const CLAIM_SECONDS = 0.5;
/** How often absent entities that nothing refers to are forgotten. */
const SWEEP_SECONDS = 10;

/** The ghosts that enter in one update, and the components that each has been sent. */
interface Claims {
  readonly slots: BitSet;
  readonly types: Map<number, Set<ComponentType>>;
}

/** A region's copies of others' entities. An entity passes between own, ghost and absent here, and keeps its handle. */
export class Ghosts {
  readonly #world: RegionEcs;
  readonly #geography: Geography;
  readonly #tracker: WorldTracker;
  readonly #types: ReadonlyMap<string, ComponentType>;
  /** Ghosts that may have an expiry. */
  readonly #expiring = new Set<Entity>();
  /** Those that have been released, or have died, since `settle`. One that enters again is taken off. */
  readonly #removals = new Map<number, { readonly from: number; readonly afterTicks: number | undefined }>();
  readonly #claims: Claims = { slots: new BitSet(), types: new Map() };
  #slots = new Int32Array(0);
  /** Whether any entity has stopped being absent since `settle`. */
  #anyReturned = false;

  constructor(
    world: RegionEcs,
    geography: Geography,
    tracker: WorldTracker,
    types: ReadonlyMap<string, ComponentType>,
  ) {
    [this.#world, this.#geography, this.#tracker, this.#types] = [world, geography, tracker, types];
    for (const slot of membersOf(world.ghosts)) {
      if (world.identityAt(slot).expiry > 0) this.#expiring.add(world.storage.entities.at(slot));
    }
  }

  /** Its removals wait for `settle`, since the tick's messages may be about one that dies. */
  write(
    from: number,
    { isFull, entered: pairs, rows, columns, whereabouts, snapped, released, died }: GhostUpdate,
  ): void {
    const world = this.#world, reader = new ColumnReader(columns);
    const claimed = this.#claims;
    claimed.slots.clear();
    claimed.types.clear();
    for (let i = 0; i < pairs.length; i += 2) {
      const slot = slotOf(handleOf(world, pairs[i], from)), epoch = pairs[i + 1];
      // Its sender has yet to learn that it has moved on. Only after a journal was lost can two regions both have it.
      const lead = epoch - world.identityAt(slot).epoch;
      if (lead < 0 || (lead === 0 && world.isOwn(slot) && from > world.index)) continue;
      this.#makePresent(slot);
      world.makeGhost(slot);
      world.setIdentity(slot, { epoch, region: from, expiry: 0 });
      claimed.slots.add(slot);
      claimed.types.set(slot, new Set());
      this.#removals.delete(pairs[i]);
    }
    for (const slot of isFull ? membersOf(world.ghosts) : []) {
      const { region, expiry } = world.identityAt(slot);
      if (region === from && expiry === 0 && !claimed.slots.has(slot)) this.#expire(slot, from, 0);
    }
    for (const one of rows) this.#writeRows(from, one, reader, toHandles(world, whereabouts, from), claimed);
    for (const [slot, kept] of claimed.types) this.keepOnly(slot, kept);
    for (const id of snapped) {
      const slot = this.#slotFrom(from, id);
      if (slot >= 0) world.snap(world.storage.entities.at(slot));
    }
    for (const [id, isHandedOff] of released) {
      const slot = this.#removableBy(from, id);
      // The word of its next region may have come first.
      if (slot >= 0 && !(isHandedOff && this.#removals.has(id))) {
        this.#removals.set(id, { from, afterTicks: this.#ticksToKeep(slot, isHandedOff) });
      }
    }
    for (const id of died) {
      if (this.#removableBy(from, id) >= 0) this.#removals.set(id, { from, afterTicks: undefined });
    }
  }

  /** For an entity that this region has handed off. It stands still until its new region sends it. */
  demote(slot: number, to: number, epoch: number): void {
    const world = this.#world;
    world.makeGhost(slot);
    world.setIdentity(slot, { epoch });
    this.#expire(slot, to, this.#ticksToKeep(slot, true));
  }

  /** For one that this region is given. */
  promote(slot: number, epoch: number): void {
    const world = this.#world;
    this.#makePresent(slot);
    world.storage.storeOf(Ghost).delete(slot);
    world.setIdentity(slot, { epoch, region: world.index, expiry: 0 });
  }

  makeAbsent(slot: number, region: number): void {
    const world = this.#world, { viewers, scene } = this.#tracker, entity = world.storage.entities.at(slot);
    for (const viewer of viewers) keepExceptions(scene, viewer, entity);
    for (const store of world.storage.stores.values()) if (store.component !== Identity) store.delete(slot);
    world.storage.storeOf(Absent).put(slot, {});
    world.setIdentity(slot, { region, expiry: absenceExpiry(world) });
  }

  /** Takes away any other component that is copied between regions. */
  keepOnly(slot: number, kept: ReadonlySet<ComponentType>): void {
    for (const store of this.#world.storage.stores.values()) {
      if (this.#types.has(store.component.name) && !kept.has(store.component)) store.delete(slot);
    }
  }

  /** Call it before each tick, after all that has come. */
  settle(): void {
    const { game, scene, viewers } = this.#tracker;
    for (const [id, { from, afterTicks }] of this.#removals) {
      const slot = this.#removableBy(from, id);
      if (slot >= 0 && afterTicks === undefined) this.#world.storage.destroy(slot);
      // Until the next region claims it, its events go by the last, and so cannot overtake it.
      else if (slot >= 0) this.#expire(slot, from, afterTicks!);
    }
    this.#removals.clear();
    if (!this.#anyReturned) return;
    this.#anyReturned = false;
    for (const viewer of viewers) {
      if (viewer.absentExceptions) restoreExceptions(game, scene, viewer, viewer.absentExceptions);
    }
  }

  /** Call it just before each tick. A client could not follow an id that died and came back in one packet. */
  expire(): void {
    const world = this.#world;
    for (const entity of this.#expiring) {
      const slot = slotOf(entity), isGhost = world.isAlive(entity) && world.ghosts.has(slot);
      const { expiry = 0, region = 0 } = isGhost ? world.identityAt(slot) : {};
      if (expiry > world.tick) continue;
      if (expiry > 0) this.makeAbsent(slot, region);
      this.#expiring.delete(entity);
    }
    if (world.tick % Math.ceil(SWEEP_SECONDS / world.deltaSeconds) === 0) this.#sweep();
  }

  /** One that nobody will claim stays for a tick, so that its viewers see it leave, and not die. */
  #ticksToKeep(slot: number, isHandedOff: boolean): number {
    return isHandedOff && this.#geography.isNear(slot) ? CLAIM_SECONDS / this.#world.deltaSeconds : 1;
  }

  #expire(slot: number, region: number, afterTicks: number): void {
    const world = this.#world;
    world.setIdentity(slot, { region, expiry: world.tick + Math.ceil(afterTicks) });
    this.#expiring.add(world.storage.entities.at(slot));
  }

  #makePresent(slot: number): void {
    const { storage } = this.#world;
    if (!storage.storeOf(Absent).delete(slot)) return;
    this.#anyReturned = true;
    // What refers to it has been sent as null.
    storage.lateNetworkIds++;
  }

  /** The slot of a ghost that the region is sending, or -1. */
  #slotFrom(from: number, id: number): number {
    const world = this.#world, slot = world.slotWithId(id);
    return slot >= 0 && world.ghosts.has(slot) && world.regionAt(slot) === from ? slot : -1;
  }

  /** Likewise, or that of a ghost which nobody is sending. */
  #removableBy(from: number, id: number): number {
    const world = this.#world, slot = world.slotWithId(id);
    return slot >= 0 && world.ghosts.has(slot) && world.identityAt(slot).expiry > 0 ? slot : this.#slotFrom(from, id);
  }

  #writeRows(
    from: number,
    { component, count, objects, removed }: GhostRows,
    reader: ColumnReader,
    rename: (id: Entity) => Entity | null,
    claimed: Claims,
  ): void {
    const type = this.#types.get(component)!, store = this.#world.storage.storeOf(type), { columns, layout } = store;
    const slots = this.#findSlots(from, reader.read(count), count), fields = objectFieldsOf(layout);
    for (let row = 0; claimed.types.size > 0 && row < count; row++) {
      if (claimed.slots.has(slots[row])) claimed.types.get(slots[row])!.add(type);
    }
    store.reserve(this.#world.storage.entities.handles.length);
    for (const column of columns.numbers) {
      const numbers = reader.read(count);
      for (let row = 0; type === NetworkId && row < count; row++) {
        // To the tracker, a write of that is a death and a spawn.
        if (store.members.has(slots[row]) && column[slots[row]] === numbers[row]) slots[row] = -1;
      }
      scatter(numbers, slots, count, column);
    }
    fields.forEach(({ field, type, place }, i) => {
      for (let row = 0; row < count; row++) {
        if (slots[row] < 0) continue;
        const value = place.accept(conform(field, objects[i][row]));
        const renamed = "mapEntities" in type && type.mapEntities ? type.mapEntities(value, rename) : value;
        place.store(columns, slots[row], renamed);
      }
    });
    admitAll(store, slots, count);
    for (const id of removed) {
      const slot = this.#slotFrom(from, id);
      if (slot >= 0) store.delete(slot);
    }
  }

  /** As `#slotFrom` gives them. They last until the next call. */
  #findSlots(from: number, ids: Float64Array, count: number): Int32Array {
    const slots = this.#slots = grown(this.#slots, count);
    this.#world.findGhosts(from, ids, count, slots);
    return slots;
  }

  #sweep(): void {
    const world = this.#world, { storage } = world;
    const old = new Set(membersOf(world.absent).filter((slot) => world.identityAt(slot).expiry <= world.tick));
    if (old.size === 0) return;
    const keep = (entity: Entity): Entity => (storage.entities.isAlive(entity) && old.delete(slotOf(entity)), entity);
    for (const { layout, members, columns } of storage.stores.values()) {
      for (const { type, place } of layout.fields) {
        if (!("mapEntities" in type && type.mapEntities)) continue;
        for (const slot of membersOf(members)) type.mapEntities(place.load(columns, slot), keep);
      }
    }
    for (const { absentExceptions, assignedFocus } of this.#tracker.viewers) {
      if (assignedFocus !== undefined) keep(assignedFocus);
      absentExceptions?.hidden.forEach(keep);
      absentExceptions?.overrides.forEach(([entity]) => keep(entity));
    }
    for (const slot of old) storage.destroy(slot);
  }
}

// These two are apart so that V8 optimizes each by itself, and soon. A slot of -1 is left out.

function scatter(values: Float64Array, slots: Int32Array, count: number, column: Float64Array): void {
  for (let row = 0; row < count; row++) if (slots[row] >= 0) column[slots[row]] = values[row];
}

function admitAll(store: ComponentStore, slots: Int32Array, count: number): void {
  for (let row = 0; row < count; row++) if (slots[row] >= 0) store.admit(slots[row]);
}
