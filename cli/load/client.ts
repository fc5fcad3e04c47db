import type { Client } from "../../client/mod.ts";
import { isOneShot } from "../../proto/fields/field.ts";
import type { Cancel, Clock } from "../../shared/clock.ts";
import type { Game } from "../../shared/game.ts";
import { randomValue } from "../../testing/random_value.ts";

const MEAN_TURN_INTERVAL_MS = 200;
/** Each button is pressed about every four seconds. */
const PRESS_CHANCE = 0.05;
/** If the sim applies no input at all, older ones are forgotten. */
const MAX_AWAITED_INPUTS = 256;

/** Plays any game without knowing it: about five times a second, it sets each control to a random value. */
export class LoadClient {
  lostBecause = "";
  longestGapMs = 0;
  /** The fewest entities in view on any tick. */
  fewestInView = Infinity;
  #lastTickMs: number;
  #cancelTurn: Cancel = () => {};
  readonly #awaited: { frame: number; setAtMs: number }[] = [];

  constructor(
    readonly client: Client,
    game: Game,
    clock: Clock,
    random: () => number,
    echoesMs: number[],
  ) {
    this.#lastTickMs = clock.now();
    const controls = Object.entries(game.input.fields).filter(([, field]) => !isOneShot(field));
    let setAtMs = 0;
    const turn = (): void => {
      this.#cancelTurn = clock.after(MEAN_TURN_INTERVAL_MS * (0.5 + random()), turn);
      client.input.set(Object.fromEntries(controls.map(([name, field]) => {
        return [name, field.type.name === "press" ? random() < PRESS_CHANCE : randomValue(field, random)];
      })));
      setAtMs = clock.now();
    };
    // An input that changed nothing is not stamped, and has no echo.
    client.input.onInput((_, frame) =>
      this.#awaited.push({ frame, setAtMs }) > MAX_AWAITED_INPUTS && this.#awaited.shift()
    );
    turn();
    client.onTick(() => {
      this.noteGap(clock.now());
      this.#lastTickMs = clock.now();
      this.fewestInView = Math.min(this.fewestInView, client.confirmed.query().size);
      while (this.#awaited.length > 0 && this.#awaited[0].frame <= client.input.appliedFrame) {
        echoesMs.push(clock.now() - this.#awaited.shift()!.setAtMs);
      }
    });
    client.onDrop(({ reason }) => this.lostBecause = reason);
    // Frames start afresh.
    client.onResume(() => this.#awaited.length = 0);
    client.closed.then(({ reason }) => {
      this.lostBecause = reason;
      this.#cancelTurn();
    });
  }

  noteGap(nowMs: number): void {
    this.longestGapMs = Math.max(this.longestGapMs, nowMs - this.#lastTickMs);
  }
}
