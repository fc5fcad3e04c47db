import { MAX_PLAYER_NAME_BYTES } from "../../proto/control.ts";
import { t } from "../../proto/fields/types/t.ts";
import { component } from "../ecs/component.ts";

/** The name shown above an entity: up to 64 bytes of UTF-8, which any player's name fits. */
export const Nameplate = component("Nameplate", { text: t.string({ maxBytes: MAX_PLAYER_NAME_BYTES }) });
