import { Listeners } from "../../base/listeners.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import type { AnyGame } from "../../shared/game.ts";
import type { StampedInput } from "../../shared/input/input_buffer.ts";
import type { Controls } from "../../shared/input/input_rules.ts";
import { describeSpawn } from "../../shared/input/spawn_origin.ts";
import { type Mirror, Owned } from "../confirmed/mirror.ts";
import type { OneShot, TickRecord } from "../confirmed/tick_record.ts";
import type { FrameStamper } from "../input/input_manager.ts";
import type { InterpolationBuffer } from "../view/interpolation_buffer.ts";
import { Choice } from "./choice.ts";
import { Ledger } from "./ledger.ts";
import { PredictedWorld, type TickHooks } from "./predicted_world.ts";
import { Presenter } from "./presenter.ts";
import type { SavedState } from "./saved_state.ts";
import { Spawns } from "./spawns.ts";

/** A tick on which the sim disagreed with the prediction, and what that did to an entity. */
export interface PredictionError {
  readonly entity: Entity;
  readonly tick: number;
  /**
   * How far off each part was on that tick, by names such as `Transform.position.x`. A component that only one side had is named by
   * itself, and `alive` says the same of the entity.
   */
  readonly errors: Readonly<Record<string, number>>;
  /**
   * What the player sees: how far the correction moves each smoothed field from where it was being drawn, by names such
   * as `Transform.position`. An entity that was right on that tick may have these too, if a wrong one has since hit it.
   */
  readonly jumps: Readonly<Record<string, number>>;
  /** Whether an input had missed its frame, which is reason enough. */
  readonly lateInput: boolean;
}

/** A look ahead is thrown away, so nothing comes of it. */
const NO_TRACE: TickHooks = { nameSpawn: () => undefined, beforeEnd() {} };

/** Runs the shared systems ahead of the sim, checks each tick once it is confirmed, and replays from a wrong one. */
export class Prediction {
  readonly stats = { corrections: 0, rollbacks: 0 };
  readonly onError = new Listeners<[PredictionError]>();
  readonly choice: Choice;
  readonly world: PredictedWorld;
  readonly presenter: Presenter;
  readonly spawns: Spawns;
  readonly #game: AnyGame;
  /** How far it stays behind the frames that are stamped. */
  readonly #delayTicks: number;
  readonly #mirror: Mirror;
  readonly #input: FrameStamper;
  readonly #buffer: InterpolationBuffer;
  readonly #history = new Map<number, SavedState>();

  readonly #effects = new Ledger<OneShot>();
  /** A replay waits until it is needed, so that a burst of packets costs one. */
  #needsReplay = false;
  /** After a late input: the last state that was predicted from the right controls, and the right ones since. */
  #redo: { readonly tick: number; readonly saved: SavedState; readonly controls: Controls[] } | undefined;
  #anticipatedVersion = -1;
  /** Those that the sim has snapped on a tick that the next replay is to put right. */
  readonly #jumped = new Set<Entity>();
  /** To be told after the next replay, which shows what came of them. */
  #errors = new Map<Entity, Omit<PredictionError, "entity" | "jumps">>();

  constructor(
    game: AnyGame,
    mirror: Mirror,
    input: FrameStamper,
    buffer: InterpolationBuffer,
    enabled: boolean,
    fadeTicks: number,
    delayTicks: number,
  ) {
    this.#delayTicks = delayTicks;
    this.#mirror = mirror;
    this.#input = input;
    this.#buffer = buffer;
    this.choice = new Choice(mirror, enabled);
    this.world = new PredictedWorld(game, mirror, input.rules);
    this.world.ecs.drawn = buffer.view.world;
    this.presenter = new Presenter(game, this.world, mirror, buffer, fadeTicks);
    this.#game = game;
    this.spawns = new Spawns(mirror.handles);
    mirror.matchSpawns = (spawns) => this.spawns.match(spawns, mirror.world.tick);
    mirror.handles.holders.push((entity) => this.world.tracked.has(entity) || this.presenter.holds(entity));
  }

  /** Has the next `settle` start again from the confirmed state. */
  invalidate(): void {
    this.#needsReplay = true;
  }

