import assert from "node:assert/strict";
import { test } from "node:test";
import { message } from "sightline";
import { CloseCode } from "sightline/client";
import { defineWorld, onGrant } from "sightline/server";
import { Fleet } from "../../support/fleet.ts";
import {
  Chest,
  Coins,
  game,
  grantCoins,
  playerOf,
  Purse,
  purseOf,
  putRow,
  shopServer,
  storedGold,
} from "../../support/shop.ts";

async function start(options = {}, sims = 1) {
  const fleet = await Fleet.start(game, shopServer(options), sims, 1);
  const call = (method, ...args) => fleet.until(fleet.sims.at(-1).sim.backend[method](...args));
  return { fleet, call, gold: (user, world = "main") => purseOf(fleet.hostOf(world).world, user).gold };
}

test("a grant counts once, however often it is repeated, and whether its user is playing, away or new", async () => {
  const { fleet, call, gold } = await start({}, 2);
  await fleet.join({ auth: "playing" });
  await fleet.until((await fleet.join({ auth: "away" })).client.close());
  const users = ["playing", "away", "new"];
  for (const user of users) {
    const atOnce = fleet.sims.flatMap(({ sim }) =>
      ["a", "a", "b"].map((id) => sim.backend.grant(user, id, Coins, { gold: 5 }))
    );
    assert.equal((await fleet.until(Promise.all(atOnce))).filter(Boolean).length, 2);
  }
  await fleet.wait(0.5);
  assert.equal(gold("playing"), 110);
  for (const world of ["main", "cave.1"]) {
    for (const auth of users) await fleet.join({ auth, world });
    for (const user of users) assert.equal(await call("grant", user, "a", Coins, { gold: 5 }), false);
    await fleet.wait(31);
    assert.deepEqual(users.map((user) => gold(user, world)), [110, 110, 110]);
  }
});

test("a grant that a crash undoes is given again, and one that it does not undo is not", async () => {
  const { fleet, call, gold } = await start({}, 2);
  await fleet.join({ auth: "ada" });
  for (const [id, waitSeconds] of [["undone", 0], ["kept", 2]]) {
    await fleet.wait(2);
    const before = gold("ada"), [holder] = fleet.holdersOf("main"), { save } = holder.registry;
    if (id === "undone") holder.registry.save = () => new Promise(() => {});
    await call("grant", "ada", id, Coins, { gold: 5 });
    await fleet.waitFor(() => gold("ada") > before);
    await fleet.wait(waitSeconds);
    Object.assign(holder.registry, { save });
    holder.kill();
    await fleet.until(fleet.addSim());
    await fleet.wait(6);
    assert.deepEqual([id, gold("ada"), await storedGold(fleet.store.driver, "ada")], [id, before + 5, [before + 5]]);
  }
});

test("a grant that the store has lost is not kept by its user, so it can be made again", async () => {
  const { fleet, call, gold } = await start(), { driver } = fleet.store;
  await fleet.join({ auth: "ada" });
  await fleet.wait(2);
  const backup = new Map(driver.rows);
  const read = driver.read.bind(driver);
  driver.read = (keys) =>
    read(keys).finally(() => keys[0].kind === "inbox" && (driver.rows = backup, driver.read = read));
  await call("grant", "ada", "1", Coins, { gold: 5 });
  await fleet.wait(3);
  assert.deepEqual([gold("ada"), await call("grant", "ada", "1", Coins, { gold: 5 })], [100, true]);
  await fleet.wait(2);
  assert.equal(gold("ada"), 105);
});

test("a grant waits for an entity, for a world that handles it, and for a handler that works", async () => {
  let isBroken = true;
  const flaky = onGrant(Coins, (world, player, values) => {
    grantCoins.handle(world, values, player);
    if (isBroken) throw new Error("half done");
  });
  const { fleet, call, gold } = await start({
    handlers: [],
    worlds: ["main", defineWorld("cave.*", { handlers: [flaky] })],
  });
  await fleet.join({ auth: "ada" });
  await call("grant", "ada", "1", Coins, { gold: 5 });
  await fleet.wait(2);
  await fleet.join({ auth: "ada", world: "cave.1" });
  await fleet.wait(2);
  assert.deepEqual([gold("ada", "cave.1"), fleet.log.lines.map(({ message }) => message)], [100, [
    "the grant of Coins failed",
  ]]);
  isBroken = false;
  const { world } = fleet.hostOf("cave.1"), ada = playerOf(world, "ada");
  ada.control(null);
  await fleet.wait(31);
  ada.control(world.spawn());
  await fleet.wait(0.2);
  assert.equal(gold("ada", "cave.1"), 105);
});

