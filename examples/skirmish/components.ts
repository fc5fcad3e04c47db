import { component, t } from "sightline";

export const FIELD = { width: 240, height: 140 };
export const BEACON_RADIUS = 14;
export const BLUE = 0;
export const RED = 1;

export const Place = component("Place", { at: t.vec2({ step: 1 / 64 }) });
export const Unit = component("Unit", {
  team: t.uint8(),
  health: t.uint8({ default: 100 }),
  selected: t.bool(),
  goal: t.vec2({ step: 1 / 64, smoothing: "clamp" }),
});
export const Aim = component("Aim", { target: t.entity() });
export const Beacon = component("Beacon", { heldBy: t.optional(t.uint8()) });
/** One for each team. While no player controls it, the bot does. */
export const Army = component("Army", { team: t.uint8(), points: t.uint32(), general: t.string() });
/** A player's own entity, which carries that player's orders. */
export const General = component("General", { team: t.uint8() });

const corner = () => t.vec2({ step: 1 / 4, min: 0, max: FIELD.width });
/** A `select` takes the units between its two corners. A `move` sends those that are selected `to` a spot. */
export const order = t.struct({ kind: t.enum(["select", "move"]), from: corner(), to: corner() });
export type Order = typeof order.default;
