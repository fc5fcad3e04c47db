import { BitSet, grown, IntList } from "../../base/arrays.ts";
import type { FaultReporter } from "../../proto/fields/fault.ts";
import { Owner } from "../../shared/components/owner.ts";
import type { ComponentStore, Watcher } from "../../shared/ecs/component_store.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import { NetworkId } from "../../shared/ecs/network_id.ts";
import { type Resource, simResource } from "../../shared/ecs/resource.ts";
import type { Storage } from "../../shared/ecs/storage.ts";
import type { World } from "../../shared/ecs/world.ts";
import { type AnyGame, schemaOf } from "../../shared/game.ts";
import { Centres } from "./centres.ts";
import { Channel } from "./channel.ts";
import type { EntityViewer, Visible } from "./entity_viewer.ts";
import { recheckMutableValues } from "./mutable_values.ts";
import { Details } from "./pacing/details.ts";
import { EntitySizes } from "./pacing/entity_sizes.ts";
import { FamilyRates } from "./pacing/family_rates.ts";
import { PacketWriter } from "./packet_writer.ts";
import type { PositionColumns } from "./position_field.ts";
import { Positions } from "./positions.ts";
import { NO_SLOT, SightLists } from "./sight.ts";
import { Twins } from "./twins.ts";
import { Vetting } from "./vetting.ts";
import { Viewer, type ViewerSettings } from "./viewer.ts";
import { VisibilityRules } from "./visibility_rules.ts";
import { VisibleTable } from "./visible_table.ts";

/** Who sees what in a world. */
export interface Tracker {
  readonly viewers: readonly EntityViewer[];
  /** The viewer that looks from `entity`. */
  viewerOf(entity: Entity): EntityViewer | undefined;
  /** Who sees `entity`, or `undefined` if nobody does. It takes time in proportion to the number of viewers. */
  visibleOf(entity: Entity): Visible | undefined;
}

/** A hosted world's tracker: `world.resource(Tracker)`. */
export const Tracker: Resource<Tracker> = simResource("Tracker");

export function trackerOf(world: World): WorldTracker {
  return world.resource(Tracker) as WorldTracker;
}

/** The state that the tracker's systems share. None of it is in the world's components, or affects the simulation. */
export class WorldTracker implements Tracker {
  /** Replaced and never changed, so that a loop over it survives a player leaving. */
  viewers: readonly Viewer[] = [];
  readonly channels: readonly Channel[];
  readonly positions: Positions;
  readonly rules: VisibilityRules;
  readonly details: Details;
  readonly sizes: EntitySizes;
  readonly familyRates: FamilyRates = new FamilyRates(this);
  readonly vetting: Vetting;
  /** Whether any input or message has a reference in it. */
  readonly clientsNameEntities: boolean;
  readonly centres = new Centres<Viewer>();
  readonly lists = new SightLists();
  /** Working space for one system at a time. */
  readonly scratch = new IntList();
  readonly near: Viewer[] = [];
  readonly visible = new VisibleTable();
  readonly packets = new PacketWriter();
  readonly twins = new Twins();
  /** By slot: the entity that the tracker knows there, or 0. It lags the world until `noticeSpawnsAndDeaths`. */
  networkIds: Float64Array<ArrayBuffer> = new Float64Array(0);
  /** Likewise, their handles. */
  entities: Float64Array<ArrayBuffer> = new Float64Array(0);
  /** The tick of the next packets to be sent. */
  nextPacketTick = 0;
  /** The longest period at which any entity has been sent. */
  slowestPeriod = 1;
  /** How far back lag compensation may go, in ticks. */
  rewindTicks = 0;
  /** What all viewers together may yet be sent of new entities on this tick. */
  arrivalBytesLeft = 0;
  /** Slots that have joined or left a family, and whose families may so need another rate. */
  readonly regrouped = new IntList();
  /** Told of each entity that has died, while viewers still know it. */
  onDeath: (entity: Entity, networkId: number) => void = () => {};
  /** What is to be done once this tick's packets are out. */
  readonly afterSending: (() => void)[] = [];
  /** For a replay of that release: no tick fails its vetting, no viewer is away, and lag compensation takes the present view. */
  followsFirstRules = false;
  /** Whether `FindVisibleEntities` is running. */
  finding = false;

  readonly #storage: Storage;
  readonly #idStore: ComponentStore;
  readonly #idWatcher: Watcher;
  readonly #ownerStore: ComponentStore;
  readonly #ownerWatcher: Watcher;
  readonly #mutableStores: readonly ComponentStore[];
  readonly #changed = new IntList();
  /** Slots that some viewer has been told something of. */
  readonly #singledOut = new BitSet();
  #lateNetworkIds = 0;

