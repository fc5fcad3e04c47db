import assert from "node:assert/strict";
import { test } from "node:test";
import { component, defineGame, resource, system, t, Transform } from "sightline";
import { defineServer, Players } from "sightline/server";
import { createStateSnapshot, encodeSnapshot, updateStateFromSnapshot } from "sightline/snapshots";
import { runSteps } from "../../../base/steps.ts";
import { seededRandom } from "../../../shared/random.ts";
import { LEASE_MS } from "../../../shared/service/bus/registry.ts";
import { saveDense } from "../../../shared/snapshots/dense.ts";
import { CheckpointWriter } from "../../../sim/cluster/checkpoints/checkpoint_writer.ts";
import { openBase } from "../../../sim/cluster/checkpoints/format.ts";
import { decodeCheckpoint, restoreCheckpoint } from "../../../sim/cluster/checkpoints/restore.ts";
import { HostedWorld } from "../../../sim/world/hosted_world.ts";
import { VirtualClock } from "../../../testing/virtual_clock.ts";
import { cavesServer, Charm, game, Purse } from "../../support/caves.ts";
import { Fleet } from "../../support/fleet.ts";
import { throwingLog } from "../../support/log.ts";
import { ROOT } from "../../support/processes.ts";
import { Born, Census, Ill, Point, Villager } from "../../support/village.ts";

const MAIN = { game: "caves", world: "main" };
const Almanac = resource("Almanac", () => ({ text: "" }));
const villageServer = defineServer(defineGame({ name: "village", components: [Transform] }), {
  components: [Villager, Ill],
  onJoin: (world) => world.spawn(),
});

/** A world, and its checkpoint as a registry would keep it. */
function savedWorld() {
  const newHost = () => new HostedWorld(villageServer, "main", 1, { clock: new VirtualClock(), log: throwingLog });
  const host = newHost().start();
  const writer = new CheckpointWriter(host, () => ({ outgoing: new Map(), arrivals: new Map() }), () => true);
  const stored = { base: new Uint8Array(), increments: [] as Uint8Array[] };
  const save = (steps = writer.take(false)) => {
    const { bytes, isIncrement, confirm } = runSteps(steps);
    if (isIncrement) stored.increments.push(bytes);
    else Object.assign(stored, { base: bytes, increments: [] });
    confirm();
    return bytes;
  };
  const load = (checkpoint = stored) => {
    const next = newHost(), decoded = runSteps(decodeCheckpoint(next, checkpoint));
    return next.start(() => restoreCheckpoint(next, decoded, 0)).world;
  };
  return { host, world: host.world, writer, stored, save, load };
}

function bytesOf(world) {
  return encodeSnapshot(saveDense(world, 0, undefined));
}

function recordOf(fleet) {
  return fleet.hub.registry.records.get("caves:main");
}

test("a base and its increments load as exactly the world that was saved last", () => {
  let incrementCount = 0;
  for (let seed = 1; seed <= 25; seed++) {
    const random = seededRandom(seed), pick = (items) => items[Math.floor(random() * items.length)];
    const { host, world, stored, save, load } = savedWorld();
    const early = createStateSnapshot(world);
    const number = () => pick([0, -0, NaN, 1, random()]);
    const villager = (entity) => world.has(entity, Villager) ? world.get(entity, Villager) : { notes: [] };
    const changes = [
      () => Array.from({ length: 12 }, () => world.spawn(Transform(), ...random() < 0.7 ? [Villager()] : [])),
      (entity) => world.despawn(entity),
      (entity) => (world.despawn(entity), world.spawn(Transform(), Villager())),
      (entity) => world.has(entity, Ill) ? world.remove(entity, Ill) : world.add(entity, Ill()),
      (entity) => world.has(entity, Villager) ? world.remove(entity, Villager) : world.add(entity, Villager()),
      (entity) => villager(entity).job = pick(["idle", "smith"]),
      (entity) => Object.assign(villager(entity), { gold: pick([1n, 2n ** 60n]), awake: random() < 0.5 }),
      (entity) => Object.assign(villager(entity), { friend: entity, bag: [{ item: `${random()}`, count: 1 }] }),
      (entity) => Object.assign(villager(entity), { home: new Point(pick([1, 2])), shrine: new Point(pick([3, 4])) }),
      (entity) => villager(entity).notes = Uint8Array.of(1, 2),
      (entity) => villager(entity).notes[0]++,
      (entity) => villager(entity).debts = { ada: number() },
      (entity) => world.emit(Born, { child: entity }),
      () => world.resource(Census).byJob.set(pick(["a", "b"]), number()),
      () => world.resource(Almanac).text = pick(["", "rain"]),
      () => world.random(),
      () => random() < 0.1 && updateStateFromSnapshot(world, early),
    ];
    for (let round = 0; round < 12; round++) {
      host.tick();
      for (let i = 0; i < 15; i++) {
        const entity = pick([...world.query(Transform)]);
        (entity === undefined ? changes[0] : pick(changes))(entity);
      }
      for (const entity of world.query(Transform)) if (random() < 0.2) world.get(entity, Transform).yaw = random();
      save();
      incrementCount += Math.sign(stored.increments.length);
      assert.deepEqual(bytesOf(load()), bytesOf(world), `seed ${seed}, round ${round}`);
    }
  }
  assert.ok(incrementCount > 200);
});

