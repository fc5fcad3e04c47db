import type { World } from "../../shared/ecs/world.ts";
import type { WorldHooks } from "../api/world_definition.ts";
import type { HookArguments, HookName, Hooks } from "../players/hooks.ts";
import type { HostedEcs } from "./hosted_ecs.ts";
import type { LateHooks } from "./late_hooks.ts";
import type { StepTimer } from "./step_timer.ts";
import type { WorldLog } from "./world_log.ts";

/** Runs a game's code between ticks, timed and watched. A mistake in it is logged, and goes no further. */
export class HookRunner implements Hooks {
  readonly #hooks: WorldHooks;
  readonly #world: HostedEcs;
  readonly #timer: StepTimer;
  readonly #log: WorldLog;
  readonly #lateHooks: LateHooks | undefined;

  constructor(hooks: WorldHooks, world: HostedEcs, timer: StepTimer, log: WorldLog, lateHooks?: LateHooks) {
    this.#hooks = hooks;
    this.#world = world;
    this.#timer = timer;
    this.#log = log;
    this.#lateHooks = lateHooks;
  }

  run<Name extends HookName>(name: Name, ...args: HookArguments<Name>): void {
    const hook = this.#hooks[name] as ((world: World, ...args: unknown[]) => unknown) | undefined;
    if (hook === undefined) return;
    this.attempt(name, () => {
      const result = this.#world.runHook(() => hook(this.#world, ...args));
      if (!(result instanceof Promise)) return;
      const finished = result.catch((err) => this.#log.error({ err }, `${name} failed`));
      this.#lateHooks?.add(finished);
    });
  }

  call<Result>(step: string, action: () => Result): Result {
    return this.#timer.run(step, () => this.#world.runHook(action));
  }

  attempt(step: string, action: () => void): boolean {
    try {
      this.#timer.run(step, action);
      return true;
    } catch (err) {
      this.#log.error({ err }, `${step} failed`);
      return false;
    }
  }
}
