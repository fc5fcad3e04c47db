// Only the sim runs this file. It never reaches a browser.
import { Nameplate, system, Transform, type World } from "sightline";
import { defineServer } from "sightline/server";
import { Coin, EDGE, game, Score } from "./game.ts";

function spawnCoin(world: World): void {
  const somewhere = () => (2 * world.random() - 1) * EDGE;
  world.spawn(Coin(), Transform({ position: { x: somewhere(), y: 0, z: somewhere() } }));
}

const collect = system("collect", (world) => {
  for (const player of world.query(Score, Transform)) {
    const here = world.get(player, Transform).position;
    for (const coin of world.query(Coin, Transform)) {
      const there = world.get(coin, Transform).position;
      if (Math.hypot(here.x - there.x, here.z - there.z) > 1) continue;
      world.despawn(coin);
      world.get(player, Score).coins++;
      spawnCoin(world);
    }
  }
});

export default defineServer(game, {
  systems: [collect],
  graceSeconds: 5,
  // The page uses the binary protocol. Leave this out to let in clients that speak MessagePack.
  strategies: [],
  onStart(world) {
    for (let i = 0; i < 10; i++) spawnCoin(world);
  },
  onJoin: (world, { name, id }) => world.spawn(Transform(), Score(), Nameplate({ text: name || `Player ${id}` })),
});
