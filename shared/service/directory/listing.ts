import type { ListedWorld, PlainValues } from "../../../proto/search.ts";

/** What a sim says of one world that it runs. It is stored as JSON. */
export interface Listing {
  readonly name: string;
  readonly simId: string;
  readonly version: number;
  readonly schemaHash: number;
  /** A `private` one is only counted. One that is `matched` is found by searches, and a `listed` one by lists too. */
  readonly access: "private" | "matched" | "listed";
  /** In the registry's time. */
  readonly createdAtMs: number;
  readonly players: number;
  readonly maxPlayers: number;
  /** How many more it would take from a search. */
  readonly room: number;
  readonly isLocked: boolean;
  /** Both are empty if it is private. */
  readonly params: PlainValues;
  readonly fields: PlainValues;
}

/** The text of a place that is kept for a world that is about to start. */
export const RESERVED = "reserved";

export function toListedWorld({ name, players, maxPlayers, room, isLocked, params, fields }: Listing): ListedWorld {
  return { name, players, maxPlayers, isOpen: room > 0, isLocked, params, listing: fields };
}
