import assert from "node:assert/strict";
import { test } from "node:test";
import {
  Audio,
  component,
  defineGame,
  message,
  Nameplate,
  Owner,
  system,
  systemGroup,
  t,
  Transform,
  variant,
  type World,
} from "sightline";
import { broadcast, FindVisibleEntities, QueueUpdate, sendToViewers, Tracker } from "sightline/server";
import { startHarness } from "../../support/harness.ts";
import { at, names, spawnNamed, watch } from "../../support/small_game.ts";

const [Cloaked, Spy, OnRadar] = [component("Cloaked"), component("Spy"), component("OnRadar")];
const Say = message("Say", { text: t.string(), about: t.entity() });
const game = defineGame({ name: "spies", components: [Transform, Nameplate, Audio], messages: [Say] });

/** The manual's two systems. The one that is named in `faults.failing` throws before it has done anything. */
async function start() {
  const faults = { failing: undefined as "cloak" | "disguise" | undefined };
  const viewersFor = (name: string, world: World) => {
    assert.notEqual(faults.failing, name);
    return world.resource(Tracker).viewers;
  };
  const cloak = system("cloak", (world) => {
    for (const viewer of viewersFor("cloak", world)) {
      for (const entity of world.query(OnRadar)) viewer.visible.add(entity);
      for (const entity of world.query(Cloaked)) viewer.visible.delete(entity);
    }
  }, { group: systemGroup("nested", { group: FindVisibleEntities }) });
  const disguise = system("disguise", (world) => {
    for (const viewer of viewersFor("disguise", world)) {
      for (const entity of viewer.newlyVisible) {
        if (world.has(entity, Spy)) viewer.queueUpdate(entity, Nameplate({ text: "a guard" }));
      }
    }
  }, { group: QueueUpdate });
  const harness = await startHarness(game, {
    systems: [cloak, disguise],
    components: [Cloaked, Spy, OnRadar],
    onJoin: (world) => world.spawn(Transform()),
  });
  harness.expectsLog = true;
  return { ...harness, ...await harness.join(), faults };
}

for (const failing of ["cloak", "disguise"] as const) {
  test(`while ${failing} throws, nothing enters any view, and then it is vetted as if it had just come`, async () => {
    const { world, client, wire, join, tick, faults, log } = await start();
    world.add(spawnNamed(world, "CLOAKED", 1), Cloaked());
    await tick(2);
    faults.failing = failing;
    world.add(spawnNamed(world, "REAL SPY", 2), Spy());
    spawnNamed(world, "a tree", 3);
    const late = await join();
    await tick(45);
    assert.deepEqual([names(client), names(late.client), late.client.synced], [[], [], false]);
    faults.failing = undefined;
    await tick();
    for (const seat of [{ client, wire }, late]) {
      assert.deepEqual([names(seat.client), seat.client.synced], [["a guard", "a tree"], true]);
      assert.deepEqual([seat.wire.carried("CLOAKED"), seat.wire.carried("REAL SPY")], [false, false]);
    }
    assert.deepEqual(log.lines.map(({ message, system }) => [message, system]), [
      ["a system threw, so views stand still", failing],
    ]);
  });

  test(`while ${failing} throws, what is in view stands still but for one's own entity, and nothing flickers`, async () => {
    const { world, client, player, join, tick, faults, replica } = await start();
    const other = await join();
    const [thief, far] = [spawnNamed(world, "a thief", 5), spawnNamed(world, "a blip", 900)];
    world.add(far, OnRadar());
    let sounds = 0;
    client.onOneShot(Audio, "sounds", () => sounds++);
    Audio.play(world, thief, "step");
    await tick();
    const news = watch(client);
    const xOf = (entity: typeof thief) => client.view.get(replica(entity)!, Transform).position.x;
    faults.failing = failing;
    for (const entity of [thief, player.entity!, other.player.entity!]) world.add(entity, at(7));
    await tick(40);
    assert.deepEqual([xOf(thief), xOf(other.player.entity!), xOf(player.entity!), sounds], [5, 0, 7, 1]);
    faults.failing = undefined;
    await tick(31);
    assert.deepEqual([xOf(thief), xOf(other.player.entity!), news, client.stats.mismatches], [7, 7, [], 0]);
  });
}

