import { t } from "../../proto/fields/types/t.ts";
import { component } from "../ecs/component.ts";
import type { Entity } from "../ecs/entity.ts";
import type { World } from "../ecs/world.ts";
import { assetName, factor, shortName } from "./common_fields.ts";
import { ensure } from "./ensure.ts";

const animation = t.struct({ name: assetName(), startTick: t.tick(), speed: factor(64), loop: t.bool() });
const Animations = component("ActiveAnimations", { slots: t.map(shortName(), animation, { maxLength: 16 }) });

/** What plays in each of up to 16 named slots. Each has its start tick, so a later viewer joins it midway. */
export const ActiveAnimations = Object.assign(Animations, {
  /** Starts an animation on this tick, in place of whatever the slot was playing. */
  play(world: World, entity: Entity, slot: string, name: string, { speed = 1, loop = false } = {}): void {
    const held = ensure(world, entity, Animations);
    held.slots = { ...held.slots, [slot]: { name, startTick: world.tick, speed, loop } };
  },

  stop(world: World, entity: Entity, slot: string): void {
    const held = world.tryGet(entity, Animations);
    if (held?.slots[slot]) held.slots = { ...held.slots, [slot]: undefined };
  },
});
