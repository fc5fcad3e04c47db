import type { BitSet } from "../../base/arrays.ts";
import type { Fields, ValuesOf } from "../../proto/fields/field.ts";
import { Generator } from "../random.ts";
import type { Accessor } from "./accessor.ts";
import { CommandBuffer } from "./commands.ts";
import { checkComponentValue, checkUnmanaged, type ComponentType, type ComponentValue } from "./component.ts";
import type { ComponentStore } from "./component_store.ts";
import { type Entity, slotOf } from "./entity.ts";
import { EventLog, type EventType } from "./events.ts";
import { NetworkId } from "./network_id.ts";
import { CachedQuery, type Query } from "./query.ts";
import type { Resource } from "./resource.ts";
import { Storage } from "./storage.ts";
import type { System } from "./system.ts";
import type { World } from "./world.ts";

export interface EcsOptions {
  readonly name: string;
  readonly tickRate: number;
  readonly seed: number;
  /** In the order in which they run: see `schedule`. */
  readonly systems: readonly System[];
  /** Told when a system throws. The tick goes on with the next. */
  readonly onError: (error: unknown, system: System) => void;
  /** For a world that predicts another: it names what is spawned here. */
  readonly nameSpawn?: (values: readonly ComponentValue[]) => Entity;
}

/** A `World`, with the controls that only the engine holds. By itself, it copies or predicts another. */
export class Ecs implements World {
  name: string;
  /** If its kind has any. They never change, and so are no part of its state. */
  declare params: Readonly<Record<string, unknown>> | undefined;
  readonly deltaSeconds: number;
  readonly storage = new Storage();
  readonly commands = new CommandBuffer();
  readonly generator: Generator;
  readonly random: () => number;
  /** The entities that have jumped on this tick. */
  readonly snapped = new Set<Entity>();
  readonly eventLog: EventLog;
  readonly resources = new Map<Resource<unknown>, unknown>();
  tick = 0;
  lastNetworkId = 0;
  running = false;
  currentSystem: System | undefined;
  /** From a snapshot, by name, until they are asked for. */
  declare unclaimedResources?: Map<string, unknown>;
  declare afterSystem?: (system: System) => void;
  /** Says why the world cannot be restored from a snapshot now, if it cannot. */
  declare pinnedBecause?: () => string | undefined;
  /** The game's input, if a player controls the entity. A bot's controls are a component like any other. */
  declare playerControlsOn?: (entity: Entity) => ComponentType | undefined;

  /** In a client's prediction: the entities that it predicts. The rest are only as last confirmed. */
  declare predicted?: ReadonlySet<Entity>;
  /** With it: the world that the player sees. */
  declare drawn?: Ecs;
  /** In a region: the slots of the entities that are another's. */
  declare ghosts?: BitSet;
  /** Only in a replay of the first release. */
  declare keepsFailedJoins?: true;
  readonly #systems: readonly System[];
  readonly #onError: EcsOptions["onError"];
  readonly #everything = new CachedQuery(this.storage);
  protected readonly networkIds: ComponentStore = this.storage.storeOf(NetworkId);
  readonly #nameSpawn: EcsOptions["nameSpawn"];

  constructor({ name, tickRate, seed, systems, onError, nameSpawn }: EcsOptions) {
    this.name = name;
    this.deltaSeconds = 1 / tickRate;
    this.generator = new Generator(seed);
    this.random = this.generator.next;
    this.#systems = systems;
    this.#onError = onError;
    this.#nameSpawn = nameSpawn;
    this.eventLog = new EventLog(systems.length);
  }

  /** Runs the next tick. */
  step(): void {
    this.flush();
    this.tick++;
    this.running = true;
    for (const system of this.#systems) {
      this.currentSystem = system;
      this.eventLog.nextTurn();
      try {
        try {
          system.run(this);
        } finally {
          this.flush();
        }
      } catch (error) {
        this.#onError(error, system);
      }
      this.afterSystem?.(system);
    }
    this.eventLog.nextTurn();
    for (const store of this.storage.stores.values()) store.resetOneShots();
    if (this.snapped.size > 0) this.snapped.clear();
    this.running = false;
    this.currentSystem = undefined;
  }

  /** Follows each system and hook. Until then a game may still save a child whose parent it has despawned. */
  flush(): void {
    try {
      this.commands.flush(this);
    } finally {
      this.storage.children?.despawnOrphans();
    }
  }

  isAlive(entity: Entity): boolean {
    return this.storage.entities.isAlive(entity);
  }

