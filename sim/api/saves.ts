import type { Fields, ValuesOf } from "../../proto/fields/field.ts";
import type { ComponentType } from "../../shared/ecs/component.ts";
import { type Resource, resource } from "../../shared/ecs/resource.ts";
import type { World } from "../../shared/ecs/world.ts";
import type { Player } from "./player.ts";
import type { Store } from "./store.ts";

/** A server's `saves`. */
export interface SaveOptions {
  /** Those of a player's entity that its user keeps from one visit to the next. */
  readonly components: readonly ComponentType[];
  readonly store: Store;
  /** What becomes of a login while its user is playing. Default `"takeOver"`, which ends the first connection. */
  readonly secondLogin?: "takeOver" | "refuse";
  /** How much play may go unsaved before players are sent away, from 15 to 3,600. Default 300. */
  readonly outageSeconds?: number;
  /** Whether persistent worlds are kept in the store too, and not only in Redis. Default true. */
  readonly keepsWorlds?: boolean;
  /** Runs just after `onJoin`, once a user's saved components are on the entity. */
  readonly onLoad?: (world: World, player: Player) => void;
}

/** A user's saved components, as the store has them. */
export interface Save {
  /** A copy of one, or `undefined` if the user does not have it. */
  get<F extends Fields>(component: ComponentType<F>): ValuesOf<F> | undefined;
}

export const NO_SAVES = "This server has no saves: give defineServer saves: { components, store }";

export const Durability: Resource<() => Promise<void>> = resource("Durability", () => () => {
  throw new TypeError(NO_SAVES);
}, { shouldSerialize: false });

/**
 * Resolves once all that has happened in the world so far is in the store, where no crash can undo it. If it rejects,
 * with a `RequestError`, that may or may not be so.
 */
export function whenDurable(world: World): Promise<void> {
  return world.resource(Durability)();
}