test("while views stand still, what dies or is hidden still goes", async () => {
  const { world, client, player, tick, faults } = await start();
  const [doomed, hidden] = [spawnNamed(world, "doomed", 1), spawnNamed(world, "hidden", 2)];
  await tick();
  const news = watch(client);
  faults.failing = "cloak";
  world.despawn(doomed);
  player.viewer.hide(hidden);
  await tick();
  assert.deepEqual(news.sort(), ["doomed died", "hidden left"]);
});

test("messages wait a second for a system that has thrown, and those to viewers are then dropped and logged", async () => {
  const { world, client, wire, tick, faults, log, replica } = await start();
  const [thief, crier] = [spawnNamed(world, "a thief", 1), spawnNamed(world, "a crier", 2)];
  await tick();
  const heard: unknown[] = [];
  client.onMessage(Say, ({ text, about }) => heard.push(about ?? text));
  faults.failing = "cloak";
  world.add(thief, Cloaked());
  const newcomer = spawnNamed(world, "a newcomer", 3);
  sendToViewers(world, thief, Say, { text: "FOOTSTEP" });
  sendToViewers(world, crier, Say, { text: "hear ye" });
  broadcast(world, Say, { about: newcomer });
  await tick(3);
  faults.failing = undefined;
  await tick();
  assert.deepEqual([heard.splice(0), wire.carried("FOOTSTEP")], [["hear ye", replica(newcomer)], false]);

  faults.failing = "cloak";
  sendToViewers(world, crier, Say, { text: "unvetted" });
  broadcast(world, Say, { text: "to all" });
  await tick(35);
  assert.deepEqual([heard, log.lines.at(-1)!.message], [["to all"], "a message was not sent"]);
});

test("a message to the viewers of what dies unvetted is dropped, and logged", async () => {
  const { world, wire, tick, faults, log } = await start();
  const thief = spawnNamed(world, "a thief", 1);
  await tick();
  faults.failing = "cloak";
  world.add(thief, Cloaked());
  await tick(2);
  sendToViewers(world, thief, Say, { text: "LAST WORDS" });
  world.despawn(thief);
  faults.failing = undefined;
  await tick(2);
  assert.deepEqual([wire.carried("LAST WORDS"), log.lines.at(-1)!.message], [false, "a message was not sent"]);
});

test("only its owner is sent the exact value of what an entity declares unsent", async () => {
  const Pose = component("Pose", {
    aim: t.vec3({ axes: ["x"] }),
    tell: t.dvec2({ axes: ["y"], sendTo: "others" }),
    turn: t.quaternion({ axis: "y" }),
  });
  const Flat = variant(Transform, { position: t.vec3({ step: 1 / 16, axes: ["x", "z"] }) });
  const fall = system("fall", (world) => {
    for (const entity of world.query(Transform, Pose)) world.get(entity, Transform).position.y -= 0.125;
  });
  const flatGame = defineGame({ name: "flat", components: [Flat, Pose], systems: [fall] });
  const { world, join, tick } = await startHarness(flatGame, { onJoin: (world) => world.spawn(Transform()) });
  const [ada, bo] = [await join(), await join()];
  const pose = { aim: { x: 0.1, y: 2, z: 3 }, tell: { x: 4, y: 5 }, turn: { x: 0.5, y: 0.5, z: 0.5, w: 0.5 } };
  const kite = world.spawn(at(0.01, 0, 50), Pose(pose), Owner({ player: ada.player.id }));
  await tick(2);
  for (const { client, replica } of [ada, bo]) client.predict(replica(kite)!);
  const knownTo = ({ client: { confirmed }, replica }: typeof ada) => {
    const [{ x, y }, { aim, tell, turn }] = [
      confirmed.get(replica(kite)!, Transform).position,
      confirmed.read(replica(kite)!, Pose),
    ];
    return [x, y === world.get(kite, Transform).position.y ? "true" : y, aim.y, tell.x, turn.x];
  };
  await tick(40);
  assert.deepEqual([knownTo(ada), knownTo(bo)], [[0.01, "true", 2, 0, 0.5], [0.01, 0, 0, 0, 0]]);
  assert.deepEqual([ada.client.stats.corrections, bo.client.stats.corrections, bo.client.stats.mismatches], [0, 0, 0]);

  ada.client.predict(ada.replica(kite)!, false);
  world.get(kite, Owner).player = bo.player.id;
  await tick();
  assert.deepEqual(knownTo(ada).slice(1), [0, 0, 0, 0]);
  await tick(40);
  assert.deepEqual([knownTo(ada).slice(1), ada.client.stats.mismatches], [[0, 0, 0, 0], 0]);
});
