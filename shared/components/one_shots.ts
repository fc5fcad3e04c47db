import { t } from "../../proto/fields/types/t.ts";
import { component } from "../ecs/component.ts";
import type { Entity } from "../ecs/entity.ts";
import type { World } from "../ecs/world.ts";
import { amount, assetName, color, factor } from "./common_fields.ts";
import { ensure } from "./ensure.ts";

/** For one entity in one tick. The helpers drop any more: nobody would make them out, and a fight must not throw. */
const MAX_PER_TICK = 32;

const popup = t.struct({ amount: amount(), text: t.string({ maxBytes: 64 }), color: color() });
const Popups = component("CombatText", { popups: t.oneShots(popup, { maxLength: MAX_PER_TICK }) });

/** Damage numbers and the like. Only those who see the entity on that tick get them. */
export const CombatText = Object.assign(Popups, {
  show(world: World, entity: Entity, { amount = 0, text = "", color = popup.default.color }): void {
    const held = ensure(world, entity, Popups);
    if (held.popups.length < MAX_PER_TICK) held.popups = [...held.popups, { amount, text, color }];
  },
});

const sound = t.struct({ asset: assetName(), volume: factor(16), pitch: factor(16) });
const Sounds = component("Audio", { sounds: t.oneShots(sound, { maxLength: MAX_PER_TICK }) });

/** Sounds made by an entity. Only those who see it on that tick get them. */
export const Audio = Object.assign(Sounds, {
  play(world: World, entity: Entity, asset: string, { volume = 1, pitch = 1 } = {}): void {
    const held = ensure(world, entity, Sounds);
    if (held.sounds.length < MAX_PER_TICK) held.sounds = [...held.sounds, { asset, volume, pitch }];
  },
});
