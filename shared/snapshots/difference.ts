import { sameValue } from "../../base/values.ts";
import { type Place, RecordPlace } from "../../proto/fields/place.ts";
import { fromPackable } from "../../proto/plain_data.ts";
import { definitionOf } from "../ecs/component.ts";
import { type Entity, MAX_ENTITIES } from "../ecs/entity.ts";
import type { World } from "../ecs/world.ts";
import { saveDense } from "./dense.ts";
import type { DenseSnapshot, WorldState } from "./snapshot.ts";
import { asEcs } from "./world_state.ts";

/** One thing in which two worlds differ. */
export interface Difference {
  /** Unless it is something of the world's own. */
  readonly entity?: Entity;
  /**
   * A field such as `Transform.position.x`; a component, or `alive`, which only one has; `resource Score`; or one of
   * `tick`, `handle`, `lastNetworkId` and `random`.
   */
  readonly path: string;
  readonly first: unknown;
  readonly second: unknown;
}

/** Says where two worlds with different checksums differ: in the first entity that does, if any. */
export function findDifference(first: World, second: World): Difference | undefined {
  return differenceOf(saveDense(asEcs(first), 0, undefined), saveDense(asEcs(second), 0, undefined));
}

export function differenceOf(a: DenseSnapshot, b: DenseSnapshot): Difference | undefined {
  const types = [...new Set([...a.stores.keys(), ...b.stores.keys()])];
  const leaves = types.map((type) => leavesOf(definitionOf(type).layout.root));
  for (let slot = 0; slot < Math.max(a.handles.length, b.handles.length); slot++) {
    const has = (words: Int32Array | undefined): boolean => (((words?.[slot >>> 5] ?? 0) >>> slot) & 1) === 1;
    const handles = [a, b].map(({ handles }) => handles[slot] >= MAX_ENTITIES ? handles[slot] : slot);
    const entity = handles[has(a.alive) ? 0 : 1] as Entity;
    let found = differing("alive", has(a.alive), has(b.alive)) ?? differing("handle", handles[0], handles[1]);
    for (let i = 0; i < types.length && has(a.alive); i++) {
      const [ours, theirs] = [a.stores.get(types[i]), b.stores.get(types[i])];
      found ??= differing(types[i].name, has(ours?.members), has(theirs?.members));
      for (const place of has(ours?.members) ? leaves[i] : []) {
        found ??= differing(place.path, place.load(ours!.columns, slot), place.load(theirs!.columns, slot));
      }
    }
    if (found) return { entity, ...found };
  }
  return stateDifference(a.state, b.state);
}

function stateDifference(a: WorldState, b: WorldState): Difference | undefined {
  const resources = [...new Set([...a.resources.keys(), ...b.resources.keys()])].map((name) => {
    const [ours, theirs] = [a.resources.get(name), b.resources.get(name)];
    return sameValue(ours, theirs)
      ? undefined
      : { path: `resource ${name}`, first: fromPackable(ours), second: fromPackable(theirs) };
  });
  const counters = (["tick", "lastNetworkId", "random"] as const).map((key) => differing(key, a[key], b[key]));
  return [...resources, ...counters].find(Boolean);
}

function differing(path: string, first: unknown, second: unknown): Difference | undefined {
  return sameValue(first, second) ? undefined : { path, first, second };
}

function leavesOf(place: Place): Place[] {
  return place instanceof RecordPlace ? place.parts.flatMap(leavesOf) : [place];
}
