import { t } from "../../proto/fields/types/t.ts";
import { component } from "../ecs/component.ts";

// The tracker obeys these whether or not the game lists them in `components`.

/** Seen by everyone at any distance, even with no position: match state, for example. */
export const AlwaysVisible = component("AlwaysVisible");

/** Seen by the player in its `Owner`, at any distance, and by nobody else. */
export const OwnerOnly = component("OwnerOnly");

/** A team or a party. A viewer is on the team of its own entity. */
export const Team = component("Team", { id: t.uint32() });

/** Seen by its `Team`, at any distance, and by nobody else. */
export const TeamOnly = component("TeamOnly");

/** Seen by its `Team` at any distance, and by everyone else within their radius. */
export const VisibleToTeam = component("VisibleToTeam");
