import type { EntityUpdates } from "../../../proto/packet.ts";
import type { Clock } from "../../../shared/clock.ts";
import type { Ecs } from "../../../shared/ecs/ecs.ts";
import { schemaOf } from "../../../shared/game.ts";
import type { Log } from "../../../shared/service/log.ts";
import type { StateSending, StateSource, ViewState } from "../../../shared/sync/strategy.ts";
import type { Server } from "../../api/server.ts";
import type { UntoldTest } from "./outgoing_packets.ts";
import { checkState, type SenderLink, StateSender } from "./state_sender.ts";
import type { TimeShare } from "./time_share.ts";
import { ViewChanges } from "./view_changes.ts";

/** When more clients than this take view states, they divide this many clients' shares of the sim's time among them. */
const MAX_SHARES = 10;

/** What a view state's sender needs of its world. */
export interface ViewStateContext {
  readonly server: Pick<Server, "game" | "strategies">;
  readonly world: Pick<Ecs, "tick" | "storage">;
  readonly clock: Clock;
  readonly log: Pick<Log, "warn">;
  /** How many of the sim's clients could be sent a view state on this tick so far, and on the last. */
  readonly stats: { viewStatesDue: number; readonly lastViewStatesDue: number };
}

/** Turns the tracker's packets into `ViewState`s, and has a game's strategy encode those. */
export class ViewStateSender extends StateSender implements StateSource {
  readonly #context: ViewStateContext;
  readonly #encoder: StateSending;
  readonly #timeShare: TimeShare;
  readonly #changes: ViewChanges;
  #lastTakenTick: number;
  /** Whether the view states that have been taken lack some of the last full sync, and whether the next will. */
  #isSyncing = false;
  #hasMoreToSync = false;
  /** Set from when this tick's packet is due until it is sent. */
  #due: { readonly fullSync: boolean; state?: Uint8Array } | undefined;

  constructor(strategy: number, link: SenderLink, context: ViewStateContext) {
    super(strategy, link);
    this.#context = context;
    this.#encoder = context.server.strategies[strategy];
    this.#timeShare = link.timeShare;
    this.#changes = new ViewChanges(schemaOf(context.server.game));
    this.#lastTakenTick = this.tick;
    // View states take many times the bytes, so their full sync starts wide. Only a large world's is then split.
    link.packets.flow.openWindow();
  }

  get tick(): number {
    return this.#context.world.tick;
  }

  get playerId(): number {
    return this.viewer.playerId;
  }

  override get isCostly(): boolean {
    return this.#timeShare.isOverdrawn;
  }

  override sendUpdates(updates: EntityUpdates, fullSync: boolean): void {
    this.#changes.follow(updates, this.tick, fullSync);
    this.#due = { fullSync };
  }

  override sendDespawnAll(): void {
    this.#due = undefined;
    super.sendDespawnAll();
  }

  override afterTick(): void {
    const due = this.#due, { pacer } = this.viewer;
    if (due === undefined) return;
    this.#hasMoreToSync = pacer.isSyncing;
    this.#isSyncing ||= this.#hasMoreToSync;
    this.#encodeTimed();
    this.#due = undefined;
    const bytes = this.unsentBytes + pacer.arrivalBytes;
    this.unsentBytes = this.#lastTakenTick < this.tick ? bytes : 0;
    this.packets.sendState(due.state, {
      strategy: this.strategy,
      fullSync: due.fullSync,
      isSyncing: this.#isSyncing,
      arrivalBytes: bytes - this.unsentBytes,
      isUntold: this.#isUntold,
    });
  }

  takeViewState(): ViewState {
    if (this.#due === undefined) this.#refuse("takeViewState");
    const state = this.#takeChanges();
    const tail = this.packets.takePlainTail(state.full, this.#isUntold);
    return tail ? { ...state, ...tail, ...this.#isSyncing && { syncing: true } } : state;
  }

  send(bytes: Uint8Array): void {
    if (this.#due === undefined || this.#due.state) this.#refuse("send");
    this.#due.state = checkState(this.#encoder, bytes);
  }

  sendEntityUpdates(): never {
    this.#refuse("sendEntityUpdates");
  }

  takeFrame(): never {
    this.#refuse("takeFrame");
  }

  /** A strategy that has taken no view state for a second is not waited for. */
  readonly #isUntold: UntoldTest = (entity) => {
    const { world, server } = this.#context;
    return world.tick - this.#lastTakenTick <= server.game.tickRate &&
      this.#changes.isUntold(world.storage.toNetworkId(entity) ?? 0);
  };

  #encodeTimed(): void {
    const { clock, stats } = this.#context, startMs = clock.now();
    stats.viewStatesDue++;
    this.#timeShare.earnTick();
    this.#encoder.sendState(this);
    this.#timeShare.spend((clock.now() - startMs) * Math.max(1, stats.lastViewStatesDue / MAX_SHARES));
  }

  /** A client that is costly is told of changes less often. In between its states are empty, but for messages. */
  #takeChanges(): ViewState {
    const empty = this.isCostly && this.#changes.nothing(this.tick);
    if (empty) {
      const details = { player: this.playerId, strategy: this.#encoder.name };
      this.#context.log.warn(details, "a client's view states are costly, so it is told of changes less often");
      return empty;
    }
    this.#isSyncing = this.#hasMoreToSync;
    this.#lastTakenTick = this.tick;
    return this.#changes.take(this.tick);
  }

  #refuse(method: string): never {
    throw new Error(`Strategy ${this.#encoder.name} carries viewStates, and cannot call ${method} now`);
  }
}
