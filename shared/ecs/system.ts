import { describeValue } from "../../base/values.ts";
import type { World } from "./world.ts";

/** Where a system or a group runs. Those with no constraint between them run in the order listed. */
export interface Placement {
  /** Default: the game's own group, which runs before the tracker. */
  readonly group?: SystemGroup;
  readonly before?: readonly (System | SystemGroup)[];
  readonly after?: readonly (System | SystemGroup)[];
}

/** Systems that run together, and can be ordered as one. */
export interface SystemGroup extends Placement {
  readonly kind: "group";
  readonly name: string;
}

/** A step of every tick. */
export interface System extends Placement {
  readonly kind: "system";
  readonly name: string;
  run(world: World): void;
}

/**
 * Declares a system. `run` must be synchronous.
 *
 * ```ts
 * const regenerate = system("regenerate", (world) => {
 *   for (const entity of world.query(Health)) world.get(entity, Health).hp++;
 * }, { after: [damage] });
 * ```
 */
export function system(name: string, run: (world: World) => void, placement: Placement = {}): System {
  if (typeof run !== "function") throw new TypeError(`System ${name} needs a function, not ${describeValue(run)}`);
  if (run.constructor.name === "AsyncFunction") {
    throw new TypeError(`System ${name} cannot be async: do slow work outside the tick, and emit its result`);
  }
  return { ...placement, kind: "system", name, run };
}

/** Declares a group. It runs once a listed system names it. */
export function systemGroup(name: string, placement: Placement = {}): SystemGroup {
  return { ...placement, kind: "group", name };
}
