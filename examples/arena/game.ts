import { component, defineGame, Nameplate, system, t, Transform, type World } from "sightline";

/** The arena reaches this many blocks from its centre, each way. */
export const ARENA_REACH = 192;
export const VIEW_RADIUS = 64;
const WALK_SPEED = 12;

export const Creature = component("Creature", { hue: t.uint8() });

export function withinArena(coordinate: number): number {
  return Math.max(-ARENA_REACH, Math.min(ARENA_REACH, coordinate));
}

const walk = system("walk", (world: World): void => {
  for (const player of world.query(Transform, game.input)) {
    const { moveX, moveZ } = world.get(player, game.input);
    if (moveX === 0 && moveZ === 0) continue;
    const transform = world.get(player, Transform);
    const stride = WALK_SPEED * world.deltaSeconds / Math.hypot(moveX, moveZ);
    transform.position.x = withinArena(transform.position.x + moveX * stride);
    transform.position.z = withinArena(transform.position.z + moveZ * stride);
    transform.yaw = Math.atan2(moveX, moveZ);
  }
});

export const game = defineGame({
  name: "arena",
  tickRate: 30,
  components: [Transform, Nameplate, Creature],
  input: { moveX: t.int8(), moveZ: t.int8() },
  systems: [walk],
});
