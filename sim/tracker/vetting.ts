import type { Entity } from "../../shared/ecs/entity.ts";
import type { Placement } from "../../shared/ecs/system.ts";
import { FindVisibleEntities, QueueUpdate } from "../api/groups.ts";

/**
 * Whether the systems that decide what each viewer may know have run to their end on this tick. If one has thrown, what
 * it would have kept secret is unknown, so every view stands still but for its viewer's own entity.
 */
export class Vetting {
  /** So far on this tick, or between ticks, on the last. */
  passed = true;
  /** Whether it was a system that gives overrides, which even a viewer's own entity may need before it is first sent. */
  overridesFailed = false;
  /** Whether `FindVisibleEntities` is running, so that the game may yet change what is seen. */
  isFinding = false;
  /** The entities that have jumped while views stood still. */
  readonly untoldSnaps = new Set<Entity>();
  readonly #tickRate: number;
  #tick = 0;
  /** The last tick that passed. */
  #passedTick = 0;

  constructor(tickRate: number) {
    this.#tickRate = tickRate;
  }

  /** Whether it has failed, but so lately that messages are to wait for it. */
  get isWorthAwaiting(): boolean {
    return !this.passed && this.#tick - this.#passedTick <= this.#tickRate;
  }

  beginTick(tick: number): void {
    if (this.passed) this.#passedTick = tick - 1;
    this.#tick = tick;
    this.passed = true;
    this.overridesFailed = false;
  }

  /** Takes any system that has thrown. Returns whether it is one of those that vet. */
  noteFailure(system: Placement): boolean {
    for (let { group } = system; group !== undefined; { group } = group) {
      if (group !== FindVisibleEntities && group !== QueueUpdate) continue;
      this.passed = false;
      this.overridesFailed ||= group === QueueUpdate;
      return true;
    }
    return false;
  }
}
