import { sameValue } from "../../base/values.ts";
import type { SmoothedField } from "../../shared/history/smoother.ts";

/** A steady change from one value to another. Times are in ticks of the predicted clock. */
interface Leg {
  readonly from: unknown;
  readonly to: unknown;
  readonly start: number;
  readonly end: number;
}

/**
 * How one field of a predicted entity is drawn over time. Each new leg starts where the last has got to, so that
 * nothing jumps. It needs no more of a type than `interpolate`.
 */
export class Motion {
  readonly #field: SmoothedField;
  readonly #fadeTicks: number;
  #leg!: Leg;
  /** The latest tick's value. */
  #predicted: unknown;
  /** After a correction: where the player's eye expects the value to go on. It is faded out. */
  #mistaken: Leg | undefined;

  constructor(field: SmoothedField, fadeTicks: number, previous: unknown, value: unknown, tick: number) {
    this.#field = field;
    this.#fadeTicks = fadeTicks;
    this.#head(previous, tick - 1, this.#predicted = value, tick);
  }

  at(time: number): unknown {
    const value = this.#along(this.#leg, time);
    const faded = this.#mistaken === undefined ? 1 : (time - this.#mistaken.start) / this.#fadeTicks;
    return faded < 1 ? this.#field.operations.interpolate(this.#along(this.#mistaken!, time), value, faded) : value;
  }

  /** Heads for the value of a tick that has just been predicted. */
  advance(value: unknown, tick: number, snapped: boolean): void {
    const jumps = snapped || this.#isFar(this.#predicted, value);
    if (jumps) this.#mistaken = undefined;
    this.#head(jumps ? value : this.#along(this.#leg, tick - 1), tick - 1, value, tick, true);
    this.#predicted = value;
  }

  /** From `time` on, heads for what the next tick will be if the controls stay as they now are. */
  anticipate(value: unknown, tick: number, time: number): void {
    if (this.#isFar(this.#predicted, value)) return;
    this.#head(this.#along(this.#leg, time), time, value, tick, true);
  }

  /** Takes the last two ticks as a replay has left them. Returns how far that is from what was being drawn. */
  correct(previous: unknown, value: unknown, tick: number, time: number, snapped: boolean): number {
    if (sameValue(value, this.#predicted) && this.#leg.end >= tick) return 0;
    const mistaken = { from: this.at(time), to: this.at(time + 1), start: time, end: time + 1 };
    this.#head(previous, tick - 1, this.#predicted = value, tick);
    const distance = this.#field.operations.distanceSquared(mistaken.from, this.#along(this.#leg, time)) ** 0.5;
    this.#mistaken = snapped || this.#fadeTicks === 0 || distance > this.#field.snapDistance ? undefined : mistaken;
    return distance;
  }

  #head(from: unknown, start: number, to: unknown, end: number, checked = false): void {
    const still = sameValue(from, to) || (!checked && this.#isFar(from, to));
    this.#leg = { from: still ? to : from, to, start, end };
  }

  #along({ from, to, start, end }: Leg, time: number): unknown {
    return from === to || time === end
      ? to
      : this.#field.operations.interpolate(from, to, (time - start) / (end - start));
  }

  #isFar(a: unknown, b: unknown): boolean {
    const { snapDistance, operations } = this.#field;
    return snapDistance !== Infinity && operations.distanceSquared(a, b) > snapDistance ** 2;
  }
}
