import type { Controls, InputRules } from "./input_rules.ts";

/** The controls that a player stamped for one frame. */
export interface StampedInput {
  readonly frame: number;
  /** How many ticks before `frame` the player's view stood. */
  readonly viewLag: number;
  readonly controls: Controls;
  /** Whether it refers to a predicted spawn, which an earlier input may have yet to make. */
  readonly namesSpawn?: boolean;
}

/** How far ahead of the sim a frame may be. It bounds both the sim's buffer and what a client predicts. */
export const MAX_LEAD_SECONDS = 1;

/**
 * One player's inputs, each waiting for its frame. However many arrive, a tick gets one state of the controls, and
 * each event is on exactly one tick. The sim has one for each player, and a client runs its own to predict the sim's.
 */
export class InputBuffer {
  /** In the order of their frames. */
  readonly waiting: StampedInput[] = [];
  readonly #rules: InputRules;
  readonly #mostApart: number;
  #held: Controls;

  /**
   * `controls` are those of the tick before its first. Up to `mostApart` late inputs with presses or events each get a
   * tick of their own. A client's replay has too few ticks for that, and would drop what it has shown.
   */
  constructor(rules: InputRules, controls: Controls, mostApart = 0) {
    this.#mostApart = mostApart;
    this.#rules = rules;
    this.#held = rules.held(controls);
  }

  /**
   * The controls for `tick`. Call it once for each. A late input applies on the first tick that has room for it.
   * Those that apply are added to `applied`. On a replay's last tick, none waits for a spawn.
   */
  advance(tick: number, applied: StampedInput[], isLast = false): Controls {
    let controls = this.#held;
    for (let count = this.#countToApply(tick); count > 0; count--) {
      const merged = this.#rules.merged(controls, this.waiting[0].controls);
      if (merged === undefined || (this.waiting[0].namesSpawn && !isLast && this.#rules.hasEvents(controls))) break;
      applied.push(this.waiting.shift()!);
      controls = merged;
    }
    if (controls !== this.#held) this.#held = this.#rules.held(controls);
    return controls;
  }

  /**
   * What follows a press or an event waits a tick, so that a late shot goes where it was aimed, and is judged by what was
   * drawn then. Those that are too many, or too dense to catch up with one by one, apply together.
   */
  #countToApply(tick: number): number {
    const waiting = this.waiting;
    let due = 0;
    while (due < waiting.length && waiting[due].frame <= tick) due++;
    if (due <= 1) return due;
    const late = waiting.slice(0, due).map(({ controls }) => controls);
    const counts = late.flatMap((controls, i) => this.#rules.countEvents(controls) > 0 ? i + 1 : []);
    const areFew = counts.length <= Math.min(this.#mostApart, tick - waiting[0].frame);
    // With neither, a release may be what matters.
    return counts.at(areFew ? 0 : -1) ?? (late.findLastIndex((controls) => this.#rules.hasEvents(controls)) + 1 || due);
  }
}
