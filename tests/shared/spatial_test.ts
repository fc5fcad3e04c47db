import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { component, defineGame, NetworkId, spatialQueries, t, Transform } from "sightline";
import { asSeenBy, defineServer } from "sightline/server";
import { createStateSnapshot, createWorld, updateStateFromSnapshot } from "sightline/snapshots";
import { startHarness } from "sightline/testing";

const Sheep = component("Sheep");
const game = defineGame({ name: "pasture", components: [Transform, Sheep], input: { move: t.int8() } });
const at = (x, z = 0, y = 0) => Transform({ position: { x, y, z } });

const coordinate = fc.oneof({ weight: 9, arbitrary: fc.integer({ min: -12, max: 12 }) }, {
  weight: 1,
  arbitrary: fc.constantFrom(1e300, -Infinity, NaN),
});
const point = fc.record({ x: coordinate, y: fc.integer({ min: -2, max: 2 }), z: coordinate });
const action = fc.record({
  kind: fc.constantFrom("spawn", "spawn", "spawn", "move", "moveAll", "despawn", "strip", "save", "restore"),
  ...{ position: point, isSheep: fc.boolean(), pick: fc.nat(), radius: fc.constantFrom(0, 1, 5, 13, 100, Infinity) },
});

test("within, nearest and inBox agree with a loop over everything, whatever has changed", async () => {
  await fc.assert(
    fc.property(
      fc.array(action, { minLength: 30, maxLength: 80 }),
      fc.constantFrom(0.7, 4, 16),
      (actions, cellSize) => {
        const world = createWorld(game), space = spatialQueries({ cellSize });
        let snapshot = createStateSnapshot(world);
        for (const { kind, position, isSheep, pick, radius } of actions) {
          const all = [...world.query(Transform)], chosen = all[pick % all.length];
          if (kind === "spawn") world.spawn(Transform({ position }), ...isSheep ? [Sheep()] : []);
          else if (kind === "save") snapshot = createStateSnapshot(world);
          else if (kind === "restore") updateStateFromSnapshot(world, snapshot);
          else if (kind === "moveAll") {
            world.query(Transform).eachBlock((block) =>
              block.slots.forEach((slot) => block.write(Transform).position.x[slot] += 3)
            );
          } else if (chosen && kind === "move") world.get(chosen, Transform).position = position;
          else if (chosen && kind === "strip") world.remove(chosen, Transform);
          else if (chosen) world.despawn(chosen);

          const filter = isSheep ? [Sheep] : [], centre = { x: pick % 9 - 4, y: 0, z: pick % 7 - 3 };
          const rows = Array.from(world.query(Transform, ...filter), (entity) => {
            const { x, y, z } = world.get(entity, Transform).position;
            return {
              entity,
              x,
              y,
              z,
              id: world.get(entity, NetworkId).id,
              squared: (x - centre.x) ** 2 + y ** 2 + (z - centre.z) ** 2,
            };
          }).sort((a, b) => a.id - b.id);
          const near = rows.filter(({ squared }) => squared <= radius ** 2 && squared < Infinity).sort((a, b) =>
            a.squared - b.squared
          ).map(({ entity }) => entity);
          assert.deepEqual(space.within(world, centre, radius, ...filter), near);
          assert.equal(space.nearest(world, centre, radius, ...filter), near[0]);
          assert.deepEqual(
            space.inBox(world, { x: -5, y: -1, z: centre.z }, { x: centre.x, y: 2, z: 9 }, ...filter),
            rows.filter(({ x, y, z }) => x >= -5 && x <= centre.x && y >= -1 && z >= centre.z && z <= 9).map((
              { entity },
            ) => entity),
          );
        }
      },
    ),
    { seed: 1, numRuns: 150 },
  );
});

test("an entity as the centre is left out, and a game's own position field will do", () => {
  const Tile = component("Tile", { at: t.vec2() }), world = createWorld(game);
  const space = spatialQueries({ position: { component: Tile, field: "at" } });
  const [wolf, near, far] = [0, 3, 30].map((y) => world.spawn(Tile({ at: { x: 1, y } })));
  assert.deepEqual([space.within(world, wolf, 10), space.nearest(world, { x: 0, y: 29 }, Infinity)], [[near], far]);
  assert.throws(() => space.within(world, { x: 0, z: 0 }, 1), /Expected a point with x, y/);
  assert.throws(() => space.within(world, wolf, NaN), /radius must be a number from 0 up/);
  assert.throws(() => spatialQueries({ cellSize: 0 }), /cellSize/);
});

test("the sim, a client's view and asSeenBy give one order, although their handles differ", async () => {
  const harness = await startHarness(game, defineServer(game, { onJoin: (world) => world.spawn(at(50)) }));
  const world = harness.world(), space = spatialQueries(), gap = world.spawn();
  world.spawn(at(1), Sheep());
  world.despawn(gap);
  for (const [x, z] of [[0, 1], [-1, 0], [0.5, 0]]) world.spawn(at(x, z), Sheep());
  const { client, player } = await harness.join();
  await harness.tick(10);
  const idsIn = (world) =>
    space.within(world, { x: 0, y: 0, z: 0 }, 2, Sheep).map((entity) => world.get(entity, NetworkId).id);
  assert.deepEqual([world, client.view, asSeenBy(world, player)].map(idsIn), Array(3).fill([5, 2, 3, 4]));
});
