import { checkComponentValue, checkUnmanaged, type ComponentType, type ComponentValue } from "./component.ts";
import { type Entity, MAX_ENTITIES } from "./entity.ts";
import type { World } from "./world.ts";

/**
 * Structural changes to make later: in order, as soon as the running system returns. A command for an entity that is
 * gone by then does nothing.
 */
export interface Commands {
  spawn(...values: ComponentValue[]): void;
  despawn(entity: Entity): void;
  add(entity: Entity, ...values: ComponentValue[]): void;
  remove(entity: Entity, ...components: ComponentType[]): void;
}

const MAX_COMMANDS = 2 * MAX_ENTITIES;

export class CommandBuffer implements Commands {
  #queue: ((world: World) => void)[] = [];

  spawn(...values: ComponentValue[]): void {
    values.forEach(checkComponentValue);
    this.#push((world) => world.spawn(...values));
  }

  despawn(entity: Entity): void {
    this.#push((world) => world.despawn(entity));
  }

  add(entity: Entity, ...values: ComponentValue[]): void {
    values.forEach(checkComponentValue);
    this.#push((world) => world.isAlive(entity) && world.add(entity, ...values));
  }

  remove(entity: Entity, ...components: ComponentType[]): void {
    components.forEach(checkUnmanaged);
    this.#push((world) => world.remove(entity, ...components));
  }

  discard(): void {
    this.#queue = [];
  }

  flush(world: World): void {
    if (this.#queue.length === 0) return;
    const queue = this.#queue;
    this.#queue = [];
    for (const command of queue) command(world);
  }

  #push(command: (world: World) => void): void {
    if (this.#queue.length === MAX_COMMANDS) {
      throw new RangeError(`A system may queue at most ${MAX_COMMANDS} commands`);
    }
    this.#queue.push(command);
  }
}
