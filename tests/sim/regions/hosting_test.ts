import assert from "node:assert/strict";
import { test } from "node:test";
import { defineGame, Nameplate, NetworkId, system, Transform } from "sightline";
import { defineServer, deleteWorld, playReplay } from "sightline/server";
import { Fleet } from "../../support/fleet.ts";
import {
  Drift,
  findNamed,
  Friend,
  game,
  Health,
  Hit,
  plainsServer,
  REGIONS,
  startPlains,
} from "../../support/plains.ts";
import { names, spawnNamed } from "../../support/small_game.ts";

const NAMES = ["main", "main.1-0", "main.0-1", "main.1-1"];

test("what cannot work with regions is refused when the game loads, with the reason", () => {
  const withRegions = (regions: unknown, name = "main") => () => plainsServer({ worlds: { [name]: { regions } } });
  assert.throws(withRegions({ ...REGIONS, size: 20 }), /a view radius of 24 needs a size of at least 30/);
  assert.throws(withRegions(REGIONS, "cave.*"), /only a world with a name of its own/);
  assert.throws(withRegions({ ...REGIONS, columns: 0 }), /columns/);
  assert.throws(withRegions({ ...REGIONS, size: NaN }), /size must be a positive number/);
  assert.throws(withRegions({ ...REGIONS, rows: 129 }), /at most 256 regions/);
  assert.throws(withRegions({ ...REGIONS, depth: 2 }), /no option depth/);
  assert.throws(() => plainsServer({ worlds: { main: { regions: REGIONS }, "main.*": {} } }), /rename main\.\*/);
  const lockstep = defineGame({
    name: "lockstep",
    components: [Transform],
    frameSync: { onJoin: (world) => world.spawn() },
  });
  assert.throws(() => defineServer(lockstep, { worlds: { main: { regions: REGIONS } } }), /with frame sync/);
});

test("one region cannot delete the world", async () => {
  const plains = await startPlains();
  assert.throws(() => deleteWorld(plains.world()), /it has regions/);
});

test("a dead sim stops its own regions alone, and they take again what they were given", async () => {
  const fleet = await Fleet.start(game, plainsServer(), 4, 1);
  await fleet.wait(15);
  assert.deepEqual(fleet.sims.map(({ sim }) => sim.worlds.size), [1, 1, 1, 1]);
  const [west, east] = NAMES.map((name) => fleet.hostOf(name).world), { client, news } = await fleet.join();
  east.add(spawnNamed(east, "leaver", 150, 50), Drift());
  await fleet.wait(1.5);
  const { registry } = fleet.hub, savedBefore = registry.records.get("plains:main.1-0")!.serial;
  await fleet.waitFor(() => registry.records.get("plains:main.1-0")!.serial > savedBefore);
  spawnNamed(west, "comer", 150, 50);
  east.get(findNamed(east, "leaver")!, Transform).position.x = 55;
  await fleet.wait(0.2);
  assert.ok(findNamed(east, "comer") && findNamed(west, "leaver"));
  fleet.holdersOf("main.1-0")[0].kill();

  const { tick } = client.confirmed;
  spawnNamed(west, "waiter", 150, 50);
  await fleet.wait(1);
  assert.ok(client.confirmed.tick >= tick + 29);
  await fleet.wait(6);
  const own = (name: string) => names({ view: fleet.hostOf(name).world });
  assert.deepEqual([own("main"), own("main.1-0"), news], [["", "leaver"], ["comer", "waiter"], []]);
});

test("an added sim takes its share, players do not drop, and nothing moves back", async () => {
  const fleet = await Fleet.start(game, plainsServer(), 1, 1), players = [];
  await fleet.wait(3);
  for (const name of ["a 50 50", "b 150 50", "c 50 150", "d 150 150"]) players.push(await fleet.join({ name }));
  const placement = () => NAMES.map((name) => fleet.holdersOf(name)[0]?.id).join();
  await fleet.until(fleet.addSim());
  await fleet.wait(12);
  const settled = placement(), epochs = () => NAMES.map((name) => fleet.hostOf(name).epoch), before = epochs();
  assert.deepEqual(fleet.sims.map(({ sim }) => sim.worlds.size), [2, 2]);
  await fleet.wait(30);
  assert.deepEqual([placement(), epochs(), fleet.log.lines], [settled, before, []]);
  assert.deepEqual(players.flatMap(({ news }) => news), ["resumed", "resumed"]);

  // A crowd gets a sim to itself.
  for (let i = 0; i < 12; i++) await fleet.join({ name: "e 150 150" });
  await fleet.wait(12);
  assert.equal(fleet.holdersOf("main.1-1")[0].sim.worlds.size, 1);
});

