import { defineServer } from "sightline/server";
import { Army, Beacon, BLUE, FIELD, Place, RED } from "./components.ts";
import { game } from "./game.ts";

// Clients start from a snapshot, so this alone need not be shared.
export default defineServer(game, {
  maxPlayers: 16,
  onStart(world) {
    for (const team of [BLUE, RED]) world.spawn(Army({ team }));
    for (const [x, y] of [[0.38, 0.22], [0.5, 0.5], [0.62, 0.78]]) {
      world.spawn(Beacon(), Place({ at: { x: x * FIELD.width, y: y * FIELD.height } }));
    }
  },
});
