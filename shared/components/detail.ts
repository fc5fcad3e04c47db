import { t } from "../../proto/fields/types/t.ts";
import { component } from "../ecs/component.ts";

/** How level of detail and budgets treat an entity. The tracker obeys it whether or not the game lists it. */
export const Detail = component("Detail", {
  /** In blocks. The smaller, the sooner it drops out of view. With 0 it never does. */
  size: t.float32(),
  /** It is sent as if it were this many times nearer. */
  importance: t.float32({ default: 1 }),
});
