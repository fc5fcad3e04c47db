// What both contenders' towns have in common.

export interface Rates {
  readonly tickRate: number;
  readonly sendRate: number;
}

export const SPAN = 1024;
/** The first of Sightline's players are real clients, which decode and predict all, and check each checksum. */
export const REAL_CLIENTS = 3;
export const VIEW_RADIUS = 96;
export const PLAYER_BLOCKS_PER_SECOND = 6;
/** A player's heading is one of this many, and its aim one of 4,096. */
export const HEADINGS = 256;
export const AIM_BITS = 12;

/** What one of the townsfolk does next: it rests, or walks straight. `speed` is in blocks a tick. */
export function nextLeg(random: () => number, tickRate: number) {
  const ticks = tickRate + Math.floor(random() * (10 * tickRate + 1));
  const speed = random() < 0.5 ? 0 : (2 + 4 * random()) / tickRate;
  return { ticks, speed, yaw: (2 * random() - 1) * Math.PI };
}

export function withinTown(coordinate: number, span = SPAN): number {
  return Math.max(0, Math.min(span, coordinate));
}

/** Gives one player's controls, tick after tick: the heading changes about every 1.5 s, and the aim on every tick. */
export function controlsFrom(random: () => number, tickRate: number) {
  let heading = Math.floor(random() * HEADINGS), aim = 0;
  return () => {
    if (random() < 1 / (1.5 * tickRate)) heading = Math.floor(random() * HEADINGS);
    aim = (aim + 1 + Math.floor(random() * 40)) % 2 ** AIM_BITS;
    return { heading, aim };
  };
}

export function aimToRadians(aim: number): number {
  return (aim / 2 ** (AIM_BITS - 1) - 1) * Math.PI;
}
