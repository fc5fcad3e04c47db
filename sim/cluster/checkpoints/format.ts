import type { Steps } from "../../../base/steps.ts";
import { describeValue, isObject } from "../../../base/values.ts";
import type { Closure } from "../../../proto/close_code.ts";
import type { FrameStep } from "../../../proto/frame.ts";
import { unpack } from "../../../proto/msgpack.ts";
import { fromPackable } from "../../../proto/plain_data.ts";
import { readRecords, RECORD_HEADER_BYTES } from "../../../proto/record_file.ts";
import type { StoredCheckpoint } from "../../../shared/service/bus/registry.ts";
import { expect } from "../../../shared/snapshots/stored_body.ts";
import type { WorldSetup } from "../../api/world_setup.ts";
import type { FormerPlayer } from "../../players/former_players.ts";
import type { SaveRecord, Visit } from "../../players/player_saves.ts";
import type { GroupSeats } from "../../players/roster.ts";
import type { SavedPlayer } from "../../players/saved_player.ts";
import type { PlayerTransfer } from "../../players/transfer.ts";
import type { SavedRegion } from "../../regions/saved_region.ts";

// A checkpoint begins with a base: one record, as in proto/record_file.ts, of a `CheckpointHeader` as plain data; then
// a stored snapshot. Format 1 is no more than that. In format 2, increments may follow it in the registry. Each is two
// records: an `IncrementHeader` as plain data, and the `WorldChanges` since the increment or base before it.

export const CHECKPOINT_FORMAT = "sightline-checkpoint";
/** Each later version must go on reading every earlier one. */
export const FormatVersion = { Whole: 1, Incremental: 2 } as const;

/** Who is in one move. */
export interface Travellers {
  readonly traveller: PlayerTransfer;
  /** Only in a move that may be refused. It has the rest of the players, if there are more. */
  readonly group?: GroupSeats & { readonly companions: readonly PlayerTransfer[] };
}

export interface SavedArrival {
  readonly from: string;
  readonly settledTick?: number;
  /** Set if its players were not let in. */
  readonly refusal?: Closure;
}

/** The moves that are under way, by id. */
export interface SavedMoves {
  readonly outgoing: ReadonlyMap<string, Travellers & { readonly to: string }>;
  readonly arrivals: ReadonlyMap<string, SavedArrival>;
}

export interface EncodedCheckpoint {
  readonly bytes: Uint8Array;
  readonly isIncrement: boolean;
  /** Call it once the registry has this one, so that the next may be an increment to it. */
  confirm(): void;
}

/** A user who has left, and whose record is here until the store has it. */
export interface LeftRecord {
  readonly record: SaveRecord;
  readonly move?: string;
  /** The region that the user has crossed into. */
  readonly region?: string;
}

/** Users whose records a world holds. Most were committed together, and so share one of these. */
export type SavedHoldings = readonly [version: string | null, changedIn: number, users: readonly string[]];

/** A grant that a user has taken in this cut, by the id and the version of its row. */
export interface TakenGrant {
  readonly user: string;
  readonly id: string;
  readonly version: string;
  readonly cut: number;
}

/** How a checkpoint stands to the store. sim/saves/ledger.ts explains the terms. */
export interface SavesProgress {
  readonly committed: number;
  /** By run: its last cut that led to this one. The last of them is this one. */
  readonly runs: readonly (readonly [run: string, cut: number])[];
  readonly headVersion: string | null;
  readonly ownsHead: boolean;
  readonly unsavedSinceTick: number | null;
  readonly holdings: readonly SavedHoldings[];
  readonly left: ReadonlyMap<string, LeftRecord>;
  readonly grants: readonly TakenGrant[];
  /** In a region: by user. */
  readonly visits?: ReadonlyMap<string, Visit>;
}

/** The saves that go with one checkpoint. */
export interface SavesCut {
  readonly progress: SavesProgress;
  /** Encodes them after the checkpoint. They go to the store once that is confirmed. */
  alongside(checkpoint: Steps<EncodedCheckpoint>): Steps<EncodedCheckpoint>;
}

