import type { Controls } from "../../shared/input/input_rules.ts";

/** What a player's connection decides of its viewer's pace. Lag compensation and `viewer.sent` depend on it. */
export interface Pace {
  /** These four are as in a `Pacer`. */
  readonly hasRates: boolean;
  readonly windowBytes: number;
  readonly hurried: readonly number[];
  readonly linkBytes: number;
}

/** What a client asks for. */
export interface Wishes {
  /** As much of the radius that the client asked for as the server allows, or 0. */
  readonly requestedRadius: number;
  /** These three are as in an input message. */
  readonly predictsOwned: boolean;
  readonly exceptions: readonly number[];
  readonly drawsWholeTicks: boolean;
}

/** All that a player's connection decides of one tick. A replay supplies it in the connection's place. */
export interface Turn extends Wishes, Pace {
  readonly controls: Controls;
  /** How many ticks before this one the player says that the view stood. */
  readonly viewLag: number;
  readonly paused: boolean;
  /** Whether the viewer starts afresh. */
  readonly cleared: boolean;
}

export const NO_SLOTS: readonly number[] = [];

/** A replay leaves out what is as it is here, so these values are part of its format. */
export function firstTurn(controls: Controls): Turn {
  return {
    ...{ requestedRadius: 0, predictsOwned: false, exceptions: [], drawsWholeTicks: false },
    ...{ hasRates: true, windowBytes: Infinity, hurried: NO_SLOTS, linkBytes: 0 },
    ...{ controls, viewLag: 0, paused: false, cleared: false },
  };
}
