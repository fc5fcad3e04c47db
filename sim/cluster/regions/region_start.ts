import { PlayerIds } from "../../../shared/input/control.ts";
import { expect } from "../../../shared/snapshots/stored_body.ts";
import type { RegionBatch } from "../../regions/format.ts";
import type { HostedRegion } from "../../regions/hosted_region.ts";
import { type Charter, type JournalRecord, type SavedRegion, unpackPlain } from "../../regions/saved_region.ts";
import type { HostedWorld } from "../../world/hosted_world.ts";
import { RepeatFilter } from "./repeat_filter.ts";

/** After a crash, a region skips this many of its ids, since others may have ghosts of entities that it has forgotten. */
const SKIPPED_IDS = 1 << 16, SKIPPED_PLAYER_IDS = 1 << 10;

/** What a running region tells one that has no checkpoint. */
export interface Introduction extends Charter {
  /** The highest that it knows to have been used. */
  readonly lastId: number;
  readonly lastPlayerId: number;
  /** Whether it has heard from that region before, which has so lost its checkpoint. */
  readonly knowsAsker: boolean;
}

/** What a region needs to start, besides any checkpoint. */
export interface RegionGrant {
  readonly journal: readonly JournalRecord[];
  /** Unless it has a checkpoint, or is the first region of a new world. */
  readonly introduction: Introduction | undefined;
}

/** Starts a region that has no checkpoint. `tickCount` is that of the shared time. */
export function startRegion(
  host: HostedWorld,
  region: HostedRegion,
  { introduction }: RegionGrant,
  tickCount: number,
): SavedRegion {
  const { world } = region, { worldId = tickCount, originTick = tickCount, wasWhole = false } = introduction ?? {};
  const { lastId = 0, lastPlayerId = 0, knowsAsker = false } = introduction ?? {};
  const tick = Math.max(0, tickCount - originTick);
  host.skipTo(tick);
  if (!wasWhole) host.runOnStart();
  // `onStart` may have put in a snapshot, with its own tick and ids.
  host.skipTo(tick);
  world.numberAbove(lastId + (knowsAsker ? SKIPPED_IDS * world.grid.names.length : 0));
  if (world.index === 0 && knowsAsker) world.resource(PlayerIds).last = lastPlayerId + SKIPPED_PLAYER_IDS;
  region.begin(true);
  return emptyState(region, { worldId, originTick, wasWhole });
}

/**
 * Brings a region that has been restored up to its journal, and to the present. A checkpoint with no `saved` is of a
 * world that had no regions. Throws if it was cut another way.
 */
export function resumeRegion(
  host: HostedWorld,
  region: HostedRegion,
  saved: SavedRegion | undefined,
  { journal }: RegionGrant,
  tickCount: number,
): SavedRegion {
  const { world } = region, { grid } = world;
  if (saved === undefined) {
    world.numberAbove(world.lastNetworkId);
    region.begin();
    const originTick = tickCount - world.tick;
    return emptyState(region, { worldId: originTick, originTick, wasWhole: true });
  }
  expect(saved.shape === grid.shape, `its regions were ${saved.shape}, and cannot become ${grid.shape}`);
  region.begin();
  const records = [...new Map(journal.filter(({ tick }) => tick > world.tick).map((one) => [one.tick, one])).values()];
  const [outboxes, repeats] = [new Map(saved.outboxes), new RepeatFilter(saved.repeats)];
  for (const { batches, cursors, forwarded } of records) {
    for (const [to, batch] of batches) {
      outboxes.set(to, [...outboxes.get(to) ?? [], batch]);
      for (const item of unpackPlain<RegionBatch>(batch.bytes).items.filter((item) => item.kind === "crossing")) {
        region.forget(item, to);
        repeats.noteHandOff(item, cursors);
      }
    }
    for (const key of forwarded) repeats.noteForwarded(key);
  }
  const last = records.at(-1), isNewTimeline = host.timeline === host.epoch;
  if (isNewTimeline) {
    world.lastNetworkId = Math.max(world.lastNetworkId, last?.lastId ?? 0) + SKIPPED_IDS * grid.names.length;
    const ids = world.resource(PlayerIds);
    if (world.index === 0) ids.last = Math.max(ids.last, last?.lastPlayerId ?? 0) + SKIPPED_PLAYER_IDS;
  }
  host.skipTo(Math.max(world.tick, last?.tick ?? 0, tickCount - saved.originTick));
  return {
    ...saved,
    outboxes,
    repeats: repeats.save(saved.cursors),
    firstTick: isNewTimeline ? world.tick : saved.firstTick,
  };
}

function emptyState({ world }: HostedRegion, charter: Charter): SavedRegion {
  const repeats = new RepeatFilter().save(new Map());
  return {
    ...charter,
    shape: world.grid.shape,
    firstTick: world.tick,
    cursors: new Map(),
    outboxes: new Map(),
    repeats,
  };
}
