import RAPIER_2D from "@dimforge/rapier2d-deterministic-compat";
import RAPIER_3D from "@dimforge/rapier3d-deterministic-compat";
import { defineGame, system, t, Transform } from "sightline";
import { Body, Collider, createPhysics, Rotation } from "sightline/physics";
import { defineServer } from "sightline/server";

export const xyz = (x = 0, y = 0, z = 0) => ({ x, y, z });
export const at = (x = 0, y = 0, z = 0, angles = {}) => Transform({ position: xyz(x, y, z), ...angles });

/** Its top is at height 0. */
export const FLOOR = { position: xyz(0, -0.5), size: xyz(200, 1, 200) };

/** For each kind of physics: what to give `createPhysics`. */
export const KINDS = {
  "3D": [RAPIER_3D, { level: { colliders: [FLOOR] } }],
  "2D from the side": [RAPIER_2D, { plane: "xy", level: { colliders: [FLOOR] } }],
  "2D from above": [RAPIER_2D, {}],
} as const;

/** Players are characters, who walk into a row of crates and balls. A wall that is an entity stands at an odd angle beyond. */
export async function createYard(kind: keyof typeof KINDS, isFrameSync = false) {
  const physics = await createPhysics(...KINDS[kind]);
  const walk = system("walk", (world) => {
    for (const entity of world.query(Body, game.input)) {
      world.get(entity, Body).velocity.x = 4 * world.get(entity, game.input).move;
    }
  });
  const onStart = (world) => {
    world.spawn(at(9.3, 1.01, 0.21, { yaw: 0.3 }), Collider({ size: xyz(0.7, 4, 9) }));
    for (let i = 0; i < 4; i++) {
      world.spawn(
        at(2 + 1.1 * i, 0.5 + i / 3, i / 7),
        Body({ damping: 0.5 }),
        Rotation(),
        Collider({ shape: i % 2 ? "ball" : "box", bounce: 0.3 }),
      );
    }
  };
  const onJoin = (world, { id }) =>
    world.spawn(
      at(-2 * id, 1),
      Body({ kind: "character", mass: 20 }),
      Collider({ shape: "capsule", size: xyz(1, 1.8, 1) }),
    );
  const game = defineGame({
    ...{ name: "yard", components: [Transform, Body, Collider, Rotation], input: { move: t.int8() } },
    systems: [walk, physics.step],
    ...isFrameSync ? { frameSync: { onJoin } } : { sharedInput: true },
  });
  const serverWith = (options = {}) =>
    defineServer(game, { onStart, ...!isFrameSync && { onJoin, predict: [Body] }, ...options });
  return { physics, game, serverWith };
}
