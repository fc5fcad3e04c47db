// The pitch runs along x. Blue defends the goal at -x, and orange the one at +x.
import type { Vec3 } from "sightline";

export const PITCH = { length: 60, width: 38, height: 16, corner: 6 };
export const GOAL = { width: 14, height: 6, depth: 6 };
export const BALL_RADIUS = 1.5;
export const CAR_SIZE: Vec3 = { x: 2.8, y: 1, z: 1.7 };

export const TEAMS = ["blue", "orange"] as const;
export type Team = (typeof TEAMS)[number];
export const SEATS_PER_TEAM = 2;

/** The sign of x toward the goal that a team attacks. */
export function attackOf(team: Team): number {
  return team === "blue" ? 1 : -1;
}

/** The first seat lines up for the ball, and the second covers the goal. */
export function kickoffPose(team: Team, seat: number): { position: Vec3; yaw: number } {
  const [back, aside] = seat === 0 ? [15, 1] : [24, -4], side = -attackOf(team);
  return { position: { x: side * back, y: CAR_SIZE.y / 2, z: side * aside }, yaw: team === "blue" ? 0 : Math.PI };
}

const { length, width, height, corner } = PITCH;
/** Thick, so that nothing fast gets through. */
const WALL = 4;
const BESIDE_GOAL = (width - GOAL.width) / 2;

function box([x, y, z]: number[], [long, high, wide]: number[], yaw = 0): { position: Vec3; size: Vec3; yaw: number } {
  return { position: { x, y, z }, size: { x: long, y: high, z: wide }, yaw };
}

/** The floor, the roof, the walls and the two goals. */
export const COLLIDERS = [-1, 1].flatMap((side) => {
  const endX = side * (length + GOAL.depth) / 2, wholeLength = length + 2 * GOAL.depth;
  return [
    box([0, height / 2 + side * (height + WALL) / 2, 0], [wholeLength, WALL, width]),
    box([0, height / 2, side * (width + WALL) / 2], [wholeLength, height, WALL]),
    box([side * (wholeLength + WALL) / 2, height / 2, 0], [WALL, height, width]),
    box([endX, (height + GOAL.height) / 2, 0], [GOAL.depth, height - GOAL.height, GOAL.width]),
    ...[-1, 1].flatMap((edge) => [
      box([endX, height / 2, edge * (GOAL.width + BESIDE_GOAL) / 2], [GOAL.depth, height, BESIDE_GOAL]),
      // The corners are cut off, or the ball would stick in them.
      box(
        [side * length / 2, height / 2, edge * width / 2],
        [corner * Math.SQRT2, height, corner * Math.SQRT2],
        Math.PI / 4,
      ),
    ]),
  ];
});
