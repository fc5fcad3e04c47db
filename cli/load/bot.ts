import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import type { Client } from "../../client/client.ts";
import { isOneShot } from "../../proto/fields/field.ts";
import type { Cancel, Clock } from "../../shared/clock.ts";
import type { Game } from "../../shared/game.ts";
import { SetupError } from "../../shared/service/setup_error.ts";
import { randomValue } from "../../testing/random_value.ts";
import { userPath } from "../environment.ts";

const MEAN_TURN_INTERVAL_MS = 200;
/** Each button is pressed about every four seconds. */
const PRESS_CHANCE = 0.05;

/** Plays one client of a load test. `number` counts from 0, and seeds `random`. */
export type Bot = (client: Client, given: { readonly number: number; readonly random: () => number }) => void;

export async function loadBot(file: string): Promise<Bot> {
  const path = userPath(file);
  if (!existsSync(path)) throw new SetupError(`There is no ${path}: correct --bot.`);
  const bot = (await import(pathToFileURL(path).href)).default;
  if (typeof bot === "function") return bot;
  throw new SetupError(`${path} must have: export default function play(client, { number, random }) {…}.`);
}

/** Plays any game without knowing it: about five times a second, it sets each control to a random value. */
export function playAtRandom(
  game: Game,
  clock: Clock,
  { input, closed }: { readonly input: { set(controls: object): unknown }; readonly closed: Promise<unknown> },
  random: () => number,
): void {
  const controls = Object.entries(game.input.fields).filter(([, field]) => !isOneShot(field));
  let cancel: Cancel;
  const turn = (): void => {
    cancel = clock.after(MEAN_TURN_INTERVAL_MS * (0.5 + random()), turn);
    input.set(Object.fromEntries(controls.map(([name, field]) => {
      return [name, field.type.name === "press" ? random() < PRESS_CHANCE : randomValue(field, random)];
    })));
  };
  turn();
  closed.then(() => cancel());
}
