import { IntList } from "../../base/arrays.ts";
import { Columns } from "../../base/columns.ts";
import { EMPTY } from "../../base/list_pool.ts";
import { describeValue, sameValue, wrongType } from "../../base/values.ts";
import type { BitWriter } from "../../proto/bit_stream.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import type { Values } from "../../proto/fields/value_codec.ts";
import { type EntityUpdates, ServerKind } from "../../proto/packet.ts";
import { checkComponentValue, definitionOf } from "../../shared/ecs/component.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import type { Overrides } from "./channel.ts";
import type {
  ComponentUpdate,
  ComponentUpdateType,
  EntityViewer,
  ReadonlyEntitySet,
  VisibleSet,
} from "./entity_viewer.ts";
import { Feed } from "./feed.ts";
import { LatelySeen } from "./lately_seen.ts";
import { checkBytesPerSecond, type LevelOfDetail } from "./pacing/level_of_detail.ts";
import { Pacer } from "./pacing/pacer.ts";
import { NO_SLOT, Sight } from "./sight.ts";
import { ViewLog } from "./view_log.ts";
import { ViewRange } from "./view_range.ts";
import { sentSet, visibleSet } from "./viewer_sets.ts";
import type { WorldTracker } from "./world_tracker.ts";

export const MAX_VIEW_RADIUS = 4096;
/** How long a client may go on naming an entity that has left its view. */
const NAMEABLE_SECONDS = 1, NAMEABLE_IN_SYNC_SECONDS = 60;

export function checkViewRadius(name: string, radius: number): number {
  if (typeof radius === "number" && radius >= 0 && radius <= MAX_VIEW_RADIUS) return radius;
  throw new RangeError(`${name} must be from 0 to ${MAX_VIEW_RADIUS} blocks, not ${describeValue(radius)}`);
}

/** The way from a viewer to its client. */
export interface ViewerLink {
  /** Adds the session's own items to a packet's tail. */
  writeTail(tail: BitWriter, fullSync: boolean): void;
  sendPacket(updates: EntityUpdates, fullSync: boolean): void;
  /** For a packet that is a header alone. */
  sendBare(updates: EntityUpdates): void;
}

/** What a server decides for all its viewers. */
export interface ViewerSettings {
  readonly viewRadius: number;
  readonly predictOthers: boolean;
  readonly levelOfDetail: Required<LevelOfDetail>;
  readonly bytesPerSecond: number;
  readonly maxRewindMs: number;
}

/** All that a game has said of one viewer. */
export interface ViewerChoices {
  readonly entity: Entity | undefined;
  readonly focus: Entity | undefined;
  readonly team: number | undefined;
  readonly viewRadius: number | undefined;
  readonly bytesPerSecond?: number;
  readonly hidden: readonly Entity[];
  readonly overrides: readonly (readonly [Entity, ComponentUpdateType, Values | null])[];
}

/** An `EntityViewer`, with the state that the tracker's systems keep for it. */
export class Viewer implements EntityViewer {
  entity: Entity | undefined;
  /** While its player has a connection. */
  link: ViewerLink | undefined;
  readonly sight: Sight;
  readonly pacer: Pacer;
  readonly body: Feed;
  /** One for each of the tracker's channels, `body` first. */
  readonly feeds: readonly Feed[];
  /** Whether any of the rest has a change for the next packet. */
  tailChanged = false;
  overrides: Map<number, Overrides> | undefined;
  /** In the tracker's pool: visible slots whose owner or overrides changed, and which may so belong on another chain. */
  rerouted = EMPTY;

  /** Whether all of them may. */
  reroutesAll = false;
  /** NetworkIds that the next packet says have jumped, to this viewer alone. */
  jumps: number[] | undefined;
  /** Only with lag compensation. */
  readonly log: ViewLog | undefined;
  /** While paused, it is sent nothing. */
  paused = false;
  /** Likewise, for one whose client simulates the world itself. */
  blind = false;
  /** Whether it takes part in this tick. A viewer that is cleared in the middle of one sits the rest out. */
  active = false;
  /** Whether it sits this tick out, but still works out what it would see, for the messages that go to viewers. */
  away = false;
  needsFullSync = true;
  /** Counts packets. Only the wire wraps it. */
  sequence = 0;
  lastFullSyncSequence = 0;
  sentOwnId = 0;

