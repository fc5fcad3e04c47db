import { IntList } from "../../base/arrays.ts";
import { mix, mixBytes } from "../../base/hash.ts";
import type { Packable } from "../../proto/msgpack.ts";
import { toPackable } from "../../proto/plain_data.ts";
import type { ComponentStore } from "../ecs/component_store.ts";
import type { Ecs } from "../ecs/ecs.ts";
import { MAX_ENTITIES } from "../ecs/entity.ts";
import type { World } from "../ecs/world.ts";
import { storeValue } from "./stored_fields.ts";
import { serializedStores } from "./versions.ts";
import { asEcs, saveValues } from "./world_state.ts";

// Replays store these hashes, so how they are made is part of that format.

/** The name of the part that is the tick, the handles, the ids and the random numbers. */
const WORLD_PART = "the world";

/**
 * A 32-bit hash of a world's entities, tick, ids, random numbers and resources, the same on every engine. It leaves out
 * events, whose ages depend on the list of systems.
 */
export function checksumOf(world: World): number {
  return sumOfParts(partChecksums(asEcs(world)));
}

/** A hash for each component that is in use, each resource, and the rest, by name. They say where two worlds differ. */
export function partChecksums(world: Ecs): Map<string, number> {
  const hasher = new Hasher();
  const { tick, lastNetworkId, random, resources } = saveValues(world);
  const { handles, alive } = world.storage.entities;
  let hash = hasher.data(0, [tick, lastNetworkId, ...random]);
  handles.forEach((handle, slot) =>
    handle >= MAX_ENTITIES && (hash = hasher.number(hash, alive.has(slot) ? handle : -handle))
  );
  const parts = new Map([[WORLD_PART, hash]]);
  // Added up, since two may have one name.
  const add = (name: string, hash: number): void => void parts.set(name, ((parts.get(name) ?? 0) + hash) | 0);
  for (const store of serializedStores(world.storage)) {
    if (store.members.words.some((bits) => bits !== 0)) add(store.component.name, hasher.store(store));
  }
  for (const [name, packed] of resources) add(`resource ${name}`, hasher.data(0, packed));
  return parts;
}

function sumOfParts(parts: ReadonlyMap<string, number>): number {
  const hasher = new Hasher();
  return [...parts].reduce((sum, [name, hash]) => (sum + hasher.data(hash, name)) >>> 0, 0);
}

class Hasher {
  readonly #view = new DataView(new ArrayBuffer(8));

  number(hash: number, value: number): number {
    // Engines differ in the bits of a NaN.
    if (Number.isNaN(value)) return mix(hash, -1);
    this.#view.setFloat64(0, value);
    return mix(mix(hash, this.#view.getInt32(0)), this.#view.getInt32(4));
  }

  data(hash: number, value: Packable): number {
    if (typeof value === "number") return this.number(hash, value);
    if (value instanceof Uint8Array) return mixBytes(hash, value);
    if (Array.isArray(value)) return value.reduce((hash, item) => this.data(hash, item), mix(hash, value.length));
    if (typeof value !== "string") return mix(hash, value === null ? -2 : value ? -3 : -4);
    for (let i = 0; i < value.length; i++) hash = mix(hash, value.charCodeAt(i));
    return mix(hash, value.length);
  }

  store({ members, columns, layout }: ComponentStore): number {
    const slots = new IntList();
    members.appendTo(slots);
    const { items, length } = slots;
    let hash = 0;
    for (let i = 0; i < length; i++) hash = mix(hash, items[i]);
    for (const column of columns.numbers) for (let i = 0; i < length; i++) hash = this.number(hash, column[items[i]]);
    for (const { place, type } of layout.fields) {
      for (let i = 0; i < length && !("lanes" in type); i++) {
        hash = this.data(hash, toPackable(storeValue(place, place.load(columns, items[i]))));
      }
    }
    return hash;
  }
}
