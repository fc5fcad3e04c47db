import assert from "node:assert/strict";
import { test } from "node:test";
import { CloseCode } from "sightline/client";
import { deleteWorld } from "sightline/server";
import { Fleet } from "../../support/fleet.ts";
import { chestOf, game, pay, purseOf, putRow, rowOf, shopServer, storedGold } from "../../support/shop.ts";

const HOME = "home.ada";

/** Ada is at home, where she has put 10 in the chest. */
async function start(options = {}) {
  const fleet = await Fleet.start(game, shopServer(options), 1, 1),
    ada = await fleet.join({ auth: "ada", world: HOME });
  const world = () => fleet.hostOf(HOME).world;
  const deposit = (gold) => pay(purseOf(world(), "ada"), chestOf(world()), gold);
  deposit(10);
  await fleet.wait(2);
  return {
    ...{ fleet, ada, world, deposit },
    held: () => [purseOf(world(), "ada").gold, chestOf(world()).gold],
    rowsOf: (kind) => [...fleet.store.driver.rows.keys().filter((key) => key.includes(`"${kind}","${HOME}`))],
    /** Kills every sim, and starts one on a Redis that is empty or has these records. */
    async restart(restores?, server?) {
      for (const process of [...fleet.sims]) process.kill();
      fleet.outage({ empties: true, restores })();
      await fleet.until(fleet.addSim(server));
      await fleet.wait(6);
    },
  };
}

test("a persistent world and its users outlive Redis together, whether that is emptied or goes back", async () => {
  const { fleet, deposit, held, restart, rowsOf } = await start(), old = structuredClone(fleet.hub.registry.records);
  for (const [restores, expected] of [[undefined, [70, 30]], [old, [50, 50]]]) {
    deposit(20);
    await fleet.wait(3);
    await restart(restores);
    assert.deepEqual(held(), expected);
  }
  await fleet.wait(120);
  assert.ok(rowsOf("checkpoint").length < 30);
  assert.deepEqual(fleet.log.lines, []);
});

test("Redis's checkpoint is used if it is the later, also while the store is away", async () => {
  const { fleet, deposit, held, restart } = await start(), end = fleet.store.outage();
  deposit(20);
  await fleet.wait(2);
  await restart(structuredClone(fleet.hub.registry.records));
  assert.deepEqual(held(), [70, 30]);
  end();
  await fleet.wait(2);
  await restart();
  assert.deepEqual(held(), [70, 30]);
});

