import type { ServiceContext } from "../../../shared/service/context.ts";

/** A reading counts if its round trip is about the best lately. The best so creeps up with each. */
const CREEP_MS = 0.25;
/** A timer may fire this much of a tick early. */
const EARLY_TICKS = 0.25;

/** The registry's time, by which all the sims of a world with regions run the same tick at the same moment. */
export class SharedTime {
  readonly #context: Pick<ServiceContext, "bus" | "clock">;
  readonly #game: string;
  readonly #periodMs: number;
  #offsetMs = 0;
  #bestRoundTripMs = Infinity;

  constructor(
    context: Pick<ServiceContext, "bus" | "clock">,
    game: { readonly name: string; readonly tickRate: number },
  ) {
    [this.#context, this.#game, this.#periodMs] = [context, game.name, 1000 / game.tickRate];
  }

  /** How many ticks have begun. It means nothing until a `read` has succeeded. */
  get tickCount(): number {
    return Math.floor((this.#context.clock.now() + this.#offsetMs) / this.#periodMs + EARLY_TICKS);
  }

  /** Rejects if the bus is down. */
  async read(): Promise<void> {
    const { bus, clock } = this.#context, askedMs = clock.now();
    const timeMs = await bus.registry.now(this.#game), roundTripMs = clock.now() - askedMs;
    this.#bestRoundTripMs += CREEP_MS;
    if (roundTripMs > this.#bestRoundTripMs) return;
    [this.#bestRoundTripMs, this.#offsetMs] = [roundTripMs, timeMs - (askedMs + roundTripMs / 2)];
  }

  /** The start of a tick that is nearest to a time of this sim's own clock. */
  readonly align = (ms: number): number =>
    Math.round((ms + this.#offsetMs) / this.#periodMs) * this.#periodMs - this.#offsetMs;
}
