import type { Cancel, Clock } from "../clock.ts";

/** After a stall, at most this many missed ticks are run. The rest of the time is let go. */
export const MAX_CATCH_UP_TICKS = 5;

/**
 * Calls `tick` at a fixed rate, with how much time it has just let go. Deadlines are absolute, because repeating a delay
 * would lose each timer's lateness. `align` may move each deadline by less than a period.
 */
export function startTicker(
  clock: Clock,
  tickRate: number,
  tick: (lostMs: number) => void,
  align?: (deadlineMs: number) => number,
): Cancel {
  const periodMs = 1000 / tickRate;
  let deadlineMs = clock.now() + periodMs;
  const fire = (): void => {
    const lostMs = Math.max(0, clock.now() - MAX_CATCH_UP_TICKS * periodMs - deadlineMs);
    deadlineMs += lostMs + periodMs;
    if (align) deadlineMs = align(deadlineMs);
    // One tick per timer, even when behind, so that sockets are served in between.
    cancel = clock.after(Math.max(0, deadlineMs - clock.now()), fire);
    tick(lostMs);
  };
  let cancel = clock.after(periodMs, fire);
  return () => cancel();
}
