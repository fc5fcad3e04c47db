import { SEQUENCE_MASK, ServerKind } from "../../proto/packet.ts";
import type { HostedWorld } from "../hosted_world.ts";
import type { PacketWriter } from "../tracker/packet_writer.ts";
import type { Viewer } from "../tracker/viewer.ts";
import type { Session } from "./session.ts";

/** A viewer is paused once this much of its packets is unacknowledged, so nothing piles up on the way to it. */
const WINDOW_SECONDS = 3;
/** A paused client that never catches up is given up after this long. */
const MAX_PAUSE_SECONDS = 30;
/** A full sync is dear, so a client gets one on request at most this often. */
const RESYNC_INTERVAL_SECONDS = 0.25;
/** In frame sync, it is the whole world. */
const SNAPSHOT_INTERVAL_SECONDS = 1;

const ROUND_TRIP_CREEP_TICKS = 0.05;

/** Decides, from a client's acknowledgements, when its viewer is paused and when it gets a full sync. */
export class FlowControl {
  /** The least lately, since a client acknowledges only when it has something to send. */
  roundTripTicks: number | undefined;
  readonly #host: HostedWorld;
  readonly #viewer: Viewer;
  readonly #packets: PacketWriter;
  readonly #tickRate: number;
  readonly #resyncIntervalTicks: number;
  readonly #stats: Session["stats"];
  #acknowledged: number;
  #resyncWanted = false;
  #pausedTicks = 0;
  #sequenceAtPause = 0;

  constructor({ viewer, stats }: Session, host: HostedWorld) {
    const { tracker, server: { game: { tickRate, frameSync } } } = this.#host = host;
    this.#viewer = viewer;
    this.#packets = tracker.packets;
    this.#stats = stats;
    this.#acknowledged = viewer.sequence;
    this.#tickRate = tickRate;
    this.#resyncIntervalTicks = (frameSync ? SNAPSHOT_INTERVAL_SECONDS : RESYNC_INTERVAL_SECONDS) * tickRate;
  }

  get stalled(): boolean {
    return this.#pausedTicks > MAX_PAUSE_SECONDS * this.#tickRate;
  }

  acknowledge(wireSequence: number, wantsResync: boolean): void {
    const { sequence, lastFullSyncSequence } = this.#viewer;
    const acknowledged = sequence - ((sequence - wireSequence) & SEQUENCE_MASK);
    const ticks = sequence - acknowledged + this.#host.time - this.#host.world.tick;
    this.roundTripTicks = Math.min(ticks, (this.roundTripTicks ?? Infinity) + ROUND_TRIP_CREEP_TICKS);
    this.#acknowledged = Math.max(this.#acknowledged, acknowledged);
    // A request is repeated until it is met. One made before the last full sync arrived is met by that.
    this.#resyncWanted = wantsResync && acknowledged >= lastFullSyncSequence;
  }

  beforeTick(): void {
    const viewer = this.#viewer;
    if (viewer.paused && this.#acknowledged > this.#sequenceAtPause) {
      viewer.paused = false;
      this.#pausedTicks = 0;
      this.#countResync();
    } else if (!viewer.paused && viewer.sequence - this.#acknowledged > WINDOW_SECONDS * this.#tickRate) {
      viewer.paused = true;
      viewer.clear();
      this.#sequenceAtPause = viewer.sequence;
    }
    // The packets that it did not acknowledge may be lost, not late, so it keeps being sent something to answer.
    if (viewer.paused && this.#pausedTicks++ % this.#tickRate === 0) this.#packets.sendBare(viewer, ServerKind.Paused);

    if (viewer.needsFullSync) this.#resyncWanted = false;
    if (
      this.#resyncWanted && viewer.sequence - viewer.lastFullSyncSequence >= this.#resyncIntervalTicks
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
