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
