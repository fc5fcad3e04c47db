import { type Envelope, mapEnvelope, type MessageCodecs } from "../proto/envelope.ts";
import type { Cancel, Clock } from "../shared/clock.ts";
import type { Entity } from "../shared/ecs/entity.ts";
import { type AnyGame, schemaOf, smoothersOf } from "../shared/game.ts";
import { ChangeRecorder } from "../shared/history/store_changes.ts";
import { MAX_LEAD_SECONDS } from "../shared/input/input_buffer.ts";
import type { Receiver } from "./confirmed/receiver.ts";
import type { Happenings, Simulation } from "./confirmed/simulation.ts";
import type { TickRecord } from "./confirmed/tick_record.ts";
import { type EntityNames, FrameStamper } from "./input/input_manager.ts";
import { Prediction } from "./prediction/prediction.ts";
import { InterpolationClock } from "./time/interpolation_clock.ts";
import { PredictedClock } from "./time/predicted_clock.ts";
import { Glider } from "./view/glider.ts";
import { InterpolationBuffer } from "./view/interpolation_buffer.ts";

/** If the game has not called `update` for this long, as in a bot or a hidden tab, the view moves by itself. */
const UNATTENDED_MS = 250;
/** The view is never further behind the latest tick. That bounds the buffer. */
const MAX_VIEW_LAG_SECONDS = 1;

/** After a longer pause, a press that never reached the sim is too stale to act on. */
const MAX_CARRIED_MS = 2000;

export interface LoopSettings {
  readonly world: string;
  readonly clock: Clock;
  readonly prediction: boolean;
  readonly interpolation: boolean;
  readonly correctionMs: number;
  readonly inputDelayTicks: number;
  readonly maxExtrapolationMs: number;
  readonly inputHistoryFrames: number;
}

/** What the loop needs of its connection. */
export interface LoopHost {
  sendInput(): void;
  /** The view has reached a tick, and told the game of its changes. */
  reached(record: TickRecord): void;
}

/**
 * A client's three times. The confirmed state is at the latest tick to arrive. Input is stamped, and predicted, ahead of
 * that. The view draws what is predicted at that time, and all else a little behind the confirmed.
 */
export class GameLoop {
  readonly buffer: InterpolationBuffer;
  readonly input: FrameStamper;
  readonly prediction: Prediction;
  predictedClock!: PredictedClock;
  viewClock!: InterpolationClock;
  interpolation: boolean;
  /** Where the view stands for what is not predicted, in ticks. */
  viewTime = 0;

  readonly names: EntityNames = {
    // The view still draws what the mirror has lost.
    toId: (entity) =>
      this.#receiver.mirror.world.storage.toNetworkId(entity) ?? this.prediction.spawns.idOf(entity) as Entity ??
        this.buffer.view.world.storage.toNetworkId(entity),
    fromId: (id) => this.#receiver.mirror.fromNetworkId(id) ?? this.prediction.spawns.withId(id) ?? null,
  };
  readonly #messageCodecs: readonly MessageCodecs[];
  readonly #receiver: Receiver;
  readonly #host: LoopHost;
  readonly #clock: Clock;
  readonly #tickRate: number;
  readonly #ticksPerSend: number;
  readonly #extrapolationTicks: number;
  readonly #recorders: readonly ChangeRecorder[];
  readonly #glider: Glider;
  /** Those that have arrived since the mirror last moved. Their references are still NetworkIds. */
  readonly envelopes: Envelope[] = [];
  #state: "waiting" | "running" | "stopped" = "waiting";
  #timer: { readonly atMs: number; readonly cancel: Cancel } | undefined;
  /** The latest frame when input was last sent for its own sake. */
  #sentFrame = -Infinity;
  #latestTick = 0;
  #lastTickMs = 0;
  #lastUpdateMs = -Infinity;
  /** A game's callback may call `update`. */
  #busy = false;

