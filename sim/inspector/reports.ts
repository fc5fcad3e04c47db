// What the inspector's page is told. All of it is JSON.

/** What the page wants to know of one world. */
export interface Question {
  readonly world: string;
  /** The player whose view is to be listed. */
  readonly player?: number;
  /** The entity whose components are to be listed. */
  readonly entity?: number;
  /** Words that each listed entity must have among its handle, its name and its components' names. */
  readonly search?: string;
  /** Asks for `load` alone, which costs the world nothing. */
  readonly isBrief?: boolean;
}

/** The grid of a world that has regions. */
export interface GridReport {
  readonly size: number;
  readonly columns: number;
  readonly rows: number;
  /** Row by row. One that no sim answers for has no load. */
  readonly regions: readonly { readonly name: string; readonly load?: LoadReport }[];
}

export interface LoadReport {
  /** As the sims weigh it. */
  readonly load: number;
  readonly playerCount: number;
  /** Without its ghosts. */
  readonly entityCount: number;
  readonly ghostCount: number;
}

export interface SimReport {
  readonly id: string;
  readonly version: number;
  readonly worlds: readonly string[];
  /** Of those worlds that have one. */
  readonly listings: readonly ListingReport[];
}

export interface ListingReport {
  readonly name: string;
  readonly players: number;
  readonly maxPlayers: number;
  /** In words: whether it is private, locked, open or closed. */
  readonly state: string;
}

export interface GroupReport {
  readonly players: readonly string[];
  /** In words: what they wait for. */
  readonly state: string;
}

export interface PlayerReport {
  readonly id: number;
  readonly name: string;
  readonly connected: boolean;
  readonly entity: number | undefined;
  /** Where it looks from, on the ground, if anywhere. */
  readonly centre: readonly [x: number, z: number] | null;
  readonly radius: number;
  readonly seenCount: number;
  readonly roundTripMs: number;
  readonly lateInputs: number;
  readonly resyncs: number;
}

export interface WorldReport extends LoadReport {
  /** A handle may name another entity once this has changed. */
  readonly epoch: number;
  readonly tick: number;
  /** Of those with a position. `isSeen` is by the player in the question. */
  readonly entities: readonly (readonly [entity: number, x: number, z: number, isSeen: boolean, isGhost: boolean])[];
  readonly players: readonly PlayerReport[];
  /** The first of those that the search finds, each with a label, and how many there are in all. */
  readonly found: readonly (readonly [entity: number, label: string])[];
  readonly foundCount: number;
  /** Its params, and then the fields of its listing, as text. */
  readonly listing: Readonly<Record<string, string>>;
  /** For players on their way in or out. */
  readonly keptSeats: number;
  /** Those that look for seats, and the parties of a queue. */
  readonly groups: readonly GroupReport[];
  /** Of the entity in the question, as JSON that may be cut short, if it is alive. */
  readonly components: Readonly<Record<string, string>> | null;
  /** These two are of about the last second: ms a tick by system, and bytes a second to all clients by field. */
  readonly systemMs: Readonly<Record<string, number>>;
  readonly bytesPerSecond: Readonly<Record<string, number>>;
}
