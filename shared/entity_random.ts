import { mix, mixBytes } from "../base/hash.ts";
import { encodeUtf8 } from "../proto/bit_stream.ts";
import type { Entity } from "./ecs/entity.ts";
import { NetworkId } from "./ecs/network_id.ts";
import type { ReadonlyWorld } from "./ecs/world.ts";
import { seededRandom } from "./random.ts";

/**
 * Gives random numbers from 0 up to 1 that a client can predict. They follow from the tick, the entity and `purpose`
 * alone, so a second call with the same three gives the same numbers again.
 *
 * ```ts
 * const random = randomFor(world, shooter, "spread");
 * for (let i = 0; i < 8; i++) fire(aim + (random() - 0.5) / 4);
 * ```
 */
export function randomFor(world: ReadonlyWorld, entity: Entity, purpose = ""): () => number {
  const id = world.tryGet(entity, NetworkId)?.id ?? 0;
  return seededRandom(mixBytes(mix(mix(0, world.tick), id), encodeUtf8(purpose)));
}