  /** Call it after each frame is stamped. */
  advance(): void {
    const tick = this.#input.frame - this.#delayTicks, controls = this.#input.controlsAt(tick);
    if (this.#needsReplay || this.world.tracked.size === 0 || tick <= this.world.ecs.tick) return;
    if (controls) this.presenter.advance(this.#step(controls), tick);
    else this.#needsReplay = true;
  }

  /** Takes the tick that the mirror has just applied. `late` says that an input was due by it, and missed its frame. */
  confirm(record: TickRecord, late: boolean): void {
    const { world } = this;
    const predicted = this.choice.predicted();
    if (world.tracked.size > 0) world.scenery.confirm(record, world.stores);
    for (const entity of record.entered) if (world.tracked.has(entity)) world.name(entity);
    this.presenter.confirm(record);
    const unheard = record.oneShots.filter((shot) =>
      !this.#effects.confirm(record.tick, (other) => this.#sameEffect(shot, other))
    );
    this.presenter.oneShots.push(...unheard.filter(({ entity }) => predicted.has(entity)));
    record.oneShots = unheard.filter(({ entity }) => !predicted.has(entity));
    if (predicted.size === 0 && world.tracked.size === 0) return;
    const trusted = late ? this.#history.get(record.tick - 1) : undefined;
    if (trusted) this.#redo ??= { tick: record.tick - 1, saved: trusted, controls: [] };
    this.#redo?.controls.push(this.#input.sent.appliedControls);
    // Until its replay, the history is known to be wrong, and has nothing more to tell.
    const saved = this.#needsReplay ? undefined : this.#history.get(record.tick);
    if (saved === undefined || !this.#compare(saved, predicted, record, late) || late) this.#needsReplay = true;
    if (!this.#needsReplay) return;
    // One that was predicted on this tick, and that the sim did not make, is undone by a jump too.
    for (const entity of [...record.snapped, ...this.#history.get(record.tick)?.snapped ?? []]) {
      this.#jumped.add(entity);
    }
  }

  /** Replays if that is needed. `time` is the predicted clock's. With `forGood`, nothing more will be confirmed. */
  settle(time: number, forGood = false): void {
    const { tick } = this.#mirror.world;
    if (this.#needsReplay) this.#replay(time);
    for (const old of this.#history.keys()) if (old < tick) this.#history.delete(old);
    this.#effects.expire(forGood ? Infinity : tick);
    for (const { entity } of this.spawns.expire(forGood ? Infinity : tick)) {
      if (!this.world.ecs.isAlive(entity) && this.world.tracked.size > 1) this.world.untrack(entity);
      this.#mirror.handles.retire(entity);
    }
  }

  /** Draws what is predicted, as of the predicted clock's `time`. */
  draw(time: number, interpolates: boolean): void {
    this.#anticipate();
    this.presenter.draw(time - this.#delayTicks, interpolates);
  }

  /** If the controls have changed since the last frame, starts toward what they will do without waiting for the next. */
  #anticipate(): void {
    const { world } = this;
    if (world.tracked.size === 0 || this.#delayTicks > 0 || this.#anticipatedVersion === this.#input.version) return;
    this.#anticipatedVersion = this.#input.version;
    const controls = this.#input.upcoming;
    if (controls === undefined) return;
    const latest = this.#history.get(world.ecs.tick)!;
    this.presenter.anticipate(world.step(this.#mirror.ownEntity, controls, NO_TRACE));
    world.rewind(world.ecs.tick - 1, latest);
  }

  #replay(time: number): void {
    const { world } = this;
    const { tick } = this.#mirror.world;
    this.#needsReplay = false;
    this.#anticipatedVersion = -1;
    world.rollBack(this.choice.predicted(), this.#redone(tick) ?? this.#history.get(tick));
    this.spawns.unplaceAll();
    this.#effects.unplaceAll();
    const shownSnaps = this.#snapsAfter(tick);
    this.#history.clear();
    this.#history.set(tick, world.save());
    const last = world.tracked.size > 0 ? Math.max(tick, this.#input.frame - this.#delayTicks) : tick;
    const inputs = this.#input.sent.asBuffer();
    for (let next = tick + 1; next <= last; next++) {
      const applied: StampedInput[] = [];
      this.#step(inputs.advance(next, applied, next === last), applied);
    }
    // A jump that the replay has added, moved or undone is no error to fade out.
    const snaps = this.#snapsAfter(tick);
    const jumps = (entity: Entity): boolean => this.#jumped.has(entity) || snaps.get(entity) !== shownSnaps.get(entity);
    const [previous, latest] = [this.#history.get(last - 1), this.#history.get(last)!];
    const moved = this.presenter.correct(previous, latest, last, time - this.#delayTicks, jumps);
    this.#jumped.clear();
    this.stats.rollbacks++;
    const errors = this.#errors, [cause] = errors.values();
    this.#errors = new Map();
    for (const entity of new Set(cause && [...errors.keys(), ...moved.keys()])) {
      this.onError.emit({ entity, ...cause, errors: {}, ...errors.get(entity), jumps: moved.get(entity) ?? {} });
    }
  }

  /** For each entity that the history has jump after `tick`: when, as text to compare. */
  #snapsAfter(tick: number): Map<Entity, string> {
    const snaps = new Map<Entity, string>();
    for (const [at, { snapped }] of this.#history) {
      for (const entity of at > tick ? snapped : []) snaps.set(entity, `${snaps.get(entity)} ${at}`);
    }
    return snaps;
  }

  /** The sim cannot correct what it does not send, so that is worked out again from the input that really applied. */
  #redone(confirmedTick: number): SavedState | undefined {
    const redo = this.#redo;
    this.#redo = undefined;
    if (redo === undefined || redo.tick + redo.controls.length !== confirmedTick) return undefined;
    this.world.rewind(redo.tick, redo.saved);
    const last = redo.controls.map((controls) => this.world.step(this.#mirror.ownEntity, controls, NO_TRACE)).at(-1)!;
    return { ...last, entities: new Map([...this.#history.get(confirmedTick)?.entities ?? [], ...last.entities]) };
  }

  /** In a replay, `replayed` are the inputs that apply on this tick. */
  #step(controls: Controls, replayed?: readonly StampedInput[]): SavedState {
    const tick = this.world.ecs.tick + 1;
    const [inputs, replaying] = [replayed ?? [{ frame: tick, controls }], replayed !== undefined];
    const origins: number[] = [];
    const saved = this.world.step(this.#mirror.ownEntity, controls, {
      nameSpawn: (system, values) => {
        const description = describeSpawn(this.#game, system, values);
        const ordinal = origins.filter((other) => other === description.origin).length;
        const prompts = inputs.flatMap(({ frame, controls }) =>
          this.#input.rules.countEvents(controls) > 0 ? frame : []
        );
        origins.push(description.origin);
        return this.spawns.name({ ...description, frame: tick, ordinal }, prompts, replaying);
      },
      beforeEnd: () => {
        for (const shot of this.#buffer.view.oneShotsIn(this.world.stores, this.world.tracked)) {
          if (this.#effects.place(tick, replaying, (other) => this.#sameEffect(shot, other))) continue;
          this.#effects.add(shot, tick);
          this.presenter.oneShots.push(shot);
        }
      },
    });
    this.#history.set(tick, saved);
    return saved;
  }

  #sameEffect(a: OneShot, b: OneShot): boolean {
    return a.entity === b.entity && a.place === b.place &&
      this.world.reconcilers[a.component].sameOnWire(a.place, [a.item], [b.item]);
  }

  /** Returns whether the prediction of a tick can stand, and notes each entity that it had wrong. */
  #compare(saved: SavedState, predicted: ReadonlySet<Entity>, { tick, left }: TickRecord, lateInput: boolean): boolean {
    const { world: confirmed } = this.#mirror;
    const { tracked, reconcilers } = this.world;
    let stands = true;
    for (const entity of new Set([...predicted, ...saved.entities.keys()])) {
      const ours = saved.entities.get(entity);
      const errors: Record<string, number> = {};
      if (ours && predicted.has(entity)) {
        const owned = confirmed.has(entity, Owned);
        for (const one of reconcilers) {
          stands = one.compare(ours.get(one.store), slotOf(entity), owned, errors) && stands;
        }
        stands &&= owned === ours.has(this.world.ecs.storage.storeOf(Owned));
      } else {
        stands = false;
        // To start or stop being predicted, or to pass out of view, is no mistake.
        if (ours ? !confirmed.isAlive(entity) && left.get(entity) !== "left" : tracked.has(entity)) errors.alive = 1;
      }
      if (Object.keys(errors).length > 0) this.#errors.set(entity, { tick, errors, lateInput });
    }
    // What both agree has ended need not be followed further. If that is everything, a replay tidies up.
    stands &&= predicted.size > 0;
    if (stands) { for (const entity of left.keys()) this.world.untrack(entity); }
    if (this.#errors.size > 0) this.stats.corrections++;
    return stands;
  }
}
