import { describeValue } from "../../base/values.ts";
import { MAX_STRATEGIES } from "../../proto/packet.ts";
import { isPlainName, NAME_RULE } from "../../proto/world_name.ts";
import type { AnyGame } from "../../shared/game.ts";
import { CompressedStates } from "../../shared/sync/compressed_states.ts";
import { ConfirmedFrames } from "../../shared/sync/frames.ts";
import { SnapshotInterpolationStrategy } from "../../shared/sync/snapshot_interpolation.ts";
import type { StateSending } from "../../shared/sync/strategy.ts";

/** Whether it is one of a game's own, or like them. Those alone can serve a client that has no schema. */
export function takesViewStates({ carries = "viewStates" }: StateSending): boolean {
  return carries === "viewStates";
}

/** All that a server offers, the default first. */
export function listStrategies(game: AnyGame, own: readonly StateSending[] = [new CompressedStates()]): StateSending[] {
  const strategies = [new SnapshotInterpolationStrategy(), ...game.frameSync ? [new ConfirmedFrames()] : [], ...own];
  if (strategies.length > MAX_STRATEGIES) throw new RangeError(`A server offers at most ${MAX_STRATEGIES} strategies`);
  for (const strategy of own) {
    if (typeof strategy?.sendState !== "function") {
      throw new TypeError(`Expected a SyncStrategy, not ${describeValue(strategy)}`);
    }
    const { name } = strategy;
    if (!isPlainName(name)) throw new TypeError(`A strategy's name must be ${NAME_RULE}, not ${describeValue(name)}`);
    if (!takesViewStates(strategy)) throw new TypeError(`Leave ${name} out of strategies: it is offered if it applies`);
    if (strategies.find((other) => other.name === name) !== strategy) {
      throw new TypeError(`Two strategies are called ${name}`);
    }
  }
  return strategies;
}
