// Both the sim and the page run this file.
import { component, defineGame, Nameplate, system, t, Transform, type World } from "sightline";

/** How far the field reaches from its middle, in blocks. */
export const EDGE = 12;
const BLOCKS_PER_SECOND = 8;

export const Score = component("Score", { coins: t.uint16() });
export const Coin = component("Coin");

// A shared system: the page runs it too, so that the player moves at once.
const walk = system("walk", (world: World): void => {
  const step = (from: number, by: number) =>
    Math.max(-EDGE, Math.min(EDGE, from + by * BLOCKS_PER_SECOND * world.deltaSeconds));
  for (const player of world.query(Transform, game.input)) {
    const { position } = world.get(player, Transform);
    const { x, z } = world.get(player, game.input);
    position.x = step(position.x, x);
    position.z = step(position.z, z);
  }
});

export const game = defineGame({
  name: "coins",
  components: [Transform, Nameplate, Score, Coin],
  input: { x: t.int8({ min: -1, max: 1 }), z: t.int8({ min: -1, max: 1 }) },
  systems: [walk],
});
