import assert from "node:assert/strict";
import { test } from "node:test";
import { resource } from "sightline";
import { CloseCode } from "sightline/client";
import { moveTogether, whenDurable } from "sightline/server";
import { delay } from "../../../shared/clock.ts";
import { Fleet } from "../../support/fleet.ts";
import {
  Buy,
  chestOf,
  game,
  pay,
  playerOf,
  purseOf,
  putRow,
  rowOf,
  shopServer,
  storedGold,
} from "../../support/shop.ts";

const never = () => new Promise(() => {});

/** Ada and Bo are in `main`, and saved. */
async function start(options = {}, sims = 2) {
  const fleet = await Fleet.start(game, shopServer(options), sims, 1);
  const [ada, bo] = [await fleet.join({ auth: "ada" }), await fleet.join({ auth: "bo" })];
  await fleet.wait(2);
  const purse = (user, world = "main") => purseOf(fleet.hostOf(world).world, user);
  return {
    ...{ fleet, ada, bo, purse, holder: fleet.holdersOf("main")[0] },
    trade: (gold = 30) => pay(purse("ada"), purse("bo"), gold),
    held: () => [purse("ada").gold, purse("bo").gold],
    stored: () => storedGold(fleet.store.driver, "ada", "bo"),
    logged: () => [...new Set(fleet.log.lines.splice(0).map(({ message }) => message))],
  };
}

test("the store is never ahead of the checkpoint, so a crash just after a trade undoes both sides", async () => {
  const { fleet, holder, trade, held, stored, logged } = await start();
  holder.registry.save = never;
  trade();
  await fleet.wait(5);
  assert.deepEqual(await stored(), [100, 100]);
  holder.kill();
  await fleet.wait(6);
  assert.deepEqual([held(), await stored(), logged()], [[100, 100], [100, 100], []]);
});

for (
  const [fate, delays] of Object.entries({
    "is lost": [Infinity, 2],
    "is made unheard": [2, Infinity],
    "comes after the takeover": [4000, 2],
  })
) {
  test(`a trade is kept whole, and nobody is disturbed, if a sim dies and its last commit ${fate}`, async () => {
    const { fleet, holder, ada, trade, held, stored, logged } = await start();
    let isSent = false;
    fleet.store.delayMs = (way, process) => process === holder ? (isSent = true, delays[Number(way === "back")]) : 2;
    trade();
    whenDurable(fleet.hostOf().world);
    await fleet.waitFor(() => isSent);
    await fleet.wait(0.01);
    holder.kill();
    await fleet.wait(8);
    trade(5);
    await fleet.wait(2);
    assert.deepEqual([held(), await stored(), ada.client.stats.rejoins, logged()], [[65, 135], [65, 135], 0, []]);
  });
}

test("a sim that is cut off and replaced does not take its successor's commits for a fault", async () => {
  const fleet = await Fleet.start(game, shopServer(), 2, 1), [holder] = fleet.holdersOf("main");
  // From its claim of her record on, so that it has made no commit.
  fleet.store.onWrite = () => fleet.store.fails = (way, process) => way === "there" && process === holder;
  await fleet.join({ auth: "ada" });
  fleet.store.onWrite = () => {};
  await fleet.wait(1.5);
  holder.cutOff();
  await fleet.wait(6);
  fleet.store.fails = () => false;
  await fleet.wait(3);
  assert.deepEqual(fleet.log.lines.map(({ message }) => message), [
    "the store is away: logins are refused, and saves wait",
  ]);
});

test("a world that ends while Redis is away keeps its row, since its checkpoint is still there", async () => {
  const { fleet, holder, logged } = await start({}, 1), { client } = await fleet.join({ auth: "cy", world: "cave.1" });
  const { release } = holder.registry;
  await fleet.wait(2);
  holder.registry.release = () => Promise.reject(new Error("Redis is away"));
  await fleet.until(client.close());
  await fleet.wait(6);
  holder.registry.release = release;
  await fleet.join({ auth: "cy", world: "cave.1" });
  await fleet.wait(2);
  assert.deepEqual(logged(), []);
});

test("a user who left just before a crash, and went elsewhere, does not cost the others their changes", async () => {
  const { fleet, holder, ada, bo, purse, trade, stored, logged } = await start();
  fleet.store.onWrite = () => holder.kill();
  trade();
  await fleet.until(ada.client.close());
  await fleet.waitFor(() => holder.state === "dead");
  fleet.store.onWrite = () => {};
  await putRow(fleet.store.driver, "ada", { ...await rowOf(fleet.store.driver, "ada"), world: "cave.9" });
  await fleet.wait(6);
  assert.deepEqual([purse("bo").gold, await stored(), bo.client.stats.rejoins, logged()], [130, [70, 130], 0, []]);
});