  has(entity: Entity, component: ComponentType): boolean {
    return this.storage.storeOf(component).members.has(slotOf(entity)) && this.isAlive(entity);
  }

  get<F extends Fields>(entity: Entity, component: ComponentType<F>): ValuesOf<F> {
    const { storage } = this, slot = slotOf(entity), made = storage.storeOf(component).madeAccessor(slot);
    const isIts = made !== undefined && storage.entities.handles[slot] === entity;
    return (isIts ? made : this.makeAccessor(entity, component)) as unknown as ValuesOf<F>;
  }

  tryGet<F extends Fields>(entity: Entity, component: ComponentType<F>): ValuesOf<F> | undefined {
    return this.has(entity, component) ? this.get(entity, component) : undefined;
  }

  read<F extends Fields>(entity: Entity, component: ComponentType<F>): ValuesOf<F> {
    return this.#storeWith(entity, component).read(slotOf(entity)) as ValuesOf<F>;
  }

  query(...components: ComponentType[]): Query {
    return this.queryWithGhosts(components);
  }

  /** For the engine's own searches, which in a region must find its neighbours' entities too. */
  queryWithGhosts(components: readonly ComponentType[]): Query {
    let query = this.#everything;
    for (const component of components) query = query.with(component);
    return query;
  }

  spawn(...values: ComponentValue[]): Entity {
    this.#checkNoBlockLoop("spawn");
    values.forEach(checkComponentValue);
    const entity = this.storage.create(this.#nameSpawn?.(values));
    this.#put(slotOf(entity), values);
    return entity;
  }

  clone(entity: Entity, ...values: ComponentValue[]): Entity {
    if (!this.isAlive(entity)) throw new Error(`Cannot clone entity ${entity}: it is gone`);
    const slot = slotOf(entity);
    const controls = this.playerControlsOn?.(entity);
    const copies = [...this.storage.stores.values()]
      .filter((store) => store !== this.networkIds && store.component !== controls && store.members.has(slot))
      .map((store) => ({ component: store.component, values: store.read(slot) }));
    return this.spawn(...copies, ...values);
  }

  despawn(entity: Entity): boolean {
    this.#checkNoBlockLoop("despawn");
    if (!this.isAlive(entity)) return false;
    this.storage.destroy(slotOf(entity));
    this.storage.children?.noteDespawn(entity);
    return true;
  }

  add(entity: Entity, ...values: ComponentValue[]): void {
    this.#checkNoBlockLoop("add");
    values.forEach(checkComponentValue);
    if (!this.isAlive(entity)) throw new Error(`Cannot add to entity ${entity}: it is gone`);
    this.#put(slotOf(entity), values);
  }

  remove(entity: Entity, ...components: ComponentType[]): void {
    this.#checkNoBlockLoop("remove");
    components.forEach(checkUnmanaged);
    if (!this.isAlive(entity)) return;
    for (const component of components) this.storage.storeOf(component).delete(slotOf(entity));
  }

  snap(entity: Entity): void {
    if (this.isAlive(entity)) this.snapped.add(entity);
  }

  resource<Value>(resource: Resource<Value>): Value {
    if (!this.resources.has(resource)) this.resources.set(resource, resource.create());
    return this.resources.get(resource) as Value;
  }

  emit<Payload>(type: EventType<Payload>, payload: Payload): void {
    this.eventLog.emit(type, payload);
  }

  events<Payload>(type: EventType<Payload>): readonly Payload[] {
    return this.eventLog.read(type);
  }

  #put(slot: number, values: readonly ComponentValue[]): void {
    for (const value of values) this.storage.storeOf(value.component).put(slot, value.values);
  }

  /** The slow part of `get`. */
  protected makeAccessor(entity: Entity, component: ComponentType): Accessor {
    return this.#storeWith(entity, component).accessor(slotOf(entity), this.ghosts);
  }

  #storeWith(entity: Entity, component: ComponentType): ComponentStore {
    const store = this.storage.storeOf(component);
    if (store.members.has(slotOf(entity)) && this.isAlive(entity)) return store;
    const cause = !this.isAlive(entity)
      ? "it is gone"
      : this.storage.sealed
      ? "it has none that this client is sent"
      : "it has none";
    throw new Error(`Cannot get ${component.name} of entity ${entity}: ${cause}`);
  }

  #checkNoBlockLoop(action: string): void {
    if (this.storage.blockLoops > 0) throw new Error(`Cannot ${action} inside eachBlock: use world.commands.${action}`);
  }
}
