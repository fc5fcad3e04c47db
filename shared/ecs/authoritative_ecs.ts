import type { ComponentType, ComponentValue } from "./component.ts";
import { Ecs } from "./ecs.ts";
import { type Entity, slotOf } from "./entity.ts";
import { claimNamed, type EventType } from "./events.ts";
import { ServerOnly } from "./network_id.ts";
import type { Resource } from "./resource.ts";

/** A world that is no copy of another. It assigns NetworkIds, and can be restored from a snapshot. */
export class AuthoritativeEcs extends Ecs {
  readonly #serverOnly = this.storage.storeOf(ServerOnly);

  override spawn(...values: ComponentValue[]): Entity {
    const entity = super.spawn(...values);
    this.#settleNetworkId(slotOf(entity));
    return entity;
  }

  override add(entity: Entity, ...values: ComponentValue[]): void {
    super.add(entity, ...values);
    this.#settleNetworkId(slotOf(entity));
  }

  override remove(entity: Entity, ...components: ComponentType[]): void {
    super.remove(entity, ...components);
    if (this.isAlive(entity) && this.#settleNetworkId(slotOf(entity))) this.storage.lateNetworkIds++;
  }

  override resource<Value>(resource: Resource<Value>): Value {
    if (this.resources.has(resource)) return this.resources.get(resource) as Value;
    const { name, shouldSerialize } = resource, restored = shouldSerialize && this.unclaimedResources?.has(name);
    this.provide(resource, restored ? this.unclaimedResources!.get(name) as Value : resource.create());
    if (restored) this.unclaimedResources!.delete(name);
    return this.resources.get(resource) as Value;
  }

  override emit<Payload>(type: EventType<Payload>, payload: Payload): void {
    claimNamed(this.eventLog, type);
    super.emit(type, payload);
  }

  override events<Payload>(type: EventType<Payload>): readonly Payload[] {
    claimNamed(this.eventLog, type);
    return super.events(type);
  }

  provide<Value>(resource: Resource<Value>, value: Value): void {
    this.resources.set(resource, value);
  }

  protected nextNetworkId(): number {
    return ++this.lastNetworkId;
  }

  /** Returns whether it assigned one. */
  #settleNetworkId(slot: number): boolean {
    const replicates = !this.#serverOnly.members.has(slot);
    if (replicates === this.networkIds.members.has(slot)) return false;
    if (replicates) this.networkIds.put(slot, { id: this.nextNetworkId() });
    else this.networkIds.delete(slot);
    return replicates;
  }
}

/** Like a plain world's `resource`, but one that the world does not have yet is made and not kept. */
export function peek<Value>(world: Ecs, resource: Resource<Value>): Value {
  const exists = world.resources.has(resource) || world.unclaimedResources?.has(resource.name);
  return exists ? AuthoritativeEcs.prototype.resource.call(world, resource) as Value : resource.create();
}
