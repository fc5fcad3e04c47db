import type { Client } from "../../client/client.ts";
import type { Clock } from "../../shared/clock.ts";

/** If the sim applies no input at all, older ones are forgotten. */
const MAX_AWAITED_INPUTS = 256;

/** Measures what one client of a load test sees. */
export class LoadClient {
  lostBecause = "";
  longestGapMs = 0;
  /** The fewest entities in view on any tick, once it had them all. */
  fewestInView = Infinity;
  #lastTickMs: number;
  readonly #awaited: { frame: number; setAtMs: number }[] = [];

  constructor(readonly client: Client, clock: Clock, echoesMs: number[]) {
    const { input } = client;
    const set = input.set.bind(input);
    let setAtMs = this.#lastTickMs = clock.now();
    input.set = (controls) => {
      setAtMs = clock.now();
      return set(controls);
    };
    // An input that changed nothing is not stamped, and has no echo.
    input.onInput((_, frame) => this.#awaited.push({ frame, setAtMs }) > MAX_AWAITED_INPUTS && this.#awaited.shift());
    client.onTick(() => {
      this.noteGap(clock.now());
      this.#lastTickMs = clock.now();
      if (client.synced) this.fewestInView = Math.min(this.fewestInView, client.confirmed.query().size);
      while (this.#awaited.length > 0 && this.#awaited[0].frame <= input.appliedFrame) {
        echoesMs.push(clock.now() - this.#awaited.shift()!.setAtMs);
      }
    });
    client.onDrop(({ reason }) => this.lostBecause = reason);
    // Frames start afresh.
    client.onResume(() => this.#awaited.length = 0);
    client.closed.then(({ reason }) => this.lostBecause = reason);
  }

  get isConnected(): boolean {
    return this.client.status === "connected";
  }

  noteGap(nowMs: number): void {
    this.longestGapMs = Math.max(this.longestGapMs, nowMs - this.#lastTickMs);
  }
}
