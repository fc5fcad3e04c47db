import { t } from "../../proto/fields/types/t.ts";
import { component } from "../ecs/component.ts";

/** How an entity is moving, for a client to animate. Any number may hold at once. */
export const MovementStates = component("MovementStates", {
  onGround: t.bool(),
  walking: t.bool(),
  running: t.bool(),
  sprinting: t.bool(),
  crouching: t.bool(),
  jumping: t.bool(),
  falling: t.bool(),
  climbing: t.bool(),
  swimming: t.bool(),
  flying: t.bool(),
});