/** What every base and every increment says anew. */
export interface Progress {
  readonly epoch: number;
  /** The first release left it out. */
  readonly tick?: number;
  readonly timeline: number;
  /** Set if the game has deleted the world, which only waits for players who are on their way out. */
  readonly isDeleted?: true;
  readonly moves: SavedMoves;
  /** In a frame-sync world: the server's events for the next frame. */
  readonly frameEvents: readonly FrameStep[];
  /** In a game that has saves. */
  readonly saves?: SavesProgress;
  /** In a world that has regions. */
  readonly region?: SavedRegion;
}

export interface CheckpointHeader extends Progress {
  readonly format: string;
  readonly formatVersion: number;
  readonly gameVersion: number;
  readonly schemaHash: number;
  /** Whether the world ran no further under that epoch. */
  readonly isFinal: boolean;
  readonly players: readonly SavedPlayer[];
  readonly fates: ReadonlyMap<string, FormerPlayer>;
  /** The first release left these two out. The second is the epoch in which the world began. */
  readonly setup?: WorldSetup;
  readonly firstEpoch?: number;
}

/** A player who is otherwise as before. */
export type PlayerFrame = readonly [id: number, appliedFrame: number];

export interface IncrementHeader extends Progress {
  /** The tick of the increment or base before it. */
  readonly sinceTick: number;
  readonly players: readonly (SavedPlayer | PlayerFrame)[];
  /** Left out if they are as before. */
  readonly fates?: CheckpointHeader["fates"];
}

export function transfersOf({ traveller, group }: Travellers): PlayerTransfer[] {
  return [traveller, ...group?.companions ?? []];
}

/** The increments that count. A sim of the first release may have written a base over another's, and left those. */
export function incrementsOf(base: CheckpointHeader, { increments }: StoredCheckpoint): readonly Uint8Array[] {
  return base.formatVersion === FormatVersion.Whole ? [] : increments;
}

/** As of the latest increment. Throws if it is not a checkpoint that this release can read. */
export function progressOf(checkpoint: StoredCheckpoint): Progress {
  const [header] = openBase(checkpoint.base);
  const latest = incrementsOf(header, checkpoint).at(-1);
  return latest ? openIncrement(latest)[0] : header;
}

/** Returns its header, and the stored snapshot. */
export function openBase(bytes: Uint8Array): [CheckpointHeader, Uint8Array] {
  const [record, rest] = firstRecordOf(bytes);
  const header = fromPackable(record) as CheckpointHeader;
  expect(isObject(header) && header.format === CHECKPOINT_FORMAT, "it is not a checkpoint");
  const format = describeValue(header.formatVersion);
  expect(
    header.formatVersion <= FormatVersion.Incremental,
    `it is in format ${format}, and this version of Sightline reads up to ${FormatVersion.Incremental}`,
  );
  return [header, rest];
}

/** Returns its header, and the record of its changes. */
export function openIncrement(bytes: Uint8Array): [IncrementHeader, Uint8Array] {
  const [record, rest] = firstRecordOf(bytes);
  return [fromPackable(record) as IncrementHeader, rest];
}

/** Returns it unpacked, and the bytes that follow it. */
export function firstRecordOf(bytes: Uint8Array): [unknown, Uint8Array] {
  const record = readRecords(bytes, "checkpoint").next().value;
  expect(record instanceof Uint8Array, "it was cut short");
  return [unpack(record as Uint8Array), bytes.subarray(RECORD_HEADER_BYTES + (record as Uint8Array).length)];
}

/** The header that a base would have had, had it been written in place of the increment. */
export function advanceHeader(before: CheckpointHeader, { sinceTick, ...after }: IncrementHeader): CheckpointHeader {
  expect(sinceTick === before.tick, "it is corrupt: an increment is missing");
  const byId = new Map(before.players.map((player) => [player.id, player]));
  const players = after.players.map((player) =>
    "id" in player ? player : { ...byId.get(player[0])!, appliedFrame: player[1] }
  );
  return { ...before, ...after, players };
}