test("an increment's size follows what changed, and a new base comes before the increments outgrow the old", () => {
  const { host, world, stored, save } = savedWorld();
  const entities = Array.from({ length: 2000 }, () => world.spawn(Transform(), Ill()));
  world.resource(Almanac).text = "x".repeat(10_000);
  const baseBytes = save().length;
  world.get(entities[1500], Transform).yaw = 1;
  assert.ok(save().length < 400);
  for (const entity of entities) world.get(entity, Transform).yaw = 2;
  assert.ok(save().length < 400 + 9 * entities.length);

  for (let saves = 0; stored.increments.length > 0; saves++) {
    assert.ok(stored.increments.slice(0, -1).reduce((sum, { length }) => sum + length, 0) < 4 * baseBytes);
    host.tick();
    for (const entity of entities) world.get(entity, Transform).yaw = saves / 1000;
    save();
  }
  for (let saves = 0; saves <= 256; saves++) save();
  assert.equal(stored.increments.length, 0);
});

test("a checkpoint that was not confirmed is followed by a base, and a final one spoils none under way", () => {
  const { world, writer, stored, save, load } = savedWorld();
  const transform = world.get(world.spawn(Transform()), Transform);
  for (let i = 0; i < 3; i++) save();
  transform.yaw = 1;
  runSteps(writer.take(false));
  save();
  assert.deepEqual([stored.increments.length, bytesOf(load())], [0, bytesOf(world)]);

  for (let i = 0; i < 2; i++) save();
  transform.yaw = 2;
  const underWay = writer.take(false);
  writer.take(true);
  save(underWay);
  assert.deepEqual([stored.increments.length, bytesOf(load())], [3, bytesOf(world)]);
});

test("two components with one name fail an increment as they do a base", () => {
  const { host, world, save } = savedWorld();
  world.spawn(Ill());
  save();
  world.spawn(component("Ill", { days: t.uint8() })());
  host.log.error = () => {};
  assert.throws(() => save(), /two components that are both called Ill/);
});

test("an increment that is cut short, changed or missing is never passed over", () => {
  const { host, world, stored, save, load } = savedWorld();
  for (let i = 0; i < 3; i++) (host.tick(), world.spawn(Villager()), save());
  const [first, last] = stored.increments;
  assert.throws(() => load({ ...stored, increments: [last] }), /an increment is missing/);
  for (let at = 0; at < last.length; at += 7) {
    for (const broken of [last.subarray(0, at), last.with(at, last[at] ^ 4)]) {
      assert.throws(() => load({ ...stored, increments: [first, broken] }), /corrupt|cut short/, `at byte ${at}`);
    }
  }
});

test("while a sim of the first release runs, and at a handover, a checkpoint is one that it can open", async () => {
  const fleet = await Fleet.start(game, cavesServer(), 1);
  const shape = () => {
    const { bytes, increments = [] } = recordOf(fleet).checkpoint;
    return [openBase(bytes)[0].formatVersion, increments.length > 0];
  };
  await fleet.wait(3);
  assert.deepEqual(shape(), [2, true]);
  for (let i = 0; i < 4; i++) {
    await fleet.hub.registry.advertise("caves", {
      id: "old",
      version: 0,
      schemaHash: 0,
      load: 0,
      offers: [],
      worlds: [],
    });
    await fleet.wait(0.5);
  }
  assert.deepEqual(shape(), [1, false]);
  await fleet.wait(5);
  assert.deepEqual(shape(), [2, true]);
  const { increments } = recordOf(fleet).checkpoint;
  await fleet.until(fleet.drain(fleet.sims[0]));
  assert.deepEqual(shape(), [1, false]);

  // The first release writes a base, and knows nothing of what it leaves beside it.
  Object.assign(recordOf(fleet).checkpoint, { increments });
  await fleet.until(fleet.addSim());
  assert.deepEqual([fleet.holdersOf("main").length, fleet.log.lines], [1, []]);
});

