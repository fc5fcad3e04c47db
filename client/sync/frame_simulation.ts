import type { ConfirmedFrame, FrameStart } from "../../proto/frame.ts";
import type { Receiver } from "../confirmed/receiver.ts";
import type { Happenings, Simulation } from "../confirmed/simulation.ts";
import type { FrameStamper } from "../input/input_manager.ts";
import { ConfirmedWorld, type Desync } from "./confirmed_world.ts";
import { FrameNews } from "./frame_news.ts";
import { RollbackWorld } from "./rollback_world.ts";
import { WorldCopier } from "./world_copier.ts";

export interface SimulationSettings {
  readonly rollback: boolean;
  readonly inputDelayFrames: number;
  readonly syncTest: boolean;
  onDesync(desync: Desync): void;
  onError(error: unknown): void;
}

/** One client's part in frame sync. The mirror shows its confirmed world, or with rollback the one that runs ahead. */
export class FrameSimulation implements Simulation {
  readonly confirmed: ConfirmedWorld;
  readonly #ahead: RollbackWorld | undefined;
  readonly #receiver: Receiver;
  readonly #copier: WorldCopier;
  readonly #inputDelayFrames: number;
  readonly #news = new FrameNews();
  #shownFrame = -1;

  constructor(receiver: Receiver, { turns }: FrameStart, settings: SimulationSettings) {
    const { syncTest, onDesync, onError } = settings;
    const { name, params } = receiver.mirror.world;
    const options = { name, params, turns, syncTest, onError };
    this.confirmed = new ConfirmedWorld(receiver, options, onDesync);
    // A wrong guess may lead a system where no real frame does, and the confirmed world reports the rest.
    this.#ahead = settings.rollback
      ? new RollbackWorld(receiver, { ...options, syncTest: false, onError() {} })
      : undefined;
    this.#receiver = receiver;
    this.#copier = new WorldCopier((this.#ahead ?? this.confirmed).ecs, receiver.mirror, receiver.playerId);
    this.#inputDelayFrames = settings.inputDelayFrames;
  }

  take(frame: ConfirmedFrame): void {
    const { tick } = this.#receiver;
    this.#news.confirm(tick, this.confirmed.take(frame), this.confirmed.ecs.lastNetworkId);
    if (this.#ahead && frame.start) this.#ahead.isWrong = true;
    this.#ahead?.confirm(tick, frame.steps);
  }

  advance(input: FrameStamper): Happenings | undefined {
    const [ahead, { ecs }, { mirror, playerId }] = [this.#ahead, this.confirmed, this.#receiver];
    const last = Math.max(ecs.tick, ahead ? input.frame - this.#inputDelayFrames : 0);
    if (last <= this.#shownFrame) return undefined;
    const rollsBack = ahead !== undefined && ahead.isWrong;
    if (rollsBack && ahead.ecs.tick > ecs.tick) this.#receiver.stats.rollbacks++;
    if (rollsBack) this.#news.rollBack();
    ahead?.runTo(
      last,
      ecs,
      input.sent.asBuffer(),
      (frame, happenings) => this.#news.guess(frame, happenings, rollsBack),
    );
    this.#copier.copy(this.#news.replaced);
    this.#news.replaced.clear();
    this.#shownFrame = last;
    const shown = ahead ?? this.confirmed;
    const own = shown.steps.entityOf(playerId);
    mirror.ownId = (own && shown.ecs.storage.toNetworkId(own)) ?? 0;
    return this.#news.tell(mirror);
  }
}
