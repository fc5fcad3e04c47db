import { clamp } from "../../proto/fields/operations.ts";
import { t } from "../../proto/fields/types/t.ts";
import { component } from "../ecs/component.ts";
import type { Entity } from "../ecs/entity.ts";
import type { World } from "../ecs/world.ts";
import { amount, shortName } from "./common_fields.ts";
import { ensure } from "./ensure.ts";

/** A quantity with bounds, such as health. */
export interface Stat {
  readonly value: number;
  readonly min: number;
  readonly max: number;
}

const stat = t.struct({ value: amount(), min: amount(), max: amount({ default: 100 }) });
const Stats = component("EntityStats", { stats: t.map(shortName(), stat) });

/** Up to 64 stats by name, each sent to two decimal places. */
export const EntityStats = Object.assign(Stats, {
  /** Changes part of a stat, keeps its value within its bounds, and returns it. A new stat is from 0 to 100, and full. */
  set(world: World, entity: Entity, name: string, changes: Partial<Stat>): Stat {
    const held = ensure(world, entity, Stats);
    const old = held.stats[name];
    const { min = old?.min ?? 0, max = old?.max ?? 100, value = old?.value ?? max } = changes;
    if (!(min <= max) || Number.isNaN(value)) {
      throw new RangeError(`Stat ${JSON.stringify(name)} cannot be ${value}, from ${min} to ${max}`);
    }
    held.stats = { ...held.stats, [name]: { value: clamp(value, min, max), min, max } };
    return held.stats[name]!;
  },
});
