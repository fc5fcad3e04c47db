/** A point on the ground. */
export interface Spot {
  x: number;
  z: number;
}

/** A block that stops fighters and shots: its centre, and how far it reaches each way. */
export interface Wall extends Readonly<Spot> {
  readonly reachX: number;
  readonly reachZ: number;
}

export const ARENA_REACH = 36;

/** One quarter of the level. The rest is the same, turned. */
const QUARTER = [[8, 0, 1, 3], [13, 12, 4, 1], [16, 15, 1, 4], [24, 2, 2, 2], [27, 26, 2, 2], [5, 20, 1, 1], [
  31,
  14,
  5,
  1,
]];

export const WALLS: readonly Wall[] = QUARTER.flatMap(([x, z, reachX, reachZ]) => [
  { x, z, reachX, reachZ },
  { x: -z, z: x, reachX: reachZ, reachZ: reachX },
  { x: -x, z: -z, reachX, reachZ },
  { x: z, z: -x, reachX: reachZ, reachZ: reachX },
]);

export function isBlocked(x: number, z: number, radius: number): boolean {
  return Math.max(Math.abs(x), Math.abs(z)) > ARENA_REACH - radius ||
    WALLS.some((wall) => Math.abs(x - wall.x) < wall.reachX + radius && Math.abs(z - wall.z) < wall.reachZ + radius);
}

/** How far a ray goes before it meets a wall, up to `most`. */
export function clearance({ x, z }: Readonly<Spot>, yaw: number, most: number): number {
  const [dx, dz] = [Math.sin(yaw), Math.cos(yaw)];
  let length = 0;
  while (length < most && !isBlocked(x + dx * length, z + dz * length, 0)) length += 0.25;
  return length;
}

export function distance(a: Readonly<Spot>, b: Readonly<Spot>): number {
  return Math.hypot(a.x - b.x, a.z - b.z);
}

export function freeSpot(random: () => number): Spot {
  for (;;) {
    const [x, z] = [(random() * 2 - 1) * 30, (random() * 2 - 1) * 30];
    if (!isBlocked(x, z, 1.5)) return { x, z };
  }
}
