import { SEQUENCE_MASK, ServerKind } from "../../proto/packet.ts";
import type { HostedWorld } from "../hosted_world.ts";
import type { PacketWriter } from "../tracker/packet_writer.ts";
import type { Viewer } from "../tracker/viewer.ts";
import { SendWindow } from "./send_window.ts";
import type { Session } from "./session.ts";

/** A viewer is paused once this much of its packets is unacknowledged, so nothing piles up on the way to it. */
const WINDOW_SECONDS = 3;
/** Time spent on a burst does not count, up to this. Sequence numbers would be ambiguous past 65,536. */
const MAX_EXCUSED_TICKS = 1 << 14;
/** A paused client that acknowledges nothing more is given up after this long. */
const MAX_PAUSE_SECONDS = 30;
/** A full sync is dear, so a client gets one on request at most this often. */
const RESYNC_INTERVAL_SECONDS = 0.25;
/** In frame sync, it is the whole world. */
const SNAPSHOT_INTERVAL_SECONDS = 1;

const ROUND_TRIP_CREEP_TICKS = 0.05;

/** Decides, from a client's acknowledgements, how fast it is sent new entities, when it is paused, and when it gets a full sync. */
export class FlowControl {
  /** The least lately, since a client acknowledges only when it has something to send. */
  roundTripTicks: number | undefined;
  readonly #host: HostedWorld;
  readonly #viewer: Viewer;
  readonly #packets: PacketWriter;
  readonly #tickRate: number;
  readonly #resyncIntervalTicks: number;
  readonly #stats: Session["stats"];
  readonly #window: SendWindow;
  #acknowledged: number;
  #lastHeardTime: number;
  /** How much of what is unacknowledged has been waiting behind bursts. */
  #excusedTicks = 0;
  #resyncWanted = false;
  #pausedTicks = 0;
  #stalledTicks = 0;
  #sequenceAtPause = 0;

  constructor({ viewer, stats }: Session, host: HostedWorld) {
    const { tracker, server: { game: { tickRate, frameSync } } } = this.#host = host;
    this.#viewer = viewer;
    this.#packets = tracker.packets;
    this.#stats = stats;
    this.#window = new SendWindow(tickRate);
    this.#acknowledged = viewer.sequence;
    this.#lastHeardTime = host.time;
    this.#tickRate = tickRate;
    this.#resyncIntervalTicks = (frameSync ? SNAPSHOT_INTERVAL_SECONDS : RESYNC_INTERVAL_SECONDS) * tickRate;
  }

  get stalled(): boolean {
    return this.#stalledTicks > MAX_PAUSE_SECONDS * this.#tickRate;
  }

  /** How many bytes of new entities the next packet may bring. */
  get windowBytes(): number {
    return this.#window.room(this.#viewer.pacer.backlog !== undefined);
  }

  /** View states take many times the bytes, so their full sync starts wide. Only a large world's is then split. */
  beginViewStates(): void {
    this.#window.openWide();
  }

  /** Takes the length of the packet that was last numbered, and about how much of that is new entities. */
  noteSent(bytes: number, arrivalBytes: number): void {
    const { sequence, pacer } = this.#viewer;
    this.#window.noteSent(sequence, this.#host.world.tick, bytes, arrivalBytes, pacer.backlog !== undefined);
  }

  acknowledge(wireSequence: number, wantsResync: boolean): void {
    const { sequence, lastFullSyncSequence } = this.#viewer;
    const acknowledged = sequence - ((sequence - wireSequence) & SEQUENCE_MASK);
    const { time, world } = this.#host;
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
    this.#resyncWanted = wantsResync && acknowledged >= lastFullSyncSequence;
  }

  /** Unless it `mayResync`, a request for a full sync waits. */
  beforeTick(mayResync: boolean): void {
    const viewer = this.#viewer;
    const lagTicks = viewer.sequence - this.#acknowledged;
    const awaitsBurst = this.#window.awaitBurst(this.#acknowledged) && this.#excusedTicks < MAX_EXCUSED_TICKS;
    this.#excusedTicks = Math.min(this.#excusedTicks + Number(awaitsBurst), lagTicks);
    if (viewer.paused && !awaitsBurst) this.#stalledTicks++;
    if (viewer.paused && this.#acknowledged > this.#sequenceAtPause) {
      viewer.paused = false;
      this.#pausedTicks = 0;
      this.#countResync();
    } else if (!viewer.paused && lagTicks - this.#excusedTicks > WINDOW_SECONDS * this.#tickRate) {
      viewer.paused = true;
      viewer.clear();
      this.#sequenceAtPause = viewer.sequence;
    }
    // The packets that it did not acknowledge may be lost, not late, so it keeps being sent something to answer.
    if (viewer.paused && this.#pausedTicks++ % this.#tickRate === 0) this.#packets.sendBare(viewer, ServerKind.Paused);

    if (viewer.needsFullSync) this.#resyncWanted = false;
    if (
      mayResync && this.#resyncWanted && viewer.sequence - viewer.lastFullSyncSequence >= this.#resyncIntervalTicks
    ) {
      this.#resyncWanted = false;
      this.#countResync();
      viewer.clear();
    }
  }

  #countResync(): void {
    this.#stats.resyncs++;
    this.#host.stats.resyncs++;
  }
}
