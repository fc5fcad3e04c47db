import { ExpireEffects } from "../components/entity_effects.ts";
import { DespawnOrphans } from "../components/parent.ts";
import { Ecs } from "./ecs.ts";
import { schedule } from "./schedule.ts";
import type { System } from "./system.ts";
import type { World } from "./world.ts";

/** What `createWorld` takes. A game will do. */
export interface WorldOptions {
  readonly systems?: readonly System[];
  /** Default 30. */
  readonly tickRate?: number;
  /** Of `world.random`. Default 1. */
  readonly seed?: number;
}

/** A world that no sim hosts. */
export interface StandaloneWorld extends World {
  /** Runs a tick. If a system throws, the rest still run, and then this throws. */
  step(): void;
}

/** Makes a world with no players, for tools and tests. */
export function createWorld({ systems = [], tickRate = 30, seed = 1 }: WorldOptions = {}): StandaloneWorld {
  const errors: unknown[] = [];
  return new class extends Ecs {
    override step(): void {
      super.step();
      if (errors.length > 0) throw errors.splice(0)[0];
    }
  }({
    ...{ name: "standalone", tickRate, seed },
    systems: schedule([ExpireEffects, ...systems, DespawnOrphans], [DespawnOrphans]),
    onError: (cause, { name }) => errors.push(new Error(`System ${name} threw: ${cause}`, { cause })),
  });
}
