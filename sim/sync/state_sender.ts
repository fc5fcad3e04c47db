import { BitWriter } from "../../proto/bit_stream.ts";
import { type EntityUpdates, MAX_STATE_BYTES, TAIL_TAG_BITS, TailTag, writeStateHeader } from "../../proto/packet.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import { schemaOf } from "../../shared/game.ts";
import type { StateSending, StateSource, ViewState } from "../../shared/sync/strategy.ts";
import type { HostedWorld } from "../hosted_world.ts";
import { TimeShare } from "../sessions/time_share.ts";
import type { Viewer, ViewerLink } from "../tracker/viewer.ts";
import { ViewChanges } from "./view_changes.ts";

/** When more clients than this take view states, they divide this many clients' shares of the sim's time among them. */
const MAX_SHARES = 10;

/** What a sender needs of its session. */
export interface SenderLink {
  /** Whether the client has no schema, and so reads nothing but what its strategy sends. */
  readonly isPlain: boolean;
  writeTail(tail: BitWriter, fullSync: boolean): void;
  /** For a plain client: the messages that a tail would have had. */
  plainTail(fullSync: boolean): object;
  sendPacket(updates: EntityUpdates): void;
  sendBytes(bytes: Uint8Array): void;
}

/** Puts one session's state through its strategy. */
export class StateSender implements StateSource, ViewerLink {
  /** Its place among the server's strategies. */
  index = 0;
  /** About how many bytes of new entities wait for the strategy to take a view state. */
  untakenBytes = 0;
  #lastTakenTick = 0;
  readonly #host: HostedWorld;
  readonly #link: SenderLink;
  readonly #time: TimeShare;
  #strategy: StateSending;
  #changes: ViewChanges | undefined;
  #updates: EntityUpdates | undefined;
  /** Whether the view states that have been taken lack some of the last full sync, and whether the next will. */
  #isSyncing = false;
  #hasMoreToSync = false;
  /** Set from when this tick's packet is due until it is sent. */
  #due: { readonly fullSync: boolean; state?: Uint8Array } | undefined;

  constructor(host: HostedWorld, readonly playerId: number, link: SenderLink) {
    this.#host = host;
    this.#link = link;
    this.#time = new TimeShare(host.server.game.tickRate);
    this.#strategy = host.server.strategies[0];
  }

  get tick(): number {
    return this.#host.world.tick;
  }

  get carries(): NonNullable<StateSending["carries"]> {
    return this.#strategy.carries ?? "viewStates";
  }

  /** Whether its view states have taken more than its share of the sim's time. */
  get isCostly(): boolean {
    return this.#changes !== undefined && this.#time.isOverdrawn;
  }

  /** A full sync must come next. */
  use(index: number): void {
    this.#strategy = this.#host.server.strategies[this.index = index];
    this.#isSyncing = false;
    [this.untakenBytes, this.#lastTakenTick] = [0, this.tick];
    this.#changes = this.carries === "viewStates" ? new ViewChanges(schemaOf(this.#host.server.game)) : undefined;
  }

  /** Whether the next view state is to bring the entity. A strategy that has taken none for a second is not waited for. */
  readonly isUntold = (entity: Entity): boolean =>
    this.#changes !== undefined && this.tick - this.#lastTakenTick <= this.#host.server.game.tickRate &&
    this.#changes.isUntold(this.#host.world.storage.toNetworkId(entity) ?? 0);

  /** About how many bytes of new entities the packet that is being sent has. */
  takeArrivalBytes({ pacer }: Viewer): number {
    const bytes = this.untakenBytes + pacer.arrivalBytes;
    pacer.arrivalBytes = 0;
    this.untakenBytes = this.#changes !== undefined && this.#lastTakenTick < this.tick ? bytes : 0;
    return bytes - this.untakenBytes;
  }

  writeTail(tail: BitWriter, fullSync: boolean): void {
    if (this.#changes === undefined) this.#link.writeTail(tail, fullSync);
  }

  sendBare(updates: EntityUpdates): void {
    this.#due = undefined;
    this.#link.sendPacket(updates);
  }

  sendPacket(updates: EntityUpdates, fullSync: boolean): void {
    if (this.#changes !== undefined) {
      this.#changes.follow(updates, this.tick, fullSync);
      this.#due = { fullSync };
    } else {
      this.#updates = updates;
      this.#strategy.sendState(this);
      this.#updates = undefined;
    }
  }

  /** Sends what is not `EntityUpdates`. That waits for the tick's end, which a checksum must be of. */
  afterTick(viewer: Viewer): void {
    if (viewer.blind && !viewer.paused) this.#due = { fullSync: viewer.countPacket() };
    const due = this.#due;
    if (due === undefined) return;
    this.#hasMoreToSync = this.#changes !== undefined && viewer.pacer.isSyncing;
    this.#isSyncing ||= this.#hasMoreToSync;
    if (this.#changes === undefined) this.#strategy.sendState(this);
    else this.#sendTimed();
    this.#due = undefined;
    const packet = new BitWriter(32);
    const start = due.fullSync ? { tick: this.tick, strategy: this.index } : undefined;
    const writeTail = (tail: BitWriter): void => {
      if (this.#isSyncing) tail.writeBits(TailTag.Syncing, TAIL_TAG_BITS);
      this.#link.writeTail(tail, due.fullSync);
    };
    writeStateHeader(packet, viewer.sequence, start, this.#link.isPlain ? undefined : writeTail);
    if (due.state) packet.writeBytes(due.state);
    this.#link.sendBytes(packet.toBytes());
  }

  sendEntityUpdates(): void {
    this.#link.sendPacket(this.#updates ?? this.#refuse("sendEntityUpdates"));
  }

  takeViewState(): ViewState {
    const state = this.#takeChanges(this.#due && this.#changes || this.#refuse("takeViewState"));
    if (!this.#link.isPlain) return state;
    return { ...state, ...this.#link.plainTail(state.full), ...this.#isSyncing && { syncing: true } };
  }

  takeFrame(): Uint8Array {
    const due = this.carries === "frames" && this.#due || this.#refuse("takeFrame");
    return this.#host.referee!.frame(due.fullSync);
  }

  send(bytes: Uint8Array): void {
    if (this.#due === undefined || this.#due.state) this.#refuse("send");
    if (!(bytes instanceof Uint8Array && bytes.length > 0 && bytes.length <= MAX_STATE_BYTES)) {
      throw new RangeError(`Strategy ${this.#strategy.name} must send a Uint8Array of 1 to ${MAX_STATE_BYTES} bytes`);
    }
    this.#due.state = bytes;
  }

  #sendTimed(): void {
    const { clock, stats } = this.#host, startMs = clock.now();
    stats.viewStatesDue++;
    this.#time.earnTick();
    this.#strategy.sendState(this);
    this.#time.spend((clock.now() - startMs) * Math.max(1, stats.lastViewStatesDue / MAX_SHARES));
  }

  /** A client that is costly is told of changes less often. In between its states are empty, but for messages. */
  #takeChanges(changes: ViewChanges): ViewState {
    const empty = this.isCostly && changes.nothing(this.tick);
    if (empty) {
      const details = { player: this.playerId, strategy: this.#strategy.name };
      this.#host.warn("a client's view states are costly, so it is told of changes less often", details);
      return empty;
    }
    this.#isSyncing = this.#hasMoreToSync;
    this.#lastTakenTick = this.tick;
    return changes.take(this.tick);
  }

  #refuse(method: string): never {
    throw new Error(`Strategy ${this.#strategy.name} carries ${this.carries}, and cannot call ${method} now`);
  }
}
