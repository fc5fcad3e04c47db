import assert from "node:assert/strict";
import { test } from "node:test";
import {
  AlwaysVisible,
  component,
  Nameplate,
  NetworkId,
  Owner,
  OwnerOnly,
  Parent,
  ServerOnly,
  spatialQueries,
  system,
  Transform,
} from "sightline";
import { Ghost } from "sightline/server";
import { Drift, findNamed, Friend, Health, Hit, startPlains, Teleport } from "../../support/plains.ts";
import { at, names, spawnNamed } from "../../support/small_game.ts";

test("onStart runs once in each region, and world.region says which", async () => {
  const started: unknown[] = [];
  const plains = await startPlains({
    onStart({ name, region }) {
      started.push([name, region!.minX, region!.maxX, region!.minZ, region!.maxZ, region!.isFirst]);
    },
  });
  assert.deepEqual(started.sort(), [
    ["main", 0, 100, 0, 100, true],
    ["main", 0, 100, 100, 200, false],
    ["main", 100, 200, 0, 100, false],
    ["main", 100, 200, 100, 200, false],
  ]);
  const owners = (x: number, z: number) => plains.regions().flatMap(({ region }, i) => region!.contains(x, z) ? i : []);
  assert.deepEqual([owners(-1e6, -1), owners(100, 99.9), owners(1e6, 1e6)], [[0], [1], [3]]);
  assert.equal(new Set(plains.regions().map(({ tick }) => tick)).size, 1);
});

test("what is spawned outside a region goes to its own, and what has no position stays", async () => {
  const plains = await startPlains(), [first] = plains.regions();
  spawnNamed(first, "far", 5000, 5000);
  spawnNamed(first, "behind", -5000, 150);
  first.spawn(Nameplate({ text: "nowhere" }));
  await plains.tick(3);
  assert.deepEqual(["far", "behind", "nowhere"].map(plains.authoritiesOf), [[3], [2], [0]]);
});

test("an entity crosses with its children, references, id and unreplicated components", async () => {
  const plains = await startPlains(), [west, east] = plains.regions();
  const home = spawnNamed(west, "home", 10, 50), cart = spawnNamed(west, "cart", 95, 50);
  const crate = west.spawn(at(0), Nameplate({ text: "crate" }), Parent({ entity: cart }), Friend({ entity: home }));
  const note = west.spawn(Nameplate({ text: "note" }), ServerOnly(), Parent({ entity: crate }));
  west.add(cart, Drift({ x: 1 }), Friend({ entity: note }));
  west.add(home, Friend({ entity: cart }));
  const { id } = west.read(cart, NetworkId);
  await plains.tick(90);
  const [cartThere, crateThere, noteThere] = ["cart", "crate", "note"].map((text) => findNamed(east, text)!);
  assert.deepEqual(["cart", "crate", "note"].map(plains.authoritiesOf), [[1], [1], [1]]);
  assert.deepEqual(
    [east.get(cartThere, NetworkId).id, east.get(cartThere, Friend).entity, east.get(crateThere, Parent).entity],
    [id, noteThere, cartThere],
  );
  assert.equal(east.get(cartThere, Transform).position.x, 185, "it has neither missed a tick nor had one twice");
  assert.deepEqual([west.isAlive(cart), east.isAlive(east.get(crateThere, Friend).entity!)], [false, false]);

  // For longer than one that nothing refers to is remembered.
  east.get(cartThere, Drift).x = 0;
  await plains.tick(45 * 30);
  east.get(cartThere, Drift).x = -1;
  await plains.tick(120);
  assert.deepEqual([findNamed(west, "cart"), west.get(home, Friend).entity], [cart, cart]);
  assert.equal(west.get(findNamed(west, "crate")!, Friend).entity, home);
});

test("a component that was kept cannot be written once its entity has been handed off", async () => {
  const plains = await startPlains(), [west] = plains.regions(), cart = spawnNamed(west, "cart", 99, 50);
  const { position } = west.get(cart, Transform);
  position.x = 110;
  await plains.tick(3);
  assert.deepEqual([plains.authoritiesOf("cart"), west.has(cart, Ghost)], [[1], true]);
  assert.throws(() => position.x = 50, /is gone/);
  assert.throws(() => west.get(cart, Transform).position.x = 50, /a ghost/);
});

test("in a wide grid, just the regions whose margins it is in have a ghost of an entity", async () => {
  const plains = await startPlains({ worlds: { main: { regions: { size: 100, columns: 5, rows: 3 } } } });
  const withGhost = () => plains.regions().flatMap((world, i) => findNamed(world, "post", Ghost) ? [i] : []);
  spawnNamed(plains.regions()[8], "post", 350, 150);
  for (const [x, z, expected] of [[350, 150, []], [395, 150, [9]], [305, 195, [7, 12, 13]], [350, 105, [3]]] as const) {
    const { world, entity } = plains.locate("post");
    world.add(entity, at(x, z));
    await plains.tick(5);
    assert.deepEqual(withGhost(), expected);
  }
});

