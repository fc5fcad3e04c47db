import assert from "node:assert/strict";
import { test } from "node:test";
import { CloseCode } from "sightline/client";
import { Gateway } from "../../../gateway/gateway.ts";
import { drawWorldName } from "../../../proto/world_code.ts";
import { Duel, refusalOf, startDuels } from "../../support/duel.ts";

const worldOf = async (fleet, world, more = {}) => (await fleet.join({ world, ...more })).client.world;

test("those who ask at once for the same params meet, through any gateway, and none overfills a world", async () => {
  const fleet = await startDuels();
  const maps = Array.from({ length: 20 }, (_, i) => i % 4 < 2 ? "ice" : "sand");
  const dialled = maps.map((map) => fleet.dial({ world: Duel.joinOrCreate({ params: { map } }) }).connecting);
  const clients = await fleet.until(Promise.all(dialled));
  assert.deepEqual(clients.map((client) => Duel.paramsOf(client).map), maps);
  assert.deepEqual(
    Array.from(Map.groupBy(clients, ({ world }) => world).values(), ({ length }) => length),
    Array(10).fill(2),
  );
});

test("a search goes by exact values, by ranges and by listed fields, in the order that it asks for", async () => {
  const fleet = await startDuels({ maxPlayers: 9, listing: (world) => ({ round: Duel.paramsOf(world).skill / 1000 }) });
  const names = [];
  for (const skill of [1000, 2000, 3000]) names.push(await worldOf(fleet, Duel.create({ params: { skill } })));
  for (let i = 0; i < 3; i++) await worldOf(fleet, Duel.join({ name: names[1] }));
  await worldOf(fleet, Duel.join({ name: names[0] }));
  const found = [];
  for (
    const options of [{ order: "emptiest" }, {}, { order: "oldest" }, { order: "newest" }, { where: { round: 3 } }, {
      where: { skill: { min: 800, max: 1200 }, map: "ice", title: undefined },
    }]
  ) {
    await fleet.wait(0.1);
    found.push(names.indexOf(await worldOf(fleet, Duel.join(options))));
  }
  assert.deepEqual(found, [2, 1, 0, 2, 2, 0]);
  const near = (skill) =>
    Duel.joinOrCreate({ params: { skill }, where: { skill: { min: skill - 200, max: skill + 200 } } });
  assert.deepEqual([await worldOf(fleet, near(2200)), await worldOf(fleet, near(2201))], [names[1], "duel.1"]);
  const { client } = await fleet.join({ world: Duel.joinOrCreate({ where: { map: "sand" } }) });
  assert.equal(Duel.paramsOf(client).map, "sand");
});

test("the world's sim has the last word on a listing that is stale", async () => {
  let round = 1;
  const fleet = await startDuels({ listing: () => ({ round }) });
  await worldOf(fleet, Duel.create());
  await fleet.wait(0.1);
  for (const { registry } of fleet.sims) registry.writeListings = () => Promise.resolve(true);
  round = 2;
  assert.equal((await refusalOf(fleet, { world: Duel.join({ where: { round: 1 } }) }))[0], CloseCode.NotFound);
});

test("a code is taken however it is typed, and one that is wrong makes no world", async () => {
  const fleet = await startDuels({ maxPlayers: 20 });
  const name = await worldOf(fleet, Duel.create({ private: true })), code = Duel.codeOf(name);
  assert.match(code, /^[B-DF-HJ-NP-TV-XZ]{6}$/);
  const wide = String.fromCodePoint(...Array.from(code, (letter) => letter.codePointAt(0) + 0xfee0));
  const [head, tail] = [code.slice(0, 3), code.slice(3)];
  for (
    const typed of [
      code.toLowerCase(),
      ` ${head} ${tail}\r\n`,
      `${head}–${tail}`,
      `\ufeff${head}\u00a0${tail}\u200b`,
      wide,
      `“${code}”.`,
    ]
  ) {
    assert.equal(await worldOf(fleet, Duel.join({ code: typed })), name);
  }
  const other = (code[0] === "B" ? "C" : "B") + code.slice(1);
  for (const world of [Duel.join({ code: other }), `duel.${other}`, Duel.joinOrCreate({ name: `duel.${other}` })]) {
    assert.deepEqual(await refusalOf(fleet, { world }), [CloseCode.NotFound, `no world has the code ${other}`]);
  }
  for (const typed of ["", "HELLO1", "*", "x".repeat(9000)]) {
    assert.deepEqual(await refusalOf(fleet, { world: Duel.join({ code: typed }) }), [
      CloseCode.NotFound,
      "no world has that code: a code is 6 consonants",
    ]);
  }
  assert.deepEqual(await refusalOf(fleet, { world: Duel.join({ name: "duel.x" }) }), [
    CloseCode.NotFound,
    "there is no world duel.x",
  ]);
  assert.deepEqual(fleet.sims.flatMap(({ sim }) => [...sim.worlds.keys()]).sort(), [name, "main"]);
});

test("create never joins a world that has drawn the same code", async () => {
  const fleet = await startDuels();
  const secrets = ["a", "same", "b", "c", "same"], { clock, log } = fleet;
  const gateway = await Gateway.start({ id: "twin", bus: fleet.hub, clock, log }, {
    makeSecret: () => secrets.shift() ?? `${clock.now()}`,
  });
  const names = [await worldOf(fleet, Duel.create(), { gateway }), await worldOf(fleet, Duel.create(), { gateway })];
  assert.equal(names[0], drawWorldName("duel.*", "same"));
  assert.notEqual(names[1], names[0]);
});

