import { system, Transform } from "sightline";
import { census } from "../../support/census.ts";
import { Drift, plainsServer, SIZE } from "../../support/plains.ts";
import { at } from "../../support/small_game.ts";
import { HERD_PER_REGION } from "./game.ts";

/** Each turns back once it is well past the corner where the four regions meet. */
const turn = system("turn", (world) => {
  for (const entity of world.query(Transform, Drift)) {
    const [{ position }, drift] = [world.get(entity, Transform), world.get(entity, Drift)];
    for (const axis of ["x", "z"] as const) {
      if ((position[axis] - SIZE) * Math.sign(drift[axis]) > 40) drift[axis] *= -1;
    }
  }
});

export default plainsServer({
  systems: [turn, census()],
  onStart(world) {
    const random = () => 0.2 + world.random() / 2, { minX, minZ } = world.region!;
    for (let i = 0; i < HERD_PER_REGION; i++) {
      world.spawn(at(minX + SIZE / 2, minZ + SIZE / 2), Drift({ x: random(), z: random() }));
    }
  },
});
