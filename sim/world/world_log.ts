import { describeValue } from "../../base/values.ts";
import type { FaultReporter } from "../../proto/fields/fault.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import type { Log } from "../../shared/service/log.ts";

/** A fault that recurs on every tick is logged this often. */
const REPEAT_SECONDS = 10;

/** One world's log. Each line names the world and the tick, and one that recurs is held back for a while. */
export class WorldLog implements Pick<Log, "warn" | "error"> {
  readonly #log: Log;
  readonly #name: string;
  readonly #world: Pick<Ecs, "tick">;
  readonly #repeatTicks: number;
  readonly #lastLoggedTicks = new Map<string, number>();

  constructor(log: Log, name: string, world: Pick<Ecs, "tick">, tickRate: number) {
    this.#log = log;
    this.#name = name;
    this.#world = world;
    this.#repeatTicks = REPEAT_SECONDS * tickRate;
  }

  warn(fields: object, message: string): void {
    if (this.#isDue(message)) this.#log.warn(this.#placed(fields), message);
  }

  /** An error recurs if all but its `err` is the same. */
  error(fields: object, message: string): void {
    const { err: _, ...subject } = fields as { err?: unknown };
    if (this.#isDue(`${message} ${Object.values(subject)}`)) this.#log.error(this.#placed(fields), message);
  }

  readonly reportFault: FaultReporter = (field, value, err) => {
    if (!this.#isDue(field)) return;
    const fault = { field, value: describeValue(value), ...err === undefined ? {} : { err } };
    this.#log.warn(this.#placed(fault), "a field holds a value that it cannot send");
  };

  #placed(fields: object): object {
    return { world: this.#name, tick: this.#world.tick, ...fields };
  }

  #isDue(subject: string): boolean {
    const { tick } = this.#world;
    if (tick - (this.#lastLoggedTicks.get(subject) ?? -Infinity) < this.#repeatTicks) return false;
    this.#lastLoggedTicks.set(subject, tick);
    return true;
  }
}
