import { component, defineGame, message, system, t, Transform, type World } from "sightline";
import { seededRandom } from "../../shared/random.ts";
import { at } from "./small_game.ts";

// A game whose entities are large.

export const Chunk = component("Chunk", { cells: t.bytes({ maxBytes: 65_535 }) });
export const Note = message("Note", { about: t.entity(), padding: t.bytes({ maxBytes: 60_000 }) });

const walk = system("walk", (world) => {
  for (const player of world.query(Transform, game.input)) {
    world.get(player, Transform).position.x += world.get(player, game.input).move / 64;
  }
});

export const game = defineGame({
  name: "terrain",
  components: [Transform, Chunk],
  input: { move: t.int8() },
  messages: [Note],
  systems: [walk],
});

/** Bytes that do not compress. */
export function noise(length: number, seed = 1) {
  const random = seededRandom(seed);
  return Uint8Array.from({ length }, () => random() * 256);
}

/** Each is further from `x` than the last, and all are within 80 blocks of it. */
export function spawnChunks(world: World, count: number, bytes: number, x = 0) {
  const cells = noise(bytes + count);
  return Array.from(
    { length: count },
    (_, i) => world.spawn(at(x, 80 * i / count), Chunk({ cells: cells.subarray(i, i + bytes) })),
  );
}
