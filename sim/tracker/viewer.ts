import { IntList } from "../../base/arrays.ts";
import { EMPTY } from "../../base/list_pool.ts";
import type { Entity, EntityMap } from "../../proto/fields/entity.ts";
import type { EntityUpdates } from "../../proto/packet.ts";
import { slotOf } from "../../shared/ecs/entity.ts";
import type { AnyGame } from "../../shared/game.ts";
import type { Server } from "../api/server.ts";
import type { Channel } from "./channels/channel.ts";
import { Subscription } from "./channels/subscription.ts";
import type { Centres } from "./interest/centres.ts";
import { InterestSet, NO_SLOT } from "./interest/interest_set.ts";
import type { Scene } from "./interest/scene.ts";
import { ViewRange } from "./interest/view_range.ts";
import { LatelySeen } from "./lately_seen.ts";
import type { OverrideStore } from "./override_store.ts";
import { type LinkState, Pacer, type PacingContext } from "./pacing/pacer.ts";
import { PredictionChoice } from "./prediction_choice.ts";
import { RuledPrediction } from "./ruled_prediction.ts";
import type { Vetting } from "./vetting.ts";
import { ViewLog } from "./view_log.ts";
import type { VisibleTable } from "./visible_table.ts";

/** How long a client may go on naming an entity that has left its view. */
const NAMEABLE_SECONDS = 1, NAMEABLE_IN_SYNC_SECONDS = 60;

/** Where a viewer's packets go. */
export interface PacketSink {
  /** The writers are used again for the next viewer. */
  sendUpdates(updates: EntityUpdates, fullSync: boolean): void;
  sendDespawnAll(): void;
}

/** What a viewer's connection decides of one tick. */
export interface ViewRequest extends LinkState {
  /** As much of the radius that the client asked for as the server allows, or 0. */
  requestedRadius: number;
  /** These two are as in an input message. */
  predictsOwned: boolean;
  exceptions: readonly number[];
  /** If so, it is sent nothing. */
  paused: boolean;
  /** Whether it starts afresh. */
  cleared: boolean;
}

/** What a game has said that one viewer is to be shown of some entities, as plain data. */
export interface SavedExceptions {
  readonly hidden: readonly Entity[];
  /** Null where the component is removed. */
  readonly overrides: readonly (readonly [entity: Entity, component: string, values: unknown])[];
}

/** What a server decides for all its viewers. */
export type ViewerSettings = Pick<
  Server,
  "viewRadius" | "predictOthers" | "predict" | "levelOfDetail" | "bytesPerSecond" | "maxRewindMs"
>;

/** What all of a world's viewers share. */
export interface ViewerContext {
  readonly game: AnyGame;
  readonly scene: Scene;
  readonly channels: readonly Channel[];
  readonly pacing: PacingContext;
  readonly vetting: Vetting;
  readonly visible: VisibleTable;
  readonly centres: Centres<Viewer>;
  /** Those that are not `active`, and so are in no entity's count of viewers. */
  readonly inactiveViewers: Set<Viewer>;
  /** Whether any input or message has a reference in it. */
  readonly clientsNameEntities: boolean;
  /** The tick of the next packets to be sent. */
  readonly nextPacketTick: number;
  /** How much of the past lag compensation needs. */
  readonly loggedTicks: number;
  /** For a replay of that release: no tick fails its vetting, no viewer is away, and lag compensation takes the present view. */
  readonly followsFirstRules: boolean;
}

