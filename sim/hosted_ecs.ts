import { Ecs } from "../shared/ecs/ecs.ts";
import type { EventType } from "../shared/ecs/events.ts";

/** A sim's world. It tells the events that the game emits as it runs from those that come from outside, as from a timer. */
export class HostedEcs extends Ecs {
  /** Told of each of those. Returns whether to let it in. */
  admitsEvent: (type: string, payload: unknown) => boolean = () => true;
  #hooksRunning = 0;

  /** Runs the game's own code between two ticks. */
  runHook<Result>(hook: () => Result): Result {
    this.#hooksRunning++;
    try {
      return hook();
    } finally {
      this.#hooksRunning--;
    }
  }

  override emit<Payload>(type: EventType<Payload>, payload: Payload): void {
    if (this.running || this.#hooksRunning > 0 || this.admitsEvent(type.name, payload)) super.emit(type, payload);
  }
}
