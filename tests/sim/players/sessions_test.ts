import assert from "node:assert/strict";
import { test } from "node:test";
import { system, Transform } from "sightline";
import { CloseCode } from "sightline/client";
import { Tracker } from "sightline/server";

import { encodeControl } from "../../../proto/control.ts";
import { ServerKind } from "../../../proto/packet.ts";
import { inputMessage } from "../../support/input_message.ts";
import { at, names, spawnNamed, startSmallGame, watch } from "../../support/small_game.ts";

async function startWithLeaves() {
  const leaves: string[] = [];
  const harness = await startSmallGame({
    graceSeconds: 0,
    onLeave: (_world, player, reason) => leaves.push(`${player.name} ${reason}`),
  });
  return Object.assign(harness, { leaves });
}

test("a goodbye applies despawnAll: the client keeps only its own entity, and others see it die", async () => {
  const { world, join, until, leaves } = await startWithLeaves();
  spawnNamed(world, "tree", 1);
  const [leaver, witness] = [await join({ name: "ada" }), await join()];
  const news = watch(leaver.client);
  assert.deepEqual(await until(leaver.client.close()), { code: CloseCode.Goodbye, reason: "goodbye" });
  assert.deepEqual([news, [...leaver.client.view.query()]], [["tree left"], [leaver.client.entity]]);
  assert.deepEqual([leaves, witness.client.view.query().size], [["ada goodbye"], 2]);
});

test("a lost socket applies clear, and with no grace period the player's entity goes at once", async () => {
  const { world, join, tick, leaves } = await startWithLeaves();
  const tree = spawnNamed(world, "tree", 1);
  const { wire, player, client } = await join({ name: "ada" });
  wire.cut();
  await tick();
  assert.deepEqual([leaves, world.isAlive(player.entity!), (await client.closed).code], [
    ["ada lost"],
    false,
    CloseCode.Lost,
  ]);
  assert.deepEqual([world.resource(Tracker).viewers, world.resource(Tracker).visibleOf(tree)], [[], undefined]);
});

test("a kick tells the client why, cut to what a close frame holds", async () => {
  const { join, until, leaves } = await startWithLeaves();
  const { player, client } = await join({ name: "ada" });
  player.kick("é".repeat(100));
  assert.deepEqual(await until(client.closed), { code: CloseCode.Kicked, reason: "é".repeat(61) });
  assert.deepEqual(leaves, ["ada kicked"]);
});

test("a join, a welcome and a leave that the bus loses or repeats each apply once", async () => {
  const { world, join, tick, bus, leaves } = await startWithLeaves();
  const losses = { sim: 2, gateway: 12 };
  bus.copies = (stream) => losses[stream.split(":")[0] as "sim"]-- > 0 ? 0 : 2;
  const { client, wire } = await join({ name: "ada" });
  await tick(30);
  assert.deepEqual([client.playerId, world.query().size, client.view.tick], [1, 1, world.tick]);
  Object.assign(losses, { sim: 3, gateway: 1 });
  wire.cut();
  await tick(45);
  assert.deepEqual(leaves, ["ada lost"]);
});

test("a lost packet ends in one full sync, and never in a wrong value", async () => {
  const { world, join, tick } = await startSmallGame();
  const walker = world.spawn(at(0));
  const { client, wire, replica } = await join({ delayMs: 100 });
  const positions = new Map<number, number>();
  client.onTick((tick) =>
    assert.equal(client.view.get(replica(walker)!, Transform).position.x, positions.get(tick) ?? 0)
  );
  for (let i = 0; i < 60; i++) {
    positions.set(world.tick + 1, world.get(walker, Transform).position.x = i * i % 17);
    wire.down = (bytes) => i === 20 ? undefined : bytes;
    await tick();
  }
  assert.deepEqual([client.stats.resyncs, client.view.tick], [1, world.tick - 3]);
});

test("a view that disagrees with the checksum is counted, and healed", async () => {
  const { world, join, tick } = await startSmallGame();
  const { client, wire } = await join();
  await tick(28 - world.tick);
  spawnNamed(world, "\0\0\0\0\0\0\0\0", 1);
  // A bit in the middle of the name.
  wire.down = (bytes) => bytes.with(-7, bytes.at(-7)! ^ 0x10);
  await tick();
  wire.down = (bytes) => bytes;
  assert.notDeepEqual(names(client), ["\0\0\0\0\0\0\0\0"]);
  await tick(10);
  assert.deepEqual([names(client), client.stats.mismatches, client.stats.resyncs], [["\0\0\0\0\0\0\0\0"], 1, 1]);
});

