import type { ComponentValue } from "../shared/ecs/component.ts";
import { Ecs } from "../shared/ecs/ecs.ts";
import type { Entity } from "../shared/ecs/entity.ts";
import type { EventType } from "../shared/ecs/events.ts";
import type { Resource } from "../shared/ecs/resource.ts";
import type { System } from "../shared/ecs/system.ts";
import type { Referee } from "./sync/referee.ts";

/** A sim's world. It tells the events that the game emits as it runs from those that come from outside, as from a timer. */
export class HostedEcs extends Ecs {
  /** Told of each of those. Returns whether to let it in. */
  admitsEvent: (type: string, payload: unknown) => boolean = () => true;
  /** In a frame-sync world, once it has started. */
  referee: Referee | undefined;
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
    if (this.referee?.sharedCodeRuns) return super.emit(type, payload);
    if (!this.running && this.#hooksRunning === 0 && !this.admitsEvent(type.name, payload)) return;
    if (this.referee) this.referee.emit(type.name, payload);
    else super.emit(type, payload);
  }

  /** For the server's own code to create a resource would be to differ from the clients. */
  override resource<Value>(resource: Resource<Value>): Value {
    const isForeign = this.referee !== undefined && resource.shouldSerialize && !this.referee.sharedCodeRuns;
    return isForeign ? this.peek(resource) : super.resource(resource);
  }
}