for (const how of ["empty", "stale"]) {
  test(`if Redis comes back ${how} and the sim is dead, the store's records win`, async () => {
    const { fleet, holder, ada, purse, trade, held, stored } = await start();
    // The old checkpoint has a change of its own that was not yet committed.
    trade(10);
    const end = fleet.store.outage();
    await fleet.wait(1.5);
    const restores = structuredClone(fleet.hub.registry.records);
    end();
    await fleet.wait(2);
    trade(20);
    await fleet.wait(2);
    holder.kill();
    fleet.outage(how === "empty" ? { empties: true } : { restores })();
    await fleet.wait(10);
    assert.deepEqual([held(), await stored(), ada.client.status], [[70, 130], [70, 130], "connected"]);
    pay(purse("bo"), purse("ada"), 1);
    await fleet.wait(2);
    assert.deepEqual(await stored(), [71, 129]);
  });
}

test("a world that the store is ahead of starts afresh, so what was picked up is not on the ground again", async () => {
  for (const isBeforeFirstCommit of [false, true]) {
    const fleet = await Fleet.start(game, shopServer(), 1, 1), chest = () => chestOf(fleet.hostOf().world);
    chest().gold = 30;
    if (!isBeforeFirstCommit) await fleet.join({ auth: "ada" });
    await fleet.wait(2);
    const restores = structuredClone(fleet.hub.registry.records), bo = await fleet.join({ auth: "bo" });
    pay(chest(), purseOf(fleet.hostOf().world, "bo"), 30);
    await fleet.wait(2);
    fleet.sims[0].kill();
    fleet.outage({ restores })();
    await fleet.until(fleet.addSim());
    await fleet.wait(8);
    assert.deepEqual([chest().gold, purseOf(fleet.hostOf().world, "bo").gold, bo.client.status], [0, 130, "connected"]);
  }
});

test("a new world is not disturbed by the row of an earlier one of its name", async () => {
  const { fleet, holder } = await start({}, 1);
  holder.kill();
  fleet.flush();
  await fleet.until(fleet.addSim());
  chestOf(fleet.hostOf().world).gold = 5;
  await fleet.wait(8);
  assert.deepEqual([chestOf(fleet.hostOf().world).gold, fleet.log.lines], [5, []]);
});

test("if one side of a trade has been written by someone else, neither side is committed", async () => {
  const left = [], onLeave = (world, { entity }) => left.push(world.read(entity, game.components[0]).gold);
  const { fleet, ada, trade, held, stored, logged } = await start({ onLeave }), cy = await fleet.join({ auth: "cy" });
  await fleet.wait(2);
  await putRow(fleet.store.driver, "ada", {
    ...await rowOf(fleet.store.driver, "ada"),
    components: { Purse: { gold: 0 } },
  });
  trade();
  await assert.rejects(fleet.until(whenDurable(fleet.hostOf().world)), /changes were undone/);
  await fleet.wait(4);
  assert.deepEqual([held(), await stored(), left], [[0, 100], [0, 100], [0, 0]]);
  assert.deepEqual([ada.news.at(-1), cy.news], ["rejoined", []]);
  assert.deepEqual(logged(), ["the store has other saves of some users, who go back to those"]);
});

test("a second login takes the player from another world, with the latest record", async () => {
  const { fleet, ada, purse, trade, stored, logged } = await start();
  trade();
  await fleet.join({ auth: "ada", world: "cave.1" });
  assert.deepEqual([purse("ada", "cave.1").gold, playerOf(fleet.hostOf().world, "ada"), await stored()], [
    70,
    undefined,
    [70, 130],
  ]);
  assert.deepEqual([(await fleet.until(ada.client.closed)).code, logged()], [CloseCode.Replaced, []]);
});

test("a login waits for the user's last world, whose sim has died with a change that the store lacks", async () => {
  const { fleet, holder, purse, trade } = await start();
  fleet.store.delayMs = (_, process) => process === holder ? Infinity : 2;
  trade();
  await fleet.wait(1.5);
  holder.kill();
  await fleet.join({ auth: "ada", world: "cave.1" });
  assert.equal(purse("ada", "cave.1").gold, 70);
});

