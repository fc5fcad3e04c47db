import type { BitSet } from "../../base/arrays.ts";
import type { Fields, ValuesOf } from "../../proto/fields/field.ts";
import { t } from "../../proto/fields/types/t.ts";
import { type Accessor, type AccessorClass, defineAccessor } from "../../shared/ecs/accessor.ts";
import { type ComponentType, type ComponentValue, managedComponent } from "../../shared/ecs/component.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";
import type { EcsOptions } from "../../shared/ecs/ecs.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import type { EventType } from "../../shared/ecs/events.ts";
import type { Query } from "../../shared/ecs/query.ts";
import type { Region } from "../../shared/ecs/world.ts";
import { Ghost, type RegionGrid } from "../api/regions.ts";
import { HostedEcs } from "./hosted_ecs.ts";

/** Which entity this is, in whichever region. Every entity of a region has one. */
export const Identity = managedComponent("RegionIdentity", {
  /** Its first NetworkId, or a number from the same series. */
  id: t.float64(),
  /** Rises with each hand-off. */
  epoch: t.float64(),
  /** The index of its authority, as far as this region knows. */
  region: t.uint16(),
  /** Unless it is 0: the tick at which a ghost that nobody sends becomes absent, or an absent one may be forgotten. */
  expiry: t.float64(),
});

/**
 * Marks an entity that is too far away to have a ghost. It has no other component, and a game finds it not alive. It
 * keeps its handle, so that whatever refers to it does so again when it comes near.
 */
export const Absent = managedComponent("RegionAbsence", {});

export interface IdentityValues {
  readonly id: number;
  readonly epoch: number;
  readonly region: number;
  readonly expiry: number;
}

/** An event that is for the authority of an entity. */
export interface AddressedEvent {
  readonly name: string;
  readonly entities: readonly string[];
  readonly payload: Readonly<Record<string, unknown>>;
}

const MAX_WAITING_EVENTS = 1 << 16;
const CACHE_SIZE = 1 << 16;
/** The cache's size over the golden ratio, so that any number of regions are spread evenly through it. */
const CACHE_STRIDE = 40_503;

/** A region's ECS. It has its own entities, and ghosts, which a game can read but neither loops over nor changes. */
export class RegionEcs extends HostedEcs {
  readonly region: Region;
  override readonly ghosts: BitSet;
  readonly identities: ComponentStore = this.storage.storeOf(Identity);
  readonly absent: BitSet = this.storage.storeOf(Absent).members;
  /** They wait until the tick's hand-offs have settled where their entities are. Its reader empties it. */
  readonly addressedEvents: AddressedEvent[] = [];
  /** The names of the components that a game's code has read on a ghost, in any region. */
  readonly readOnGhosts = new Set<string>();
  #queriesGhosts = false;
  readonly #byId = new Map<number, Entity>();
  readonly #cachedSlots = new Int32Array(CACHE_SIZE);
  readonly #ghostAccessors = new Map<ComponentStore, AccessorClass>();

  constructor(options: EcsOptions, readonly grid: RegionGrid, readonly index: number) {
    super(options);
    this.region = grid.regionOf(index);
    this.ghosts = this.storage.storeOf(Ghost).members;
    this.storage.onDestroy = (slot) => this.#byId.delete(this.idAt(slot));
    // A region starts on a sim that has been running, where V8 moves a tenth of its accessors into the heap's gaps.
    this.storage.prefetchesAll = true;
    this.numberAbove(0);
  }

  isOwn(slot: number): boolean {
    return this.identities.members.has(slot) && !this.ghosts.has(slot) && !this.absent.has(slot);
  }

  idAt(slot: number): number {
    return this.identities.numbers[0][slot];
  }

  /** The `region` of its identity. */
  regionAt(slot: number): number {
    return this.identities.numbers[2][slot];
  }

  identityAt(slot: number): IdentityValues {
    const [ids, epochs, regions, expiries] = this.identities.numbers;
    return { id: ids[slot], epoch: epochs[slot], region: regions[slot], expiry: expiries[slot] };
  }

  setIdentity(slot: number, changes: Partial<IdentityValues>): void {
    this.identities.put(slot, { ...this.identityAt(slot), ...changes });
  }

  /** It may be a ghost, or absent. */
  withId(id: number): Entity | undefined {
    return this.#byId.get(id);
  }

  /** The same, as a slot, or -1. Each ghost is looked up on every tick, and a map is too slow for that. */
  slotWithId(id: number): number {
    const key = cacheKey(id, this.grid.names.length), cached = this.#cachedSlots[key];
    if (this.identities.members.has(cached) && this.idAt(cached) === id) return cached;
    const entity = this.#byId.get(id);
    return entity === undefined ? -1 : this.#cachedSlots[key] = slotOf(entity);
  }

  /** Fills `slots` with those of some ids. One that is not a ghost from that region gets -1. */
  findGhosts(region: number, ids: Float64Array, count: number, slots: Int32Array): void {
    const cachedSlots = this.#cachedSlots, regionCount = this.grid.names.length, { ghosts } = this;
    const [ownIds, , regions] = this.identities.numbers;
    // In two passes, so that many reads from memory are under way at once.
    for (let i = 0; i < count; i++) slots[i] = cachedSlots[cacheKey(ids[i], regionCount)];
    for (let i = 0; i < count; i++) {
      const slot = ghosts.has(slots[i]) && ownIds[slots[i]] === ids[i] ? slots[i] : this.slotWithId(ids[i]);
      slots[i] = slot >= 0 && ghosts.has(slot) && regions[slot] === region ? slot : -1;
    }
  }

