import { t } from "../../proto/fields/types/t.ts";
import { component } from "../ecs/component.ts";
import { assetName, color, factor, shortName } from "./common_fields.ts";

/** What to draw for an entity, and how large: up to 4,096 times, in steps of 1/256. */
export const Model = component("Model", { asset: assetName(), scale: factor(4096) });

/** A character's looks: an asset and a colour (0xRRGGBB) for each of up to 32 named parts. */
export const PlayerSkin = component("PlayerSkin", {
  parts: t.map(shortName(), assetName(), { maxLength: 32 }),
  colors: t.map(shortName(), color(), { maxLength: 32 }),
});

/** An entity that looks like a block of the world, with up to 16 properties such as `{ facing: "north" }`. */
export const Block = component("Block", {
  type: assetName(),
  state: t.map(shortName(), shortName(), { maxLength: 16 }),
});

/** A light at the entity: its colour (0xRRGGBB), and its radius of up to 4,096 blocks. */
export const DynamicLight = component("DynamicLight", {
  color: color(),
  radius: t.float32({ step: 1 / 16, min: 0, max: 4096, default: 8 }),
});

/** The names of up to 16 widgets to show on an entity, such as a health bar, in order. */
export const UIComponents = component("UIComponents", { widgets: t.list(assetName(), { maxLength: 16 }) });