test("many logins of one user at once leave one player, and disturb nobody else", async () => {
  const { fleet, bo, trade, stored, logged } = await start();
  trade();
  const worlds = ["main", "cave.1", "cave.2", "main", "cave.1", "cave.3"];
  const clients = await fleet.until(
    Promise.allSettled(worlds.map((world, i) => fleet.dial({ auth: "ada", world, delayMs: 5 + i }).connecting)),
  );
  await fleet.wait(3);
  assert.equal(clients.filter(({ value }) => value?.status === "connected").length, 1);
  assert.deepEqual([await stored(), bo.news, logged()], [[70, 130], [], []]);
});

test("a login that waited for the store claims nothing once its world has gone to another sim", async () => {
  // It keeps the first sim's store open.
  const { fleet, holder, purse, logged } = await start({ onShutdown: () => delay(fleet.clock, 2900) });
  fleet.store.delayMs = (way, process) => process === holder && way === "there" ? 2500 : 2;
  const { connecting } = fleet.dial({ auth: "cy" });
  await fleet.wait(0.2);
  fleet.store.delayMs = () => 2;
  void holder.sim.stop();
  await fleet.until(connecting);
  await fleet.wait(4);
  purse("cy").gold = 7;
  await fleet.wait(2);
  assert.deepEqual([await storedGold(fleet.store.driver, "cy"), logged()], [[7], []]);
});

test("a game may refuse a second login instead, unless the first has lost its connection", async () => {
  const { fleet, ada, purse, trade } = await start({ saves: { secondLogin: "refuse" } });
  for (const world of ["main", "cave.1"]) {
    await assert.rejects(fleet.join({ auth: "ada", world }), { code: CloseCode.Refused, message: /playing already/ });
  }
  assert.deepEqual(ada.news, []);
  trade();
  const { roster } = fleet.hostOf();
  ada.client.onDrop(() => void ada.client.close());
  roster.drop(roster.ofUser("ada"), CloseCode.Lost, "");
  await fleet.join({ auth: "ada", world: "cave.1" });
  assert.equal(purse("ada", "cave.1").gold, 70);
});

test("a move waits until the world that it leaves is in the store, and a login overtakes one that is stuck", async () => {
  const { fleet, ada, purse, trade, stored } = await start({}, 1), cave = "cave.1";
  await fleet.join({ auth: "cy", world: cave });
  fleet.store.delayMs = () => 300;
  trade();
  playerOf(fleet.hostOf().world, "ada").moveTo(cave);
  await fleet.waitFor(() => playerOf(fleet.hostOf(cave).world, "ada"));
  assert.deepEqual([purse("ada", cave).gold, await stored()], [70, [70, 130]]);

  await fleet.waitFor(() => ada.client.world === cave);
  playerOf(fleet.hostOf(cave).world, "ada").moveTo("main");
  await fleet.waitFor(() => !playerOf(fleet.hostOf(cave).world, "ada"));
  const { arrive } = fleet.hostOf().roster;
  fleet.hostOf().roster.arrive = () => assert.fail("not now");
  fleet.store.delayMs = () => 2;
  await fleet.wait(2);
  const second = await fleet.join({ auth: "ada", world: "cave.2" });
  fleet.hostOf().roster.arrive = arrive;
  await fleet.wait(3);
  assert.deepEqual([purse("ada", "cave.2").gold, playerOf(fleet.hostOf().world, "ada")], [70, undefined]);
  assert.deepEqual([ada.client.status, second.client.status], ["closed", "connected"]);
});

test("a traveller brings nothing that the store's record lacks", async () => {
  for (const [record, gold] of [[{}, 100], [{ gameVersion: 0, tick: 0, grants: 0, components: {} }, undefined]]) {
    const { fleet, ada, purse } = await start({}, 1);
    purse("ada").gold = 7;
    fleet.store.onWrite = (changes) => {
      const { world, move } = JSON.parse(changes.at(-1).row.data);
      if (move === undefined) return;
      fleet.store.onWrite = () => {};
      void putRow(fleet.store.driver, "ada", { format: 1, world, move, ...record });
    };
    playerOf(fleet.hostOf().world, "ada").moveTo("cave.1");
    await fleet.waitFor(() => ada.client.world === "cave.1");
    const { world } = fleet.hostOf("cave.1");
    assert.equal(world.tryGet(playerOf(world, "ada").entity, game.components[0])?.gold, gold);
  }
});

