import assert from "node:assert/strict";
import { test } from "node:test";
import { defineGame, Owner, system, t, Transform, type World } from "sightline";
import { defineServer, Players } from "sightline/server";
import { createStateSnapshot, updateStateFromSnapshot } from "sightline/snapshots";
import { FrameSyncStrategy } from "sightline/sync";
import { Fleet } from "../../support/fleet.ts";
import { startHarness } from "../../support/harness.ts";

const input = { use: t.press(), move: t.int8(), calls: t.oneShots(t.uint8()) };
const onJoin = (world: World) => world.spawn(Transform());

test("a clone of a player has no controls, in the sim, in a prediction and in frame sync", async () => {
  for (const frameSync of [undefined, { onJoin }]) {
    const decoy = system("decoy", (world: World): void => {
      for (const entity of world.query(game.input)) if (world.get(entity, game.input).use.presses) world.clone(entity);
    });
    const game = defineGame({ name: "decoys", components: [Transform], input, systems: [decoy], frameSync });
    const { world, join, tick } = await startHarness(game, frameSync ? {} : { onJoin });
    const { client } = await join({ delayMs: 50, strategy: frameSync && new FrameSyncStrategy({ mode: "rollback" }) });
    await tick(30);
    let entered = -1;
    client.onEnter(() => entered++);
    client.input.set({ use: true });
    await tick(45);
    assert.deepEqual([world.query(Transform).size, world.query(game.input).size, entered], [2, 1, 1]);
    assert.deepEqual([client.stats.mismatches, client.stats.corrections], [0, 0]);
  }
});

const game = defineGame({ name: "doors", components: [Transform], input });

test("a clone of a bot keeps the controls that the game gave it", async () => {
  const { world } = await startHarness(game, { onJoin });
  const bot = world.spawn(game.input({ move: 1 }), Owner({ player: 1 }));
  assert.equal(world.get(world.clone(bot), game.input).move, 1);
});

test("a player's entity in a snapshot that onStart restores has neutral controls", async () => {
  const first = await startHarness(game, { onJoin });
  const { client, player } = await first.join();
  client.input.set({ move: 1, use: true });
  await first.tick(10);
  const snapshot = createStateSnapshot(first.world);
  const { world } = await startHarness(game, { onJoin, onStart: (world) => updateStateFromSnapshot(world, snapshot) });
  assert.deepEqual(world.read(player.entity!, game.input), game.input().values);
});

async function startDoors(delayMs: number) {
  const totals = { presses: 0, releases: 0, calls: [] as number[], down: false };
  const count = system("count", (world) => {
    for (const { entity } of world.resource(Players).values()) {
      const { use, calls } = world.get(entity!, game.input);
      totals.presses += use.presses;
      totals.releases += use.releases;
      totals.calls.push(...calls);
      totals.down = use.down;
    }
  });
  const fleet = await Fleet.start(
    game,
    defineServer(game, { worlds: ["main", "cave"], systems: [count], onJoin }),
    2,
    1,
  );
  const { client } = await fleet.join({ delayMs });
  await fleet.wait(2);
  const move = () => [...fleet.hostOf("main").roster.sessions.values()][0].moveTo("cave");
  return { fleet, client, totals, move };
}

test("a button that is held through a move or a handover is pressed once, stays down, and is released once", async () => {
  for (const delayMs of [5, 350]) {
    for (const how of ["move", "handover"]) {
      const { fleet, client, totals, move } = await startDoors(delayMs);
      client.input.set({ use: true });
      await fleet.wait(1);
      if (how === "move") move();
      else await fleet.until(fleet.drain(fleet.holdersOf("main")[0]));
      await fleet.wait(4);
      assert.deepEqual(totals, { presses: 1, releases: 0, calls: [], down: true }, `${how} at ${delayMs} ms`);
      client.input.set({ use: false });
      await fleet.wait(2);
      assert.deepEqual(totals, { presses: 1, releases: 1, calls: [], down: false });
    }
  }
});

test("each tap and event in the middle of a move counts once, and in order", async () => {
  const { fleet, client, totals, move } = await startDoors(40);
  for (let call = 0; call < 20; call++) {
    if (call === 5) move();
    client.input.set({ use: call % 2 === 0 });
    client.input.emit("calls", call);
    await fleet.wait(0.04);
  }
  await fleet.wait(2);
  assert.deepEqual([client.world, totals], ["cave", {
    presses: 10,
    releases: 10,
    calls: [...Array(20).keys()],
    down: false,
  }]);
});