  /** For an entity of another region that this one has not heard of. */
  createAbsent(identity: IdentityValues): Entity {
    const entity = this.storage.create();
    this.storage.storeOf(Absent).put(slotOf(entity), {});
    this.#identify(entity, identity);
    return entity;
  }

  makeGhost(slot: number): void {
    this.storage.storeOf(Ghost).put(slot, {});
    for (const store of this.storage.stores.values()) store.detachAccessor(slot);
  }

  /** Regions take their ids in turn from one series, so that none needs to ask. */
  numberAbove(lastId: number): void {
    const count = this.grid.names.length;
    this.lastNetworkId = Math.ceil(lastId / count) * count + this.index;
  }

  /** After a snapshot has been put in. With `renumbers`, its entities are new to the world, whatever ids they had. */
  reindex(renumbers = false): void {
    const { networkIds, identities } = this;
    this.#byId.clear();
    for (const entity of this.queryWithGhosts([])) {
      const slot = slotOf(entity);
      if (this.ghosts.has(slot)) this.makeGhost(slot);
      if (renumbers && networkIds.members.has(slot)) networkIds.put(slot, { id: this.nextNetworkId() });
      if (renumbers || !identities.members.has(slot)) this.#identifyOwn(entity);
      else this.#byId.set(this.idAt(slot), entity);
    }
  }

  override isAlive(entity: Entity): boolean {
    return super.isAlive(entity) && !this.absent.has(slotOf(entity));
  }

  override query(...components: ComponentType[]): Query {
    const query = super.queryWithGhosts(components);
    if (components.includes(Ghost)) return (this.#queriesGhosts = true, query);
    return components.length > 0 ? query.without(Ghost) : query.without(Ghost, Absent);
  }

  override queryWithGhosts(components: readonly ComponentType[]): Query {
    for (const { name } of components) this.readOnGhosts.add(name);
    return super.queryWithGhosts(components);
  }

  /** A loop over blocks reads columns unseen, so any that were lent may have been read on a ghost. */
  noteLentColumns(): void {
    for (const store of this.#queriesGhosts ? this.storage.stores.values() : []) {
      if (store.hasLentColumns) this.readOnGhosts.add(store.component.name);
    }
  }

  override read<F extends Fields>(entity: Entity, component: ComponentType<F>): ValuesOf<F> {
    if (this.ghosts.has(slotOf(entity))) this.readOnGhosts.add(component.name);
    return super.read(entity, component);
  }

  override spawn(...values: ComponentValue[]): Entity {
    // A clone has its original's.
    const entity = super.spawn(
      ...values.filter((value) => value?.component !== Identity && value?.component !== Ghost),
    );
    this.#identifyOwn(entity);
    return entity;
  }

  override despawn(entity: Entity): boolean {
    this.#checkOwn(entity, "despawn");
    return super.despawn(entity);
  }

  override add(entity: Entity, ...values: ComponentValue[]): void {
    this.#checkOwn(entity, "add to");
    super.add(entity, ...values);
  }

  override remove(entity: Entity, ...components: ComponentType[]): void {
    this.#checkOwn(entity, "remove a component of");
    super.remove(entity, ...components);
  }

  override emit<Payload>(type: EventType<Payload>, payload: Payload): void {
    const { name, entities } = type;
    if (entities === undefined) return super.emit(type, payload);
    if (this.addressedEvents.length === MAX_WAITING_EVENTS) {
      throw new RangeError(`Cannot emit ${name}: ${MAX_WAITING_EVENTS} events are waiting for their regions`);
    }
    const event = { name, entities, payload: payload as AddressedEvent["payload"] };
    if (this.admits(name, payload, entities)) this.addressedEvents.push(event);
  }

  protected override nextNetworkId(): number {
    return this.lastNetworkId += this.grid.names.length;
  }

  /** A store keeps none for a ghost. So `get` comes here for each, and need not check for them itself. */
  protected override makeAccessor(entity: Entity, component: ComponentType): Accessor {
    if (!this.ghosts.has(slotOf(entity)) || !this.has(entity, component)) return super.makeAccessor(entity, component);
    this.readOnGhosts.add(component.name);
    const store = this.storage.storeOf(component), accessors = this.#ghostAccessors;
    if (!accessors.has(store)) {
      accessors.set(store, defineAccessor(store.layout.root, ({ path }) => refuseChange(`change ${path} of`)));
    }
    return new (accessors.get(store)!)(store, slotOf(entity));
  }

  #identifyOwn(entity: Entity): void {
    const id = this.storage.toNetworkId(entity) ?? this.nextNetworkId();
    this.#identify(entity, { id, epoch: 0, region: this.index, expiry: 0 });
  }

  #identify(entity: Entity, identity: IdentityValues): void {
    this.identities.put(slotOf(entity), { ...identity });
    this.#byId.set(identity.id, entity);
  }

  #checkOwn(entity: Entity, action: string): void {
    if (this.ghosts.has(slotOf(entity)) && this.isAlive(entity)) refuseChange(action);
  }
}

/** Each region's ids lie side by side. They come in about their order, so the cache is read in order too. */
function cacheKey(id: number, regionCount: number): number {
  const turn = Math.floor(id / regionCount);
  return (turn + (id - turn * regionCount) * CACHE_STRIDE) & (CACHE_SIZE - 1);
}

function refuseChange(action: string): never {
  throw new TypeError(
    `Cannot ${action} a ghost, which is a copy of another region's entity. Send an event to that region: declare it ` +
      `as event("Hit", { entities: ["target"] }), and make the change in the system that reads it`,
  );
}
