import { integer } from "../../proto/fields/types/integers.ts";
import { engineComponent } from "../ecs/component.ts";

// Not from `t`, which would put every type into the client's bundle.
const uint32 = integer("uint32", 0, 2 ** 32 - 1);

/** The id of the player who owns an entity, and so is sent its owner-only fields. A player's own entity gets it. */
export const Owner = engineComponent("Owner", { player: uint32() });
