import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import {
  AlwaysVisible,
  component,
  defineGame,
  type Entity,
  message,
  Nameplate,
  Owner,
  request,
  system,
  t,
  Transform,
} from "sightline";
import {
  broadcast,
  defineServer,
  FindVisibleEntities,
  onMessage,
  onRequest,
  type Player,
  sendToViewers,
  type ServerOptions,
  Tracker,
} from "sightline/server";
import { delay } from "../../../shared/clock.ts";
import { slotOf } from "../../../shared/ecs/entity.ts";
import { seededRandom } from "../../../shared/random.ts";
import type { Viewer } from "../../../sim/tracker/viewer.ts";
import { Fleet } from "../../support/fleet.ts";
import { startHarness } from "../../support/harness.ts";
import { drawFrames } from "../../support/shooter.ts";
import { slowJson } from "../../support/slow_json.ts";
import { at, spawnNamed } from "../../support/small_game.ts";
import { game as terrain, Note, spawnChunks } from "../../support/terrain.ts";

const Count = message("Count", { n: t.uint32(), about: t.entity() });
const Echo = request("Echo", { n: t.uint32() }, { n: t.uint32() });
const game = defineGame({
  name: "counts",
  components: [Transform, Nameplate],
  messages: [Count, Echo],
  systems: [system("shared", () => {})],
});
const onJoin: ServerOptions["onJoin"] = (world) => world.spawn(Transform());
const upTo = (length: number) => [...Array(length).keys()];

async function startFleet(options: Partial<ServerOptions>, seed = 1) {
  const server = defineServer(game, { worlds: ["main", "cave", "tower"], onJoin, ...options });
  const fleet = await Fleet.start(game, server, 2, 2, seed);
  const players = () =>
    fleet.sims.flatMap(({ sim }) => [...sim.worlds.values()]).flatMap(({ roster }) => [...roster.sessions.values()]);
  return { fleet, players };
}

test("what onLeave sends arrives, with its references, however the player leaves", async () => {
  const ways: Record<string, (seat: Awaited<ReturnType<typeof harness.join>>) => unknown> = {
    moved: ({ player }) => player.moveTo("cave"),
    kicked: ({ player }) => player.kick(),
    goodbye: ({ client }) => client.close(),
    shutdown: () => harness.sim.stop("close"),
  };
  const harness = await startHarness(game, {
    worlds: ["main", "cave"],
    onJoin,
    onLeave(world, player) {
      player.send(Count, { n: 2, about: statue });
      broadcast(world, Count, { n: 3 });
      sendToViewers(world, player.entity!, Count, { n: 4 });
    },
  });
  const statue = spawnNamed(harness.world, "statue", 1);
  for (const [reason, leave] of Object.entries(ways)) {
    const seat = await harness.join({ delayMs: 30, interpolation: true });
    const [heard, replica] = [[] as unknown[], seat.replica(statue)];
    seat.client.onMessage(Count, ({ n, about }) => heard.push([n, about]));
    broadcast(harness.world, Count, { n: 1 });
    leave(seat);
    await harness.tick(20);
    assert.deepEqual(heard, [[1, null], [2, replica], [3, null], [4, null]], reason);
    await harness.until(seat.client.close());
    await harness.tick(2);
  }
});

test("a client of the first release gets what onLeave sends in its next world, and nothing twice", async () => {
  const { join, tick } = await startHarness(game, {
    worlds: ["main", "cave"],
    onJoin,
    onLeave: (_, player) => player.send(Count, { n: 2, about: player.entity }),
  });
  const { client, player } = await join({ isFirstRelease: true, delayMs: 30 });
  const heard: unknown[] = [];
  client.onMessage(Count, ({ n, about }) => heard.push([n, about]));
  player.send(Count, { n: 1 });
  player.moveTo("cave");
  await tick(20);
  assert.deepEqual([client.world, heard], ["cave", [[1, null], [2, null]]]);
});

