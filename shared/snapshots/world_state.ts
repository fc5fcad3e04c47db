import { countBits, grown } from "../../base/arrays.ts";
import { describeValue } from "../../base/values.ts";
import type { Packable } from "../../proto/msgpack.ts";
import { fromPackable, toPackable } from "../../proto/plain_data.ts";
import { Ecs } from "../ecs/ecs.ts";
import type { SavedEvents } from "../ecs/events.ts";
import { NetworkId } from "../ecs/network_id.ts";
import type { Storage } from "../ecs/storage.ts";
import type { World } from "../ecs/world.ts";
import type { WorldState } from "./snapshot.ts";

export function asEcs(world: World): Ecs {
  if (world instanceof Ecs) return world;
  throw new TypeError(`Expected a world, not ${describeValue(world)}`);
}

/** `toPackable`, with an error that says whose value it is. */
export function packData(owner: string, value: unknown, advice = ""): Packable {
  try {
    return toPackable(value);
  } catch (cause) {
    throw new TypeError(`Cannot save ${owner}: ${(cause as Error).message}${advice}`, { cause });
  }
}

export function saveState(world: Ecs): WorldState {
  return { ...saveValues(world), events: detached(world.eventLog.save()) };
}

/** All but the events. */
export function saveValues(world: Ecs): Omit<WorldState, "events"> {
  const resources = new Map<string, Packable>();
  const keep = (name: string, value: unknown): void => {
    if (resources.has(name)) throw new TypeError(`Cannot save two resources that are both called ${name}`);
    resources.set(name, packData(`resource ${name}`, value, ". Declare it with shouldSerialize: false"));
  };
  for (const [{ name, shouldSerialize }, value] of world.resources) if (shouldSerialize) keep(name, value);
  for (const [name, value] of world.unclaimedResources ?? []) keep(name, value);
  const { tick, lastNetworkId, generator: { seed, count } } = world;
  return { tick, lastNetworkId, random: [seed, count], resources };
}

/** Call it after a snapshot has been written into the storage's `entities`. It is no method, so that few pages bundle it. */
export function noteRestore(storage: Storage): void {
  const { entities } = storage;
  entities.size = entities.alive.words.reduce((size, bits) => size + countBits(bits), 0);
  entities.firstOpenWord = 0;
  storage.spawnedAt = grown(storage.spawnedAt, entities.handles.length);
  // Even a dead slot's handle may have changed.
  for (let word = 0; word * 32 < storage.spawnedAt.length; word++) storage.storeOf(NetworkId).markWord(word, -1);
  storage.version++;
  storage.lateNetworkIds++;
}

export function restoreState(world: Ecs, { tick, lastNetworkId, random, resources, events }: WorldState): void {
  Object.assign(world, { tick, lastNetworkId });
  [world.generator.seed, world.generator.count] = random;
  // A stored snapshot knows its resources only by name, so each is claimed when it is next asked for.
  for (const resource of world.resources.keys()) if (resource.shouldSerialize) world.resources.delete(resource);
  world.unclaimedResources = new Map(Array.from(resources, ([name, packed]) => [name, fromPackable(packed)]));
  world.eventLog.restore(detached(events));
  world.commands.discard();
  world.snapped.clear();
}

/** A system may change a payload that it reads, so no two worlds may share one. */
function detached({ turn, queues }: SavedEvents): SavedEvents {
  const copies = Array.from(queues, ([type, { turns, payloads }]) => {
    const packed = packData(`event ${typeof type === "string" ? type : type.name}`, payloads);
    const copy = { turns: [...turns], payloads: fromPackable(packed) as unknown[] };
    return [type, copy] as const;
  });
  return { turn, queues: new Map(copies) };
}