test("a persistent world is cut into regions whole, players and all, and cannot be cut another way", async () => {
  const worlds = (regions?: typeof REGIONS) => ({ main: { persistent: true, regions } });
  let starts = 0;
  const onStart = () => void starts++,
    plains = await startPlains({ worlds: worlds(), onStart }),
    whole = plains.world();
  const posts = Array.from({ length: 1000 }, (_, i) => spawnNamed(whole, `${i}`, i % 40 * 5, Math.floor(i / 40) * 8));
  whole.add(posts[999], Friend({ entity: posts[0] }));
  const ids = posts.map((post) => whole.get(post, NetworkId).id), ada = await plains.join({ name: "ada 150 104" });
  const seen = names(ada.client);
  await plains.upgrade(plainsServer({ worlds: worlds(REGIONS), onStart, version: 1 }));
  await plains.tick(120);
  const found = plains.regions().flatMap((world) =>
    Array.from(world.query(Nameplate).without(Health), (post) => {
      const { x, z } = world.get(post, Transform).position;
      assert.ok(world.region!.contains(x, z));
      return world.get(post, NetworkId).id;
    })
  );
  assert.deepEqual([found.sort((a, b) => a - b), starts], [ids, 1]);
  assert.deepEqual([names(ada.client), ada.client.stats.rejoins, plains.authoritiesOf("ada")], [seen, 0, [3]]);
  const { world, entity } = plains.locate("999");
  world.emit(Hit, { target: world.get(entity, Friend).entity! });
  plains.world().add(findNamed(plains.world(), "0")!, Health());
  await plains.tick(5);
  assert.equal(plains.world().get(findNamed(plains.world(), "0")!, Health).hp, 99);

  const other = plainsServer({ worlds: worlds({ ...REGIONS, size: 120 }), version: 2 });
  await assert.rejects(plains.upgrade(other), /were 2 by 2 of size 100, and cannot become 2 by 2 of size 120/);
});

test("a release hands every region over, with nothing lost", async () => {
  const plains = await startPlains(), ada = await plains.join({ name: "ada 150 150" }), [first] = plains.regions();
  for (let i = 0; i < 50; i++) first.add(spawnNamed(first, `${i}`, 99 - i, 50), Drift({ x: 0.5 }));
  await plains.tick(20);
  await plains.upgrade(plainsServer({ version: 1 }));
  await plains.tick(120);
  assert.deepEqual(plains.regions().map((view) => names({ view }).length), [0, 50, 0, 1]);
  assert.deepEqual([ada.client.status, ada.client.stats.rejoins], ["connected", 0]);
});

test("a region's replay plays by itself, and holds no player's secret", async () => {
  const files = new Map<string, Uint8Array[]>();
  const record = (name: string) => (bytes: Uint8Array) =>
    void files.set(name, [...files.get(name) ?? [], bytes.slice()]);
  const herd = system("herd", (world) => {
    if (!world.region!.isFirst || world.tick % 10 !== 0) return;
    world.add(spawnNamed(world, "cow", 90, 90 + world.random() * 20), Drift({ x: 0.5 }), Health());
    for (const target of world.query(Health)) world.emit(Hit, { target });
  });
  const plains = await startPlains({ systems: [herd] }, { record, sims: 1 });
  const { client } = await plains.join({ name: "ada 95 95" });
  for (const input of [{ x: 1, z: 0 }, { x: 0, z: 1 }, { x: -1, z: -1 }]) {
    await (client.input.set(input), plains.tick(60));
  }
  assert.deepEqual([...files.keys()].sort(), NAMES.toSorted());
  for (const parts of files.values()) {
    const bytes = await new Blob(parts).bytes(),
      { desync, checks } = await playReplay(plainsServer({ systems: [herd] }), bytes);
    assert.deepEqual([desync, checks > 4], [undefined, true]);
    assert.ok(!new TextDecoder().decode(bytes).includes(client.resumeToken.split(":")[1]));
  }
});
