import type { EntityMap } from "../../proto/fields/entity.ts";
import type { Ecs } from "../ecs/ecs.ts";
import type { Entity } from "../ecs/entity.ts";
import { NetworkId } from "../ecs/network_id.ts";

/** Finds a world's entities by NetworkId. It indexes them only when it is asked, which few games' input does. */
export function indexByNetworkId(world: Ecs): EntityMap {
  const store = world.storage.storeOf(NetworkId);
  let entities = new Map<number, Entity>();
  let version = -1;
  return (networkId) => {
    if (version !== store.version) {
      version = store.version;
      entities = new Map(
        Array.from(world.queryWithGhosts([NetworkId]), (entity) => [world.storage.toNetworkId(entity)!, entity]),
      );
    }
    return entities.get(networkId) ?? null;
  };
}