  readonly #tracker: WorldTracker;
  /** What the server allows of the client's request, or 0 if it made none. */
  requestedRadius = 0;
  #assignedRadius: number | undefined;
  #assignedBytesPerSecond: number | undefined;
  #focus: Entity | undefined;
  #team: number | undefined;
  #predictsOwned = false;
  #exceptions: readonly number[] = [];
  /** Only if the client can name entities. */
  readonly #latelySeen: LatelySeen | undefined;
  /** What it saw when it was cleared, until it looks again: slots by NetworkId. */
  #seenBeforeClear: Map<number, number> | undefined;
  #visible: VisibleSet | undefined;
  #sent: ReadonlyEntitySet | undefined;

  constructor(tracker: WorldTracker, readonly playerId: number, readonly settings: ViewerSettings) {
    this.#tracker = tracker;
    const range = new ViewRange(playerId, tracker.centres, tracker.centres.add(this));
    this.sight = new Sight(playerId, range, tracker.rules, tracker.lists);
    this.feeds = tracker.channels.map((channel) => new Feed(channel));
    this.body = this.feeds[0];
    this.pacer = new Pacer(tracker, this, settings.levelOfDetail.slowerBeyond);
    this.pacer.setBudget(settings.bytesPerSecond);
    this.log = settings.maxRewindMs > 0 ? new ViewLog() : undefined;
    this.#latelySeen = tracker.clientsNameEntities ? new LatelySeen() : undefined;
  }

  /** Whether its sight is kept up on this tick. */
  get looks(): boolean {
    return this.active || this.away;
  }