/** What the tracker's systems keep for one player: what it sees, and which chains it follows. */
export class Viewer {
  entity: Entity | undefined;
  /** While its player has a connection. */
  sink: PacketSink | undefined;
  readonly interest: InterestSet;
  readonly pacer: Pacer;
  /** One for each of the tracker's channels. The first is the packet's body, and the rest are in its tail. */
  readonly subscriptions: readonly Subscription[];
  readonly body: Subscription;
  /** Whether any of the rest has a change for the next packet. */
  tailChanged = false;
  overrides: OverrideStore | undefined;
  /** In the scene's pool: visible slots whose owner or overrides changed, and which may so belong on another chain. */
  rerouted = EMPTY;
  /** Whether all of them may. */
  reroutesAll = false;
  /** NetworkIds that the next packet says have jumped, to this viewer alone. */
  jumps: number[] | undefined;
  /** Only with lag compensation. */
  readonly log: ViewLog | undefined;
  /** Whether its client simulates the world itself, so that the tracker has nothing to do for it. */
  untracked = false;
  /** Whether it takes part in this tick. A viewer that is cleared in the middle of one sits the rest out. */
  active = false;
  /** Whether it sits this tick out, but still works out what it would see, for the messages that go to viewers. */
  away = false;
  needsFullSync = true;
  sentOwnId = 0;
  assignedFocus: Entity | undefined;
  assignedRadius: number | undefined;
  /** What it saw when it was cleared, until it looks again: slots by NetworkId. */
  seenBeforeClear: Map<number, number> | undefined;
  /** What it saw in the region that it has just left. One at the edge of its view then stays, as it would have there. */
  inheritedRange: readonly Entity[] | undefined;
  /** In a region: what the game has hidden or overridden of entities that are too far away to have ghosts. */
  absentExceptions: SavedExceptions | undefined;
  readonly #context: ViewerContext;
  readonly #predicted: PredictionChoice;
  readonly #ruled: RuledPrediction | undefined;
  /** Only if the client can name entities. */
  readonly #latelySeen: LatelySeen | undefined;
  #requestedRadius = 0;
  #paused = false;

  constructor(context: ViewerContext, readonly playerId: number, readonly settings: ViewerSettings) {
    const { scene, centres, channels, pacing } = this.#context = context;
    const range = new ViewRange(playerId, centres, centres.add(this));
    this.interest = new InterestSet(playerId, range, scene.rules, scene.lists);
    this.subscriptions = channels.map((channel) => new Subscription(channel));
    this.body = this.subscriptions[0];
    this.pacer = new Pacer(scene, pacing, this, settings.levelOfDetail.slowerBeyond);
    this.pacer.setBudget(settings.bytesPerSecond);
    this.log = settings.maxRewindMs > 0 ? new ViewLog() : undefined;
    this.#predicted = new PredictionChoice(settings.predictOthers);
    this.#ruled = settings.predict.length > 0 ? new RuledPrediction(settings.predict, scene.storage) : undefined;
    this.#latelySeen = context.clientsNameEntities ? new LatelySeen() : undefined;
    context.inactiveViewers.add(this);
  }

  /** Whether its interest set is kept up on this tick. */
  get looks(): boolean {
    return this.active || this.away;
  }

