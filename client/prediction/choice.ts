import { membersOf } from "../../base/arrays.ts";
import { MAX_PREDICTION_EXCEPTIONS } from "../../proto/client_message.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import { type Mirror, Owned } from "../confirmed/mirror.ts";

/** Which entities the game wants predicted. One is, from when the sim starts to send its exact values. */
export class Choice {
  readonly #mirror: Mirror;
  /**
   * What the game has asked for by name. Anything else is predicted if it is exact, which another's entity is by a
   * rule of the server's. Undefined declines that, and says nothing of a time when the player owns the entity.
   */
  readonly #asked = new Map<Entity, boolean | undefined>();

  constructor(mirror: Mirror, public enabled: boolean) {
    this.#mirror = mirror;
  }

  /** The NetworkIds for which the choice is not the rule's. */
  get exceptions(): number[] {
    const { world } = this.#mirror;
    const unusual = this.enabled
      ? [...this.#asked].filter(([entity, asked]) => asked === !world.has(entity, Owned))
      : [];
    return unusual.flatMap(([entity]) => world.storage.toNetworkId(entity) ?? []);
  }

  ask(entity: Entity, predicted: boolean): void {
    const { world } = this.#mirror;
    for (const other of this.#asked.keys()) if (!world.isAlive(other)) this.#asked.delete(other);
    this.#asked.delete(entity);
    if (!predicted) this.#asked.set(entity, undefined);
    if (!world.isAlive(entity) || predicted === world.has(entity, Owned)) return;
    if ([...this.#asked.values()].filter((asked) => asked !== undefined).length === MAX_PREDICTION_EXCEPTIONS) {
      throw new RangeError(`Cannot switch the prediction of more than ${MAX_PREDICTION_EXCEPTIONS} entities`);
    }
    this.#asked.set(entity, predicted);
  }

  /** Those that are wanted and exact, as of the confirmed tick. */
  predicted(): Set<Entity> {
    const { world, exact } = this.#mirror;
    const entities = this.enabled ? membersOf(exact).map((slot) => world.storage.entities.at(slot)) : [];
    return new Set(
      entities.filter((entity) => this.#asked.get(entity) ?? (!this.#asked.has(entity) || world.has(entity, Owned))),
    );
  }
}
