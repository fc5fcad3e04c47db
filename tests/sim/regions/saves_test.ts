import assert from "node:assert/strict";
import { test } from "node:test";
import { Transform } from "sightline";
import { Fleet } from "../../support/fleet.ts";
import { REGIONS } from "../../support/plains.ts";
import { Coins, game, playerOf, Purse, purseOf, shopServer, storedGold } from "../../support/shop.ts";
import { at } from "../../support/small_game.ts";

const NAMES = ["main", "main.1-0", "main.0-1", "main.1-1"];

async function start(main = {}) {
  const server = shopServer({
    ...{ worlds: { main: { regions: REGIONS, ...main } }, viewRadius: 24, saves: { components: [Purse, Transform] } },
    onJoin: (world) => world.spawn(Purse({ gold: 100 }), at(50, 50)),
  });
  const fleet = await Fleet.start(game, server, 4, 1);
  await fleet.wait(15);
  const homesOf = (user: string) => NAMES.filter((name) => playerOf(fleet.hostOf(name).world, user));
  const worldOf = (user: string) => fleet.hostOf(homesOf(user)[0]).world;
  const go = async (user: string, x: number, z: number) => {
    worldOf(user).add(playerOf(worldOf(user), user)!.entity!, at(x, z));
    await fleet.wait(1);
  };
  return { fleet, homesOf, worldOf, go, purse: (user: string) => purseOf(worldOf(user), user) };
}

test("a user's record follows it across borders, takes grants there, and brings it back to where it was", async () => {
  const { fleet, homesOf, go, purse } = await start(), { client, news } = await fleet.join({ auth: "ada" });
  for (const [x, z] of [[150, 50], [150, 150], [50, 150]]) {
    purse("ada").gold++;
    await go("ada", x, z);
    await fleet.until(fleet.sims[0].sim.backend.grant("ada", `${x} ${z}`, Coins, { gold: 10 }));
    await fleet.wait(0.5);
  }
  assert.deepEqual([homesOf("ada"), purse("ada").gold, news], [["main.0-1"], 133, []]);
  await fleet.until(client.close());
  await fleet.wait(3);
  assert.deepEqual(await storedGold(fleet.store.driver, "ada"), [133]);
  await fleet.join({ auth: "ada" });
  await fleet.wait(1);
  assert.deepEqual([homesOf("ada"), purse("ada").gold], [["main.0-1"], 133]);
});

test("a trade is not half undone when the region that one of its users has just left dies", async () => {
  const { fleet, homesOf, worldOf, purse } = await start();
  for (const auth of ["ada", "bo"]) await fleet.join({ auth });
  await fleet.wait(2);
  const first = worldOf("ada");
  [purse("ada").gold, purse("bo").gold] = [130, 70];
  first.add(playerOf(first, "ada")!.entity!, at(150, 50));
  await fleet.waitFor(() => homesOf("ada")[0] === "main.1-0");
  fleet.holdersOf("main")[0].kill();
  await fleet.wait(8);
  assert.deepEqual([homesOf("ada"), purse("ada").gold, purse("bo").gold], [["main.1-0"], 130, 70]);
  assert.deepEqual(await storedGold(fleet.store.driver, "ada", "bo"), [130, 70]);
});

test("a persistent world's regions come back from the store, when every sim and all of Redis is lost", async () => {
  const { fleet, go, purse } = await start({ persistent: true });
  await fleet.join({ auth: "ada" });
  await go("ada", 150, 150);
  purse("ada").gold = 7;
  fleet.hostOf("main.1-0").world.spawn(Purse({ gold: 55 }), at(150, 50));
  await fleet.wait(3);
  for (const sim of [...fleet.sims]) sim.kill();
  fleet.flush();
  await fleet.until(fleet.addSim());
  await fleet.wait(15);
  await fleet.join({ auth: "ada" });
  await fleet.wait(1);
  const gold = NAMES.map((name) => fleet.hostOf(name).world)
    .map((world) => Array.from(world.query(Purse), (entity) => world.get(entity, Purse).gold));
  assert.deepEqual(gold, [[], [55], [], [7]]);
});