test("a resync works on either side of the sequence number's wrap", async () => {
  const { world, join, tick } = await startSmallGame();
  const { client, wire } = await join();
  for (const lostAt of [40_000, 65_535, 65_600]) {
    await tick(lostAt - world.tick);
    wire.down = () => void (wire.down = (bytes) => bytes);
    await tick(15);
    assert.equal(client.view.tick, world.tick);
  }
  assert.equal(client.stats.resyncs, 3);
});

test("a client that stops reading is paused, then resynced when it reads again, or else closed", async () => {
  const { world, join, tick } = await startSmallGame();
  const [recovers, stuck] = [await join(), await join()];
  // They hear enough to keep their sockets, and acknowledge nothing.
  for (const { wire } of [recovers, stuck]) wire.down = () => encodeControl({ type: "waiting" });
  await tick(100);
  recovers.wire.downstream.length = 0;
  spawnNamed(world, "meanwhile", 1);
  await tick(90);
  assert.deepEqual(recovers.wire.downstream.map(([kind]) => kind), new Array(3).fill(ServerKind.Paused));
  recovers.wire.down = (bytes) => bytes;
  // This one keeps talking, so only its acknowledgements give it away.
  for (let second = 0; second < 30; second++) {
    stuck.wire.up = () => undefined;
    stuck.wire.inject(inputMessage());
    stuck.wire.down = (bytes) => Uint8Array.of(bytes[0], 0, 0);
    await tick(30);
  }
  assert.deepEqual([names(recovers.client), recovers.client.view.tick], [["meanwhile"], world.tick]);
  assert.deepEqual(await stuck.client.closed, { code: CloseCode.TimedOut, reason: "the client stopped reading" });
});

test("when a gateway and a sim lose each other, each lets the player go", async () => {
  const { join, until, tick, bus, leaves } = await startWithLeaves();
  const { client } = await join({ name: "ada" });
  bus.copies = () => 0;
  assert.deepEqual(await until(client.closed), {
    code: CloseCode.WorldLost,
    reason: "the world's sim does not answer",
  });
  await tick(5);
  assert.deepEqual(leaves, ["ada lost"]);
});

test("stopping the sim or the gateway tells each client, and leaves no timer", async () => {
  const { join, tick, sim, gateways, clock } = await startSmallGame({}, 2);
  const [first, second] = [await join(), await join({ gateway: 1 })];
  gateways[0].stop();
  await sim.stop("close");
  await tick();
  gateways[1].stop();
  assert.deepEqual(await first.client.closed, { code: CloseCode.ShuttingDown, reason: "the gateway is shutting down" });
  assert.deepEqual(await second.client.closed, { code: CloseCode.ShuttingDown, reason: "the sim is shutting down" });
  assert.equal(clock.timerCount, 0);
});

test("a system that throws is logged with its world, name and tick, and every world goes on", async () => {
  const faulty = system("faulty", (world) => assert.ok(world.name !== "main" || world.tick < 5, "oops"));
  const harness = await startSmallGame({ worlds: ["main", "other"], systems: [faulty] });
  harness.expectsLog = true;
  const seats = [await harness.join(), await harness.join({ world: "other" })];
  await harness.tick(60);
  assert.deepEqual(harness.log.lines.map(({ world, system, tick }) => [world, system, tick]), [["main", "faulty", 5]]);
  for (const { client } of seats) {
    assert.deepEqual([client.view.tick, client.view.query().size], [harness.world.tick, 1]);
  }
});

test("a failing onJoin, or a full world, refuses that player alone", async () => {
  const harness = await startSmallGame({
    maxPlayers: 1,
    onJoin: (world, player) => player.name === "bad" ? undefined as never : world.spawn(Transform()),
  });
  harness.expectsLog = true;
  await assert.rejects(harness.join({ name: "bad" }), { code: CloseCode.ServerError });
  await harness.join();
  await assert.rejects(harness.join(), { code: CloseCode.Unavailable, reason: "the world is full: 1 players" });
  assert.deepEqual([harness.log.lines.length, harness.world.resource(Tracker).viewers.length], [1, 1]);
});

test("a player can be given another entity, after the first has died", async () => {
  const { world, join, tick } = await startSmallGame();
  spawnNamed(world, "home", 1);
  const { client, player, replica } = await join();
  world.despawn(player.entity!);
  await tick();
  assert.deepEqual([client.entity, names(client)], [undefined, ["home"]]);
  const reborn = spawnNamed(world, "reborn", 500);
  player.control(reborn);
  await tick();
  assert.deepEqual([client.entity, names(client), client.owns(client.entity!)], [replica(reborn), ["reborn"], true]);
});
