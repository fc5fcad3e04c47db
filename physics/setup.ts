import type { Vec3 } from "../proto/fields/types/floats.ts";
import type { Ecs } from "../shared/ecs/ecs.ts";
import type { FixedSolids } from "./fixed_solids.ts";
import type { IndexedLevel } from "./level.ts";
import type { Rapier } from "./rapier.ts";
import type { Space } from "./space.ts";

/** What all of one game's worlds share. */
export interface Setup {
  readonly rapier: Rapier;
  readonly space: Space;
  readonly level: IndexedLevel;
  readonly gravity: Vec3;
  readonly stepHeight: number;
  readonly maxSlope: number;
  /** Up to date. */
  fixedSolidsOf(world: Ecs): FixedSolids;
}
