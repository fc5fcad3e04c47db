import { describeValue, isObject } from "../../base/values.ts";
import { type ComponentType, definitionOf } from "../../shared/ecs/component.ts";
import type { AnyGame } from "../../shared/game.ts";
import { checkViewRadius } from "./option_checks.ts";

/** Has every client predict the entities that it sees and that fit. Give at least one of the two. */
export interface PredictionRule {
  readonly component?: ComponentType;
  /** In blocks from the middle of the player's view. One that is predicted stays so until it is a tenth farther. */
  readonly within?: number;
}

export function checkPredictionRules(
  game: AnyGame,
  { predict = [], predictOthers = true }: {
    predict?: readonly (ComponentType | PredictionRule)[];
    predictOthers?: boolean;
  },
): PredictionRule[] {
  if (!Array.isArray(predict)) throw new TypeError(`predict must be a list, not ${describeValue(predict)}`);
  if (predict.length > 0 && (!predictOthers || game.systems.length === 0 || game.frameSync)) {
    const obstacle = game.frameSync
      ? "a frame-sync game"
      : predictOthers
      ? "a game with no shared systems"
      : "predictOthers: false";
    throw new TypeError(`predict does not go with ${obstacle}`);
  }
  return predict.map((given: ComponentType | PredictionRule) => {
    const { component, within, ...rest } = isObject(given)
      ? given as PredictionRule
      : { component: given } as PredictionRule;
    if (Object.keys(rest).length > 0 || (component ?? within) === undefined) {
      throw new TypeError("Each of predict must be a component, or have a component, a distance within, or both");
    }
    if (component !== undefined) definitionOf(component);
    return { component, within: within === undefined ? undefined : checkViewRadius("within", within) };
  });
}
