import type { TouchStick } from "sightline/client";

const MOST_TAP_MS = 300;
const MOST_TAP_REACH = 0.25;

/** Says true once, as a finger lifts that has hardly moved or stayed. One that has only just landed may be about to aim. */
export function tapDetector(): (stick: TouchStick) => boolean {
  let touch: { readonly startMs: number; hasMoved: boolean } | undefined;
  return ({ down, x, y }) => {
    if (down) {
      (touch ??= { startMs: performance.now(), hasMoved: false }).hasMoved ||= Math.hypot(x, y) > MOST_TAP_REACH;
      return false;
    }
    const isTap = touch !== undefined && !touch.hasMoved && performance.now() - touch.startMs < MOST_TAP_MS;
    touch = undefined;
    return isTap;
  };
}
