import type { InputInFlight } from "../players/input/player_input.ts";
import type { ConnectionInFlight } from "../players/player_connection.ts";
import type { CarriedRow } from "../players/player_saves.ts";
import type { SavedPlayer } from "../players/saved_player.ts";
import type { StoredComponents } from "../players/transfer.ts";

// What regions tell each other, as plain data. A handle means nothing in another region, so all of it names entities by
// the ids of their identities, and regions by their indexes. A `RegionBatch` is also part of the format of checkpoints, and a
// `RegionStep` of that of replays.

/** For each entity that is referred to: its authority, as far as the sender knows. */
export type Whereabouts = ReadonlyMap<number, number>;

/** By region: the tick of the last batch to have been taken from it. */
export type Cursors = ReadonlyMap<number, number>;

export interface CrossingEntity {
  readonly id: number;
  readonly epoch: number;
  /** As a snapshot stores them, so that another version of the game can take them. */
  readonly components: StoredComponents;
}

export interface CrossingPlayer {
  /** In this, `seen` is of ids. */
  readonly saved: SavedPlayer;
  readonly input: InputInFlight<object>;
  readonly connection: ConnectionInFlight | undefined;
  readonly address: string | undefined;
  readonly row: CarriedRow | undefined;
  /** How far it has had each region's broadcasts. */
  readonly heard: Cursors;
}

/** Entities that change their authority together, with the players who control them. */
export interface Crossing {
  readonly kind: "crossing";
  /** Of the game that they left. */
  readonly version: number;
  readonly schemaHash: number;
  readonly entities: readonly CrossingEntity[];
  readonly players: readonly CrossingPlayer[];
  readonly whereabouts: Whereabouts;
}

export interface RelayedEvent {
  readonly kind: "event";
  readonly name: string;
  /** The payload's keys that hold ids. It is for the authority of the first. */
  readonly entities: readonly string[];
  readonly payload: Readonly<Record<string, unknown>>;
  readonly whereabouts: Whereabouts;
  /** How often it has followed its entity to another region. */
  readonly hops: number;
}

/** One of the game's messages: to every player, or to those who see the entity that it is `about`. */
export interface RelayedMessage {
  readonly kind: "message";
  readonly schemaHash: number;
  readonly envelope: Uint8Array;
  readonly about: number | undefined;
}

export type BatchItem = Crossing | RelayedEvent | RelayedMessage;

/** What one region must get from another exactly once, for one tick. */
export interface RegionBatch {
  readonly tick: number;
  readonly items: readonly BatchItem[];
}

/** One component of some ghosts. The update's `columns` have their ids, and then each of its columns of numbers. */
export interface GhostRows {
  readonly component: string;
  readonly count: number;
  /** Each of its other columns in turn. */
  readonly objects: readonly (readonly unknown[])[];
  /** The ids of those that have lost it. */
  readonly removed: readonly number[];
}

/** What one tick has changed of the ghosts that one region keeps for another. Each builds on the last. */
export interface GhostUpdate {
  /** If so, it builds on nothing, and any ghost that does not enter is gone. */
  readonly isFull: boolean;
  /** In pairs: an id and an epoch. All their components follow. */
  readonly entered: readonly number[];
  readonly rows: readonly GhostRows[];
  /** For a `ColumnReader`. */
  readonly columns: Uint8Array;
  readonly whereabouts: Whereabouts;
  readonly snapped: readonly number[];
  readonly hasOneShots: boolean;
  /** Those that are sent no more. Each is now too far away, or is another region's. */
  readonly released: readonly (readonly [id: number, isHandedOff: boolean])[];
  readonly died: readonly number[];
}

/** Where a player is. The entry with the most crossings is the latest. */
export interface DirectoryEntry {
  readonly id: number;
  readonly name: string;
  readonly user: string | undefined;
  readonly secret: string;
  readonly region: number;
  readonly crossingCount: number;
}

/** By id: what has changed in the players that a region lists. Null is one that it lists no more. */
export interface DirectoryUpdate {
  readonly isFull: boolean;
  readonly entries: ReadonlyMap<number, DirectoryEntry | null>;
}

/** What a region takes from another before a tick. */
export interface Delivery {
  readonly from: number;
  readonly ghosts?: GhostUpdate;
  readonly players?: DirectoryUpdate;
  readonly batches: readonly RegionBatch[];
}

/** Those that go to one region together: the first ancestors of entities, by their handles, or a spectator. */
export interface HandOff {
  readonly to: number;
  readonly roots: readonly number[];
  readonly spectator?: number;
}

/** All that changes a region from outside its own systems and players. */
export type RegionStep =
  | { readonly kind: "skip"; readonly tick: number }
  | { readonly kind: "deliver"; readonly deliveries: readonly Delivery[] }
  /** It ends each tick. */
  | { readonly kind: "handOff"; readonly handOffs: readonly HandOff[] };
