import { component, system, t, Transform, type World } from "sightline";
import { Firefly } from "./game.ts";
import { ARENA_REACH } from "./level.ts";

const COUNT = 800;
/** Past the walls, so that a view from a corner has its share: about 140. */
const REACH = ARENA_REACH + 32;

export const Flight = component("Flight", { turn: t.angle() });

export function spawnFireflies(world: World): void {
  const anywhere = (): number => (world.random() * 2 - 1) * REACH;
  for (let i = 0; i < COUNT; i++) {
    world.spawn(Transform({ position: { x: anywhere(), y: 0, z: anywhere() }, yaw: anywhere() }), Firefly(), Flight());
  }
}

/** For many entities, a loop over columns is several times as fast as `world.get`. */
export const flutter = system("flutter", (world) => {
  world.query(Transform, Flight).eachBlock((block) => {
    const [{ position: { x, z }, yaw }, { turn }] = [block.write(Transform), block.write(Flight)];
    for (const slot of block.slots) {
      if (world.random() < 0.01) turn[slot] = world.random() < 0.6 ? 0 : (world.random() - 0.5) / 8;
      yaw[slot] += turn[slot];
      x[slot] += Math.sin(yaw[slot]) * world.deltaSeconds;
      z[slot] += Math.cos(yaw[slot]) * world.deltaSeconds;
      // It wraps around, which is far enough to be drawn as a jump.
      if (Math.abs(x[slot]) > REACH) x[slot] = -Math.sign(x[slot]) * REACH;
      if (Math.abs(z[slot]) > REACH) z[slot] = -Math.sign(z[slot]) * REACH;
    }
  });
});