test("through moves, cut sockets, a lossy bus and handovers, all messages and requests arrive once and in order", async () => {
  await fc.assert(
    fc.asyncProperty(fc.noBias(fc.noShrink(fc.integer())), async (seed) => {
      const random = seededRandom(seed);
      const [up, down, replies] = [[], [], []] as number[][];
      let told = 0;
      const tell = (player: Player) => player.send(Count, { n: told++ });
      const { fleet, players } = await startFleet({
        handlers: [
          onMessage(Count, (_, player, { n }) => (up.push(n), tell(player))),
          onRequest(Echo, (_, __, { n }) => ({ n })),
        ],
        onLeave: (_, player) => tell(player),
        onArrive: (_, player) => tell(player),
      }, seed);
      const { client, wire, news } = await fleet.join({ delayMs: random() * 80, interpolation: random() < 0.5 });
      client.onMessage(Count, ({ n }) => down.push(n));
      fleet.delaysOf = () => random() < 0.03 ? [] : [1];
      for (let n = 0; n < 80; n++) {
        client.send(Count, { n });
        client.request(Echo, { n }, { timeoutMs: 60_000 }).then(({ n }) => replies.push(n));
        const chance = random();
        if (chance < 0.15) players()[0]?.moveTo(["main", "cave", "tower"][Math.floor(random() * 3)]);
        else if (chance < 0.18) wire.cut();
        else if (chance < 0.2) await fleet.until(fleet.addSim().then(() => fleet.drain(fleet.sims[0])));
        await fleet.wait(random() * 0.1);
      }
      fleet.delaysOf = () => [1];
      await fleet.wait(10);
      assert.deepEqual([up, replies, down], [upTo(80), upTo(80), upTo(told)]);
      assert.deepEqual([news.includes("moved"), news.includes("rewound"), fleet.log.lines], [true, false, []]);
    }),
    { seed: 20261225, numRuns: Number(Deno.env.get("PROPERTY_RUNS") ?? 12) },
  );
});

test("a message that crosses a move names nothing in the next world", async () => {
  const named: unknown[] = [];
  const { fleet, players } = await startFleet({
    handlers: [onMessage(Count, (world, _, { about }) => named.push([world.name, about]))],
  });
  const { client } = await fleet.join({ delayMs: 50 });
  players()[0].moveTo("cave");
  client.send(Count, { about: client.entity });
  await fleet.wait(2);
  assert.deepEqual(named, [["cave", null]]);
});

test("if a crash in the middle of a move loses messages, the client is told that it was rewound", async () => {
  const { fleet, players } = await startFleet({});
  const { news } = await fleet.join({ delayMs: 300 });
  await fleet.wait(2);
  fleet.holdersOf("main")[0].kill();
  await fleet.waitFor(() => players().length > 0);
  players()[0].moveTo("cave");
  await fleet.wait(5);
  assert.deepEqual(news, ["rewound", "moved"]);
});

test("a message to a player who has moved on is logged", async () => {
  const { fleet, players } = await startFleet({});
  await fleet.join();
  const [player] = players();
  player.moveTo("cave");
  await fleet.wait(1);
  player.send(Count);
  assert.deepEqual(fleet.log.lines.map(({ message, type }) => [message, type]), [["a message was not sent", "Count"]]);
});

test("a handover waits for a handler that is at work, and a request that it cannot wait for is told so", async () => {
  for (
    const [how, workMs, expected] of [["handover", 500, 7], ["handover", 3000, /another sim/], [
      "move",
      500,
      /another world/,
    ]] as const
  ) {
    const { fleet, players } = await startFleet({
      handlers: [onRequest(Echo, (_, __, values) => delay(fleet.clock, workMs).then(() => values))],
    });
    const { client } = await fleet.join();
    const outcome = client.request(Echo, { n: 7 }, { timeoutMs: 60_000 }).then(
      ({ n }) => n,
      ({ code, message }) => `${code}: ${message}`,
    );
    await fleet.wait(0.1);
    if (how === "move") players()[0].moveTo("cave");
    else fleet.drain(fleet.holdersOf("main")[0]);
    if (expected === 7) assert.equal(await fleet.until(outcome), 7);
    else assert.match(`${await fleet.until(outcome)}`, new RegExp(`^failed: .*${expected.source}`));
    await fleet.wait(4);
    assert.deepEqual(fleet.log.lines, []);
  }
});