test("a group that is refused comes back with its records", async () => {
  const { fleet, trade, held, stored } = await start({ onMoveRefused() {} }, 1), { world } = fleet.hostOf();
  await fleet.join({ auth: "cy", world: "cave.1" });
  trade();
  moveTogether(world, ["ada", "bo"].map((user) => playerOf(world, user)), "cave.1");
  await fleet.waitFor(() => !playerOf(world, "ada"));
  Object.defineProperty(fleet.hostOf("cave.1").vacancies, "freeCount", { value: 0 });
  await fleet.waitFor(() => playerOf(world, "ada"));
  trade(5);
  await fleet.wait(2);
  assert.deepEqual([held(), await stored(), fleet.log.lines], [[65, 135], [65, 135], []]);
});

test("while the store is away play goes on, logins are refused, moves are called off, and the sim says so", async () => {
  const { fleet, holder, ada, trade, held, stored, logged } = await start({}, 1), end = fleet.store.outage();
  trade();
  const buying = ada.client.request(Buy, {}, { timeoutMs: 60_000 }).then(() => stored());
  await fleet.wait(2);
  await assert.rejects(fleet.join({ auth: "cy" }), { code: CloseCode.Unavailable, message: /cannot be saved now/ });
  assert.equal(holder.sim.unreadyBecause, "the sim cannot reach its store");
  playerOf(fleet.hostOf().world, "bo").moveTo("cave.1");
  await fleet.wait(12);
  assert.deepEqual([held(), await stored(), ada.news], [[60, 130], [100, 100], []]);
  assert.deepEqual(logged(), ["the store is away: logins are refused, and saves wait", "a move was called off"]);
  end();
  assert.deepEqual(await fleet.until(buying), [60, 130]);
  await fleet.join({ auth: "cy" });
  assert.equal(holder.sim.unreadyBecause, undefined);
});

test("an outage that outlasts its bound sends users away, and still loses nothing, even through a crash", async () => {
  const { fleet, holder, ada, trade, stored, logged } = await start({ saves: { outageSeconds: 20 } });
  const guest = await fleet.join(), end = fleet.store.outage();
  trade();
  await fleet.wait(10);
  holder.kill();
  await fleet.wait(9);
  assert.equal(ada.client.status, "connected");
  await fleet.wait(7);
  assert.deepEqual([...fleet.hostOf().roster.sessions.values()].map(({ user }) => user), [undefined]);
  assert.ok(logged().includes("users are sent away, since they cannot be saved"));
  end();
  await fleet.wait(2);
  assert.deepEqual([await stored(), guest.client.status], [[70, 130], "connected"]);
});

test("what was played during an outage is kept, though the sim dies and nobody asks for the world for long", async () => {
  const { fleet, holder, purse } = await start({}, 1), { client } = await fleet.join({ auth: "cy", world: "cave.1" });
  const end = fleet.store.outage();
  purse("cy", "cave.1").gold = 7000;
  await fleet.until(client.close());
  await fleet.wait(3);
  holder.kill();
  end();
  await fleet.wait(400);
  await fleet.until(fleet.addSim());
  await fleet.join({ auth: "cy" });
  assert.equal(purse("cy").gold, 7000);
});

test("a world that does not load keeps out only the users who have changes in it", async () => {
  const { fleet, holder, ada, bo, purse } = await start({}, 1), end = fleet.store.outage();
  purse("ada").gold = 7000;
  await fleet.wait(3);
  holder.kill();
  end();
  const migrate = ({ resources }) => assert.equal(resources.size, 0, "a mistake in migrate");
  await fleet.until(fleet.addSim(shopServer({ version: 1, migrate })));
  await fleet.until(Promise.all([ada.client.closed, bo.client.closed]));
  await assert.rejects(fleet.join({ auth: "ada", world: "cave.1" }), {
    code: CloseCode.ServerError,
    message: /last world does not load/,
  });
  await fleet.join({ auth: "bo", world: "cave.1" });
  await fleet.until(fleet.drain(fleet.sims[0]));
  await fleet.until(fleet.addSim(shopServer({ version: 2 })));
  await fleet.join({ auth: "ada", world: "cave.1" });
  assert.equal(purse("ada", "cave.1").gold, 7000);
});