  get radius(): number {
    if (this.assignedRadius === undefined) return this.#requestedRadius || this.settings.viewRadius;
    return Math.min(this.assignedRadius, this.#requestedRadius || Infinity);
  }

  /** Call it before each tick. The request must not change until that is over. */
  applyRequest(request: ViewRequest): void {
    this.#requestedRadius = request.requestedRadius;
    this.#paused = request.paused;
    this.pacer.link = request;
    if (this.#predicted.choose(request.predictsOwned, request.exceptions)) this.reroutesAll = true;
    if (request.cleared && !this.needsFullSync) this.clear();
  }

  beginTick(): void {
    const { interest, away: wasAway } = this, { game, scene, followsFirstRules } = this.#context;
    this.#setActive(!this.#paused && !this.untracked);
    this.away = this.#paused && !this.untracked && game.messages.length > 0 && !followsFirstRules;
    this.seenBeforeClear = undefined;
    if (wasAway && !this.away) interest.clear();
    interest.beginTick(this.looks ? scene.singleOut(this.entity) : interest.ownSlot);
  }

  /** For the packet that is about to be sent: returns whether that is a full sync. */
  takeFullSync(): boolean {
    const fullSync = this.needsFullSync;
    this.needsFullSync = false;
    return fullSync;
  }

  /** Whether it counts among the viewers of the entity in `slot`, though it may be sent nothing for now. */
  sees(slot: number): boolean {
    const { vetting, scene } = this.#context;
    if (this.away) return vetting.passed && !vetting.isFinding && this.interest.wants(slot);
    return this.interest.seen.has(slot) || (this.seenBeforeClear?.has(scene.networkIds[slot]) ?? false);
  }

  /** Whether the entity in `slot` has not been sent, but soon will be, or may be. */
  awaits(slot: number): boolean {
    if (this.interest.seen.has(slot)) return this.pacer.backlog?.holds(slot) ?? false;
    return this.#context.vetting.isWorthAwaiting && this.interest.isDeferred(slot);
  }

  predicts(slot: number): boolean {
    const { scene } = this.#context;
    const isRuled = this.#ruled?.slots.has(slot) ?? false;
    return this.#predicted.includes(scene.networkIds[slot], scene.ownerAt(slot) === this.playerId, isRuled);
  }

  /** Call it before routing. */
  applyPredictionRules(): void {
    this.#ruled?.update(this.interest, this.#context.scene.positions.index, (slot) => this.reroute(slot));
  }

  /** Resolves a reference from the client. It can name only what it has been sent, and may still be drawing. */
  readonly fromNetworkId: EntityMap = (networkId) => {
    const { scene, game, nextPacketTick } = this.#context;
    scene.noticeSpawnsAndDeaths();
    const chain = this.body.chainOf(networkId);
    const slot = chain < 0 ? NO_SLOT : this.body.channel.slotOf(chain);
    if (slot !== NO_SLOT) return scene.entityAt(slot);
    const left = this.#latelySeen?.find(networkId);
    if (left === undefined || scene.networkIds[slotOf(left.entity)] !== networkId) return null;
    const isRecent = nextPacketTick - left.tick <= NAMEABLE_SECONDS * game.tickRate;
    return isRecent || this.sees(slotOf(left.entity)) ? left.entity : null;
  };

  clear(): void {
    const { scene, visible, vetting } = this.#context, seen = new IntList();
    this.interest.seen.appendTo(seen);
    for (let i = 0; i < seen.length; i++) {
      visible.withdraw(seen.items[i]);
      this.noteLeft(seen.items[i]);
    }
    // In the middle of the game's filters, what it saw may be about to be withheld.
    if (!vetting.isFinding) this.#rememberSeen(seen.toArray());
    if (!this.away) this.interest.clear();
    for (const subscription of this.subscriptions) subscription.clear();
    this.rerouted = scene.lists.pool.drain(this.rerouted);
    this.pacer.restart();
    this.jumps = undefined;
    this.#setActive(false);
    this.needsFullSync = true;
  }

  /** For a new viewer whose client has these slots from another sim's. */
  inheritSeen(slots: readonly number[]): void {
    const { scene, nextPacketTick } = this.#context;
    scene.noticeSpawnsAndDeaths();
    this.#rememberSeen(slots);
    for (const slot of slots) this.#latelySeen?.note(scene.networkIds[slot], scene.entityAt(slot), nextPacketTick);
  }

  /** For a slot whose entity has died. Returns whether the viewer saw it. */
  forget(slot: number, networkId: number): boolean {
    this.overrides?.delete(slot);
    const wasSeen = this.interest.forget(slot);
    if (wasSeen) this.drop(slot, networkId, true);
    return wasSeen;
  }

  drop(slot: number, networkId: number, died: boolean): void {
    const { channels } = this.#context;
    this.body.drop(networkId, died);
    for (let i = 1; i < channels.length; i++) {
      if (channels[i].hasChain(slot)) this.tailSubscription(i).drop(networkId, died);
    }
  }

  /** For a slot whose entity lives on, out of this viewer's sight. Call it before the entity's chain is dropped. */
  noteLeft(slot: number): void {
    if (this.log === undefined && this.#latelySeen === undefined) return;
    const { scene: { networkIds, entities }, nextPacketTick: tick, loggedTicks, game } = this.#context;
    const chain = this.body.chainOf(networkIds[slot]), entity = entities[slot] as Entity;
    if (chain < 0) return;
    this.log?.note(tick, entity, this.body.table.cadences[chain], tick, false, loggedTicks);
    // While it syncs, its client still draws what it had before.
    const seconds = this.pacer.isSyncing ? NAMEABLE_IN_SYNC_SECONDS : NAMEABLE_SECONDS;
    this.#latelySeen?.forgetBefore(tick - seconds * game.tickRate);
    this.#latelySeen?.note(networkIds[slot], entity, tick);
  }

  /** That of any channel but the first, to change. */
  tailSubscription(channel: number): Subscription {
    this.tailChanged = true;
    return this.subscriptions[channel];
  }

  /** For a slot that may belong on another chain now. */
  reroute(slot: number): void {
    if (this.interest.seen.has(slot)) this.rerouted = this.#context.scene.lists.pool.push(this.rerouted, slot);
  }

  #setActive(active: boolean): void {
    if (active === this.active) return;
    this.active = active;
    if (active) this.#context.inactiveViewers.delete(this);
    else this.#context.inactiveViewers.add(this);
  }

  #rememberSeen(slots: readonly number[]): void {
    const { game, scene } = this.#context;
    if (game.messages.length === 0) return;
    for (const slot of slots) (this.seenBeforeClear ??= new Map()).set(scene.networkIds[slot], slot);
  }
}