test("a sim's other worlds tick on while it loads a checkpoint, for longer than a lease if need be", async () => {
  const ticks = { main: 0, other: 0 };
  const server = cavesServer({
    worlds: ["main", "other"],
    systems: [system("tally", (world) => ticks[world.name]++)],
    onStart: (world) => Array.from({ length: world.name === "main" ? 3000 : 0 }, () => world.spawn(Purse(), Charm())),
  });
  const fleet = await Fleet.start(game, server, 1, 0);
  await fleet.wait(2);
  await fleet.until(fleet.drain(fleet.sims[0]));
  Object.assign(recordOf(fleet), { holder: "dead", untilMs: fleet.clock.now() + LEASE_MS });
  const process = await fleet.until(fleet.addSim());
  // As if every step were slow, and so were the wait after each.
  const { now, after } = process.clock;
  let extraMs = 0, pauses = 0;
  Object.assign(process.clock, {
    now: () =>
      now() +
      (recordOf(fleet).holder === process.id && !process.sim.worlds.has("main") ? extraMs = (extraMs + 3) % 150 : 0),
    after: (delayMs, callback) =>
      after(delayMs === 0 && !process.sim.worlds.has("main") ? (pauses++, 100) : delayMs, callback),
  });
  await fleet.waitFor(() => recordOf(fleet).holder === process.id);
  const [{ epoch }, before] = [recordOf(fleet), ticks.other];
  void fleet.addSim();
  const seconds = await fleet.waitFor(() => fleet.holdersOf("main").length > 0);
  assert.ok(
    pauses > 20 && seconds > LEASE_MS / 1000 && ticks.other - before > 10,
    `${[pauses, seconds, ticks.other - before]}`,
  );
  assert.deepEqual([fleet.holdersOf("main"), recordOf(fleet).epoch], [[process], epoch]);
  assert.equal(fleet.hostOf().world.query(Purse, Charm).size, 3000);
});

test("a checkpoint in format 2, whose increments have players who came, stayed and left, opens whole", async () => {
  const paths = ["", ".1", ".2"].map((part) => `${ROOT}tests/fixtures/caves.v2${part}.checkpoint`);
  if (Deno.env.get("WRITE_FIXTURE")) {
    const fleet = await Fleet.start(game, cavesServer({ worlds: ["main"] }), 1);
    const nextSave = (serial = recordOf(fleet).serial) => fleet.waitFor(() => recordOf(fleet).serial > serial);
    const [{ client: ada }, { client: bo }] = [await fleet.join({ name: "ada" }), await fleet.join({ name: "bo" })];
    do await nextSave(); while (recordOf(fleet).checkpoint.increments);
    const { world } = fleet.hostOf(), { entity } = world.resource(Players).get(1)!;
    await fleet.join({ name: "cy" });
    world.add(entity!, Charm({ readyAt: 500, friend: entity }));
    await nextSave();
    ada.input.set({ move: 1 });
    await fleet.until(bo.close());
    await nextSave();
    const { bytes, increments } = recordOf(fleet).checkpoint;
    [bytes, ...increments].forEach((part, i) => Deno.writeFileSync(paths[i], part, { createNew: true }));
  }
  const fleet = new Fleet(game, cavesServer()), { registry } = fleet.hub;
  const leaseId = { ...MAIN, holder: "old", epoch: (await registry.claim(MAIN, "old", 0, 0))!.epoch };
  for (const [i, path] of paths.entries()) {
    const write = { bytes: Deno.readFileSync(path), serial: i + 1, version: 0, persistent: true };
    assert.ok(await registry.save(leaseId, { ...write, ...i > 0 && { follows: i } }));
  }
  await registry.release(leaseId, "kept");
  await fleet.until(fleet.addSim());
  await fleet.addGateway();
  const { world, roster } = fleet.hostOf();
  const owners = Array.from(world.query(Purse), (entity) => world.get(entity, Purse).owner);
  assert.deepEqual([Array.from(roster.sessions.values(), ({ name }) => name), owners], [["ada", "cy"], ["ada", "cy"]]);
  const { client } = await fleet.join({ resume: `main:${roster.sessions.get(1)!.secret}` });
  const { entity } = world.resource(Players).get(1)!;
  assert.deepEqual(world.read(entity!, Charm), { readyAt: 500, friend: entity });
  assert.ok(client.view.get(client.entity!, Transform).position.x > 1);
  assert.deepEqual(fleet.log.lines, []);
});