test("sendToViewers reaches a player through a resume, a resync and a handover, and never for what is kept from it", async () => {
  const [Cloaked, Spark] = [component("Cloaked"), component("Spark")];
  const tell = system("tell", (world) => {
    const [beacon, thief] = world.query(Nameplate);
    sendToViewers(world, beacon, Count, { n: 3 * world.tick });
    // It is cloaked only while the player is away.
    if (world.has(thief, Cloaked)) sendToViewers(world, thief, Count, { n: 1 });
    for (const spark of world.query(Spark)) {
      sendToViewers(world, spark, Count, { n: 3 * world.tick + 2 });
      world.despawn(spark);
    }
    world.spawn(Transform(), Spark());
  });
  const cloak = system("cloak", (world) => {
    for (const viewer of world.resource(Tracker).viewers) {
      for (const thief of world.query(Cloaked)) viewer.visible.delete(thief);
    }
  }, { group: FindVisibleEntities });
  const { fleet, players } = await startFleet({
    systems: [tell, cloak],
    components: [Cloaked, Spark],
    onStart: (world) => ["beacon", "thief"].forEach((name) => spawnNamed(world, name, 1)),
    onDrop: (world) => world.add([...world.query(Nameplate)][1], Cloaked()),
    onResume: (world) => world.remove([...world.query(Nameplate)][1], Cloaked),
  });
  const { client, wire, news } = await fleet.join({ delayMs: 40 });
  const heard: number[] = [];
  client.onMessage(Count, ({ n }) => heard.push(n));
  for (const disturb of [wire.cut, () => players()[0].viewer.clear(), () => fleet.drain(fleet.holdersOf("main")[0])]) {
    await fleet.wait(1);
    disturb();
  }
  await fleet.wait(2);
  const first = heard[0] / 3 + 1;
  const expected = upTo(client.view.tick - first + 1).flatMap((i) => [3 * (first + i), 3 * (first + i) + 2]);
  assert.deepEqual([heard.slice(1), news], [expected, ["dropped", "resumed", "resumed"]]);
});

test("a message names what dies or leaves on its tick, which stays in the view until it has been heard", async () => {
  const { world, join, tick, clock } = await startHarness(game, { onJoin });
  const { client, player, replica } = await join({ interpolation: true, delayMs: 40 });
  drawFrames(clock, client);
  const news: unknown[] = [];
  const nameOf = (entity: Entity | null) => entity && (client.view.tryGet(entity, Nameplate)?.text ?? entity);
  client.onMessage(Count, ({ about }) => news.push(nameOf(about)));
  client.onLeave((entity, reason) => news.push(`${nameOf(entity)} ${reason}`));
  const [first, second, third, unseen] = [1, 2, 3, 900].map((x) => spawnNamed(world, `${x}`, x));
  await tick(20);
  sendToViewers(world, first, Count, { about: first });
  world.despawn(first);
  await tick(5);
  world.despawn(second);
  broadcast(world, Count, { about: second });
  await tick(5);
  world.add(third, at(900));
  for (const about of [third, unseen]) broadcast(world, Count, { about });
  await tick(10);
  assert.deepEqual(news.splice(0), ["1", "1 died", "2", "2 died", "3", null, "3 left"]);

  // A predicted entity leaves ahead of the messages' time, so just its handle is left.
  const own = replica(player.entity!);
  player.send(Count, { about: player.entity });
  world.despawn(player.entity!);
  await tick(10);
  assert.deepEqual(news, [`${own} died`, own]);
});

test("a client can name what it is still drawing, and for no longer than a second", async () => {
  const named: unknown[] = [];
  const { world, join, tick, until, clock } = await startHarness(game, {
    onJoin,
    handlers: [onMessage(Count, (_, __, { about }) => named.push(about))],
  });
  const { client, wire, replica } = await join({ interpolation: true, delayMs: 60 });
  drawFrames(clock, client);
  const deer = spawnNamed(world, "deer", 1);
  await tick(20);
  const drawn = replica(deer)!;
  world.add(deer, at(900));
  while (client.confirmed.isAlive(drawn)) await clock.advance(1);
  client.send(Count, { about: drawn });
  await until(() => named.length > 0);
  await tick(40);
  const batch = wire.sent.findLast(([kind]) => kind === 2)!;
  wire.inject(batch.with(1, 1));
  await tick(5);
  assert.deepEqual(named, [deer, null]);
});

test("a message waits for the entity that it names, which is sent out of turn, and keeps its place", async () => {
  for (const options of [{}, { bytesPerSecond: 20_000 }]) {
    let chunks: Entity[];
    const { join, tick } = await startHarness(terrain, {
      ...options,
      onStart: (world) => chunks = spawnChunks(world, 1000, 1000),
      onJoin(world, player) {
        for (const about of [chunks.at(-1), null, chunks.at(-2)]) player.send(Note, { about });
        return world.spawn(Transform());
      },
    });
    const { client, replica } = await join({ bytesPerSecond: 125_000, delayMs: 30 });
    const named: unknown[] = [];
    client.onMessage(Note, ({ about }) => named.push(about));
    await tick(25);
    assert.deepEqual([named, client.synced], [[replica(chunks!.at(-1)!), null, replica(chunks!.at(-2)!)], false]);
    assert.ok(named[0] && named[2]);
  }
});

