import { IntList } from "../../base/arrays.ts";
import type { Entity } from "../../proto/fields/entity.ts";
import type { FaultReporter } from "../../proto/fields/fault.ts";
import { Owner } from "../../shared/components/owner.ts";
import type { ComponentStore, Watcher } from "../../shared/ecs/component_store.ts";
import type { Storage } from "../../shared/ecs/storage.ts";
import type { World } from "../../shared/ecs/world.ts";
import { type AnyGame, schemaOf } from "../../shared/game.ts";
import { type EntityViewer, Tracker, type Visible } from "../api/entity_viewer.ts";
import { locatePosition } from "../../shared/position_field.ts";
import type { Server } from "../api/server.ts";
import { BodyGroups } from "./channels/body_groups.ts";
import { Channel } from "./channels/channel.ts";
import { recheckMutableValues } from "./channels/mutable_values.ts";
import { Centres } from "./interest/centres.ts";
import { NO_SLOT } from "./interest/interest_set.ts";
import { Scene } from "./interest/scene.ts";
import { EntitySizes } from "./pacing/entity_sizes.ts";
import { FamilyRates } from "./pacing/family_rates.ts";
import type { PacingContext } from "./pacing/pacer.ts";
import { PublicViewer, type PublicViewerContext } from "./public_viewer.ts";
import { Vetting } from "./vetting.ts";
import type { Viewer, ViewerSettings } from "./viewer.ts";
import { VisibleTable } from "./visible_table.ts";

export function trackerOf(world: World): WorldTracker {
  return world.resource(Tracker) as WorldTracker;
}

/** What a server decides of a world's tracker. */
export type TrackerSettings = ViewerSettings & Pick<Server, "game" | "position">;

/** The state that the tracker's systems share. None of it is in the world's components, or affects the simulation. */
export class WorldTracker implements Tracker, PublicViewerContext {
  /** Replaced and never changed, so that a loop over it survives a player leaving. */
  viewers: readonly PublicViewer[] = [];
  readonly game: AnyGame;
  readonly scene: Scene;
  readonly channels: readonly Channel[];
  readonly pacing: PacingContext;
  readonly familyRates: FamilyRates;
  readonly vetting: Vetting;
  readonly visible = new VisibleTable();
  readonly centres = new Centres<Viewer>();
  readonly inactiveViewers = new Set<Viewer>();
  readonly bodyGroups = new BodyGroups();
  readonly clientsNameEntities: boolean;
  /** How far back lag compensation may go, in ticks. */
  readonly rewindTicks: number;
  nextPacketTick = 0;
  /** The longest period at which any entity has been sent. */
  slowestPeriod = 1;
  /** Slots that have joined or left a family, and whose families may so need another rate. */
  readonly regrouped = new IntList();
  readonly afterSending: (() => void)[] = [];
  /** Working space for one system at a time. */
  readonly scratch = new IntList();
  readonly near: Viewer[] = [];
  /** Told of each entity that has died, while viewers still know it. */
  onDeath: (entity: Entity, networkId: number) => void = () => {};
  hidingRefusal: string | undefined;
  followsFirstRules = false;
  readonly #settings: TrackerSettings;
  readonly #storage: Storage;
  readonly #ownerWatcher: Watcher;
  readonly #mutableStores: readonly ComponentStore[];
  #lateNetworkIds = 0;

  constructor(settings: TrackerSettings, storage: Storage, report: FaultReporter) {
    const { game, position, maxRewindMs } = this.#settings = settings;
    const { channels, input, messages } = schemaOf(this.game = game);
    this.#storage = storage;
    this.#ownerWatcher = storage.storeOf(Owner).watch();
    this.#mutableStores = game.components.map((type) => storage.storeOf(type))
      .filter(({ layout }) => layout.mutable.length > 0);
    this.channels = channels.map((schema) => new Channel(schema, game, storage, report));
    this.scene = new Scene(
      game,
      locatePosition(position),
      storage,
      report,
      (slot, singledOut) => this.#forget(slot, singledOut),
    );
    this.pacing = { tickRate: game.tickRate, sizes: new EntitySizes(game, storage), arrivalBytesLeft: 0 };
    this.familyRates = new FamilyRates(this.scene);
    this.vetting = new Vetting(game.tickRate);
    this.rewindTicks = maxRewindMs / 1000 * game.tickRate;
    this.clientsNameEntities = [input, ...messages.flatMap(({ body, reply }) => [body, reply])]
      .some((codec) => codec?.section.refersToEntities);
  }

  /** A slow entity is drawn from its last two updates. */
  get loggedTicks(): number {
    return Math.ceil(this.rewindTicks) + (this.slowestPeriod > 1 ? 3 * this.slowestPeriod : 0);
  }

  viewerOf(entity: Entity): EntityViewer | undefined {
    return this.viewers.find((viewer) => viewer.entity === entity);
  }

  visibleOf(entity: Entity): Visible | undefined {
    const slot = this.scene.slotOf(entity);
    return slot === NO_SLOT ? undefined : this.visible.describe(slot, this.viewers);
  }

  addViewer(playerId: number): PublicViewer {
    const viewer = new PublicViewer(this, playerId, this.#settings);
    this.viewers = [...this.viewers, viewer];
    return viewer;
  }

  /** The viewer must have been cleared. */
  removeViewer(viewer: Viewer): void {
    this.viewers = this.viewers.filter((other) => other !== viewer);
    this.inactiveViewers.delete(viewer);
    this.centres.remove(viewer.interest.range.at);
    this.near.length = 0;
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
    this.scratch.length = 0;
    this.#ownerWatcher.drainInto(this.scratch);
    this.reroute(this.scratch);
  }

  reroute({ items, length }: IntList): void {
    for (let i = 0; i < length; i++) {
      if (!this.visible.has(items[i])) continue;
      for (const viewer of this.#activeViewersOf(items[i])) viewer.reroute(items[i]);
    }
  }

  /** All that count as seeing the entity in `slot`. */
  viewersOf(slot: number): Viewer[] {
    const found = this.#activeViewersOf(slot);
    for (const viewer of this.inactiveViewers) if (viewer.sees(slot)) found.push(viewer);
    return found;
  }

  /** Those in range are asked first. Nearly always, they are all. */
  #activeViewersOf(slot: number): Viewer[] {
    const { near, scene: { positions: { index } } } = this, found: Viewer[] = [];
    const nearCount = index.has(slot) ? this.centres.near(index.positions, 3 * slot, near) : 0;
    for (let i = 0; i < nearCount; i++) if (near[i].interest.seen.has(slot)) found.push(near[i]);
    if (found.length === this.visible.viewerCount(slot) && this.visible.isCurrent) return found;
    return this.viewers.filter(({ interest }) => interest.seen.has(slot));
  }

  #forget(slot: number, singledOut: boolean): void {
    const { networkIds, entities, positions: { index } } = this.scene, networkId = networkIds[slot];
    this.onDeath(entities[slot] as Entity, networkId);
    // Asking every viewer would cost a cache miss each. Nearly always, only those in range know of the entity.
    let unaccounted = this.visible.viewerCount(slot);
    const nearCount = index.has(slot) ? this.centres.near(index.positions, 3 * slot, this.near) : 0;
    for (let i = 0; i < nearCount; i++) if (this.near[i].forget(slot, networkId)) unaccounted--;
    if (unaccounted > 0 || singledOut) { for (const viewer of this.viewers) viewer.forget(slot, networkId); }
    for (const channel of this.channels) channel.detach(slot);
    this.visible.remove(slot);
  }
}
