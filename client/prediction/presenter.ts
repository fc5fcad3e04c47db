import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import { type AnyGame, smoothersOf } from "../../shared/game.ts";
import type { SmoothedField } from "../../shared/history/smoother.ts";
import type { EntityLeaveReason, Mirror } from "../confirmed/mirror.ts";
import type { OneShot, TickRecord } from "../confirmed/tick_record.ts";
import { type Crossfade, crossfade } from "../view/crossfade.ts";
import type { InterpolationBuffer } from "../view/interpolation_buffer.ts";
import { Motion } from "./motion.ts";
import type { PredictedWorld } from "./predicted_world.ts";
import { TOLERANCE } from "./reconciler.ts";
import type { SavedState } from "./saved_state.ts";

/** A crossfade takes this many times as long as a correction, as it has a round trip's movement to hide. */
const CROSSFADE_SCALE = 5;

/** Shows the predicted entities in the view, in place of the buffer's. */
export class Presenter {
  /** To be told with the next `draw`. */
  readonly oneShots: OneShot[] = [];
  readonly #world: PredictedWorld;
  readonly #mirror: Mirror;
  readonly #buffer: InterpolationBuffer;
  readonly #fields: readonly (readonly SmoothedField[])[];
  readonly #fadeTicks: number;
  /** The entities that the buffer has been told to leave alone, and why each would leave the view. */
  readonly #claimed = new Map<Entity, EntityLeaveReason>();
  #motions = new Map<Entity, Map<SmoothedField, Motion>>();
  readonly #crossfades = new Map<Entity, Crossfade[]>();
  #previous: SavedState | undefined;
  #latest: SavedState | undefined;
  #tick = 0;
  #time = 0;
  #stale = false;
  #drawnAt = 0;

  constructor(game: AnyGame, world: PredictedWorld, mirror: Mirror, buffer: InterpolationBuffer, fadeTicks: number) {
    this.#world = world;
    this.#mirror = mirror;
    this.#buffer = buffer;
    this.#fields = smoothersOf(game).map(({ fields }) => fields);
    this.#fadeTicks = fadeTicks;
  }

  holds(entity: Entity): boolean {
    return this.#claimed.has(entity);
  }

  confirm({ left }: TickRecord): void {
    for (const [entity, reason] of left) if (this.#claimed.has(entity)) this.#claimed.set(entity, reason);

    this.#stale ||= this.#claimed.size > 0;
  }

  /** Takes a tick that has just been predicted for the first time. */
  advance(latest: SavedState, tick: number): void {
    this.#moveTo(
      this.#latest,
      latest,
      tick,
      (motion, _, value, entity) => motion.advance(value, tick, latest.snapped.includes(entity)),
    );
  }

