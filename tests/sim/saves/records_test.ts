import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { component, NetworkId, Owner, Parent, system, t } from "sightline";
import { CloseCode } from "sightline/client";
import { JoinRefused, Players, whenDurable } from "sightline/server";
import { memoryStore, sqliteStore } from "sightline/stores";
import { startHarness } from "sightline/testing";
import { sameValue } from "../../../base/values.ts";
import { fromJsonValue, toJsonValue } from "../../../sim/saves/json_values.ts";
import { keyOf } from "../../../sim/saves/rows.ts";
import { startRecorded } from "../../support/duel.ts";
import { Fleet } from "../../support/fleet.ts";
import { Coins, game, Purse, putRow, rowOf, shopServer, storedGold } from "../../support/shop.ts";

const Sword = component("Sword", { sharpness: t.uint8() });

async function start(options = {}) {
  const store = options.saves?.store ?? memoryStore();
  const harness = await startHarness(game, shopServer({ ...options, saves: { ...options.saves, store } }));
  /** Gives `act` the user's entity for one visit, and returns what it does. */
  async function visit(auth, act, world = "main") {
    const { client, player } = await harness.join({ auth, world });
    const result = await act(harness.world(world), player.entity, player);
    await harness.until(client.close());
    await harness.tick(15);
    return result;
  }
  return { harness, store, visit };
}

const goldOf = (world, entity) => world.get(entity, Purse).gold;

test("a user comes back with the saved components, and an anonymous player starts afresh", async () => {
  const { visit, store } = await start();
  for (const auth of ["ada", undefined]) await visit(auth, (world, entity) => world.get(entity, Purse).gold = 7);
  const { tick: _, ...row } = await rowOf(store, "ada");
  assert.deepEqual(row, { format: 1, gameVersion: 0, grants: 0, components: { Purse: { gold: 7 } } });
  assert.deepEqual([await visit("ada", goldOf, "cave.1"), await visit("bo", goldOf), await visit(undefined, goldOf)], [
    7,
    100,
    100,
  ]);
});

test("a client's first state has the saved values, and not those of onJoin", async () => {
  const { visit, harness } = await start();
  await visit("ada", (world, entity) => world.get(entity, Purse).gold = 7);
  const { client } = await harness.join({ auth: "ada" });
  assert.equal(goldOf(client.view, client.entity), 7);
});

test("a user who stays is saved within two checkpoints, and one who changes nothing is not written", async () => {
  const { harness, store } = await start(), { player } = await harness.join({ auth: "ada" });
  harness.world().get(player.entity, Purse).gold = 1;
  await harness.tick(11);
  const written = await rowOf(store, "ada");
  await harness.tick(50);
  assert.deepEqual([written.components, written.world, await rowOf(store, "ada")], [
    { Purse: { gold: 1 } },
    "main",
    written,
  ]);
});

test("any text is a user's id, and no two share a record", async () => {
  const { visit } = await start(), users = ["ada", "Ada", "a\0", "a\\u0000", "a' OR 1=1", "__proto__", "🗡"];
  for (const [i, user] of users.entries()) await visit(user, (world, entity) => world.get(entity, Purse).gold = i);
  for (const [i, user] of users.entries()) assert.equal(await visit(user, goldOf), i);
  const ids = ["\0", "\ud800", "\ud801", "\\ud800", "🗡"].map((user) => keyOf("g", "user", user).id);
  assert.deepEqual(ids, ["\\u0000", "\\ud800", "\\ud801", "\\u005cud800", "🗡"]);
});

test("a component that was given up stays gone, and one that is new to the game comes from onJoin", async () => {
  const store = memoryStore(), onJoin = (world) => world.spawn(Purse({ gold: 100 }), Sword({ sharpness: 3 }));
  await (await start({ saves: { store } })).visit("ada", goldOf);
  const { visit } = await start({ saves: { store, components: [Purse, Sword] }, onJoin });
  const giveUp = (world, entity) => [world.has(entity, Sword), world.remove(entity, Sword)][0];
  assert.deepEqual([await visit("ada", giveUp), await visit("ada", giveUp), await visit("ada", giveUp)], [
    true,
    false,
    false,
  ]);
});

