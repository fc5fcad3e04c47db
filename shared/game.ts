import { describeValue, isObject } from "../base/values.ts";
import type { Fields } from "../proto/fields/field.ts";
import type { Schema } from "../proto/schema.ts";
import type { Component, ComponentType } from "./ecs/component.ts";
import type { System } from "./ecs/system.ts";
import type { FrameSyncRules } from "./frames/frame_rules.ts";
import type { Smoother } from "./history/smoother.ts";
import type { MessageType, RequestType } from "./messages/message.ts";

export const schemaKey = Symbol("schema");
export const smoothersKey = Symbol("smoothers");
export const predictionKey = Symbol("prediction");

/** What the sim and its clients share. */
export interface Game<Input extends Fields = Fields> {
  readonly name: string;
  readonly tickRate: number;
  readonly sendRate: number;
  readonly components: readonly ComponentType[];
  /** The controls, as a component. On each tick the sim puts a player's current controls on that player's entity. */
  readonly input: Component<Input>;
  readonly messages: readonly (MessageType | RequestType)[];
  readonly systems: readonly System[];
  readonly frameSync: FrameSyncRules | undefined;
}

/** A game whose input is of no concern. */
export type AnyGame = Omit<Game, "input"> & { readonly input: ComponentType };

export function isGame(value: unknown): value is AnyGame & { readonly [schemaKey]: Schema } {
  return isObject(value) && schemaKey in value;
}

/** The game's wire format. It follows from the game alone, so all of its worlds and clients share one. */
export function schemaOf(game: AnyGame): Schema {
  if (isGame(game)) return game[schemaKey];
  throw new TypeError(`Expected a game from defineGame(), not ${describeValue(game)}`);
}

/** One for each of the game's components, in order. */
export function smoothersOf(game: AnyGame): readonly Smoother[] {
  return (game as AnyGame & { readonly [smoothersKey]: readonly Smoother[] })[smoothersKey];
}

/** What a client runs to predict a tick, in order: the shared systems, and those that its components bring. */
export function predictedSystemsOf(game: AnyGame): System[] {
  return (game as AnyGame & { [predictionKey](): System[] })[predictionKey]();
}
