import { encodeUtf8 } from "../../proto/bit_stream.ts";
import { mix, mixBytes } from "../../proto/hash.ts";
import type { ConfirmedSpawn } from "../../proto/spawn_key.ts";
import { Owner } from "../components/owner.ts";
import type { ComponentValue } from "../ecs/component.ts";
import { ServerOnly } from "../ecs/network_id.ts";
import type { System } from "../ecs/system.ts";
import { type AnyGame, schemaOf } from "../game.ts";

/** The player whose client predicts a spawn with these values, or 0. */
export function predictorOf(values: readonly ComponentValue[]): number {
  if (values.some(({ component }) => component === ServerOnly)) return 0;
  return values.findLast(({ component }) => component === Owner)?.values.player as number ?? 0;
}

/** What a spawn is known by, from just the components that both the sim and its owner's client have. */
export function describeSpawn(
  game: AnyGame,
  { name }: System,
  given: readonly ComponentValue[],
): Pick<ConfirmedSpawn, "origin" | "labels"> {
  let origin = mixBytes(0, encodeUtf8(name));
  const labels: unknown[] = [];
  game.components.forEach((type, index) => {
    const values = given.findLast(({ component }) => component === type)?.values;
    if (values === undefined || schemaOf(game).components[index].received[1] === undefined) return;
    origin = mix(origin, index);
    labels.push(Object.values(values).filter((value) => typeof value === "string" || typeof value === "boolean"));
  });
  return { origin: origin & 0xffff, labels: mixBytes(0, encodeUtf8(labels.join())) & 0xffff };
}
