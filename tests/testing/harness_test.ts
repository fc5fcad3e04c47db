import assert from "node:assert/strict";
import { test } from "node:test";
import { defineGame, request, system, Transform } from "sightline";
import { defineServer, onRequest } from "sightline/server";
import { startHarness } from "sightline/testing";
import { cavesServer, Charm, game, game as caves, Purse, Travel } from "../support/caves.ts";

test("input takes the chosen latency, and a seed plays the same each time", async () => {
  const play = async (roundTripMs: number) => {
    const harness = await startHarness(game, cavesServer(), { seed: 5 });
    const { client, player } = await harness.join({ network: { roundTripMs, jitterMs: 10 } });
    await harness.tick(60);
    const world = harness.world(), start = world.tick;
    client.input.set({ move: 1 });
    await harness.until(() => client.confirmed.get(client.entity!, Transform).position.x > 0);
    return [world.tick - start, world.get(player.entity!, Transform).position.x];
  };
  const [near, far] = [await play(20), await play(400)];
  assert.ok(near[0] <= 4 && far[0] >= 12, `${near} ${far}`);
  assert.deepEqual(await play(400), far);
});

test("a player is followed through a lost connection and a move", async () => {
  const harness = await startHarness(game, cavesServer());
  const ada = await harness.join({ auth: "ada" });
  ada.network.disconnect();
  await harness.until(() => ada.client.stats.resumes === 1);
  ada.client.send(Travel, { to: "cave.a" });
  await harness.until(() => ada.client.world === "cave.a" && ada.client.entity);
  assert.deepEqual([ada.player.user, harness.world("cave.a").has(ada.player.entity!, Purse)], ["ada", true]);
  assert.equal(ada.replica(ada.player.entity!), ada.client.entity);
});

test("a system that throws, a wait with no end and a world that is not there each fail the test by name", async () => {
  const harness = await startHarness(
    game,
    cavesServer({ systems: [system("faulty", (world) => assert.notEqual(world.tick, 5, "oops"))] }),
  );
  await assert.rejects(harness.tick(10), /In the sim, a system threw: .*oops.*"system":"faulty"/);
  await assert.rejects(harness.until(() => false, 3), /Still waiting after 3 ticks/);
  assert.throws(() => harness.world("moon"), /No world moon is running; these are: main/);
});

test("a real wait in beforeJoin, or in a handler, fails with word that the clock is virtual", async () => {
  const Load = request("Load", {});
  const slowGame = defineGame({ name: "slow", components: [], messages: [Load] });
  // As far as the virtual clock can tell, real work never ends.
  const realWork = () => new Promise<void>(() => {});
  const harness = await startHarness(
    slowGame,
    defineServer(slowGame, {
      beforeJoin: ({ name }) => name === "slow" ? realWork() : undefined,
      onJoin: () => null,
      handlers: [onRequest(Load, realWork)],
    }),
  );
  await assert.rejects(harness.join({ name: "slow" }), /beforeJoin failed: .*It took over 5000 ms.*clock is virtual/);
  const { client } = await harness.join();
  await assert.rejects(harness.until(client.request(Load)), /timed out. The harness's clock is virtual/);
});

test("an await that needs time to pass says so, unless the test goes on to let it", async (context) => {
  const warn = context.mock.method(console, "warn", () => {});
  const harness = await startHarness(game, cavesServer());
  const [ada, bo] = [await harness.join(), await harness.join()];
  await assert.rejects(async () => await ada.client.close(), /This await cannot end.*harness.until/);
  const inBackground = (async () => await bo.client.close())();
  await null;
  assert.equal((await harness.until(inBackground)).reason, "goodbye");
  assert.equal(warn.mock.callCount(), 1);
});

for (const sims of [1, 2]) {
  test(`with ${sims} sims, a crash takes a world back, and an upgrade or a rollback loses nothing`, async () => {
    const versions: number[] = [];
    const serverOf = (version: number) => cavesServer({ version, onRestore: () => void versions.push(version) });
    const harness = await startHarness(caves, serverOf(1), { sims });
    const ada = await harness.join();
    const news: string[] = [];
    ada.client.onResume((how) => news.push(how));
    await harness.tick(40);
    const charms = () => [...harness.world().query(Charm)].length;
    harness.world().spawn(Charm());
    await harness.crash();
    assert.deepEqual([charms(), news.splice(0)], [0, ["rewound"]]);
    harness.world().spawn(Charm());
    for (const version of [2, 1]) await harness.upgrade(serverOf(version));
    assert.deepEqual([charms(), news, versions, ada.player.connected], [1, ["resumed", "resumed"], [1, 2, 1], true]);
  });
}
