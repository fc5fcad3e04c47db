import type { Controls } from "../../shared/input/input_rules.ts";

/** All that a player's connection decides of one tick. A replay supplies it in the connection's place. */
export interface Turn {
  readonly controls: Controls;
  /** How many ticks before this one the player says that the view stood. */
  readonly viewLag: number;
  /** As much of the radius that the client asked for as the server allows, or 0. */
  readonly requestedRadius: number;
  /** As in an input message. */
  readonly predictsOwned: boolean;
  readonly exceptions: readonly number[];
  readonly paused: boolean;
  /** Whether the viewer starts afresh. */
  readonly cleared: boolean;
}

export function firstTurn(controls: Controls): Turn {
  return {
    controls,
    viewLag: 0,
    requestedRadius: 0,
    predictsOwned: false,
    exceptions: [],
    paused: false,
    cleared: false,
  };
}