test("loops leave ghosts out, spatial queries find them, and a write to one says what to do", async () => {
  const plains = await startPlains(), [west, east] = plains.regions(), near = spatialQueries();
  east.add(spawnNamed(east, "post", 103, 50), Health(), Drift());
  spawnNamed(east, "far", 150, 50);
  await plains.tick(2);
  const [ghost, ...others] = west.query(Ghost);
  assert.deepEqual([[...west.query(Nameplate)], [...west.query()], others], [[], [], []]);
  assert.deepEqual(near.within(west, { x: 99, y: 0, z: 50 }, 10), [ghost]);
  assert.deepEqual([west.get(ghost, Health).hp, west.has(ghost, Drift)], [100, true]);
  const writes = [
    () => west.get(ghost, Health).hp--,
    () => west.get(ghost, Transform).position.x = 1,
    () => west.add(ghost, Friend()),
    () => west.remove(ghost, Health),
    () => west.despawn(ghost),
  ];
  for (const write of writes) assert.throws(write, /a ghost.*Send an event to that region/);
  east.despawn(findNamed(east, "post")!);
  await plains.tick(2);
  assert.equal(west.isAlive(ghost), false);
});

test("an event reaches its entity's authority once, even while that crosses to and fro", async () => {
  let sent = 0, isShooting = true;
  const shoot = system("shoot", (world) => {
    const [target, by] = [findNamed(world, "hare") ?? findNamed(world, "hare", Ghost), findNamed(world, "hunter")];
    if (target && by && isShooting) world.emit(Hit, { target, by }), sent++;
  });
  const run = system("run", (world) => {
    const hare = findNamed(world, "hare"), angle = world.tick / 6;
    if (hare) world.add(hare, at(100 + 8 * Math.cos(angle), 100 + 8 * Math.sin(angle)));
  });
  const plains = await startPlains({ systems: [shoot, run] }), [first] = plains.regions(), visited = new Set();
  spawnNamed(first, "hunter", 90, 90);
  first.add(spawnNamed(first, "hare", 99, 99), Health({ hp: 0 }));
  for (let i = 0; i < 300; i++) await plains.tick().then(() => visited.add(plains.authoritiesOf("hare")[0]));
  isShooting = false;
  await plains.tick(10);
  await plains.until(() => plains.authoritiesOf("hare").length === 1);
  const { world, entity } = plains.locate("hare"), { hp, by } = world.get(entity, Health);
  assert.deepEqual([-hp, sent, world.get(by!, Nameplate).text], [300, 300, "hunter"]);
  assert.ok([0, 1, 2, 3].every((region) => visited.has(region)));
});

test("what is always visible, or its owner's alone, is seen from any region", async () => {
  const plains = await startPlains({ worlds: { main: { regions: { size: 100, columns: 4, rows: 1 } } } });
  const [ada, bo] = [await plains.join({ name: "ada 350 50" }), await plains.join({ name: "bo 351 50" })];
  const [first] = plains.regions(), sun = first.spawn(Nameplate({ text: "sun" }), AlwaysVisible(), Health());
  first.spawn(Nameplate({ text: "mail" }), OwnerOnly(), Owner({ player: ada.client.playerId }));
  await plains.tick(3);
  assert.deepEqual([names(ada.client), names(bo.client)], [["ada", "bo", "mail", "sun"], ["ada", "bo", "sun"]]);
  first.get(sun, Health).hp = 7;
  await plains.tick(3);
  assert.equal(ada.client.view.get(ada.replica(findNamed(plains.regions()[3], "sun", Ghost)!)!, Health).hp, 7);
});

test("what is hidden from a player, or overridden for it, stays so however far either goes", async () => {
  const plains = await startPlains(), [west] = plains.regions();
  const [spy, mask] = [spawnNamed(west, "spy", 22, 50), spawnNamed(west, "true name", 24, 50)];
  const ada = await plains.join({ name: "ada 20 50" }), seen = new Set<string>();
  ada.player.viewer.hide(spy);
  ada.player.viewer.queueUpdate(mask, Nameplate({ text: "?" }));
  await plains.tick(3);
  const pass = async () => {
    for (let i = 0; i < 40; i++) await plains.tick().then(() => names(ada.client).forEach((name) => seen.add(name)));
  };
  for (const [x, z] of [[180, 50], [180, 180], [20, 50], [180, 180]]) {
    await (ada.client.send(Teleport, { x, z }), pass());
  }
  for (const entity of [spy, mask]) west.add(entity, at(182, 182));
  await pass();
  assert.deepEqual([[...seen].sort(), names(ada.client)], [["?", "ada"], ["?", "ada"]]);
});

test("an entity with a component that the server does not list stays, and the log names it", async () => {
  const plains = await startPlains(), [west] = plains.regions();
  west.add(spawnNamed(west, "odd", 150, 50), component("Unlisted")());
  await assert.rejects(plains.tick(), /Unlisted: list it in the server's components/);
  assert.deepEqual(plains.authoritiesOf("odd"), [0]);
});

test("entities that drift over a border are handed off together, four times a second", async () => {
  const plains = await startPlains(), [home] = plains.regions();
  for (let i = 0; i < 64; i++) home.spawn(at(99 - i / 10, 50), Drift({ x: 0.1 }));
  const counts = new Set();
  for (let tick = 0; tick < 120; tick++) {
    counts.add(home.query(Drift).size);
    await plains.tick();
  }
  assert.deepEqual(plains.regions().map((world) => world.query(Drift).size), [0, 64, 0, 0]);
  assert.ok(counts.size <= 11, `they went in ${counts.size - 1} groups`);
});