test("one that was started from a stale Redis while the store was away goes back to the store's", async () => {
  const { fleet, deposit, held, restart } = await start(), old = structuredClone(fleet.hub.registry.records);
  deposit(20);
  await fleet.wait(2);
  const end = fleet.store.outage();
  await restart(old);
  deposit(1);
  end();
  await fleet.wait(6);
  assert.deepEqual(held(), [70, 30]);
  assert.match(fleet.log.lines.at(-1).message, /goes back to the store's checkpoint/);
});

test("if a user's change cannot be committed, the world goes back with it", async () => {
  const { fleet, deposit, held } = await start(), { driver } = fleet.store;
  await putRow(driver, "ada", await rowOf(driver, "ada"));
  deposit(20);
  await fleet.wait(8);
  assert.deepEqual([held(), await storedGold(driver, "ada")], [[90, 10], [90]]);
});

test("it goes back too if a user leaves, or its sim stops, before its next tick", async () => {
  const { fleet, deposit, held } = await start(),
    { driver } = fleet.store,
    [first] = fleet.sims,
    { roster } = fleet.hostOf(HOME);
  await fleet.until(fleet.addSim());
  await putRow(driver, "ada", await rowOf(driver, "ada"));
  deposit(20);
  const { read } = driver, stopped = Promise.withResolvers();
  driver.read = (keys) => {
    if (keys[0].id !== HOME) return read.call(driver, keys);
    driver.read = read;
    fleet.clock.after(3, () => {
      roster.leave(roster.ofUser("ada"), "goodbye", CloseCode.Goodbye, "");
      stopped.resolve(fleet.drain(first));
    });
    return driver.read(keys);
  };
  await fleet.until(stopped.promise);
  await fleet.wait(3);
  await fleet.join({ auth: "ada", world: HOME });
  assert.deepEqual(held(), [90, 10]);
});

test("one that the store cannot give is never started afresh", async () => {
  const { fleet, ada, held, restart, rowsOf } = await start({ version: 1 }), { rows } = fleet.store.driver;
  const visit = () => fleet.join({ world: HOME });
  await fleet.until(ada.client.close());
  await fleet.wait(4);
  const end = fleet.store.outage();
  await restart();
  await assert.rejects(visit(), { code: CloseCode.Unavailable, message: /in the store, which cannot be reached/ });
  end();
  await restart(undefined, shopServer());
  await assert.rejects(visit(), { code: CloseCode.ServerError, message: /a later version saved this world/ });
  const [key] = rowsOf("checkpoint"), part = rows.get(key);
  for (const damage of [() => rows.delete(key), () => rows.set(key, { ...part, bytes: part.bytes.slice(0, 50) })]) {
    damage();
    await restart();
    await assert.rejects(visit(), { code: CloseCode.ServerError, message: /checkpoint.* does not load/ });
  }
  rows.set(key, part);
  await restart();
  await fleet.join({ auth: "ada", world: HOME });
  assert.deepEqual(held(), [90, 10]);
});

test("a deleted world is gone from the store, and a stale Redis does not bring it back", async () => {
  const { fleet, world, held, restart, rowsOf } = await start(), old = structuredClone(fleet.hub.registry.records);
  deleteWorld(world());
  await fleet.wait(4);
  assert.deepEqual(rowsOf("checkpoint"), []);
  await restart(old);
  await fleet.join({ auth: "ada", world: HOME });
  assert.deepEqual(held(), [90, 0]);
});

test("a world that was in Redis before the game had saves goes into the store", async () => {
  const { fleet, held, restart } = await start({ saves: null }), withSaves = shopServer({ version: 1 });
  await fleet.until(fleet.addSim(withSaves));
  await fleet.until(fleet.drain(fleet.sims[0]));
  await fleet.wait(4);
  await restart(undefined, withSaves);
  assert.deepEqual(held(), [90, 10]);
});

test("a game may leave its worlds to Redis alone", async () => {
  const { rowsOf } = await start({ saves: { keepsWorlds: false } });
  assert.deepEqual(rowsOf("checkpoint"), []);
});

test("its epochs go on rising where the registry's time starts again", async () => {
  const { fleet } = await start();
  const next = new Fleet(game, fleet.server);
  next.store.driver.rows = fleet.store.driver.rows;
  await next.until(next.addSim());
  await next.addGateway();
  const key = [...next.store.driver.rows.keys()].find((key) => key.includes(`"world","${HOME}"`)),
    row = next.store.driver.rows.get(key);
  next.store.driver.rows.set(key, { ...row, data: JSON.stringify({ ...JSON.parse(row.data), epoch: 1e6 }) });
  await next.join({ world: HOME });
  assert.ok(next.hostOf(HOME).epoch > 1e6);
});

test("a user whose last world is past its kind's limit can log in elsewhere", async () => {
  const { fleet, ada, restart } = await start({ worlds: { main: {}, "home.*": { persistent: true, maxWorlds: 1 } } });
  for (const process of [fleet.sims[0], fleet.gateways[0]]) process.kill();
  await fleet.until(ada.client.close());
  await restart();
  await fleet.addGateway();
  await fleet.join({ auth: "bo", world: "home.bo" });
  await fleet.join({ auth: "ada" });
  assert.equal(purseOf(fleet.hostOf().world, "ada").gold, 90);
});
