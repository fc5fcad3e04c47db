import type { Entity } from "../../proto/fields/entity.ts";
import { AuthoritativeEcs, peek } from "../../shared/ecs/authoritative_ecs.ts";
import type { ComponentValue } from "../../shared/ecs/component.ts";
import type { EventType } from "../../shared/ecs/events.ts";
import type { Resource } from "../../shared/ecs/resource.ts";
import type { System } from "../../shared/ecs/system.ts";

/** A sim's ECS. It tells the events that the game emits as it runs from those that come from outside, as from a timer. */
export class HostedEcs extends AuthoritativeEcs {
  /** Told of each event from outside. Returns whether to let it in. */
  admitsEvent: (type: string, payload: unknown, entities?: readonly string[]) => boolean = () => true;
  /** Told of each event that is let in. Returns whether it has taken it, to emit later. */
  defersEvent: (type: string, payload: unknown) => boolean = () => false;
  /** Whether the code that is running may add a resource to the world's state. */
  mayCreateResources: () => boolean = () => true;
  /** Told of each entity that a system spawns. */
  onSpawn: (entity: Entity, system: System, values: readonly ComponentValue[]) => void = () => {};
  #hooksRunning = 0;

  /** Runs the game's own code between two ticks, and then its commands, which a checkpoint would not have. */
  runHook<Result>(hook: () => Result): Result {
    this.#hooksRunning++;
    try {
      return hook();
    } finally {
      this.#hooksRunning--;
      if (!this.running) this.flush();
    }
  }

  override spawn(...values: ComponentValue[]): Entity {
    const entity = super.spawn(...values);
    if (this.currentSystem) this.onSpawn(entity, this.currentSystem, values);
    return entity;
  }

  override emit<Payload>(type: EventType<Payload>, payload: Payload): void {
    if (this.admits(type.name, payload) && !this.defersEvent(type.name, payload)) super.emit(type, payload);
  }

  override resource<Value>(resource: Resource<Value>): Value {
    return resource.shouldSerialize && !this.mayCreateResources() ? peek(this, resource) : super.resource(resource);
  }

  protected admits(type: string, payload: unknown, entities?: readonly string[]): boolean {
    return this.running || this.#hooksRunning > 0 || this.admitsEvent(type, payload, entities);
  }
}
