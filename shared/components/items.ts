import { t } from "../../proto/fields/types/t.ts";
import { component } from "../ecs/component.ts";
import { assetName, shortName } from "./common_fields.ts";

const STACK = { id: assetName(), count: t.uint16({ default: 1 }) };

/** The item that an entity holds, or is, and how many. */
export const Item = component("Item", STACK);

/** The item in each of up to 32 named slots. */
export const Equipment = component("Equipment", { slots: t.map(shortName(), t.struct(STACK), { maxLength: 32 }) });
