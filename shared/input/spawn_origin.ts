import { mix, mixBytes } from "../../base/hash.ts";
import { isNumberRecord, isObject } from "../../base/values.ts";
import { encodeUtf8 } from "../../proto/bit_stream.ts";
import type { SpawnKey, SpawnValues } from "../../proto/spawn_key.ts";
import { Owner } from "../components/owner.ts";
import type { ComponentValue } from "../ecs/component.ts";
import { ServerOnly } from "../ecs/network_id.ts";
import type { System } from "../ecs/system.ts";
import { type AnyGame, schemaOf } from "../game.ts";

export type SpawnDescription = Pick<SpawnKey, "origin"> & SpawnValues;

/** The player whose client predicts a spawn with these values, or 0. */
export function predictingPlayerOf(values: readonly ComponentValue[]): number {
  if (values.some(({ component }) => component === ServerOnly)) return 0;
  return values.findLast(({ component }) => component === Owner)?.values.player as number ?? 0;
}

/** What a spawn is known by, from just the components that both the sim and its owner's client have. */
export function describeSpawn(
  game: AnyGame,
  { name }: System,
  given: readonly ComponentValue[],
): SpawnDescription {
  let origin = hashOf([name]);
  const plain: unknown[] = [];
  schemaOf(game).components.forEach(({ layout: { root }, received, bytesFields }, index) => {
    const values = given.findLast(({ component }) => component === game.components[index])?.values;
    if (values === undefined || received[1] === undefined) return;
    origin = mix(origin, index);
    // Handles differ between the two.
    const fields = root.keys.filter((_, i) => !bytesFields.get(root.parts[i])?.type.mapEntities).map((key) =>
      values[key]
    );
    plain.push(
      ...fields.flatMap((value) => isNumberRecord(value) ? Object.values(value) : isObject(value) ? [] : value),
    );
  });
  return {
    origin: origin & 0xffff,
    labels: hashOf(plain.filter((value) => typeof value === "string" || typeof value === "boolean")),
    details: hashOf(plain),
  };
}

function hashOf(values: readonly unknown[]): number {
  return mixBytes(0, encodeUtf8(values.join())) & 0xffff;
}
