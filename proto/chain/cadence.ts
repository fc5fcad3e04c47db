// A chain advances every 1, 2, 4 … or 64 ticks. Its cadence is that period plus its phase, which is below the period.

export const EVERY_TICK = 1;
/** A level is the base-2 logarithm of a period. */
export const SLOWEST_LEVEL = 6;
export const MAX_CADENCE = (2 << SLOWEST_LEVEL) - 1;

/** `spread` is any number that differs between entities, so that not all are due on one tick. */
export function cadenceAt(level: number, spread: number): number {
  return 1 << level | (spread & ((1 << level) - 1));
}

export function levelOf(cadence: number): number {
  return 31 - Math.clz32(cadence);
}

export function isDue(cadence: number, tick: number): boolean {
  return ((tick ^ cadence) & ((1 << levelOf(cadence)) - 1)) === 0;
}

export function periodOf(cadence: number): number {
  return 1 << levelOf(cadence);
}

/** The latest tick, up to `tick`, on which it is due. */
export function lastDue(cadence: number, tick: number): number {
  return tick - ((tick - cadence) & (periodOf(cadence) - 1));
}

/**
 * Over how many ticks, this one included, a view spreads the way to a slow entity's latest values. `before` is what
 * this gave for the last tick. A glide is never cut short, so a quicker rate is caught up with gradually.
 */
export function glideTicks(before: number, cadence: number, tick: number): number {
  return Math.max(before - 1, isDue(cadence, tick) ? periodOf(cadence) : 1);
}
