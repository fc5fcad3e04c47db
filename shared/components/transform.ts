import { t } from "../../proto/fields/types/t.ts";
import { component } from "../ecs/component.ts";

/**
 * Where an entity is, in blocks with y up, and how it is turned, in radians. It is sent to 1/64 of a block, within
 * 33 million blocks of the origin, and in 9 bits an angle. A move of over 8 blocks in a tick is drawn as a
 * jump. The tracker decides who sees what by its `position`.
 */
export const Transform = component("Transform", {
  position: t.vec3({ step: 1 / 64, snapDistance: 8 }),
  yaw: t.angle(),
  pitch: t.angle(),
  roll: t.angle(),
});
