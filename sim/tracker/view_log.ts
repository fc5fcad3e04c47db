import { grown } from "../../base/arrays.ts";
import type { Entity } from "../../shared/ecs/entity.ts";

/** A packet that began or ceased to send an entity, or changed its rate. */
export interface ViewChange {
  readonly tick: number;
  /** The cadence until then, or 0 if it was not being sent. */
  readonly before: number;
  /** The tick whose values that packet had for it. */
  readonly sampledOn: number;
  /** Whether the client was told not to glide there. */
  readonly jumps: boolean;
}

// Offsets into one change's numbers. Objects would be garbage for every entity that enters or leaves any view.
const TICK = 0, ENTITY = 1, BEFORE = 2, SAMPLED_ON = 3, JUMPS = 4, STRIDE = 5;

/** How one viewer's packets have lately changed, from which lag compensation works out what its client was drawing. */
export class ViewLog {
  #numbers = new Float64Array(0);
  #length = 0;

  note(tick: number, entity: Entity, before: number, sampledOn: number, jumps: boolean, keptTicks: number): void {
    // Twice as late as it could, so that it is seldom.
    if (this.#length > 0 && this.#numbers[TICK] < tick - 2 * keptTicks) this.#forgetBefore(tick - keptTicks);
    const at = this.#length;
    const numbers = this.#numbers = grown(this.#numbers, this.#length += STRIDE);
    numbers[at + TICK] = tick;
    numbers[at + ENTITY] = entity;
    numbers[at + BEFORE] = before;
    numbers[at + SAMPLED_ON] = sampledOn;
    numbers[at + JUMPS] = Number(jumps);
  }

  /** Each entity's changes from `firstTick` on, oldest first. */
  since(firstTick: number): Map<Entity, ViewChange[]> {
    const numbers = this.#numbers;
    const changes = new Map<Entity, ViewChange[]>();
    for (let at = this.#startOf(firstTick); at < this.#length; at += STRIDE) {
      const entity = numbers[at + ENTITY] as Entity;
      const change = {
        tick: numbers[at + TICK],
        before: numbers[at + BEFORE],
        sampledOn: numbers[at + SAMPLED_ON],
        jumps: numbers[at + JUMPS] === 1,
      };
      if (!changes.get(entity)?.push(change)) changes.set(entity, [change]);
    }
    return changes;
  }

  #startOf(tick: number): number {
    let at = this.#length;
    while (at > 0 && this.#numbers[at - STRIDE + TICK] >= tick) at -= STRIDE;
    return at;
  }

  #forgetBefore(tick: number): void {
    const start = this.#startOf(tick);
    this.#numbers.copyWithin(0, start, this.#length);
    this.#length -= start;
  }
}