  constructor(game: AnyGame, receiver: Receiver, settings: LoopSettings, host: LoopHost) {
    const { mirror } = this.#receiver = receiver;
    const periodMs = 1000 / game.tickRate;
    this.#host = host;
    this.#messageCodecs = schemaOf(game).messages;
    this.#clock = settings.clock;
    this.#tickRate = game.tickRate;
    this.#ticksPerSend = game.tickRate / game.sendRate;
    this.#extrapolationTicks = settings.maxExtrapolationMs / periodMs;
    this.#recorders = mirror.stores.map((store) => new ChangeRecorder(store));
    this.#glider = new Glider(mirror, smoothersOf(game));
    this.interpolation = settings.interpolation;
    this.#resetClocks();
    this.buffer = new InterpolationBuffer(
      game,
      settings.world,
      ({ changes }) => this.#recorders.forEach((one, i) => one.recycle(changes[i])),
    );
    this.input = new FrameStamper(
      game,
      this.names,
      settings.inputHistoryFrames,
      () => this.buffer.drawnTime,
    );
    this.prediction = new Prediction(
      game,
      mirror,
      this.input,
      this.buffer,
      settings.prediction,
      settings.correctionMs / periodMs,
      settings.inputDelayTicks,
    );
    mirror.handles.holders.push((entity) => this.buffer.holds(entity) || this.buffer.view.world.isAlive(entity));
  }

  /** The player's own entity, as far as the view has got. */
  get own(): Entity | undefined {
    const { view, own } = this.buffer;
    const latest = this.#receiver.mirror.ownEntity;
    if (latest !== undefined && this.prediction.world.tracked.has(latest) && view.world.isAlive(latest)) return latest;
    return own !== undefined && view.world.isAlive(own) ? own : undefined;
  }

  /** Whether it has had no tick since it started, or restarted. */
  get isWaiting(): boolean {
    return this.#state === "waiting";
  }

  /**
   * Waits for a first tick again, with new clocks. Unless the world `goesOn` from where it was, all that the view has
   * leaves it. `appliedFrame` is that of the last input to have counted, if that is known.
   */
  restart(goesOn: boolean, appliedFrame: number | undefined): void {
    const { prediction, interpolation } = this;
    const { enabled } = prediction.choice;
    const wasRunning = this.#state === "running";
    const pauseMs = this.#clock.now() - this.#lastTickMs;
    this.#timer?.cancel();
    this.#timer = undefined;
    this.#state = "waiting";
    if (!goesOn) this.#latestTick = 0;
    if (wasRunning || !goesOn) this.#showAll(!goesOn);
    [this.interpolation, prediction.choice.enabled] = [interpolation, enabled];
    this.input.restart(appliedFrame, goesOn, pauseMs <= MAX_CARRIED_MS);
    this.#resetClocks();
  }

  /** Takes the tick that has just arrived. `roundTripMs` is the guess to start the clock with. */
  confirmTick(roundTripMs: number): void {
    const { input, predictedClock } = this;
    const { mirror, tick, news: { arrivals, appliedFrame, snapped }, afterGap, simulation } = this.#receiver;
    const nowMs = this.#lastTickMs = this.#clock.now();
    if (this.#state === "waiting") {
      this.#state = "running";
      predictedClock.start(nowMs, input.frame = tick, roundTripMs);
    }
    if (this.#receiver.afterSwitch) this.#switchTimes();
    for (const arrival of arrivals) {
      input.sent.noteArrival(arrival.frame);
      predictedClock.noteArrival(nowMs, sentWith(tick, this.#ticksPerSend), arrival);
    }

    const record = simulation ? undefined : this.#recordTick({
      snapped: snapped.flatMap((networkId) => mirror.entities.get(networkId) ?? []),
      oneShots: this.buffer.view.oneShotsIn(mirror.stores, this.#receiver.isBlank ? [] : mirror.entities.values()),
    });
    this.#exclusively(() => {
      if (tick > input.frame) this.#catchUpWith(tick, nowMs);
      const late = input.sent.confirm(tick, appliedFrame, afterGap);
      if (record) this.prediction.confirm(record, late);
    });
    this.#keepUp();
  }

