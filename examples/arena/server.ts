import { component, Nameplate, system, t, Transform, type Vec3, type World } from "sightline";
import { defineServer } from "sightline/server";
import { ARENA_REACH, Creature, game, VIEW_RADIUS, withinArena } from "./game.ts";

const CREATURES = 2000;
const PLAYER_SPAWN_REACH = 48;

// The game does not list this among its components, so it stays in the sim.
const Wander = component("Wander", { speed: t.float32({ step: 0.01 }), turn: t.angle(), ticksLeft: t.uint16() });

const wander = system("wander", (world) => {
  world.query(Transform, Wander).eachBlock((block) => {
    const { position: { x, z }, yaw } = block.write(Transform);
    const { speed, turn, ticksLeft } = block.write(Wander);
    for (const slot of block.slots) {
      if (ticksLeft[slot]-- === 0) {
        ticksLeft[slot] = 30 + Math.floor(world.random() * 120);
        speed[slot] = 1 + world.random() * 4;
        turn[slot] = world.random() < 0.7 ? 0 : world.random() * 2 - 1;
      }
      yaw[slot] += turn[slot] * world.deltaSeconds;
      x[slot] = withinArena(x[slot] + Math.sin(yaw[slot]) * speed[slot] * world.deltaSeconds);
      z[slot] = withinArena(z[slot] + Math.cos(yaw[slot]) * speed[slot] * world.deltaSeconds);
      if (Math.abs(x[slot]) === ARENA_REACH) yaw[slot] = -yaw[slot];
      if (Math.abs(z[slot]) === ARENA_REACH) yaw[slot] = Math.PI - yaw[slot];
    }
  });
});

function somewhere(world: World, reach: number): Vec3 {
  return { x: (world.random() * 2 - 1) * reach, y: 0, z: (world.random() * 2 - 1) * reach };
}

export default defineServer(game, {
  systems: [wander],
  viewRadius: VIEW_RADIUS,
  onStart(world) {
    for (let i = 0; i < CREATURES; i++) {
      const transform = Transform({ position: somewhere(world, ARENA_REACH), yaw: world.random() * 2 * Math.PI });
      world.spawn(transform, Creature({ hue: Math.floor(world.random() * 256) }), Wander());
    }
  },
  onJoin: (world, player) =>
    world.spawn(
      Transform({ position: somewhere(world, PLAYER_SPAWN_REACH) }),
      Nameplate({ text: player.name || `Player ${player.id}` }),
    ),
});
