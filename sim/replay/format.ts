import type { Closure } from "../../proto/close_code.ts";
import { pack, unpack } from "../../proto/msgpack.ts";
import { fromPackable, toPackable } from "../../proto/plain_data.ts";
import { frameRecord } from "../../proto/record_file.ts";
import type { PlainValues } from "../../proto/search.ts";
import type { Guest, LeaveReason } from "../api/player.ts";
import type { WorldSetup } from "../api/world_setup.ts";
import type { SeatAnswer } from "../players/group_moves.ts";
import type { Turn } from "../players/input/turn.ts";
import type { SaveRecord, UserGrant } from "../players/player_saves.ts";
import type { SavedPlayer } from "../players/saved_player.ts";
import type { PlayerTransfer } from "../players/transfer.ts";
import type { RegionStep } from "../regions/format.ts";
import type { Notice } from "../world/notices.ts";

// A replay is a record file of plain data: its start, then a frame for each tick. It holds what the game was given, by
// declared name, and not what was on the wire. So it outlives changes to the protocol.

export const REPLAY_FORMAT = "sightline-replay";
/** Each later version must go on reading every earlier one. */
export const FORMAT_VERSION = 1;

/** Rises when a rule is corrected in a way that changes how a game plays out. The first release had 0. */
export const RULES_VERSION = 1;

export interface ReplayStart {
  readonly format: string;
  readonly formatVersion: number;
  /** Default 0. */
  readonly rulesVersion?: number;
  readonly game: string;
  readonly tickRate: number;
  /** Or the region's name. */
  readonly world: string;
  /** The world as `onStart` or `onRestore` left it. */
  readonly snapshot: Uint8Array;
  /** Those that came with a checkpoint. Nothing in a replay has a player's true secret. */
  readonly players?: readonly SavedPlayer[];
  readonly setup?: WorldSetup;
}

/** A message, as an `Envelope` has it, but with the name of its type for its index. */
export type StoredEnvelope = { readonly type: string } & Record<string, unknown>;

/** Something that came from outside the world. A turn has only what differs from the player's last. */
export type ReplayStep =
  | readonly [
    kind: "join",
    name: string,
    more?: Omit<Guest, "name"> & { readonly loaded: unknown; readonly save?: SaveRecord },
    joinParams?: PlainValues,
  ]
  | readonly [kind: "arrive", transfer: PlayerTransfer, companions?: readonly PlayerTransfer[], refusal?: Closure]
  /** For the group move that this player is the first of. */
  | readonly [kind: "seats", player: number, answer: SeatAnswer]
  | readonly [kind: "notice", notice: Notice]
  | readonly [kind: "drop" | "resume", player: number]
  | readonly [kind: "claims", player: number, claims: Guest["claims"]]
  | readonly [kind: "leave", player: number, reason: LeaveReason]
  | readonly [kind: "evict", players: readonly number[]]
  | readonly [kind: "grant", player: number, grant: UserGrant]
  | readonly [kind: "turn", player: number, changes: Partial<Turn>]
  | readonly [kind: "message", player: number, envelope: StoredEnvelope]
  | readonly [kind: "event", type: string, payload: unknown, entities?: readonly string[]]
  | readonly [kind: "region", step: RegionStep]
  /** Here the promises of requests that had settled had their turn. */
  | readonly [kind: "wait"];

/** What led up to a tick, in order; and once a second, the world's checksums after it. */
export type ReplayFrame = readonly [steps: readonly ReplayStep[], checksums?: ReadonlyMap<string, number>];

export function encodeRecord(record: ReplayStart | ReplayFrame): Uint8Array {
  return frameRecord(pack(toPackable(record)));
}

export function decodeRecord(content: Uint8Array): unknown {
  return fromPackable(unpack(content));
}
