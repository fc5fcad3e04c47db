import type { RecordableHistogram } from "node:perf_hooks";
import type { Client } from "../client/mod.ts";
import type { Cancel, Clock } from "../shared/clock.ts";
import type { Game } from "../shared/game.ts";
import { randomValue } from "../shared/testing/random_value.ts";

const MEAN_TURN_INTERVAL_MS = 200;
/** If the sim applies no input at all, older ones are forgotten. */
const MAX_AWAITED_INPUTS = 256;

/** Plays any game without knowing it: about five times a second, it sets each control to a random value. */
export class LoadClient {
  connected = true;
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
    echoMicros: RecordableHistogram,
  ) {
    this.#lastTickMs = clock.now();
    const turn = (): void => {
      this.#cancelTurn = clock.after(MEAN_TURN_INTERVAL_MS * (0.5 + random()), turn);
      const fields = Object.entries(game.input.fields);
      const frame = client.input.set(
        Object.fromEntries(fields.map(([name, field]) => [name, randomValue(field, random)])),
      );
      // An input that changed nothing has no echo.
      if (frame <= client.view.tick) return;
      if (this.#awaited.push({ frame, setAtMs: clock.now() }) > MAX_AWAITED_INPUTS) this.#awaited.shift();
    };
    turn();
    client.onTick(() => {
      this.noteGap(clock.now());
      this.#lastTickMs = clock.now();
      this.fewestInView = Math.min(this.fewestInView, client.view.query().size);
      while (this.#awaited.length > 0 && this.#awaited[0].frame <= client.input.appliedFrame) {
        echoMicros.record(Math.max(1, Math.round((clock.now() - this.#awaited.shift()!.setAtMs) * 1000)));
      }
    });
    client.closed.then(() => {
      this.connected = false;
      this.#cancelTurn();
    });
  }

  noteGap(nowMs: number): void {
    this.longestGapMs = Math.max(this.longestGapMs, nowMs - this.#lastTickMs);
  }
}