  beginTick(): void {
    const { sight, away: wasAway } = this;
    this.active = !this.paused && !this.blind;
    this.away = this.paused && !this.blind && this.#tracker.game.messages.length > 0 &&
      !this.#tracker.followsFirstRules;
    this.#seenBeforeClear = undefined;
    if (wasAway && !this.away) sight.clear();
    sight.beginTick(this.looks ? this.#tracker.singleOut(this.entity) : sight.ownSlot);
  }

  /** Whether it counts among the viewers of the entity in `slot`, though it may be sent nothing for now. */
  sees(slot: number): boolean {
    const tracker = this.#tracker;
    if (this.away) return tracker.vetting.passed && !tracker.finding && this.sight.wants(slot);
    return this.sight.seen.has(slot) || (this.#seenBeforeClear?.has(tracker.networkIds[slot]) ?? false);
  }

  /** Whether the entity in `slot` has not been sent, but soon will be, or may be. */
  awaits(slot: number): boolean {
    if (this.sight.seen.has(slot)) return this.pacer.backlog?.holds(slot) ?? false;
    return this.#tracker.vetting.isWorthAwaiting && this.sight.isDeferred(slot);
  }

  get viewRadius(): number {
    if (this.#assignedRadius === undefined) return this.requestedRadius || this.settings.viewRadius;
    return Math.min(this.#assignedRadius, this.requestedRadius || Infinity);
  }

  set viewRadius(radius: number) {
    this.#assignedRadius = checkViewRadius("viewRadius", radius);
  }

  get focus(): Entity | undefined {
    return this.#focus;
  }

  set focus(entity: Entity | null | undefined) {
    this.#focus = entity ?? undefined;
  }

  get bytesPerSecond(): number {
    return this.#assignedBytesPerSecond ?? this.settings.bytesPerSecond;
  }

  set bytesPerSecond(bytes: number) {
    this.pacer.setBudget(this.#assignedBytesPerSecond = checkBytesPerSecond(bytes));
  }

  get team(): number | undefined {
    return this.#team ?? this.#tracker.rules.teamOf(this.entity);
  }

  set team(id: number | undefined) {
    if (id !== undefined && id !== id >>> 0) throw wrongType("viewer.team", "a Team's id or undefined", id);
    this.#team = id;
  }

  get visible(): VisibleSet {
    return this.#visible ??= visibleSet(this.#tracker, this);
  }

  get sent(): ReadonlyEntitySet {
    return this.#sent ??= sentSet(this.#tracker, this);
  }

  get newlyVisible(): Entity[] {
    const entered = this.#tracker.lists.entered.items.subarray(this.sight.enteredStart, this.sight.enteredEnd);
    return Array.from(entered, (slot) => this.#tracker.entityAt(slot)).filter((entity) => this.visible.has(entity));
  }

  /** Resolves a reference from the client. It can name only what it has been sent, and may still be drawing. */
  readonly fromNetworkId: EntityMap = (networkId) => {
    const tracker = this.#tracker;
    tracker.noticeSpawnsAndDeaths();
    const chain = this.body.chainOf(networkId);
    const slot = chain < 0 ? NO_SLOT : this.body.channel.slotOf(chain);
    if (slot !== NO_SLOT) return tracker.entityAt(slot);
    const left = this.#latelySeen?.find(networkId);
    if (left === undefined || tracker.networkIds[slotOf(left.entity)] !== networkId) return null;
    const isRecent = tracker.nextPacketTick - left.tick <= NAMEABLE_SECONDS * tracker.game.tickRate;
    return isRecent || this.sees(slotOf(left.entity)) ? left.entity : null;
  };

  /** Whether the client has asked to predict the entity in `slot`, and so is sent its exact values. */
  predicts(slot: number): boolean {
    const excepted = this.#exceptions.length > 0 && this.#exceptions.includes(this.#tracker.networkIds[slot]);
    const owned = this.#tracker.ownerAt(slot) === this.playerId;
    return owned ? this.#predictsOwned !== excepted : excepted && this.settings.predictOthers;
  }

  choosePredicted(predictsOwned: boolean, exceptions: readonly number[]): void {
    const same = exceptions === this.#exceptions || sameValue(exceptions, this.#exceptions);
    this.reroutesAll ||= !same || predictsOwned !== this.#predictsOwned;
    this.#predictsOwned = predictsOwned;
    this.#exceptions = exceptions;
  }

  /** Numbers the next tick's packet, and returns whether that is a full sync. */
  countPacket(): boolean {
    const fullSync = this.needsFullSync;
    this.sequence++;
    if (fullSync) this.lastFullSyncSequence = this.sequence;
    this.needsFullSync = false;
    return fullSync;
  }

  get hiddenCount(): number {
    return this.sight.countUnwanted(false);
  }

  get lodExcludedCount(): number {
    return this.sight.countUnwanted(true);
  }

  hide(entity: Entity): void {
    this.#checkSecrecy();
    if (entity === this.entity) throw new Error("Cannot hide a viewer's own entity from it");
    const slot = this.#tracker.singleOut(entity);
    if (slot !== NO_SLOT) this.sight.set("hidden", slot, true);
    else if (this.#tracker.isAlive(entity)) throw new Error(`Cannot hide entity ${entity}: remove ServerOnly first`);
  }

  show(entity: Entity): void {
    const slot = this.#tracker.slotOf(entity);
    if (slot !== NO_SLOT) this.sight.set("hidden", slot, false);
  }

  queueUpdate(entity: Entity, update: ComponentUpdate): void {
    checkComponentValue(update);
    const { layout } = definitionOf(update.component);
    const row = rowOf(update.component, update.values);
    this.#override(entity, update.component, row);
    if (layout.oneShots.length === 0) return;
    this.#tracker.afterSending.push(() => layout.resetOneShots(row, 0) && this.reroute(slotOf(entity)));
  }

  queueRemove(entity: Entity, type: ComponentUpdateType): void {
    this.#override(entity, type, null);
  }

  lift(entity: Entity, type?: ComponentUpdateType): void {
    const slot = this.#tracker.slotOf(entity);
    const overrides = this.overrides?.get(slot);
    if (overrides === undefined) return;
    if (type !== undefined) overrides.delete(type);
    if (type === undefined || overrides.size === 0) this.overrides!.delete(slot);
    this.reroute(slot);
  }

  clear(): void {
    const seen = new IntList();
    this.sight.seen.appendTo(seen);
    for (let i = 0; i < seen.length; i++) {
      this.#tracker.visible.withdraw(seen.items[i]);
      this.noteLeft(seen.items[i]);
    }
    // In the middle of the game's filters, what it saw may be about to be withheld.
    if (!this.#tracker.finding) this.#rememberSeen(seen.toArray());
    if (!this.away) this.sight.clear();
    for (const feed of this.feeds) feed.clear();
    this.rerouted = this.#tracker.lists.pool.drain(this.rerouted);
    this.pacer.restart();
    this.jumps = undefined;
    this.active = false;
    this.needsFullSync = true;
  }

  despawnAll(): void {
    this.#tracker.packets.sendBare(this, ServerKind.DespawnAll);
    this.clear();
  }

  /** The slots that it saw just before it was cleared. */
  saveSeen(): number[] {
    const { networkIds } = this.#tracker;
    this.#tracker.noticeSpawnsAndDeaths();
    return Array.from(this.#seenBeforeClear ?? [])
      .filter(([networkId, slot]) => networkIds[slot] === networkId).map(([, slot]) => slot);
  }

  /** For a new viewer whose client goes on from another sim's. */
  restoreSeen(slots: readonly number[]): void {
    const tracker = this.#tracker;
    tracker.noticeSpawnsAndDeaths();
    this.#rememberSeen(slots);
    for (const slot of slots) {
      this.#latelySeen?.note(tracker.networkIds[slot], tracker.entityAt(slot), tracker.nextPacketTick);
    }
  }

  saveChoices(): ViewerChoices {
    const tracker = this.#tracker;
    tracker.noticeSpawnsAndDeaths();
    const hidden = new IntList();
    this.sight.exceptions?.hidden.appendTo(hidden);
    const overrides = [...this.overrides ?? []].flatMap(([slot, rows]) =>
      Array.from(
        rows,
        ([type, row]) => [tracker.entityAt(slot), type, row && definitionOf(type).layout.root.load(row, 0)] as const,
      )
    );
    return {
      ...{ entity: this.entity, focus: this.focus, team: this.#team, viewRadius: this.#assignedRadius, overrides },
      bytesPerSecond: this.#assignedBytesPerSecond,
      hidden: hidden.toArray().map((slot) => tracker.entityAt(slot)),
    };
  }

  restoreChoices({ entity, focus, team, viewRadius, bytesPerSecond, hidden, overrides }: ViewerChoices): void {
    if (bytesPerSecond !== undefined) this.bytesPerSecond = bytesPerSecond;
    [this.entity, this.focus, this.#team, this.#assignedRadius] = [entity, focus, team, viewRadius];
    for (const one of hidden) this.sight.set("hidden", this.#tracker.singleOut(one), true);
    for (const [one, type, values] of overrides) this.#keepOverride(one, type, values && rowOf(type, values));
  }

  /** For a slot whose entity has died. Returns whether the viewer saw it. */
  forget(slot: number, networkId: number): boolean {
    this.overrides?.delete(slot);
    const wasSeen = this.sight.forget(slot);
    if (wasSeen) this.drop(slot, networkId, true);
    return wasSeen;
  }

  drop(slot: number, networkId: number, died: boolean): void {
    const { channels } = this.#tracker;
    this.body.drop(networkId, died);
    for (let i = 1; i < channels.length; i++) if (channels[i].hasChain(slot)) this.tailFeed(i).drop(networkId, died);
  }

  /** For a slot whose entity lives on, out of this viewer's sight. Call it before the entity's chain is dropped. */
  noteLeft(slot: number): void {
    if (this.log === undefined && this.#latelySeen === undefined) return;
    const { networkIds, entities, nextPacketTick: tick, game: { tickRate } } = this.#tracker;
    const [chain, entity] = [this.body.chainOf(networkIds[slot]), entities[slot] as Entity];
    if (chain < 0) return;
    this.log?.note(tick, entity, this.body.table.cadences[chain], tick, false, this.#tracker.loggedTicks);
    // While it syncs, its client still draws what it had before.
    this.#latelySeen?.forgetBefore(
      tick - (this.pacer.isSyncing ? NAMEABLE_IN_SYNC_SECONDS : NAMEABLE_SECONDS) * tickRate,
    );
    this.#latelySeen?.note(networkIds[slot], entity, tick);
  }

  /** The feed of any channel but the first, to change. */
  tailFeed(channel: number): Feed {
    this.tailChanged = true;
    return this.feeds[channel];
  }

  /** For a slot that may belong on another chain now. */
  reroute(slot: number): void {
    if (this.sight.seen.has(slot)) this.rerouted = this.#tracker.lists.pool.push(this.rerouted, slot);
  }

  #rememberSeen(slots: readonly number[]): void {
    const { game, networkIds } = this.#tracker;
    if (game.messages.length === 0) return;
    for (const slot of slots) (this.#seenBeforeClear ??= new Map()).set(networkIds[slot], slot);
  }

  #override(entity: Entity, type: ComponentUpdateType, row: Columns | null): void {
    this.#checkSecrecy();
    if (!this.#tracker.game.components.includes(type)) {
      throw new TypeError(`Cannot override ${type?.name}: it is not among the game's components`);
    }
    if (!this.visible.has(entity)) {
      const cause =
        `it is not visible to player ${this.playerId}. For one that is entering, use a system in QueueUpdate`;
      throw new Error(`Cannot override ${type.name} of entity ${entity}: ${cause}`);
    }
    this.#keepOverride(entity, type, row);
  }

  #keepOverride(entity: Entity, type: ComponentUpdateType, row: Columns | null): void {
    const slot = this.#tracker.singleOut(entity);
    this.overrides ??= new Map();
    this.overrides.set(slot, (this.overrides.get(slot) ?? new Map()).set(type, row));
    this.reroute(slot);
  }

  #checkSecrecy(): void {
    if (this.#tracker.game.frameSync) throw new Error("A frame-sync game can hide nothing: every client has the world");
  }
}

function rowOf(type: ComponentUpdateType, values: Values): Columns {
  const { layout } = definitionOf(type);
  const row = new Columns(layout);
  layout.root.store(row, 0, values);
  return row;
}
