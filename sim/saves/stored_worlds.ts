import { CloseCode, type Closure } from "../../proto/close_code.ts";
import type { StoredCheckpoint } from "../../shared/service/bus/registry.ts";
import { expect } from "../../shared/snapshots/stored_body.ts";
import type { Server } from "../api/server.ts";
import type { StoreChange, StoreKey } from "../api/store.ts";
import { type Progress, progressOf } from "../cluster/checkpoints/format.ts";
import type { SavesContext, SimSaves } from "../cluster/saves.ts";
import { Ledger } from "./ledger.ts";
import { encodeRow, type Head, headOf, keyOf } from "./rows.ts";
import { StoreError, type StoreLink } from "./store_link.ts";

// A persistent world's checkpoint is committed with its users' records, so what lies in it is conserved as theirs is.
// Its base and each increment have a row, and the world's own row lists their versions.

export interface CheckpointPart {
  readonly version: string;
  readonly bytes: Uint8Array;
}

const UNREACHABLE: Closure = {
  code: CloseCode.Unavailable,
  reason: "this world is in the store, which cannot be reached",
};

export function isStored({ saves, worlds }: Server, world: string): boolean {
  return saves!.keepsWorlds && worlds.ruleFor(world)!.persistent;
}

/** What turns the rows with the `stored` versions into these parts. */
export function changeParts(
  game: string,
  world: string,
  stored: readonly string[],
  parts: readonly CheckpointPart[],
): StoreChange[] {
  return Array.from({ length: Math.max(stored.length, parts.length) }, (_, index) => ({
    key: partKeyOf(game, world, index),
    expected: stored.at(index),
    row: parts.at(index) && { ...parts[index], data: encodeRow({}) },
  })).filter(({ expected, row }) => expected !== row?.version);
}

/** Redis's checkpoint is the later as a rule. The store's is taken if Redis has none, or has gone back. */
export async function findStoredWorld(
  { server: { game }, latestVersion }: SavesContext,
  link: StoreLink,
  world: string,
  inRedis: StoredCheckpoint | undefined,
): ReturnType<SimSaves["findWorld"]> {
  const key = keyOf(game.name, "world", world);
  // One that does not open is reported when the world starts.
  const progress = inRedis && await Promise.try(progressOf, inRedis).catch(() => undefined);
  try {
    const [row] = await link.read([key]), { parts, gameVersion = 0, epoch } = headOf(row);
    const head = row && { version: row.version, epoch: parts && epoch };
    if (!parts || (inRedis && (!progress || follows(progress, head!)))) return { checkpoint: inRedis, head };
    if (gameVersion > latestVersion) {
      return { code: CloseCode.ServerError, reason: `a later version saved this world, version ${gameVersion}` };
    }
    const [again, ...rows] = await link.read([key, ...parts.map((_, index) => partKeyOf(game.name, world, index))]);
    if (again?.version !== head!.version) return UNREACHABLE;
    expect(rows.every((part, index) => part?.version === parts[index] && part.bytes), "a part of it is missing");
    const [base, ...increments] = rows.map((part) => part!.bytes!);
    return { checkpoint: base && { base, increments }, isFromStore: true, head };
  } catch (err) {
    // It can be checked against the store once that is back. A new world could only replace the stored one.
    if (err instanceof StoreError) return progress?.saves ? { checkpoint: inRedis } : UNREACHABLE;
    return { code: CloseCode.ServerError, reason: "the store's checkpoint of the world does not load", cause: err };
  }
}

/** Whether a checkpoint has all that the store's last commit had. */
function follows({ saves, epoch }: Progress, head: Pick<Head, "epoch"> & { readonly version: string }): boolean {
  if (saves === undefined) return epoch > head.epoch!;
  return saves.headVersion === head.version || new Ledger("", saves).cutOf(head.version) !== undefined;
}

function partKeyOf(game: string, world: string, index: number): StoreKey {
  return keyOf(game, "checkpoint", `${world} ${index}`);
}
