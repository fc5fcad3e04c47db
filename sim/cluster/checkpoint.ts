import { concatenate } from "../../base/arrays.ts";
import { describeValue, isObject } from "../../base/values.ts";
import type { FrameStep } from "../../proto/frame.ts";
import { pack, unpack } from "../../proto/msgpack.ts";
import { fromPackable } from "../../proto/plain_data.ts";
import { frameRecord, readRecords, RECORD_HEADER_BYTES } from "../../proto/record_file.ts";
import { schemaOf } from "../../shared/game.ts";
import { decodeSnapshot } from "../../shared/snapshots/decode.ts";
import { saveDense } from "../../shared/snapshots/dense.ts";
import { encodeInSteps } from "../../shared/snapshots/encode.ts";
import { updateStateFromSnapshot } from "../../shared/snapshots/snapshots.ts";
import { expect } from "../../shared/snapshots/stored_body.ts";
import { serializedStores } from "../../shared/snapshots/versions.ts";
import { packData } from "../../shared/snapshots/world_state.ts";
import type { FormerPlayer } from "../players/former_players.ts";
import { type SavedPlayer, savePlayer } from "../players/saved_player.ts";
import type { PlayerTransfer } from "../players/transfer.ts";
import type { HostedWorld } from "../world/hosted_world.ts";

// A checkpoint is one record, as in proto/record_file.ts, of a `CheckpointHeader` as plain data; then a stored snapshot.

const CHECKPOINT_FORMAT = "sightline-checkpoint";
/** Each later version must go on reading every earlier one. */
const FORMAT_VERSION = 1;
const MAX_CHECKPOINT_BYTES = 64 * 1024 * 1024;

/** The moves that are under way, by id. */
export interface SavedMoves {
  readonly outgoing: ReadonlyMap<string, { readonly to: string; readonly traveller: PlayerTransfer }>;
  readonly arrivals: ReadonlyMap<string, { readonly from: string; readonly settledTick?: number }>;
}

export interface CheckpointHeader {
  readonly format: string;
  readonly formatVersion: number;
  readonly gameVersion: number;
  readonly schemaHash: number;
  readonly epoch: number;
  /** The first release left it out. */
  readonly tick?: number;
  readonly timeline: number;
  /** Whether the world ran no further under that epoch. */
  readonly isFinal: boolean;
  /** Set if the game has deleted the world, which only waits for players who are on their way out. */
  readonly isDeleted?: true;
  readonly players: readonly SavedPlayer[];
  readonly fates: ReadonlyMap<string, FormerPlayer>;
  readonly moves: SavedMoves;
  /** In a frame-sync world: the server's events for the next frame. */
  readonly frameEvents: readonly FrameStep[];
}

/** Copies a world between two ticks, which is quick. The result does the slow part, a little at each `next`. */
export function takeCheckpoint(host: HostedWorld, moves: SavedMoves, isFinal: boolean): Generator<void, Uint8Array> {
  const { world, roster, messages, tracker, sync, control, log, server, storedTypes, epoch, timeline } = host;
  for (const { component, members } of serializedStores(world.storage)) {
    if (storedTypes.get(component.name) === component || members.words.every((bits) => bits === 0)) continue;
    const err = new TypeError(`List ${component.name} in the server's components`);
    log.error({ err }, "no other sim could take this world over");
  }
  if (isFinal) {
    for (const session of roster.sessions.values()) session.messages.failUnanswered("The world moved to another sim");
    messages.distribute(true);
  }
  const header: CheckpointHeader = {
    ...{ format: CHECKPOINT_FORMAT, formatVersion: FORMAT_VERSION, gameVersion: server.version },
    ...{
      schemaHash: schemaOf(server.game).hash,
      epoch,
      tick: world.tick,
      timeline,
      isFinal,
      moves,
      fates: roster.former.bySecret,
    },
    ...control.isDeleted && { isDeleted: true },
    frameEvents: sync.saveEvents(),
    players: Array.from(roster.sessions.values(), (session) => savePlayer(tracker.scene, session, isFinal)),
  };
  const [packed, snapshot] = [packData("a world's players", header), saveDense(world, 0, undefined)];
  return (function* () {
    const bytes = concatenate(frameRecord(pack(packed)), yield* encodeInSteps(snapshot, server.version));
    if (bytes.length <= MAX_CHECKPOINT_BYTES) return bytes;
    throw new RangeError(`The checkpoint takes ${bytes.length} bytes, and the limit is ${MAX_CHECKPOINT_BYTES}`);
  })();
}

/** Returns its header, and the stored snapshot. Throws if it is not a checkpoint that this release can read. */
export function openCheckpoint(bytes: Uint8Array): [CheckpointHeader, Uint8Array] {
  const record = readRecords(bytes, "checkpoint").next().value;
  expect(record instanceof Uint8Array, "it was cut short");
  const header = fromPackable(unpack(record as Uint8Array)) as CheckpointHeader;
  expect(isObject(header) && header.format === CHECKPOINT_FORMAT, "it is not a checkpoint");
  const format = describeValue(header.formatVersion);
  expect(
    header.formatVersion <= FORMAT_VERSION,
    `it is in format ${format}, and this version of Sightline reads up to ${FORMAT_VERSION}`,
  );

  return [header, bytes.subarray(RECORD_HEADER_BYTES + (record as Uint8Array).length)];
}

/** Fills a new world. `previousEpoch` is that of the last claim before this sim's. Throws if it cannot be opened whole. */
export function restoreCheckpoint(host: HostedWorld, bytes: Uint8Array, previousEpoch: number): CheckpointHeader {
  const { world, roster, tracker, sync, control, log, storedTypes, server: { game, version, hooks } } = host;
  const [header, stored] = openCheckpoint(bytes);
  const snapshot = decodeSnapshot(stored, { components: [...storedTypes.values()], migrate: hooks.migrate });
  // What the controls held does not matter. Anything else that is missing may be an oversight, and would be lost for good.
  const dropped = snapshot.dropped.filter((name) => !name.startsWith("Input."));
  expect(
    dropped.length === 0 || version !== header.gameVersion,
    `it has ${dropped.join(", ")}: list that in the server's components, or raise its version to drop it`,
  );
  if (dropped.length > 0 && version < header.gameVersion) {
    log.error({ err: new Error(`It has no ${dropped.join(", ")}`) }, "going back to this version has dropped data");
  }
  updateStateFromSnapshot(world, snapshot);
  tracker.nextPacketTick = world.tick + 1;

  // If another sim has claimed the world since, it may have run on from here, and its clients with it.
  const goesOn = header.isFinal && header.epoch === previousEpoch && header.schemaHash === schemaOf(game).hash;
  if (goesOn) host.timeline = header.timeline;
  control.isDeleted = header.isDeleted ?? false;
  roster.former.bySecret = new Map(header.fates);
  sync.restoreEvents(header.frameEvents);
  for (const player of header.players) roster.restore(player, goesOn);
  return header;
}