  /** Takes the last two ticks of a replay. Returns how far that has moved each entity's fields, by their paths. */
  correct(
    previous: SavedState | undefined,
    latest: SavedState,
    tick: number,
    clockTime: number,
    jumps: (entity: Entity) => boolean,
  ): Map<Entity, Record<string, number>> {
    const time = this.#time = this.#timeOf(clockTime, tick), moved = new Map<Entity, Record<string, number>>();
    this.#moveTo(previous, latest, tick, (motion, before, value, entity, { place }) => {
      const distance = motion.correct(before, value, tick, time, jumps(entity));
      if (distance > TOLERANCE) moved.set(entity, { ...moved.get(entity), [place.path]: distance });
    });
    return moved;
  }

  /** Takes what the next tick would be, and starts toward it from the last that was drawn. */
  anticipate({ entities, snapped }: SavedState): void {
    const time = Math.max(this.#time, this.#tick - 1);
    for (const [entity, motions] of this.#motions) {
      this.#fields.forEach((fields, index) => {
        const values = snapped.includes(entity) ? undefined : entities.get(entity)?.get(this.#world.stores[index]);
        if (values) {
          for (const field of fields) motions.get(field)?.anticipate(values[field.key], this.#tick + 1, time);
        }
      });
    }
  }

  /** Brings the view's entities and their components up to the latest tick, and tells the game. */
  present(): void {
    const { ecs, tracked, stores } = this.#world;
    const { view } = this.#buffer;
    if (this.#stale) {
      this.#stale = false;
      for (const entity of tracked) {
        if (this.#claimed.has(entity)) continue;
        this.#claimed.set(entity, "died");
        this.#startCrossfades(entity);
        view.claims.set(slotOf(entity), stores);
      }
      const returned = this.#releaseClaims();
      const alive = [...tracked].filter((entity) => ecs.isAlive(entity));
      for (const entity of [...alive, ...returned]) view.add(entity);
      for (const entity of alive) view.copy(entity, stores);
      for (const entity of returned) {
        this.#startCrossfades(entity);
        view.copy(entity, this.#buffer.stores);
      }
    }
    view.announce(this.oneShots.splice(0));
  }

  release(): void {
    this.#stale = true;
    this.present();
    this.#crossfades.clear();
  }

  /** Writes the smoothed fields as of `clockTime`. A view that does not interpolate has no crossfades either. */
  draw(clockTime: number, interpolates: boolean): void {
    const time = this.#time = this.#timeOf(clockTime, this.#tick);
    const { components, world } = this.#buffer.view;
    for (const [entity, motions] of this.#motions) {
      this.#fields.forEach((fields, index) => {
        const { store, blender } = components[index];
        if (!store.members.has(slotOf(entity))) return;
        if (blender === undefined) {
          for (const field of fields) field.place.store(store.columns, slotOf(entity), motions.get(field)!.at(time));
          return;
        }
        const [previous, next] = [this.#previous, this.#latest].map((state) =>
          state?.entities.get(entity)?.get(this.#world.stores[index])
        );
        const jumped = this.#latest!.snapped.includes(entity);
        if (previous && next && !jumped) blender(entity, previous, next, time - this.#tick + 1, this.#tick);
      });
    }
    for (const [entity, fades] of this.#crossfades) {
      const elapsed = interpolates ? Math.max(0, clockTime - this.#drawnAt) : Infinity;
      const going = fades.filter((fade) => world.isAlive(entity) && fade(elapsed));
      if (going.length > 0) this.#crossfades.set(entity, going);
      else this.#crossfades.delete(entity);
    }
    this.#drawnAt = clockTime;
  }

  /** Call it before the view takes the entity from its other source. */
  #startCrossfades(entity: Entity): void {
    const slot = slotOf(entity), ticks = CROSSFADE_SCALE * this.#fadeTicks;
    const fades = this.#fields.flatMap((fields, index) => {
      const { store, blender } = this.#buffer.view.components[index];
      return store.members.has(slot) && !blender ? fields.map((field) => crossfade(store, slot, field, ticks)) : [];
    });
    this.#crossfades.set(entity, fades);
  }

  /** Removes what the prediction no longer has. Returns the entities that the buffer takes back, and has. */
  #releaseClaims(): Entity[] {
    const { ecs, tracked } = this.#world;
    const buffer = this.#buffer;
    const returned: Entity[] = [];
    for (const [entity, reason] of this.#claimed) {
      const handedBack = !tracked.has(entity) && this.#mirror.world.isAlive(entity);
      if (handedBack && !buffer.past.isAlive(entity)) {
        // It is newer than the buffer's past, so it stays as it was last drawn until that has it.
        this.#stale = true;
        continue;
      }
      if (handedBack) returned.push(entity);
      else if (!tracked.has(entity) || !ecs.isAlive(entity)) buffer.view.remove(entity, reason);
      // What has ended stays claimed until the buffer is past it too, or that would bring it back.
      if (tracked.has(entity) || (!handedBack && buffer.holds(entity))) continue;
      this.#claimed.delete(entity);
      buffer.view.claims.delete(slotOf(entity));
    }
    return returned;
  }

  #timeOf(clockTime: number, tick: number): number {
    return Math.min(Math.max(clockTime, this.#time, tick - 1), tick);
  }

  /** Keeps a motion for each smoothed field of `latest`, and calls `move` for those that were there already. */
  #moveTo(
    previous: SavedState | undefined,
    latest: SavedState,
    tick: number,
    move: (motion: Motion, before: unknown, value: unknown, entity: Entity, field: SmoothedField) => void,
  ): void {
    const all = new Map<Entity, Map<SmoothedField, Motion>>();
    for (const [entity, saved] of latest.entities) {
      const motions = new Map<SmoothedField, Motion>();
      all.set(entity, motions);
      this.#fields.forEach((fields, index) => {
        const store = this.#world.stores[index];
        const values = saved.get(store);
        const before = latest.snapped.includes(entity) ? values : previous?.entities.get(entity)?.get(store) ?? values;
        for (const field of values ? fields : []) {
          const motion = this.#motions.get(entity)?.get(field);
          if (motion) move(motion, before![field.key], values![field.key], entity, field);
          motions.set(
            field,
            motion ?? new Motion(field, this.#fadeTicks, before![field.key], values![field.key], tick),
          );
        }
      });
    }
    [this.#motions, this.#previous, this.#latest, this.#tick, this.#stale] = [all, previous, latest, tick, true];
  }
}