test("saved components follow the player through death, watching and a new body, and through a crash", async () => {
  const { harness, store } = await start(), ada = await harness.join({ auth: "ada" });
  const respawn = () => ada.player.control(harness.world().spawn(Purse({ gold: 100 })));
  const ends = {
    despawn: (world, entity) => world.despawn(entity),
    watch: () => ada.player.control(null),
    orphan(world, entity) {
      const ship = world.spawn();
      world.add(entity, Parent({ entity: ship }));
      world.despawn(ship);
    },
    swap() {},
  };
  let gold = 0;
  for (const [how, end] of Object.entries(ends)) {
    const { entity } = ada.player;
    harness.world().get(entity, Purse).gold = ++gold;
    end(harness.world(), entity);
    await harness.tick(15);
    await harness.crash();
    assert.deepEqual([how, await storedGold(store, "ada")], [how, [gold]]);
    respawn();
    assert.deepEqual([how, Array.from(harness.world().query(Purse), (one) => goldOf(harness.world(), one))], [how, [
      gold,
    ]]);
  }
});

test("control warns if it writes over what an older entity had, and a player who has left controls no save", async () => {
  const { harness } = await start(), world = harness.world(), cart = world.spawn(Purse({ gold: 500 }));
  const { client, player: gone } = await harness.join({ auth: "ada" });
  await harness.until(client.close());
  const { player } = await harness.join({ auth: "ada" }), { entity } = player;
  gone.control(world.spawn());
  assert.equal(goldOf(world, entity), 100);
  player.control(cart);
  await assert.rejects(harness.tick(), /over an entity's own.*Purse/);
});

test("onLoad sees a user's saved components, and what it changes is saved", async () => {
  const { visit } = await start({ saves: { onLoad: (world, { entity }) => world.get(entity, Purse).gold++ } });
  assert.deepEqual([await visit("ada", goldOf), await visit("ada", goldOf), await visit(undefined, goldOf)], [
    101,
    102,
    100,
  ]);
});

test("a spectator keeps the record, in a world and on the way to the next", async () => {
  const onJoin = (world) => world.name === "main" ? null : world.spawn(Purse());
  const { harness, visit } = await start({ onJoin, onArrive: (world, player) => player.control(world.spawn()) });
  await visit("ada", (world, entity) => world.get(entity, Purse).gold = 7, "cave.1");
  await visit("ada", () => {});
  const ada = await harness.join({ auth: "ada" });
  ada.player.moveTo("cave.2");
  await harness.until(() => ada.client.world === "cave.2");
  assert.equal(goldOf(harness.world("cave.2"), ada.player.entity), 7);
});

test("what onLeave changes is saved, and a user whom onJoin refuses is not held", async () => {
  const onJoin = (world, { name }) => {
    if (name === "rude") throw new JoinRefused("No.");
    return world.spawn(Purse({ gold: 100 }));
  };
  const { harness, visit } = await start({
    onJoin,
    onLeave: (world, { entity }) => void world.get(entity, Purse).gold--,
  });
  await visit("ada", goldOf);
  await assert.rejects(harness.join({ auth: "ada", name: "rude", world: "cave.1" }), /No\./);
  assert.equal(await visit("ada", goldOf), 99);
});

test("a field of ticks keeps the time that it had left", async () => {
  const Cooldown = component("Cooldown", { until: t.tick(), never: t.tick() });
  const { harness, visit } = await start({
    saves: { components: [Cooldown] },
    onJoin: (world) => world.spawn(Cooldown()),
  });
  await harness.tick(500);
  await visit("ada", (world, entity) => world.get(entity, Cooldown).until = world.tick + 100);
  const [left, never] = await visit("ada", (world, entity) => {
    const { until, never } = world.read(entity, Cooldown);
    return [until - world.tick, never];
  }, "cave.1");
  assert.ok(left >= 95 && left <= 100 && never === 0, `${left} ${never}`);
});

test("any plain data comes back from JSON as it was, in text that Postgres takes", async () => {
  const key = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.constantFrom("$number", "$bigint", "$packed", "__proto__", "\0"),
  );
  const settings = {
    key,
    withBigInt: true,
    withDate: true,
    withMap: true,
    withSet: true,
    withNullPrototype: true,
    stringUnit: "binary",
  };
  await fc.assert(
    fc.property(fc.oneof(fc.anything(settings), fc.uint8Array(), fc.constantFrom(-0, NaN, "a\0")), (value) => {
      const json = JSON.stringify(toJsonValue(value));
      assert.doesNotMatch(json, /(?<!\\)\\u(0000|d[89a-f])/);
      assert.ok(sameValue(fromJsonValue(JSON.parse(json)), value), json);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test("a record goes through migrate once, whether its user was away or playing at the release", async () => {
  const Wallet = component("Wallet", { cents: t.uint32(), lucky: t.bool({ default: true }) });
  const { harness, visit, store } = await start();
  await visit("away", (world, entity) => world.get(entity, Purse).gold = 1);
  const [playing, watching] = [await harness.join({ auth: "playing" }), await harness.join({ auth: "watching" })];
  watching.player.control(null);
  await harness.upgrade(shopServer({
    ...{ version: 1, saves: { store, components: [Wallet] }, onJoin: (world) => world.spawn(Wallet()) },
    migrate({ gameVersion, entities }) {
      for (const components of gameVersion === 0 ? entities.values() : []) {
        if (components.has("Purse")) components.set("Wallet", { cents: components.get("Purse").gold * 100 });
        components.delete("Purse");
      }
    },
  }));
  for (const { client } of [playing, watching]) await harness.until(client.close());
  const walletOf = (user) => visit(user, (world, entity) => world.read(entity, Wallet));
  for (const [user, cents] of Object.entries({ away: 100, playing: 10_000, watching: 10_000 })) {
    assert.deepEqual([user, await walletOf(user), await walletOf(user)], [
      user,
      ...Array(2).fill({ cents, lucky: true }),
    ]);
  }
});

test("a record that does not load is reported and kept, and keeps out only its own user", async () => {
  const sound = { format: 1, gameVersion: 1, tick: 0, grants: 0, components: { Purse: { gold: 1 } } };
  const rows = [
    ["{ not JSON", /JSON/],
    ["[]", /not one of Sightline's rows/],
    [{ ...sound, format: 2 }, /in format 2/],
    [{ ...sound, tick: "soon" }, /its tick is "soon"/],
    [{ ...sound, components: undefined }, /its components are undefined/],
    [{ ...sound, components: { Purse: 5 } }, /its Purse is 5/],
    [{ ...sound, components: { Purse: { gold: "lots" } } }, /Purse.gold/],
    [{ ...sound, components: { Purse: { gold: 1, gems: 2 } } }, /it has Purse.gems.*raise the server's version/],
    [{ ...sound, components: { Pet: {} } }, /it has Pet/],
    [{ ...sound, gameVersion: 0 }, /a mistake in migrate/],
  ];
  const migrate = () => assert.fail("a mistake in migrate");
  const fleet = await Fleet.start(game, shopServer({ version: 1, migrate }), 1, 1), { driver } = fleet.store;
  for (const [i, [data, cause]] of rows.entries()) {
    await putRow(driver, `u${i}`, data);
    const before = await driver.read([keyOf(game.name, "user", `u${i}`)]);
    await assert.rejects(fleet.join({ auth: `u${i}` }), { code: CloseCode.ServerError, message: /save does not load/ });
    await fleet.wait(2);
    assert.deepEqual(await driver.read([keyOf(game.name, "user", `u${i}`)]), before);
    const [{ user, err, message }] = fleet.log.lines.splice(0);
    assert.deepEqual([user, message], [`u${i}`, "a user's save does not load, and is kept as it is"]);
    assert.match(err.message, cause);
  }
  await fleet.join({ auth: "ada" });
  await putRow(driver, "u0", sound);
  await fleet.join({ auth: "u0" });
});

test("a later version's record waits for that version, or for a rollback from it", async () => {
  const fleet = await Fleet.start(game, shopServer(), 1, 1);
  await putRow(fleet.store.driver, "ada", {
    format: 1,
    gameVersion: 1,
    tick: 0,
    grants: 0,
    components: { Purse: { gold: 1 }, Pet: {} },
  });
  await assert.rejects(fleet.join({ auth: "ada" }), { code: CloseCode.Unavailable, message: /later version/ });
  await fleet.until(fleet.drain(fleet.sims[0]));
  await fleet.until(fleet.addSim(fleet.server, 1));
  const { client } = await fleet.join({ auth: "ada" });
  assert.deepEqual([goldOf(client.view, client.entity), fleet.log.lines.at(-1).dropped], [1, ["Pet"]]);
});

test("a replay has the records that came in, the grants, and the users who went back to the store's", async () => {
  const tax = system("tax", (world) => {
    for (const { entity } of world.resource(Players).values()) world.get(entity, Purse).gold++;
  });
  const store = memoryStore(),
    { harness, replays } = await startRecorded(shopServer({ saves: { store }, systems: [tax] }), {}, game);
  await putRow(store, "ada", { format: 1, gameVersion: 0, tick: 0, grants: 0, components: { Purse: { gold: 5000 } } });
  await harness.join({ auth: "ada" });
  await harness.until(harness.backend.grant("ada", "1", Coins, { gold: 1000 }));
  await harness.tick(10);
  await harness.join({ auth: "ada", world: "cave.1" });
  await harness.tick(5);
  await harness.join({ auth: "ada" });
  assert.ok(goldOf(harness.world(), harness.world().query(Purse).first()) > 6000);
  await putRow(store, "ada", { ...await rowOf(store, "ada"), components: { Purse: { gold: 1000 } } });
  await assert.rejects(harness.tick(20), /the store has other saves/);
  const { main } = await replays();
  assert.deepEqual(Array.from(main.query(Purse), (entity) => Math.floor(goldOf(main, entity) / 1000)), [1]);
});

test("a mistake in saves is named when the server is defined", async () => {
  const Pet = component("Pet", { friends: t.list(t.entity()) });
  const mistakes = [
    [{ store: undefined }, /needs a store of sightline\/stores/],
    [{ store: { read() {}, write() {} } }, /needs a store/],
    [{ components: Purse }, /must be a list of components/],
    [{ components: [Purse()] }, /Expected a component/],
    [{ components: [Pet] }, /Cannot save Pet: it refers to an entity/],
    [{ components: [Owner] }, /Cannot save Owner/],
    [{ components: [NetworkId] }, /Cannot save NetworkId/],
    [{ components: [component("Cache", {}, { shouldSerialize: false })] }, /shouldSerialize/],
    [{ components: [Purse, component("Purse")] }, /another component has that name/],
    [{ secondLogin: "kick" }, /"takeOver" or "refuse"/],
    [{ outageSeconds: 0 }, /from 15 to 3600/],
    [{ everySeconds: 1 }, /no option everySeconds/],
  ];
  for (const [saves, complaint] of mistakes) assert.throws(() => shopServer({ saves }), complaint);
  const harness = await startHarness(game, shopServer({ saves: null }));
  assert.throws(() => whenDurable(harness.world()), /This server has no saves/);
  assert.throws(() => harness.backend.loadSave("ada"), /This server has no saves/);
});

test("a harness has memory stand in for SQLite, through a crash, and touches no file", async () => {
  const harness = await startHarness(game, shopServer({ saves: { store: sqliteStore("/no/such/folder/saves.db") } }));
  const ada = await harness.join({ auth: "ada" });
  harness.world().get(ada.player.entity, Purse).gold = 7;
  await harness.tick(15);
  await harness.crash();
  assert.deepEqual((await harness.until(harness.backend.loadSave("ada"))).get(Purse), { gold: 7 });
});
