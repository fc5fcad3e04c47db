import type { Entity } from "../shared/ecs/entity.ts";
import { type Resource, simResource } from "../shared/ecs/resource.ts";
import type { EntityViewer } from "./tracker/entity_viewer.ts";

/** A client that is in a world. */
export interface Player {
  /** Unique in this world, from 1 up. `Owner` holds it. */
  readonly id: number;
  /** What the client asked to be called: up to 64 bytes of its own text, perhaps none. */
  readonly name: string;
  /** The entity that the player controls, as `onJoin` returned it or `control` set it. */
  readonly entity: Entity | undefined;
  readonly viewer: EntityViewer;
  /** Moves the player's controls and point of view to another entity, which the player then owns. */
  control(entity: Entity): void;
  /** Disconnects the player once this tick is over. The client is told `reason`. */
  kick(reason?: string): void;
}

/** Why a player is leaving. */
export type LeaveReason = "goodbye" | "lost" | "kicked" | "shutdown";

/** A hosted world's players, by id: `world.resource(Players)`. */
export const Players: Resource<ReadonlyMap<number, Player>> = simResource("Players");
