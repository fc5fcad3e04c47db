import type { Controls } from "../../../shared/input/input_rules.ts";
import { OPEN_LINK } from "../../tracker/pacing/pacer.ts";
import type { ViewRequest } from "../../tracker/viewer.ts";

/**
 * All that a player's connection decides of one tick. A replay supplies it in the connection's place, so these names are
 * part of that format.
 */
export interface Turn extends ViewRequest {
  controls: Controls;
  /** How many ticks before this one the player says that the view stood. */
  viewLag: number;
  /** As in an input message. */
  drawsWholeTicks: boolean;
}

/** A replay leaves out what is as it is here, so these values are part of its format too. */
export function firstTurn(controls: Controls): Turn {
  return {
    controls,
    viewLag: 0,
    paused: false,
    cleared: false,
    requestedRadius: 0,
    predictsOwned: false,
    exceptions: [],
    drawsWholeTicks: false,
    ...OPEN_LINK,
  };
}
