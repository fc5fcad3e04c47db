import type { World } from "../../shared/ecs/world.ts";
import type { WorldHooks } from "../api/world_definition.ts";

/** The hooks that return nothing, and whose mistakes are only logged. */
export type HookName = "onRestore" | "onStop" | "onArrive" | "onMoveRefused" | "onDrop" | "onResume" | "onLeave";

export type HookArguments<Name extends HookName> = Parameters<Required<WorldHooks>[Name]> extends [World, ...infer Rest]
  ? Rest
  : never;

/** Runs the game's code between two ticks. `step` names it in the log, and to the watchdog. */
export interface Hooks {
  run<Name extends HookName>(name: Name, ...args: HookArguments<Name>): void;
  /** Runs `action`, and then the commands that it queued. Throws what it does. */
  call<Result>(step: string, action: () => Result): Result;
  /** Returns whether it went well, and logs it if not. */
  attempt(step: string, action: () => void): boolean;
}
