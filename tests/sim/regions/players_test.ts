import assert from "node:assert/strict";
import { test } from "node:test";
import { system, Transform } from "sightline";
import { allPlayers, broadcast, Players, sendToViewers } from "sightline/server";
import { findNamed, News, REGIONS, startPlains, Teleport, Travel } from "../../support/plains.ts";
import { names, spawnNamed } from "../../support/small_game.ts";

test("each player has every broadcast once and in order, while it crosses", async () => {
  let isTalking = false;
  const sent: string[] = [];
  const talk = system("talk", (world) => {
    const { minX, minZ } = world.region!, post = findNamed(world, "post");
    if (!isTalking) return;
    broadcast(world, News, { text: sent[sent.length] = `${minX},${minZ} ${world.tick}` });
    if (post) sendToViewers(world, post, News, { text: sent[sent.length] = `post ${world.tick}` });
  });
  const plains = await startPlains({ systems: [talk] });
  spawnNamed(plains.regions()[3], "post", 101, 101);
  const [ada, far] = [await plains.join({ name: "ada 94 94" }), await plains.join({ name: "far 10 10" })];
  const [heard, heardAfar] = [ada, far].map(({ client }) => {
    const texts: string[] = [];
    client.onMessage(News, ({ text }) => texts.push(text));
    return texts;
  });
  isTalking = true;
  for (let i = 0; i < 12; i++) {
    ada.client.send(Teleport, { x: i & 1 ? 94 : 106, z: i & 2 ? 94 : 106 });
    await plains.tick(3 + i);
  }
  isTalking = false;
  await plains.tick(5);
  const bySender = (texts: string[]) => Map.groupBy(texts, (text) => text.split(" ")[0]);
  assert.deepEqual(bySender(heard), bySender(sent));
  assert.deepEqual(bySender(heardAfar), bySender(sent.filter((text) => !text.startsWith("post"))));
});

test("Players are a region's own, allPlayers the world's, and the hooks run once for each", async () => {
  const hooks: string[] = [];
  const plains = await startPlains({
    onLeave: (_, { name }, reason) => void hooks.push(`${name} ${reason}`),
    onDrop: () => void hooks.push("drop"),
    onResume: () => void hooks.push("resume"),
    onArrive: () => void hooks.push("arrive"),
  });
  await plains.join({ name: "ada 50 50" });
  const bo = await plains.join({ name: "bo 150 150" });
  await plains.tick(30);
  const listed = () => plains.regions().map((world) => allPlayers(world).map(({ name }) => name[0]).join());
  assert.deepEqual(plains.regions().map((world) => world.resource(Players).size), [1, 0, 0, 1]);
  assert.deepEqual(listed(), Array(4).fill("a,b"));
  await plains.until(bo.client.close());
  await plains.tick(120);
  assert.deepEqual([listed(), hooks], [Array(4).fill("a"), ["bo 150 150 goodbye"]]);
});

test("maxPlayers and the listing count the whole world", async () => {
  const plains = await startPlains({ worlds: { main: { regions: REGIONS, maxPlayers: 2 } } });
  for (const name of ["ada 150 50", "bo 150 150"]) await plains.join({ name });
  await plains.tick(120);
  await assert.rejects(plains.join(), /full/);
});

test("a lost connection resumes, and a second login takes over, in whichever region", async () => {
  const plains = await startPlains(), ada = await plains.join({ name: "ada 150 150", auth: "ada" });
  const bo = await plains.join({ name: "bo 50 150" }), how: string[] = [];
  await plains.tick(150);
  bo.client.onResume((what) => how.push(what));
  bo.network.disconnect();
  await plains.until(() => how.length > 0);
  const again = await plains.join({ auth: "ada" });
  await plains.tick(10);
  assert.deepEqual([how, ada.client.status, again.client.playerId], [["resumed"], "closed", ada.client.playerId]);
  assert.deepEqual([names(again.client), plains.authoritiesOf("ada"), plains.authoritiesOf("bo")], [["ada"], [3], [2]]);
  assert.deepEqual(await plains.until(plains.backend.findUser("ada")), ["main"]);
});

test("a region's name is no way in", async () => {
  const plains = await startPlains(), { client } = await plains.join({ name: "ada 50 50", world: "main.1-1" });
  assert.deepEqual([client.world, plains.authoritiesOf("ada")], ["main", [0]]);
  assert.throws(() => plains.regions()[0].resource(Players).get(client.playerId)!.moveTo("main.1-1"), /Cannot move/);
});

test("a player moves from any region to another world, and back to where it stands", async () => {
  const from: string[] = [],
    plains = await startPlains({ onArrive: (_world, _player, world) => void from.push(world) });
  const { client } = await plains.join({ name: "ada 150 150" });
  spawnNamed(plains.regions()[3], "post", 155, 150);
  for (const to of ["cave.1", "main"]) {
    client.send(Travel, { to });
    await plains.until(() => client.world === to);
    await plains.tick(30);
  }
  assert.deepEqual([from, names(client), plains.authoritiesOf("ada")], [["main", "cave.1"], ["ada", "post"], [3]]);
  assert.equal(client.view.get(client.entity!, Transform).position.x, 150);
});

test("a spectator goes where its focus does", async () => {
  const plains = await startPlains({ onJoin: () => null }), [first] = plains.regions();
  const [hare, { client, player }] = [spawnNamed(first, "hare", 50, 50), await plains.join()];
  spawnNamed(plains.regions()[3], "post", 185, 180);
  player.viewer.focus = hare;
  await plains.tick(3);
  first.add(hare, Transform({ position: { x: 180, y: 0, z: 180 } }));
  await plains.tick(10);
  assert.deepEqual([names(client), client.stats.resumes], [["hare", "post"], 0]);
});
