import { describeValue } from "../../base/values.ts";
import { ExpireEffects } from "../components/entity_effects.ts";
import { DespawnOrphans } from "../components/parent.ts";
import { AuthoritativeEcs } from "../ecs/authoritative_ecs.ts";
import type { Ecs, EcsOptions } from "../ecs/ecs.ts";
import { schedule } from "../ecs/schedule.ts";
import type { System } from "../ecs/system.ts";
import type { World } from "../ecs/world.ts";
import { restoreDense, saveDense } from "./dense.ts";
import { differenceOf } from "./difference.ts";
import type { DenseSnapshot } from "./snapshot.ts";

/** What `createWorld` takes. A game will do. */
export interface WorldOptions {
  readonly systems?: readonly System[];
  /** Default 30. */
  readonly tickRate?: number;
  /** Of `world.random`. Default 1. */
  readonly seed?: number;
  /** Rolls each tick back and runs it again, and throws, naming the system, if that goes differently. It is slow. */
  readonly syncTest?: boolean;
}

/** A world that no sim hosts. */
export interface StandaloneWorld extends World {
  /** Runs a tick. If a system throws, the rest still run, and then this throws. */
  step(): void;
}

/** Makes a world with no players, for tools and tests. */
export function createWorld(
  { systems = [], tickRate = 30, seed = 1, syncTest = false }: WorldOptions = {},
): StandaloneWorld {
  const order = schedule([ExpireEffects, ...systems, DespawnOrphans], [DespawnOrphans]);
  return createStandalone(order, { name: "standalone", tickRate, seed }, syncTest);
}

/** `createWorld`, for systems that are in order already. */
export function createStandalone(
  order: readonly System[],
  options: Pick<EcsOptions, "name" | "tickRate" | "seed">,
  syncTest: boolean,
): Ecs {
  const errors: unknown[] = [];
  /** In a sync test: the world after each system of the tick so far. */
  const trail: DenseSnapshot[] = [];
  const traced = (system: System): System => ({
    ...system,
    run() {
      system.run(world);
      world.flush();
      trail.push(saveDense(world, 0, undefined));
    },
  });

  const world: Ecs = new class extends AuthoritativeEcs {
    override step(): void {
      if (!syncTest) return this.#stepOnce();
      this.flush();
      const before = saveDense(this, 0, undefined);
      trail.length = 0;
      this.#stepOnce();
      restoreDense(this, before);
      this.#stepOnce();
      order.forEach((system, index) => checkSame(system, trail[index], trail[order.length + index]));
    }

    #stepOnce(): void {
      super.step();
      if (errors.length > 0) throw errors.splice(0)[0];
    }
  }({
    ...options,
    systems: syncTest ? order.map(traced) : order,
    onError: (cause, { name }) => errors.push(new Error(`System ${name} threw: ${cause}`, { cause })),
  });
  return world;
}

function checkSame({ name }: System, first: DenseSnapshot, second: DenseSnapshot): void {
  const difference = differenceOf(first, second);
  if (difference === undefined) return;
  const what = difference.entity === undefined ? difference.path : `${difference.path} of entity ${difference.entity}`;
  const how = `${describeValue(difference.first)}, and after a rollback ${describeValue(difference.second)}`;
  throw new Error(`System ${name} is not deterministic: on tick ${first.tick}, it left ${what} as ${how}`);
}
