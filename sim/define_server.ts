import { describeValue } from "../base/values.ts";
import type { Fields } from "../proto/fields/field.ts";
import { Transform } from "../shared/components/transform.ts";
import { definitionOf } from "../shared/ecs/component.ts";
import { type AnyGame, schemaOf } from "../shared/game.ts";
import { isBackendHandler, type MessageHandler } from "./api/handlers.ts";
import { checkBytesPerSecond, checkLevelOfDetail } from "./api/level_of_detail.ts";
import { checkViewRadius, numberWithin, wholeNumberFrom } from "./api/option_checks.ts";
import { locatePosition, type PositionField } from "../shared/position_field.ts";
import { checkPredictionRules } from "./api/prediction_rules.ts";
import { borderWidthsFor } from "./api/regions.ts";
import type { Server, ServerOptions } from "./api/server.ts";
import { listStrategies } from "./api/strategies.ts";
import { type WorldRule, WorldRules } from "./api/world_rules.ts";
import { checkSaves } from "./cluster/saves.ts";
import { orderTick } from "./world/tick_order.ts";
import { combineCode } from "./world_code.ts";

/** Declares a game's server side: the default export of its `server.ts`. */
export function defineServer<Position extends Fields, Loaded = undefined>(
  game: AnyGame,
  options: ServerOptions<Position, Loaded>,
): Server {
  schemaOf(game);
  const { viewRadius = 96, maxViewRadius = viewRadius, handlers = [], maxMessagesPerSecond = 120 } = options;
  if (checkViewRadius("viewRadius", viewRadius) > checkViewRadius("maxViewRadius", maxViewRadius)) {
    throw new RangeError(`maxViewRadius, ${maxViewRadius}, must be at least viewRadius, ${viewRadius}`);
  }
  if (!(Number.isFinite(maxMessagesPerSecond) && maxMessagesPerSecond > 0)) {
    throw new RangeError(`maxMessagesPerSecond must be a positive number, not ${describeValue(maxMessagesPerSecond)}`);
  }
  const saves = checkSaves(game, options.saves);
  const components = [...new Set([...options.components ?? [], ...saves?.components ?? []])];
  components.forEach(definitionOf);
  const position = options.position as PositionField | undefined ?? { component: Transform, field: "position" };
  locatePosition(position);
  const rewinds = Object.keys(game.input.fields).length > 0 && !game.frameSync;
  // Both a tick and an input may wait to be sent.
  const heldMs = Math.round(2000 / game.sendRate - 2000 / game.tickRate);
  const maxPlayers = wholeNumberFrom(1, "maxPlayers", options.maxPlayers ?? 10_000);
  const worlds = new WorldRules(options.worlds, maxPlayers);
  for (const rule of worlds.all) checkRegions(rule, game, maxViewRadius);
  const code = combineCode(game, options, worlds.all);
  return {
    ...{ game, worlds, components, position, viewRadius, maxViewRadius, maxMessagesPerSecond, maxPlayers },
    ...saves && { saves },
    codeFor: (rule) => code.get(rule)!,
    version: wholeNumberFrom(0, "version", options.version ?? 0),
    systems: orderTick([...game.systems, ...options.systems ?? []]),
    handlers: handlers.filter((handler): handler is MessageHandler => !isBackendHandler(handler)),
    maxRewindMs: numberWithin(0, 2000, "maxRewindMs", options.maxRewindMs ?? (rewinds ? 400 + heldMs : 0)),
    graceSeconds: numberWithin(0, 3600, "graceSeconds", options.graceSeconds ?? 30),
    checkpointSeconds: numberWithin(0.1, 60, "checkpointSeconds", options.checkpointSeconds ?? 1),
    levelOfDetail: checkLevelOfDetail(options.levelOfDetail),
    bytesPerSecond: checkBytesPerSecond(options.bytesPerSecond ?? Infinity),
    predictOthers: options.predictOthers ?? true,
    predict: checkPredictionRules(game, options),
    strategies: listStrategies(game, options.strategies),
    hooks: { ...options },
  };
}

function checkRegions({ pattern, grid }: WorldRule, game: AnyGame, maxViewRadius: number): void {
  if (grid === undefined) return;
  const refusal = `World ${pattern} cannot have regions`, { margin } = borderWidthsFor(maxViewRadius);
  if (game.frameSync) throw new TypeError(`${refusal}: with frame sync, each client runs the whole world`);
  if (margin > grid.size) {
    throw new RangeError(
      `${refusal} of size ${grid.size}: a view radius of ${maxViewRadius} needs a size of at least ${margin}`,
    );
  }
}