  /** Takes a despawnAll that the mirror has just applied. */
  confirmRemovals(): void {
    if (this.#state === "stopped") return;
    this.prediction.invalidate();
    this.prediction.confirm(
      this.#record({ isTick: false, snapped: [], oneShots: [] }),
      false,
    );
    this.#keepUp();
  }

  update(): void {
    this.#lastUpdateMs = this.#clock.now();
    this.#exclusively(() => {
      this.#stampFrames();
      this.#draw();
    });
  }

  /** Sends the frames that are waiting for others, if they have anything to say. */
  sendNewInput(): void {
    if (this.input.lastNewsFrame <= this.#sentFrame) return;
    this.#sentFrame = this.input.frame;
    this.#host.sendInput();
  }

  stop(): void {
    this.#timer?.cancel();
    this.input.stopAdapters();
    if (this.#state === "running" && !this.#busy) this.#showAll(false);
    this.#state = "stopped";
  }

  #resetClocks(): void {
    this.#sentFrame = -Infinity;
    this.predictedClock = new PredictedClock(1000 / this.#tickRate, this.#ticksPerSend);
    this.viewClock = new InterpolationClock(1000 / this.#tickRate);
  }

  /** Shows all that has arrived, so that no message is lost, and nothing that was only predicted. */
  #showAll(thenEmpties: boolean): void {
    const { prediction, buffer } = this;
    const { mirror } = this.#receiver;
    this.interpolation = prediction.choice.enabled = false;
    this.#busy = true;
    const show = (): void => {
      prediction.invalidate();
      prediction.confirm(this.#record({ isTick: false, snapped: [], oneShots: [] }), false);
      prediction.settle(0, true);
      prediction.presenter.present();
      this.#stepTo(Infinity);
      // What it had kept from the buffer is let go only once that has caught up.
      prediction.presenter.release();
      buffer.blend(buffer.past.tick);
    };
    mirror.beginChange(mirror.world.tick);
    show();
    if (thenEmpties) {
      mirror.beginChange(mirror.world.tick);
      mirror.keep(() => false);
      show();
      mirror.leftById.clear();
    }
    this.#busy = false;
  }

  #record(rest: Pick<TickRecord, "isTick" | "snapped" | "oneShots">): TickRecord {
    const { world: { tick }, entered, left, leftById, entities, ownEntity: own } = this.#receiver.mirror;
    const lingering = new Set<Entity>();
    const envelopes = this.envelopes.splice(0).map((envelope) =>
      mapEnvelope(this.#messageCodecs, envelope, (id) => {
        const gone = leftById.get(id);
        if (gone) lingering.add(gone);
        return entities.get(id) ?? gone ?? null;
      })
    );
    const record = {
      ...rest,
      envelopes,
      lingering,
      tick,
      entered,
      left,
      own,
      isSyncing: this.#receiver.news.isSyncing,
      changes: this.#glider.record(
        () => this.#recorders.map((recorder) => recorder.record()),
        (entity) => !this.interpolation || this.#receiver.afterSwitch || rest.snapped.includes(entity),
      ),
    };
    this.buffer.add(record);
    return record;
  }

  /** For a tick that the sim reached first. It is predicted after all, so that it is checked like any other. */
  #catchUpWith(tick: number, nowMs: number): void {
    const { input, prediction } = this;
    this.predictedClock.skipTo(nowMs, tick);
    if (tick - input.frame > this.#maxLead) {
      input.frame = tick;
      prediction.invalidate();
    }
    for (; input.frame < tick; prediction.advance()) input.stamp(true);
  }

  get #maxLead(): number {
    return Math.ceil(MAX_LEAD_SECONDS * this.#tickRate) + 1;
  }

  /** What happens whether or not the game draws. */
  #keepUp(): void {
    const unattended = this.#clock.now() - this.#lastUpdateMs > UNATTENDED_MS;
    this.#exclusively(() => {
      this.#stampFrames();
      if (unattended || this.buffer.length > MAX_VIEW_LAG_SECONDS * this.#tickRate) this.#draw();
    });
  }

  #stampFrames(): void {
    const { input, prediction, predictedClock } = this;
    const time = predictedClock.read(this.#clock.now());
    const farthest = this.#receiver.tick + this.#maxLead;
    const due = Math.min(Math.floor(time) + 1, farthest);
    if (input.frame < due) {
      prediction.settle(time);
      input.pollAdapters();
      for (; input.frame < due; prediction.advance()) input.stamp(input.frame + 1 < due);
      if (due - this.#sentFrame >= this.#ticksPerSend) this.sendNewInput();
    }
    if (input.frame < farthest) this.#wakeAt(predictedClock.timeOf(input.frame));
    if (this.#receiver.simulation) this.#simulate(this.#receiver.simulation);
  }

  #simulate(simulation: Simulation): void {
    const happenings = simulation.advance(this.input);
    if (happenings === undefined) return;
    this.prediction.confirm(this.#recordTick(happenings), false);
  }

  #recordTick(happenings: Happenings): TickRecord {
    const { tick } = this.#receiver.mirror.world;
    // What a client simulates ahead of the sim comes tick by tick.
    const count = tick > this.#receiver.tick ? 1 : this.#ticksPerSend;
    this.viewClock.noteTick(this.#clock.now(), sentWith(tick, count), count);
    // On leaving a strategy that ran ahead, some ticks come a second time.
    const oneShots = tick > this.#latestTick ? happenings.oneShots : [];
    this.#latestTick = Math.max(this.#latestTick, tick);
    return this.#record({ isTick: true, snapped: happenings.snapped, oneShots });
  }

  /** Each strategy has the view at its own distance from the sim, so its clock starts again. */
  #switchTimes(): void {
    this.prediction.invalidate();
    this.#exclusively(() => this.#stepTo(Infinity));
    this.viewClock = new InterpolationClock(1000 / this.#tickRate);
  }

  #wakeAt(atMs: number): void {
    if (this.#timer !== undefined && this.#timer.atMs <= atMs) return;
    this.#timer?.cancel();
    // The least bit past it, or rounding could leave the clock short of the frame.
    const cancel = this.#clock.after(Math.max(0, atMs - this.#clock.now()) + 1e-3, () => {
      this.#timer = undefined;
      this.#keepUp();
    });
    this.#timer = { atMs, cancel };
  }

  #draw(): void {
    const { buffer, prediction } = this;
    const nowMs = this.#clock.now();
    const { tick } = this.#receiver.mirror.world;
    const predictedTime = this.predictedClock.read(nowMs);
    const least = this.interpolation ? tick - MAX_VIEW_LAG_SECONDS * this.#tickRate : tick;
    const time = this.viewClock.read(nowMs, least, this.interpolation ? tick + this.#extrapolationTicks : tick);

    prediction.settle(predictedTime);
    prediction.presenter.present();
    this.#stepTo(time);
    if (this.interpolation) buffer.blend(this.viewTime = time);
    this.input.pollAdapters();
    prediction.draw(predictedTime, this.interpolation);
  }

  #stepTo(time: number): void {
    for (let record; (record = this.buffer.step(time));) {
      this.viewTime = record.tick;
      this.#host.reached(record);
    }
  }

  #exclusively(action: () => void): void {
    if (this.#busy || this.#state !== "running") return;
    this.#busy = true;
    try {
      action();
    } finally {
      this.#busy = false;
    }
  }
}

/** The tick after which the sim sends this one. */
function sentWith(tick: number, ticksPerSend: number): number {
  return Math.ceil(tick / ticksPerSend) * ticksPerSend;
}
