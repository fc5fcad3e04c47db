import { mixBytes } from "../../proto/hash.ts";
import { pack } from "../../proto/msgpack.ts";
import type { World } from "../ecs/world.ts";
import { saveDense } from "./dense.ts";
import { bodyOf } from "./encode.ts";
import { toSparse } from "./sparse.ts";
import { asEcs, packData } from "./world_state.ts";

/**
 * A 32-bit hash of a world's entities, tick, ids, random numbers and resources, the same on every engine. It leaves out
 * events, whose ages depend on the list of systems, and costs about as much as `encodeSnapshot`.
 */
export function checksumOf(world: World): number {
  const snapshot = toSparse(saveDense(asEcs(world), 0, undefined));
  const body = bodyOf({ ...snapshot, state: { ...snapshot.state, events: { turn: 0, queues: new Map() } } }, 0);
  return mixBytes(0, pack(packData("a world", body))) >>> 0;
}
