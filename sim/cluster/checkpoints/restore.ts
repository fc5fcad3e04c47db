import type { Steps } from "../../../base/steps.ts";
import { schemaOf } from "../../../shared/game.ts";
import type { StoredCheckpoint } from "../../../shared/service/bus/registry.ts";
import { loadInSteps, type StoredState } from "../../../shared/snapshots/decode.ts";
import type { StateSnapshot } from "../../../shared/snapshots/snapshot.ts";
import { updateStateFromSnapshot } from "../../../shared/snapshots/snapshots.ts";
import { expect, readBody } from "../../../shared/snapshots/stored_body.ts";
import { readSlots } from "../../../shared/snapshots/stored_slots.ts";
import type { HostedWorld } from "../../world/hosted_world.ts";
import {
  advanceHeader,
  type CheckpointHeader,
  firstRecordOf,
  incrementsOf,
  openBase,
  openIncrement,
} from "./format.ts";
import { applyChanges, type WorldChanges } from "./world_changes.ts";

export interface DecodedCheckpoint {
  readonly header: CheckpointHeader;
  readonly snapshot: StateSnapshot;
}

/** The slow part of a takeover, which leaves the world as it is. Throws if the checkpoint cannot be opened whole. */
export function* decodeCheckpoint(host: HostedWorld, checkpoint: StoredCheckpoint): Steps<DecodedCheckpoint> {
  const { log, storedTypes, server: { version, hooks } } = host;
  const [baseHeader, stored] = openBase(checkpoint.base);
  expect(!baseHeader.region || host.rule.grid !== undefined, "it is of one region, and regions cannot be joined again");
  yield;
  const body = readBody(stored);
  expect(body.sinceVersion === null, "it is not whole");
  const slots = yield* readSlots(body);
  let header = baseHeader, state: StoredState = body;
  for (const increment of incrementsOf(baseHeader, checkpoint)) {
    const [incrementHeader, changes] = openIncrement(increment);
    header = advanceHeader(header, incrementHeader);
    yield;
    state = yield* applyChanges(state, slots, firstRecordOf(changes)[0] as WorldChanges);
  }
  const snapshot = yield* loadInSteps(state, slots, { components: [...storedTypes.values()], migrate: hooks.migrate });
  // What the controls held does not matter. Anything else that is missing may be an oversight, and would be lost for good.
  const dropped = snapshot.dropped.filter((name) => !name.startsWith("Input."));
  expect(
    dropped.length === 0 || version !== header.gameVersion,
    `it has ${dropped.join(", ")}: list that in the server's components, or raise its version to drop it`,
  );
  if (dropped.length > 0 && version < header.gameVersion) {
    log.error({ err: new Error(`It has no ${dropped.join(", ")}`) }, "going back to this version has dropped data");
  }
  return { header, snapshot: snapshot as StateSnapshot };
}

/** Fills a new world. `previousEpoch` is that of the last claim before this sim's. */
export function restoreCheckpoint(
  host: HostedWorld,
  { header, snapshot }: DecodedCheckpoint,
  previousEpoch: number,
): void {
  const { world, roster, tracker, sync, control, server: { game } } = host;
  host.setUp(header.setup);
  host.firstEpoch = header.firstEpoch ?? header.timeline;
  updateStateFromSnapshot(world, snapshot);
  tracker.nextPacketTick = world.tick + 1;

  // If another sim has claimed the world since, it may have run on from here, and its clients with it.
  const goesOn = header.isFinal && header.epoch === previousEpoch && header.schemaHash === schemaOf(game).hash;
  if (goesOn) host.timeline = header.timeline;
  control.isDeleted = header.isDeleted ?? false;
  roster.former.bySecret = new Map(header.fates);
  sync.restoreEvents(header.frameEvents);
  for (const player of header.players) roster.restore(player, goesOn);
}
