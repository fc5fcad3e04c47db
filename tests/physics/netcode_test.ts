import assert from "node:assert/strict";
import { test } from "node:test";
import { system, Transform } from "sightline";
import { Body, Collider } from "sightline/physics";
import { asSeenBy, Players } from "sightline/server";
import { FrameSyncStrategy } from "sightline/sync";
import { startHarness } from "sightline/testing";
import { startRecorded } from "../support/duel.ts";
import { at, createYard, KINDS, xyz } from "../support/yard.ts";

const network = { roundTripMs: 150 };
const positionsIn = (world) => Array.from(world.query(Body), (entity) => world.read(entity, Transform).position);

async function play(harness, { client }, ticks) {
  for (let i = 0; i < ticks; i++) await harness.tick().then(() => client.update());
}

for (const kind of Object.keys(KINDS)) {
  test(`in ${kind}, a player who pushes things into a wall is never corrected, and the replay matches`, async () => {
    const { game, serverWith } = await createYard(kind),
      { harness, replays } = await startRecorded(serverWith(), {}, game);
    const ada = await harness.join({ network }), before = positionsIn(harness.world());
    await play(harness, ada, 30);
    ada.client.input.set({ move: 1 });
    await play(harness, ada, 150);
    assert.ok(positionsIn(harness.world())[3].x > before[3].x + 1);
    assert.deepEqual([ada.client.stats.corrections, ada.client.stats.mismatches], [0, 0]);
    await replays();
  });

  test(`in ${kind}, a world that crashes goes on just as it would have`, async () => {
    const { game, serverWith } = await createYard(kind), ends = [];
    for (const crashes of [false, true]) {
      const kick = system(
        "kick",
        (world) => void (world.tick % 20 === 0 && (world.get(world.query(Body).first(), Body).velocity.x += 5)),
      );
      const harness = await startHarness(game, serverWith({ systems: [kick] }));
      await harness.tick(50);
      if (crashes) await harness.crash();
      await harness.until(() => harness.world().tick === 200);
      ends.push(positionsIn(harness.world()));
    }
    assert.deepEqual(ends[0], ends[1]);
  });

  test(`in ${kind}, frame-sync clients that roll back keep the sim's checksums`, async () => {
    const { game, serverWith } = await createYard(kind, true), harness = await startHarness(game, serverWith());
    const players = [await harness.join({ network }), await harness.join({ network })];
    for (const { client } of players) {
      assert.ok(await harness.until(client.sync.setStrategy(new FrameSyncStrategy({ mode: "rollback" }))));
    }
    for (let round = 0; round < 12; round++) {
      players[round % 2].client.input.set({ move: round % 3 === 2 ? -1 : 1 });
      await harness.tick(12);
    }
    for (const { client: { stats } } of players) assert.deepEqual([stats.checks > 2, stats.mismatches], [true, 0]);
  });
}

test("a body that is not predicted is an obstacle, and is not moved", async () => {
  const { game, serverWith } = await createYard("2D from above"), offsets = [];
  const onStart = (world) => {
    world.spawn(at(1), Body({ kind: "kinematic" }), Collider({ size: xyz(1, 1, 9) }));
    world.spawn(at(0, 0, 20), Body({ velocity: xyz(1) }), Collider());
  };
  const harness = await startHarness(game, serverWith({ predict: [], onStart })), ada = await harness.join({ network });
  const { client } = ada,
    drifter = ada.replica([...harness.world().query(Body)][1]),
    xIn = (world) => world.get(drifter, Transform).position.x;
  await play(harness, ada, 30);
  const { run } = game.systems[1];
  game.systems[1].run = (world) => (run(world), world.predicted && offsets.push(xIn(world) - xIn(client.confirmed)));
  client.input.set({ move: 1 });
  await play(harness, ada, 60);
  const { x } = client.view.get(client.entity, Transform).position;
  assert.deepEqual([x > -0.1 && x <= 0, client.stats.corrections, new Set(offsets)], [true, 0, new Set([0])]);
});

test("a body that is not predicted is an obstacle where it is drawn, though newer news has it elsewhere", async () => {
  const { game, serverWith } = await createYard("2D from above");
  const harness = await startHarness(game, serverWith({ predict: [], onStart() {} })), world = harness.world();
  const door = world.spawn(at(-0.9), Body({ kind: "kinematic" }), Collider({ size: xyz(1, 1, 9) }));
  // Jitter makes the view lag the confirmed tick by several.
  const ada = await harness.join({ network: { ...network, jitterMs: 150 }, interpolation: true }), { client } = ada;
  const placeOf = (entity, world) => world.get(entity, Transform).position;
  await play(harness, ada, 60);
  world.get(door, Transform).position.z = 6;
  while (placeOf(ada.replica(door), client.confirmed).z < 6) await play(harness, ada, 1);
  const { run } = game.systems[1], reached = [];
  game.systems[1].run = (world) => (run(world), world.predicted && reached.push(placeOf(client.entity, world).x));
  client.input.set({ move: 1 });
  await play(harness, ada, 2);
  assert.deepEqual([placeOf(ada.replica(door), client.view).z < 6, reached.length > 0], [true, true]);
  assert.ok(Math.max(...reached) < -1.89, `${reached}`);
});

test("a ray through asSeenBy hits a moving body where the player drew it", async () => {
  const { physics, game, serverWith } = await createYard("3D"), hits = [];
  const ray = { from: xyz(), direction: xyz(0, 0, 1), maxDistance: 20 };
  const judge = system("judge", (world) => {
    const [player] = world.resource(Players).values();
    if (!player || hits.length > 0 || world.get(player.entity, game.input).move === 0) return;
    hits.push(physics.castRay(asSeenBy(world, player), ray)?.entity, physics.castRay(world, ray)?.entity);
  });
  const harness = await startHarness(game, serverWith({ predict: [], onStart() {}, systems: [judge] }));
  const target = harness.world().spawn(
    at(-20, 1, 10),
    Body({ kind: "kinematic", velocity: xyz(10) }),
    Collider({ shape: "ball" }),
  );
  const ada = await harness.join({ network, interpolation: true }), { view } = ada.client;
  await play(harness, ada, 45);
  ray.from = { ...view.read(ada.replica(target), Transform).position, z: 5 };
  assert.equal(physics.castRay(view, ray).entity, ada.replica(target));
  ada.client.input.set({ move: 1 });
  await play(harness, ada, 15);
  assert.deepEqual(hits, [target, undefined]);
});
