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
import type { HostedWorld } from "../hosted_world.ts";
import type { SavedFates } from "../sessions/fates.ts";
import { restorePlayer, type SavedPlayer, savePlayer } from "../sessions/saved_player.ts";
import type { SavedMoves } from "./moves.ts";

// A checkpoint is one record, as in proto/record_file.ts, of a `CheckpointHeader` as plain data; then a stored snapshot.

const CHECKPOINT_FORMAT = "sightline-checkpoint";
/** Each later version must go on reading every earlier one. */
const FORMAT_VERSION = 1;
const MAX_CHECKPOINT_BYTES = 64 * 1024 * 1024;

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
  readonly fates: SavedFates;
  readonly moves: SavedMoves;
  /** In a frame-sync world: the server's events for the next frame. */
  readonly frameEvents: readonly FrameStep[];
}

/** Copies a world between two ticks, which is quick. The result does the slow part, a little at each `next`. */
export function takeCheckpoint(host: HostedWorld, moves: SavedMoves, isFinal: boolean): Generator<void, Uint8Array> {
  const { world, roster, server, epoch, timeline } = host;
  for (const { component, members } of serializedStores(world.storage)) {
    if (host.storedTypes.get(component.name) === component || members.words.every((bits) => bits === 0)) continue;
    host.report(
      "no other sim could take this world over",
      new TypeError(`List ${component.name} in the server's components`),
    );
  }
  if (isFinal) {
    for (const mailbox of host.post.mailboxes) mailbox.failUnanswered("The world moved to another sim");
    host.post.sort(true);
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
      fates: roster.fates.noted,
    },
    ...host.control.isDeleted && { isDeleted: true },
    frameEvents: host.referee?.pendingEvents ?? [],
    players: Array.from(roster.sessions.values(), (session) => savePlayer(session, isFinal)),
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
  const { server: { game, version, hooks }, storedTypes } = host;
  const [header, stored] = openCheckpoint(bytes);
  const snapshot = decodeSnapshot(stored, { components: [...storedTypes.values()], migrate: hooks.migrate });
  // What the controls held does not matter. Anything else that is missing may be an oversight, and would be lost for good.
  const dropped = snapshot.dropped.filter((name) => !name.startsWith("Input."));
  expect(
    dropped.length === 0 || version !== header.gameVersion,
    `it has ${dropped.join(", ")}: list that in the server's components, or raise its version to drop it`,
  );
  if (dropped.length > 0 && version < header.gameVersion) {
    host.report("going back to this version has dropped data", new Error(`It has no ${dropped.join(", ")}`));
  }
  updateStateFromSnapshot(host.world, snapshot);
  host.tracker.nextPacketTick = host.world.tick + 1;

  // If another sim has claimed the world since, it may have run on from here, and its clients with it.
  const goesOn = header.isFinal && header.epoch === previousEpoch && header.schemaHash === schemaOf(game).hash;
  if (goesOn) host.timeline = header.timeline;
  host.control.isDeleted = header.isDeleted ?? false;
  host.roster.fates.noted = new Map(header.fates);
  for (const event of header.frameEvents) host.referee?.pendingEvents.push(event);
  for (const player of header.players) restorePlayer(host, player, goesOn);
  return header;
}