  constructor(readonly game: AnyGame, position: PositionColumns, storage: Storage, report: FaultReporter) {
    this.#storage = storage;
    this.#idStore = storage.storeOf(NetworkId);
    this.#idWatcher = this.#idStore.watch();
    this.#ownerStore = storage.storeOf(Owner);
    this.#ownerWatcher = this.#ownerStore.watch();
    this.#mutableStores = game.components.map((type) => storage.storeOf(type)).filter(({ layout }) =>
      layout.mutable.length > 0
    );
    this.channels = schemaOf(game).channels.map((schema) => new Channel(schema, game, storage, report));
    this.positions = new Positions(storage.storeOf(position.component), position, report);
    this.rules = new VisibilityRules(storage, report);
    this.details = new Details(game, storage);
    this.sizes = new EntitySizes(game, storage);
    this.vetting = new Vetting(game.tickRate);
    const { input, messages } = schemaOf(game);
    this.clientsNameEntities = [input, ...messages.flatMap(({ body, reply }) => [body, reply])]
      .some((codec) => codec?.section.refersToEntities);
  }

  /** How much of the past lag compensation needs. A slow entity is drawn from its last two updates. */
  get loggedTicks(): number {
    return Math.ceil(this.rewindTicks) + (this.slowestPeriod > 1 ? 3 * this.slowestPeriod : 0);
  }

  viewerOf(entity: Entity): EntityViewer | undefined {
    return this.viewers.find((viewer) => viewer.entity === entity);
  }

  visibleOf(entity: Entity): Visible | undefined {
    const slot = this.slotOf(entity);
    return slot === NO_SLOT ? undefined : this.visible.describe(slot, this.viewers);
  }

  addViewer(playerId: number, settings: ViewerSettings): Viewer {
    const viewer = new Viewer(this, playerId, settings);
    this.viewers = [...this.viewers, viewer];
    return viewer;
  }

  /** The viewer must have been cleared. */
  removeViewer(viewer: Viewer): void {
    this.viewers = this.viewers.filter((other) => other !== viewer);
    this.centres.remove(viewer.sight.range.at);
    this.near.length = 0;
  }

  /** The slot of an entity that replicates, or `NO_SLOT`. What the tracker holds for that slot is of this entity. */
  slotOf(entity: Entity | undefined): number {
    this.noticeSpawnsAndDeaths();
    const replicates = entity !== undefined && this.isAlive(entity) && this.#idStore.members.has(slotOf(entity));
    return replicates ? slotOf(entity) : NO_SLOT;
  }

  /** `slotOf`, for a viewer that is about to keep something by that slot, and must be told when its entity dies. */
  singleOut(entity: Entity | undefined): number {
    const slot = this.slotOf(entity);
    if (slot !== NO_SLOT) this.#singledOut.add(slot);
    return slot;
  }

  isAlive(entity: Entity): boolean {
    return this.#storage.entities.isAlive(entity);
  }

  entityAt(slot: number): Entity {
    return this.#storage.entities.at(slot);
  }

  /** The player who owns the entity in `slot`, or 0. */
  ownerAt(slot: number): number {
    return this.#ownerStore.members.has(slot) ? this.#ownerStore.columns.numbers[0][slot] : 0;
  }

  /** Catches up with the world. A game may spawn and despawn anywhere, so this precedes whatever trusts a slot. */
  noticeSpawnsAndDeaths(): void {
    if (this.#idWatcher.isEmpty) return;
    const changed = this.#changed;
    changed.length = 0;
    this.#idWatcher.drainInto(changed);
    for (let i = 0; i < changed.length; i++) {
      const slot = changed.items[i];
      this.networkIds = grown(this.networkIds, slot + 1);
      if (this.networkIds[slot] !== 0) this.#forget(slot);
      if (!this.#idStore.members.has(slot)) continue;
      this.networkIds[slot] = this.#idStore.columns.numbers[0][slot];
      (this.entities = grown(this.entities, slot + 1))[slot] = this.entityAt(slot);
      this.positions.noteSpawn(slot);
    }
  }

  /** Catches up with the components that overrule the radius, and with each active viewer's team. */
  noticeRules(): void {
    const { rules } = this;
    rules.update();
    if (rules.ruledCount === 0 && rules.changed.size === 0) return;
    if (this.slowestPeriod > 1) { for (const slot of rules.changed) this.regrouped.push(slot); }
    for (const viewer of this.viewers) if (viewer.looks) viewer.sight.applyRules(viewer.team);
  }

  /** Gives each channel what changed in the world, and notes who may now belong on other chains. */
  sampleChanges(tick: number): void {
    const newlyNamed = this.#storage.lateNetworkIds !== this.#lateNetworkIds;
    this.#lateNetworkIds = this.#storage.lateNetworkIds;
    for (const store of this.#mutableStores) recheckMutableValues(store, tick, this.game.tickRate);
    for (const channel of this.channels) {
      if (newlyNamed) channel.sampleReferences();
      channel.sampleChanges(tick);
      this.reroute(channel.changedHolders);
    }
    this.#changed.length = 0;
    this.#ownerWatcher.drainInto(this.#changed);
    this.reroute(this.#changed);
  }

  reroute({ items, length }: IntList): void {
    for (let i = 0; i < length; i++) {
      if (!this.visible.has(items[i])) continue;
      for (const viewer of this.viewers) viewer.reroute(items[i]);
    }
  }

  #forget(slot: number): void {
    const networkId = this.networkIds[slot];
    const { viewers, positions: { index } } = this;
    this.onDeath(this.entities[slot] as Entity, networkId);
    // Asking every viewer would cost a cache miss each. Nearly always, only those in range know of the entity.
    let unaccounted = this.visible.viewerCount(slot);
    const nearCount = index.has(slot) ? this.centres.near(index.positions, 3 * slot, this.near) : 0;
    for (let i = 0; i < nearCount; i++) if (this.near[i].forget(slot, networkId)) unaccounted--;
    if (unaccounted > 0 || this.#singledOut.has(slot)) { for (const viewer of viewers) viewer.forget(slot, networkId); }
    this.#singledOut.delete(slot);
    for (const channel of this.channels) channel.detach(slot);
    index.forget(slot);
    this.rules.forget(slot);
    this.visible.remove(slot);
    this.networkIds[slot] = 0;
  }
}
