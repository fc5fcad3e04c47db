/** A player's controls, by field name. */
export type Controls = Readonly<Record<string, unknown>>;

/** Inputs stamped for more than this far ahead are dropped, which also bounds the buffer. */
const MAX_LEAD_SECONDS = 1;
/** After this long without a message the controls go neutral, so that a player who is cut off stops running. */
const SILENCE_SECONDS = 0.5;

/** One player's inputs, each waiting for its frame. However many arrive, a tick gets one state of the controls. */
export class InputBuffer {
  /** The frame of the input that took effect on the last tick, if one did. */
  appliedFrame: number | undefined;
  readonly #neutral: Controls;
  readonly #tickRate: number;
  readonly #waiting: { frame: number; controls: Controls }[] = [];
  #current: Controls;
  #latestFrame = -1;
  #lastHeardTick = 0;

  constructor(neutral: Controls, tickRate: number) {
    this.#neutral = this.#current = neutral;
    this.#tickRate = tickRate;
  }

  /** Takes an input that arrived after `tick` ran. A client repeats its latest, so a frame counts once. */
  receive(tick: number, frame: number, controls: Controls): void {
    this.#lastHeardTick = tick;
    if (frame <= this.#latestFrame || frame > tick + 1 + Math.ceil(MAX_LEAD_SECONDS * this.#tickRate)) return;
    this.#latestFrame = frame;
    // All that waits is older, so if this one is due on the next tick, it replaces them.
    if (frame <= tick + 1) this.#waiting.length = 0;
    this.#waiting.push({ frame, controls });
  }

  /** The controls for `tick`. Call it once for each. A late input applies on the first tick that it can. */
  advance(tick: number): Controls {
    this.appliedFrame = undefined;
    while (this.#waiting.length > 0 && this.#waiting[0].frame <= tick) {
      ({ frame: this.appliedFrame, controls: this.#current } = this.#waiting.shift()!);
    }
    return tick - 1 - this.#lastHeardTick > SILENCE_SECONDS * this.#tickRate ? this.#neutral : this.#current;
  }
}
