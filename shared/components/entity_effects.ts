import { describeValue } from "../../base/values.ts";
import { t } from "../../proto/fields/types/t.ts";
import { component, definitionOf } from "../ecs/component.ts";
import type { Entity } from "../ecs/entity.ts";
import { type System, system } from "../ecs/system.ts";
import type { ReadonlyWorld, World } from "../ecs/world.ts";
import { amount, assetName } from "./common_fields.ts";
import { ensure } from "./ensure.ts";

/** An effect on an entity. It is gone as `endTick` begins, or if that is null, once it is removed. */
export interface Effect {
  readonly id: string;
  readonly strength: number;
  readonly startTick: number;
  readonly endTick: number | null;
}

const Effects = component("EntityEffects", {
  effects: t.list(t.struct({
    id: assetName(),
    strength: amount({ default: 1 }),
    startTick: t.tick(),
    endTick: t.optional(t.tick()),
  })),
});

/** Up to 64 effects, such as poison, which the sim expires. A new viewer gets the list, and the rest what changed. */
export const EntityEffects = Object.assign(Effects, {
  /** Starts an effect, in place of any with the same id. Without `seconds`, it lasts until it is removed. */
  add(world: World, entity: Entity, id: string, { seconds = Infinity, strength = 1 } = {}): void {
    if (!(seconds > 0)) {
      throw new RangeError(`An effect must last a positive time, not ${describeValue(seconds)} seconds`);
    }
    const ticks = Math.max(1, Math.round(seconds / world.deltaSeconds));
    const effect = { id, strength, startTick: world.tick, endTick: ticks === Infinity ? null : world.tick + ticks };
    const held = ensure(world, entity, Effects);
    const index = held.effects.findIndex((other) => other.id === id);
    held.effects = index < 0 ? [...held.effects, effect] : held.effects.with(index, effect);
  },

  remove(world: World, entity: Entity, id: string): void {
    const held = world.tryGet(entity, Effects);
    if (held) held.effects = held.effects.filter((effect) => effect.id !== id);
  },

  find(world: ReadonlyWorld, entity: Entity, id: string): Effect | undefined {
    return world.tryGet(entity, Effects)?.effects.find((effect) => effect.id === id);
  },
});

/** Runs before a game's own systems. */
export const ExpireEffects: System = system("ExpireEffects", (world) => {
  const lasts = ({ endTick }: Effect): boolean => endTick === null || endTick > world.tick;
  world.query(Effects).eachBlock((block) => {
    const { effects } = block.read(Effects);
    for (const slot of block.slots) {
      if (effects[slot].length === 0 || effects[slot].every(lasts)) continue;
      world.get(block.entity(slot), Effects).effects = effects[slot].filter(lasts);
    }
  });
});
definitionOf(Effects).upkeep = ExpireEffects;
