import { BitSet } from "../../base/arrays.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import type { ConfirmedSpawn } from "../../proto/spawn_key.ts";
import { type ComponentType, engineComponent } from "../../shared/ecs/component.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";
import { Ecs } from "../../shared/ecs/ecs.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import { NetworkId } from "../../shared/ecs/network_id.ts";
import type { AnyGame } from "../../shared/game.ts";
import { Handles } from "./handles.ts";
import { References } from "./references.ts";

const MAX_DEAD = 256;

/** Why an entity is no longer in the view: it was despawned in plain sight, or it is merely out of sight. */
export type EntityLeaveReason = "died" | "left";

/** Marks what the player owns, in each of a client's worlds. */
export const Owned: ComponentType = engineComponent("Owned", {});

/** A world with no systems, and a store for each of the game's components in order, then the client's own two. */
export function createReplica(game: AnyGame, name: string): [Ecs, ComponentStore[]] {
  const world = new Ecs({ name, tickRate: game.tickRate, seed: 0, systems: [], onError: () => {} });
  const stores = [...game.components, NetworkId, Owned].map((type) => world.storage.storeOf(type));
  world.storage.sealed = true;
  return [world, stores];
}

/** The confirmed state, as an ECS. Each kind of strategy has its own way to fill it, from these parts. */
export class Mirror {
  readonly world: Ecs;
  readonly stores: readonly ComponentStore[];
  readonly handles = new Handles();
  /** By NetworkId. */
  readonly entities = new Map<number, Entity>();
  /** The NetworkId of the player's own entity, or 0. */
  ownId = 0;
  /** The slots whose values are exact. */
  readonly exact = new BitSet();
  /** Who came and went in the last change. */
  entered: Entity[] = [];
  left = new Map<Entity, EntityLeaveReason>();
  /** By NetworkId: those, and the last to have died before, which a message that was held up may name. */
  readonly leftById = new Map<number, Entity>();
  /** The NetworkIds of entities that must be copied anew, as when what they refer to has come or gone. */
  readonly stale = new Set<number>();
  /** For entities that are about to enter: by NetworkId, the handles of the predictions that they confirm. */
  matchSpawns: ((spawns: readonly ConfirmedSpawn[]) => ReadonlyMap<number, Entity | undefined>) | undefined;
  /** Told how often an entity is to be sent, before it is given this tick's values. */
  onCadence: (entity: Entity, cadence: number) => void = () => {};
  /** For the load test: it follows who is in view, and leaves their values in the chains. */
  declare undrawn?: boolean;

  readonly #references = new References();

  constructor(game: AnyGame, worldName: string) {
    [this.world, this.stores] = createReplica(game, worldName);
  }

  get ownEntity(): Entity | undefined {
    return this.entities.get(this.ownId);
  }

  readonly fromNetworkId: EntityMap = (networkId) => this.entities.get(networkId) ?? null;

  beginChange(tick: number): void {
    this.handles.sweep();
    this.world.tick = tick;
    this.entered = [];
    for (const [networkId, entity] of this.left.size > 0 ? this.leftById : []) {
      if (this.leftById.size > MAX_DEAD || this.left.get(entity) === "left") this.leftById.delete(networkId);
    }
    this.left = new Map();
  }

  create(networkId: number, handle = this.handles.allocate()): void {
    const { storage } = this.world;
    const entity = storage.create(handle);
    storage.storeOf(NetworkId).put(slotOf(entity), { id: networkId });
    this.entities.set(networkId, entity);
    this.entered.push(entity);
    for (const holder of this.#references.holdersOf(networkId)) this.stale.add(holder);
  }

  remove(networkId: number, reason: EntityLeaveReason): void {
    const entity = this.entities.get(networkId);
    if (entity === undefined) return;
    this.left.set(entity, reason);
    this.leftById.set(networkId, entity);
    this.entities.delete(networkId);
    this.exact.delete(slotOf(entity));
    this.world.storage.destroy(slotOf(entity));
    this.handles.retire(entity);
    this.#references.forgetHolder(networkId);
    for (const holder of this.#references.holdersOf(networkId)) this.stale.add(holder);
  }

  /** Removes, as having left, each entity that fails the test. */
  keep(test: (networkId: number) => boolean): void {
    for (const networkId of this.entities.keys()) if (!test(networkId)) this.remove(networkId, "left");
  }

  /** For copying a whole entity: resolves its references, and makes it stale whenever a target comes or goes. */
  resolverFor(holder: number): EntityMap {
    this.#references.forgetHolder(holder);
    return (target) => {
      this.#references.add(holder, target);
      return this.fromNetworkId(target);
    };
  }
}
