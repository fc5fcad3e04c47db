import assert from "node:assert/strict";
import { test } from "node:test";
import { Transform } from "sightline";
import { Count, Echo, game, Presses, startPlains, Tally, Teleport } from "../../support/plains.ts";
import { names, spawnNamed, watch } from "../../support/small_game.ts";

type Plains = Awaited<ReturnType<typeof startPlains>>;

/** Joins a player who presses, counts and asks on every tick that `play` runs. `check` is that it could tell nothing. */
async function watchPlayer(plains: Plains, name: string, interpolation = false) {
  const joined = await plains.join({ name, interpolation, network: { roundTripMs: 80 } }), { client } = joined;
  await plains.tick(60);
  const [news, handle, before] = [watch(client), client.entity, { ...client.stats }], regions: number[] = [];
  let lastCount: number | undefined, [sent, answered] = [0, 0], longestWait = 0, waited = 0;
  client.onDrop(() => news.push("dropped"));
  client.onResume((how) => news.push(how));
  client.onMessage(Count, ({ n }) => {
    if (n !== (lastCount ?? n - 1) + 1) news.push(`told ${n} after ${lastCount}`);
    lastCount = n;
  });
  return {
    ...{ client, news, regions },
    async play(ticks: number, input: { x?: number; z?: number } = {}) {
      for (let i = 0; i < ticks; i++) {
        const { tick } = client.confirmed, press = i % 4 === 1;
        client.input.set({ x: 0, z: 0, ...input, press });
        client.send(Count, { n: ++sent });
        client.request(Echo, { n: sent }).then(() => answered++, (error) => news.push(error.message));
        await plains.tick();
        waited = client.confirmed.tick === tick ? waited + 1 : 0;
        longestWait = Math.max(longestWait, waited);
        const [region] = plains.authoritiesOf(name.split(" ")[0]);
        if (region !== undefined && region !== regions.at(-1)) regions.push(region);
      }
    },
    async check({ corrections = 0, mostWait = 0 } = {}) {
      client.input.set({ x: 0, z: 0, press: false });
      await plains.tick(45);
      const { world, entity } = plains.locate(name.split(" ")[0]), { stats } = client;
      assert.deepEqual([client.entity, client.world], [handle, "main"]);
      assert.deepEqual(
        [stats.resumes, stats.resyncs, stats.mismatches, stats.lateInputs, stats.corrections],
        [before.resumes, before.resyncs, 0, before.lateInputs, before.corrections + corrections],
      );
      assert.deepEqual([world.get(entity, Tally).heard, answered], [sent, sent]);
      // A press that was lost or repeated would have been a correction.
      assert.ok(world.get(entity, Presses).count > sent / 5);
      assert.deepEqual(client.view.read(handle!, Transform), world.read(entity, Transform));
      assert.ok(longestWait <= mostWait, `it had no packet for ${longestWait} ticks`);
    },
  };
}

for (const sims of [1, 4]) {
  for (const interpolation of [false, true]) {
    test(`a player cannot tell that it crosses, on ${sims} sims, ${interpolation ? "with" : "without"} interpolation`, async () => {
      const plains = await startPlains({}, { sims }), [west, east] = plains.regions();
      spawnNamed(west, "west", 98, 55);
      spawnNamed(east, "east", 108, 45);
      const ada = await watchPlayer(plains, "ada 92 50", interpolation);
      assert.deepEqual(names(ada.client), ["ada", "east", "west"]);
      await ada.play(80, { x: 1 });
      await ada.play(80, { x: -1 });
      await ada.check();
      assert.deepEqual([ada.regions, ada.news], [[0, 1, 0], []]);
    });
  }
}

test("nor at a send rate below the tick rate", async () => {
  const plains = await startPlains({}, {}, { ...game, sendRate: 10 });
  const ada = await watchPlayer(plains, "ada 92 50", true);
  for (const x of [1, -1, 1, -1]) await ada.play(80 + x, { x });
  await ada.check({ mostWait: 2 });
  assert.deepEqual([ada.regions, ada.news], [[0, 1, 0, 1, 0], []]);
});

test("nor when it circles the corner of four regions", async () => {
  const plains = await startPlains();
  plains.regions().forEach((world, i) => spawnNamed(world, `post ${i}`, 98 + i % 2 * 4, 98 + (i >> 1) * 4));
  const ada = await watchPlayer(plains, "ada 97 97");
  for (let lap = 0; lap < 2; lap++) {
    for (const input of [{ x: 1 }, { z: 1 }, { x: -1 }, { z: -1 }]) await ada.play(24, input);
  }
  await ada.check();
  assert.deepEqual([new Set(ada.regions).size, ada.news, names(ada.client).length], [4, [], 5]);
});

test("one who paces along a border is not handed to and fro", async () => {
  const plains = await startPlains(), ada = await watchPlayer(plains, "ada 99.5 50");
  for (let step = 0; step < 40; step++) await ada.play(4, { x: step % 2 ? -1 : 1 });
  await ada.check();
  assert.deepEqual([ada.regions, ada.news], [[0], []]);
});

test("a teleport across the map is as it is in one world", async () => {
  const plains = await startPlains({ worlds: { main: { regions: { size: 100, columns: 4, rows: 1 } } } });
  spawnNamed(plains.regions()[0], "home", 55, 50);
  spawnNamed(plains.regions()[3], "away", 905, 50);
  const ada = await watchPlayer(plains, "ada 50 50");
  ada.client.send(Teleport, { x: 900, z: 50 });
  await ada.play(30);
  await ada.check({ corrections: 1 });
  assert.deepEqual([ada.regions, ada.news], [[0, 3], ["home left", "away entered"]]);
});

test("a player who starts in another region sees that first", async () => {
  const plains = await startPlains();
  spawnNamed(plains.regions()[3], "post", 155, 150);
  const { client } = await plains.join({ name: "ada 150 150" });
  assert.deepEqual([names(client), plains.authoritiesOf("ada")], [["ada", "post"], [3]]);
});

test("one who watches another cross sees nothing enter or leave", async () => {
  const plains = await startPlains(), ada = await watchPlayer(plains, "ada 92 50");
  const watchers = [await plains.join({ name: "bo 95 55" }), await plains.join({ name: "cy 105 55" })];
  await plains.tick(5);
  const news = watchers.map(({ client }) => watch(client));
  await ada.play(80, { x: 1 });
  await ada.play(80, { x: -1 });
  assert.deepEqual([news, watchers.map(({ client }) => names(client).length)], [[[], []], [3, 3]]);
});
