import { type Resource, simResource } from "../../shared/ecs/resource.ts";
import type { World } from "../../shared/ecs/world.ts";

/** Tokens rise across epochs, which are times in ms, unless a world takes more than this many in each ms. */
const TOKENS_PER_EPOCH = 1000;

/** What a game may ask of the sim that has its world. */
export class WorldControl {
  /** That of the world's lease. */
  epoch = 0;
  isDeleted = false;
  #lastToken = 0;

  nextToken(): number {
    return this.#lastToken = Math.max(this.#lastToken + 1, this.epoch * TOKENS_PER_EPOCH);
  }
}

export const Control: Resource<WorldControl> = simResource("Control");

/** Ends the world once this tick is over, and deletes its checkpoint. Any players are sent away. */
export function deleteWorld(world: World): void {
  if (world.region) throw new Error(`Cannot delete ${world.name}: it has regions, and this is only one of them`);
  world.resource(Control).isDeleted = true;
}

/**
 * A whole number that is higher at each call in this world, even after a crash has taken the world back. A sim that
 * has been replaced gets lower ones than its replacement. Store it with a write, and refuse any write with a lower one.
 */
export function fencingToken(world: World): number {
  return world.resource(Control).nextToken();
}
