import { SEQUENCE_MASK } from "../../../proto/packet.ts";
import type { Viewer } from "../../tracker/viewer.ts";
import { SendWindow } from "./send_window.ts";

/** A viewer is paused once this much of its packets is unacknowledged, so nothing piles up on the way to it. */
const WINDOW_SECONDS = 3;
/** Time spent on a burst does not count, up to this. Sequence numbers would be ambiguous past 65,536. */
const MAX_EXCUSED_TICKS = 1 << 14;
/** A paused client that acknowledges nothing more is given up after this long. */
const MAX_PAUSE_SECONDS = 30;
const ROUND_TRIP_CREEP_TICKS = 0.05;

/** What flow control needs of its world. */
export interface FlowContext {
  readonly world: { readonly tick: number };
  /** The last tick, plus how much of the time to the next has gone. */
  readonly time: number;
  readonly server: { readonly game: { readonly tickRate: number } };
  /** A full sync is dear, so a client gets one on request at most this often. */
  readonly sync: { readonly resyncIntervalSeconds: number };
}

/**
 * Numbers one connection's packets. From the client's acknowledgements it decides how fast that is sent new entities,
 * when it is paused, and when it gets a full sync.
 */
export class FlowControl {
  /** That of the last packet. Only the wire wraps it. */
  sequence: number;
  isPaused = false;
  /** The least lately, since a client acknowledges only when it has something to send. */
  roundTripTicks: number | undefined;
  readonly #context: FlowContext;
  readonly #viewer: Viewer;
  readonly #onResync: () => void;
  readonly #tickRate: number;
  readonly #window: SendWindow;
  #lastFullSyncSequence = 0;
  #acknowledged: number;
  #lastHeardTime: number;
  /** How much of what is unacknowledged has been waiting behind bursts. */
  #excusedTicks = 0;
  #resyncWanted = false;
  #pausedTicks = 0;
  #stalledTicks = 0;
  #sequenceAtPause = 0;

  constructor(context: FlowContext, viewer: Viewer, lastSequence: number, onResync: () => void) {
    this.#context = context;
    this.#viewer = viewer;
    this.#onResync = onResync;
    this.#tickRate = context.server.game.tickRate;
    this.#window = new SendWindow(this.#tickRate);
    this.sequence = this.#acknowledged = lastSequence;
    this.#lastHeardTime = context.time;
  }

  get stalled(): boolean {
    return this.#stalledTicks > MAX_PAUSE_SECONDS * this.#tickRate;
  }

  /** How many bytes of new entities the next packet may bring. */
  get windowBytes(): number {
    return this.#window.room(this.#viewer.pacer.backlog !== undefined);
  }

  openWindow(): void {
    this.#window.openWide();
  }

  nextSequence(fullSync: boolean): number {
    if (fullSync) this.#lastFullSyncSequence = this.sequence + 1;
    return ++this.sequence;
  }

  /** Takes the length of the packet that was last numbered, and about how much of that is new entities. */
  noteSent(bytes: number, arrivalBytes: number): void {
    const isHeldBack = this.#viewer.pacer.backlog !== undefined;
    this.#window.noteSent(this.sequence, this.#context.world.tick, bytes, arrivalBytes, isHeldBack);
  }

  acknowledge(wireSequence: number, wantsResync: boolean, time: number): void {
    const { sequence } = this, { world } = this.#context;
    const acknowledged = sequence - ((sequence - wireSequence) & SEQUENCE_MASK);
    const ticks = sequence - acknowledged + time - world.tick;
    // A queue of our own making is not the link's delay.
    const creepTicks = this.#window.isIdle ? ROUND_TRIP_CREEP_TICKS : 0;
    this.roundTripTicks = Math.min(ticks, (this.roundTripTicks ?? Infinity) + creepTicks);
    if (acknowledged > this.#acknowledged) {
      this.#acknowledged = acknowledged;
      this.#stalledTicks = 0;
      // It may have had the packet ever since it last spoke.
      this.#window.acknowledge(acknowledged, time, this.roundTripTicks + time - this.#lastHeardTime);
    }
    this.#lastHeardTime = time;
    // A request is repeated until it is met. One made before the last full sync arrived is met by that.
    this.#resyncWanted = wantsResync && acknowledged >= this.#lastFullSyncSequence;
  }

  /**
   * Unless it `mayResync`, a request for a full sync waits. Returns whether the client is to be told that it is paused:
   * the packets that it did not acknowledge may be lost, not late, so it keeps being sent something to answer.
   */
  beforeTick(mayResync: boolean): boolean {
    const viewer = this.#viewer;
    const lagTicks = this.sequence - this.#acknowledged;
    const awaitsBurst = this.#window.awaitBurst(this.#acknowledged) && this.#excusedTicks < MAX_EXCUSED_TICKS;
    this.#excusedTicks = Math.min(this.#excusedTicks + Number(awaitsBurst), lagTicks);
    if (this.isPaused && !awaitsBurst) this.#stalledTicks++;
    if (this.isPaused && this.#acknowledged > this.#sequenceAtPause) {
      this.isPaused = false;
      this.#pausedTicks = 0;
      this.#onResync();
    } else if (!this.isPaused && lagTicks - this.#excusedTicks > WINDOW_SECONDS * this.#tickRate) {
      this.isPaused = true;
      viewer.clear();
      this.#sequenceAtPause = this.sequence;
    }

    if (viewer.needsFullSync) this.#resyncWanted = false;
    if (mayResync && this.#resyncWanted && this.#isResyncDue()) {
      this.#resyncWanted = false;
      this.#onResync();
      viewer.clear();
    }
    return this.isPaused && this.#pausedTicks++ % this.#tickRate === 0;
  }

  #isResyncDue(): boolean {
    return this.sequence - this.#lastFullSyncSequence >= this.#context.sync.resyncIntervalSeconds * this.#tickRate;
  }
}