test("no search finds a private world, nor one made by name unless the game says so", async () => {
  for (const findsNamed of [false, true]) {
    const fleet = await startDuels({ findsNamed, maxPlayers: 4 });
    for (const world of [Duel.create({ private: true }), "duel.ours"]) await worldOf(fleet, world);
    await fleet.wait(0.1);
    const expected = findsNamed ? "duel.ours" : "duel.1";
    assert.deepEqual([await worldOf(fleet, Duel.joinOrCreate()), await worldOf(fleet, "duel.*")], [expected, expected]);
  }
});

test("full, locked and not found are told apart, and a lock stops names and codes but not a player's return", async () => {
  let isLocked = false;
  const fleet = await startDuels({ isLocked: () => isLocked });
  const { client, wire, news } = await fleet.join({ world: Duel.create(), auth: "ada" }), name = client.world;
  isLocked = true;
  for (const world of [name, Duel.join({ name }), Duel.join({ code: Duel.codeOf(name) })]) {
    assert.deepEqual(await refusalOf(fleet, { world }), [CloseCode.Locked, "the world is locked"]);
  }
  assert.deepEqual(await refusalOf(fleet, { world: Duel.join() }), [
    CloseCode.NotFound,
    "no open world of the kind duel.* fits",
  ]);
  wire.cut();
  await fleet.waitFor(() => news.includes("resumed"));
  assert.equal(await worldOf(fleet, Duel.join({ name }), { auth: "ada" }), name);
  // A world that is locked from its start still takes the one who made it.
  assert.notEqual(await worldOf(fleet, Duel.joinOrCreate()), name);
  isLocked = false;
  await worldOf(fleet, Duel.join({ name }));
  assert.deepEqual(await refusalOf(fleet, { world: Duel.join({ name }) }), [
    CloseCode.Full,
    "the world is full: 2 players",
  ]);
  assert.equal((await refusalOf(fleet, { world: name }))[0], CloseCode.Unavailable);
});

test("an isLocked that throws locks", async () => {
  const fleet = await startDuels({ isLocked: () => assert.fail("a mistake") });
  const name = await worldOf(fleet, Duel.create());
  assert.equal((await refusalOf(fleet, { world: name }))[0], CloseCode.Locked);
  assert.equal(fleet.log.lines[0].message, "isLocked failed");
});

test("without clientsCreate only the server makes worlds, and maxWorlds counts private ones on every sim", async () => {
  const fleet = await startDuels({ clientsCreate: false, maxWorlds: 3 }), { backend } = fleet.sims[0].sim;
  for (const world of [Duel.create(), Duel.joinOrCreate(), "duel.*", "duel.ours"]) {
    assert.deepEqual(await refusalOf(fleet, { world }), [
      CloseCode.Refused,
      "only the server makes worlds of the kind duel.*",
    ]);
  }
  const opened = await fleet.until(
    Promise.allSettled(Array.from({ length: 5 }, () => backend.openWorld(Duel.create({ private: true })))),
  );
  assert.deepEqual(opened.map(({ status }) => status).sort(), [...Array(3).fill("fulfilled"), "rejected", "rejected"]);
  assert.match(opened.find(({ reason }) => reason).reason.message, /all 3 worlds of the kind duel/);
  const { value: name } = opened.find(({ value }) => value);
  assert.equal(await worldOf(fleet, Duel.join({ code: Duel.codeOf(name) })), name);
});

test("a private world keeps its code, its params and its privacy when its sim dies", async () => {
  const fleet = await startDuels();
  const name = await worldOf(fleet, Duel.create({ private: true, params: { map: "sand" } }));
  await fleet.wait(1.2);
  fleet.holdersOf(name)[0].kill();
  const { client } = await fleet.join({ world: Duel.join({ code: Duel.codeOf(name) }) });
  await fleet.until(client.close());
  await fleet.wait(1);
  assert.equal(Duel.paramsOf(client).map, "sand");
  assert.equal((await refusalOf(fleet, { world: Duel.join() }))[0], CloseCode.NotFound);
});

test("a client whose world has ended searches again, or is told, and never makes its old world anew", async () => {
  const fleet = await startDuels({ idleSeconds: 1 }, { graceSeconds: 1 });
  const seats = [];
  for (
    const world of [
      Duel.create({ private: true }),
      Duel.joinOrCreate({ params: { map: "sand" }, joinParams: { skin: "a" } }),
    ]
  ) {
    seats.push(await fleet.join({ world }));
  }
  for (const gateway of [...fleet.gateways]) await fleet.drain(gateway);
  await fleet.wait(5);
  await fleet.addGateway();
  assert.equal((await fleet.until(seats[0].client.closed)).code, CloseCode.NotFound);
  await fleet.waitFor(() => seats[1].news.includes("rejoined"));
  const [player] = fleet.hostOf(seats[1].client.world).roster.sessions.values();
  assert.deepEqual([Duel.paramsOf(seats[1].client).map, player.joinParams.skin], ["sand", "a"]);
});

test("a sim of the first release counts against maxWorlds, and is shown the worlds that it could not list", async () => {
  const fleet = await startDuels({ maxWorlds: 2 }), { registry } = fleet.hub;
  const name = await worldOf(fleet, "duel.*");
  const advertised = async () =>
    (await registry.adverts("duels")).flatMap(({ worlds }) => worlds.map(([name]) => name)).sort();
  await fleet.wait(0.6);
  assert.deepEqual(await advertised(), ["main"]);
  await registry.advertise("duels", {
    id: "old",
    version: 0,
    schemaHash: 0,
    load: 0,
    offers: [],
    worlds: [["duel.9", 0]],
  });
  await fleet.wait(1.1);
  assert.deepEqual(await advertised(), [name, "duel.9", "main"]);
  assert.match((await refusalOf(fleet, { world: Duel.create() }))[1], /all 2 worlds/);
});