test("a grant that a release no longer handles is reported and kept, and holds up no other", async () => {
  const Pumpkin = message("Pumpkin", {}),
    pumpkins = onGrant(Pumpkin, (world, { entity }) => void world.get(entity, Purse).gold++);
  const { fleet, call, gold } = await start({ handlers: [grantCoins, pumpkins] });
  const release = async (server) => {
    await fleet.until(fleet.addSim(server));
    await fleet.until(fleet.drain(fleet.sims[0]));
    await fleet.wait(3);
  };
  await call("grant", "ada", "autumn", Pumpkin);
  await release(shopServer({ version: 1 }));
  await fleet.join({ auth: "ada" });
  for (const id of "ab") await call("grant", "ada", id, Coins, { gold: 5 }).then(() => fleet.wait(2));
  assert.deepEqual([gold("ada"), fleet.log.lines.map(({ type }) => type)], [110, ["Pumpkin"]]);
  await release(shopServer({ version: 2, handlers: [grantCoins, pumpkins] }));
  await fleet.wait(31);
  assert.equal(gold("ada"), 111);
});

test("a grant that cannot be right, or cannot be stored, says why", async () => {
  const { fleet, call } = await start(), { backend } = fleet.sims[0].sim;
  assert.throws(() => backend.grant("ada", "", Coins), /A grant's id must be text of 1 to 200/);
  assert.throws(() => backend.grant("ada", "1", message("Gems", {})), /list an onGrant for it/);
  assert.throws(() => backend.grant("ada", "1", Coins, { gold: -1 }), /Coins.gold/);
  assert.throws(() => onGrant(Coins, async () => {}), /cannot be async/);
  for (let i = 0; i < 256; i++) await call("grant", "ada", `${i}`, Coins, { gold: 1 });
  await assert.rejects(call("grant", "ada", "one more", Coins), { name: "RequestError", message: /256 are waiting/ });
  await fleet.join({ auth: "ada" });
  await fleet.wait(2);
  assert.equal(await call("grant", "ada", "one more", Coins), true);
  fleet.store.outage();
  await assert.rejects(call("grant", "bo", "1", Coins), { name: "RequestError", message: /store cannot be reached/ });
});

test("a save can be read, exported and erased, and a user who is playing is kicked first", async () => {
  const { fleet, call, gold } = await start({}, 2), { client } = await fleet.join({ auth: "ada lovelace" });
  await call("grant", "ada lovelace", "1", Coins, { gold: 5 });
  await fleet.wait(2);
  const save = await call("loadSave", "ada lovelace");
  assert.deepEqual(save.get(Purse), { gold: 105 });
  assert.throws(() => save.get(Chest), /Chest is not among the server's saves.components/);
  assert.deepEqual(JSON.parse(await call("exportSave", "ada lovelace")).save.components, { Purse: { gold: 105 } });

  assert.equal(await call("eraseSave", "ada lovelace"), true);
  assert.equal((await fleet.until(client.closed)).code, CloseCode.Kicked);
  await fleet.wait(3);
  assert.doesNotMatch(JSON.stringify([...fleet.store.driver.rows]), /lovelace/);
  const after = ["loadSave", "exportSave", "eraseSave"].map((method) => call(method, "ada lovelace"));
  assert.deepEqual(await Promise.all(after), [undefined, undefined, false]);
  assert.equal(await call("grant", "ada lovelace", "1", Coins, { gold: 5 }), false);
  await fleet.join({ auth: "ada lovelace" });
  await call("grant", "ada lovelace", "2", Coins, { gold: 1 });
  await fleet.wait(1);
  assert.deepEqual([gold("ada lovelace"), fleet.log.lines], [101, []]);
});

test("a save that does not load can still be exported and erased", async () => {
  const { fleet, call } = await start();
  await putRow(fleet.store.driver, "ada", "{ not JSON");
  await assert.rejects(call("loadSave", "ada"), /Cannot load the save: .*JSON/);
  assert.equal(JSON.parse(await call("exportSave", "ada")).save, "{ not JSON");
  assert.equal(await call("eraseSave", "ada"), true);
});