test("a message waits for the view state that brings what it names", async () => {
  const { world, join, tick } = await startHarness(game, { onJoin, strategies: [slowJson] });
  const { client, player } = await join({ strategy: slowJson });
  const named: unknown[] = [];
  client.onMessage(Count, ({ about }) => named.push(about && client.view.get(about, Nameplate).text));
  for (const n of upTo(6)) {
    player.send(Count, { about: spawnNamed(world, `${n}`, 1) });
    await tick(7);
  }
  assert.deepEqual(named, upTo(6).map(String));
});

test("a message that is held up behind others still names what has died meanwhile", async () => {
  const { world, join, tick } = await startHarness(terrain, { onJoin });
  const { client, player, replica } = await join();
  const [victim] = spawnChunks(world, 1, 0);
  await tick();
  const [named, drawn] = [[] as unknown[], replica(victim)];
  client.onMessage(Note, ({ about }) => named.push(about));
  for (const about of [null, null, victim]) player.send(Note, { about, padding: new Uint8Array(60_000) });
  world.despawn(victim);
  await tick(5);
  assert.deepEqual(named, [null, null, drawn]);
});

test("a client of the first release gets nothing twice when it is handed over and moved while it is away", async () => {
  const { fleet, players } = await startFleet({});
  const { wire, connecting } = fleet.dial({ delayMs: 40, random: () => 0.99 });
  wire.isFirstRelease = true;
  const client = await fleet.until(connecting);
  const heard: number[] = [];
  client.onMessage(Count, ({ n }) => heard.push(n));
  players()[0].send(Count, { n: 1 });
  await fleet.waitFor(() => heard.length > 0);
  wire.up = () => undefined;
  wire.cut();
  await fleet.until(fleet.drain(fleet.holdersOf("main")[0]));
  await fleet.waitFor(() => players().length > 0);
  players()[0].moveTo("cave");
  await fleet.wait(1);
  wire.up = (bytes) => bytes;
  await fleet.waitFor(() => client.world === "cave" && client.entity);
  assert.deepEqual(heard, [1]);
});

test("a handover waits a tick for the viewers of what has just been spawned", async () => {
  const { fleet } = await startFleet({});
  const { client } = await fleet.join();
  const heard: number[] = [];
  client.onMessage(Count, ({ n }) => heard.push(n));
  const { world } = fleet.hostOf();
  sendToViewers(world, world.spawn(Transform()), Count, { n: 1 });
  await fleet.until(fleet.drain(fleet.holdersOf("main")[0]));
  await fleet.wait(2);
  assert.deepEqual(heard, [1]);
});

test("a message to viewers, an owned spawn and a death ask nothing of a viewer that is far away", async () => {
  const { world, join, tick } = await startHarness(game, { onJoin, viewRadius: 32 });
  const [near, far] = [await join(), await join()];
  world.get(far.player.entity!, Transform).position.x = 1000;
  await tick(3);
  const heard = [near, far].map(({ client }) => {
    const numbers: number[] = [];
    client.onMessage(Count, ({ n }) => numbers.push(n));
    return numbers;
  });
  const { seen } = (far.player.viewer as unknown as Viewer).interest, has = seen.has.bind(seen), asked = new Set();
  seen.has = (slot) => (asked.add(slot), has(slot));

  const shot = world.spawn(Transform(), Owner({ player: near.player.id }));
  sendToViewers(world, shot, Count, { n: 1 });
  await tick(2);
  sendToViewers(world, shot, Count, { n: 2 });
  world.despawn(shot);
  await tick(5);
  assert.deepEqual([heard, asked.has(slotOf(shot))], [[[1, 2], []], false]);

  // One that sees it from afar is still found.
  const beacon = world.spawn(Transform(), AlwaysVisible());
  sendToViewers(world, beacon, Count, { n: 3 });
  await tick(5);
  assert.deepEqual(heard, [[1, 2, 3], [3]]);
});

test("a client hears that it was rewound before any later message, even if it resumes again before it draws", async () => {
  const tell = system("tell", (world) => broadcast(world, Count, { n: world.tick }));
  const { fleet } = await startFleet({ systems: [tell] });
  const { client } = await fleet.join({ interpolation: true }), heard: unknown[] = [];
  await fleet.wait(1.5);
  fleet.holdersOf("main")[0].kill();
  await fleet.until(fleet.addSim());
  await fleet.wait(0.5);
  client.onResume((how) => heard.push(how));
  client.onMessage(Count, () => heard.push("message"));
  for (const { ticks } = client.stats; client.stats.ticks === ticks; await fleet.clock.advance(1)) client.update();
  heard.length = 0;
  await fleet.until(fleet.drain(fleet.holdersOf("main")[0]));
  await fleet.wait(1);
  assert.deepEqual(heard.slice(0, 2), ["rewound", "message"]);
});
