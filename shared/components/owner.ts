import { t } from "../../proto/fields/types/t.ts";
import { component } from "../ecs/component.ts";

/** The id of the player who owns an entity, and so is sent its owner-only fields. A player's own entity gets it. */
export const Owner = component("Owner", { player: t.uint32() });
