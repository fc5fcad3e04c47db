import type { Entity } from "../../proto/fields/entity.ts";

/** What is kept of a user, as plain data. It is part of the formats of checkpoints and replays. */
export interface SaveRecord {
  /** Of the game that wrote it. */
  readonly gameVersion: number;
  /** That of its world at the time, from which its fields of ticks count. */
  readonly tick: number;
  /** The number of the last grant that it has come to, and those up to there that it has yet to take. */
  readonly grants: number;
  readonly skipped?: readonly number[];
  /** By name, as a snapshot stores them. Null is for one that the user has had, and has no longer. */
  readonly components: ReadonlyMap<string, object | null>;
}

/** Something that a user is given from outside. It is part of the format of replays. */
export interface UserGrant {
  /** A user's grants count from 1. */
  readonly number: number;
  readonly type: string;
  readonly values: object;
}

/** A user's time in a world that has regions. Each region that has it may write its row, and the highest `step` counts. */
export interface Visit {
  readonly id: string;
  /** Rises when the user leaves a region, and again when it arrives in the next. */
  readonly step: number;
}

/** What a region needs to go on saving a user. It is part of the formats of checkpoints and replays. */
export interface CarriedRow {
  /** The latest that is known. */
  readonly version: string | undefined;
  readonly visit: Visit;
}

/** What saves need of a player. */
export interface SavingPlayer {
  readonly id: number;
  readonly user: string | undefined;
  readonly entity: Entity | undefined;
}

/** Keeps each user's saved components on whichever entity its player controls. It passes over other players. */
export interface PlayerSaves {
  /** Puts a record of this version of the game on a player who has just come in. If it `isAll`, the entity keeps no saved component of its own. */
  enter(player: SavingPlayer, record: SaveRecord, isAll?: boolean): void;
  /** Follows each change of the player's entity. */
  follow(player: SavingPlayer): void;
  /** Once its entity is despawned. */
  leave(player: SavingPlayer): void;
  /** Takes them from a player whose copy no longer counts. Its entity is left with their defaults. */
  revoke(player: SavingPlayer): void;
  /** Runs the game's handler, or else notes the grant as skipped. Returns whether it has given the user something. */
  grant(player: SavingPlayer, grant: UserGrant): boolean;
  /** All that its entity does not have, for a checkpoint. */
  save(player: SavingPlayer): SaveRecord | undefined;
  /** Throws if the record does not load. */
  restore(player: SavingPlayer, record: SaveRecord | undefined): void;
  /** For a player who goes to the region of this name. Its entity keeps its components. */
  handOff(player: SavingPlayer, region: string): CarriedRow | undefined;
  /** For one who has come from another region, and has been restored. */
  takeOver(player: SavingPlayer, row: CarriedRow | undefined): void;
}