test("a world whose checkpoints fail lets its users go at the bound, with all that they had", async () => {
  const { fleet, ada, purse, trade, stored } = await start({ saves: { outageSeconds: 15 } }, 1);
  fleet.hostOf().world.resource(resource("Callback", () => ({ run() {} })));
  trade();
  await fleet.waitFor(() => ada.client.status !== "connected");
  await fleet.until(ada.client.close());
  await fleet.join({ auth: "ada", world: "cave.1" });
  assert.deepEqual([purse("ada", "cave.1").gold, await stored()], [70, [70, 130]]);
});

test("one world whose writes fail is reported, and the others go on saving", async () => {
  const { fleet, holder, purse, trade, logged } = await start({}, 1),
    { driver } = fleet.store,
    write = driver.write.bind(driver);
  driver.write = (changes) =>
    changes.some(({ key }) => key.id === "main") ? Promise.reject(new Error("too large")) : write(changes);
  trade();
  await fleet.wait(13);
  await fleet.join({ auth: "cy", world: "cave.1" });
  purse("cy", "cave.1").gold = 1;
  await fleet.wait(2);
  assert.deepEqual([await storedGold(driver, "cy"), logged()], [[1], ["the world's saves are not reaching the store"]]);
  assert.match(holder.sim.unreadyBecause, /saves of world main/);
});

for (const how of ["handOver", "close"]) {
  test(`a sim that stops, to ${how}, saves to the last tick`, async () => {
    const { fleet, holder, trade, stored } = await start({}, 1);
    trade();
    assert.deepEqual([await fleet.until(holder.sim.stop(how)), await stored()], [true, [70, 130]]);
  });

  test(`one that stops, to ${how}, while the store is away says that it failed, and Redis keeps the saves for as long as need be`, async () => {
    const { fleet, holder, ada, bo, purse } = await start({}, 1);
    for (const { client } of [ada, bo]) await fleet.until(client.close());
    await fleet.wait(2);
    const { client } = await fleet.join({ auth: "ada", world: "cave.1", reconnectSeconds: 0 });
    const end = fleet.store.outage();
    purse("ada", "cave.1").gold = 7;
    assert.equal(await fleet.until(holder.sim.stop(how)), false);
    holder.kill();
    await fleet.until(client.close());
    await fleet.wait(1000);
    end();
    await fleet.until(fleet.addSim());
    await fleet.join({ auth: "ada" });
    assert.equal(purse("ada").gold, 7);
  });
}

test("a world that ends leaves no row of its own", async () => {
  const { fleet } = await start({}, 1), { client } = await fleet.join({ auth: "cy", world: "cave.1" });
  const hasRow = () => fleet.store.driver.rows.keys().some((key) => key.includes("cave.1"));
  await fleet.waitFor(hasRow);
  await fleet.until(client.close());
  await fleet.wait(4);
  assert.deepEqual([hasRow(), await storedGold(fleet.store.driver, "cy")], [false, [100]]);
});

test("a release may bring saves to a game whose players are in it", async () => {
  const fleet = await Fleet.start(game, shopServer({ saves: null }), 1, 1), { driver } = fleet.store;
  const [ada] = [await fleet.join({ auth: "ada" }), await fleet.join({ auth: "bo" })];
  for (const user of ["ada", "bo"]) purseOf(fleet.hostOf().world, user).gold = 7;
  await putRow(driver, "bo", { format: 1, gameVersion: 0, tick: 0, grants: 0, components: { Purse: { gold: 1 } } });
  await fleet.until(fleet.addSim(shopServer({ version: 1 })));
  await fleet.until(fleet.drain(fleet.sims[0]));
  await fleet.wait(4);
  assert.deepEqual([await storedGold(driver, "ada", "bo"), ada.client.stats.rejoins], [[7, 1], 0]);
});

test("a store that reads but cannot write counts as away, though nobody is playing", async () => {
  const fleet = await Fleet.start(game, shopServer(), 1, 1), { driver } = fleet.store;
  driver.write = async (changes) => {
    const rows = await driver.read(changes.map(({ key }) => key));
    // As SQLite does on a full disk.
    assert.deepEqual(rows, changes.map(({ row }) => row), "the disk is full");
    return true;
  };
  await fleet.wait(6);
  assert.equal(fleet.sims[0].sim.unreadyBecause, "the sim cannot reach its store");
});

test("a sim whose store is not the others' does not start", async () => {
  const { fleet } = await start({}, 1);
  fleet.store.driverFor = () => shopServer().saves.store;
  await assert.rejects(fleet.until(fleet.addSim()), { name: "SetupError", message: /saves to another store/ });
});
