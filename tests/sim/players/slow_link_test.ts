import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { defineGame, Owner, system, Transform } from "sightline";
import { defineServer, Players, playReplay, type ServerOptions } from "sightline/server";
import { FrameSyncStrategy, StateCompressionStrategy } from "sightline/sync";

import { concatenate } from "../../../base/arrays.ts";
import { MAX_PART_BYTES } from "../../../proto/packet.ts";
import { DirectHost } from "../../support/direct_host.ts";
import { type DialOptions, startHarness } from "../../support/harness.ts";
import { slowJson } from "../../support/slow_json.ts";
import { at } from "../../support/small_game.ts";
import { Chunk, game, noise, Note, spawnChunks } from "../../support/terrain.ts";

const onJoin: ServerOptions["onJoin"] = (world) => world.spawn(Transform());

async function start(count: number, bytes: number, dial: DialOptions, options: Partial<ServerOptions> = {}) {
  const harness = await startHarness(game, {
    onJoin,
    onStart: (world) => spawnChunks(world, count, bytes),
    ...options,
  });
  const seat = await harness.join({ delayMs: 40, ...dial });
  const { client } = seat;
  /** Ticks until the client has that many chunks. Returns the seconds since the start, and its longest lag in ticks. */
  const receive = async (total = count, afterSeconds = 0) => {
    let lag = 0;
    await harness.until(() => {
      if (harness.clock.now() > afterSeconds * 1000) lag = Math.max(lag, harness.world.tick - client.confirmed.tick);
      return client.synced && client.view.query(Chunk).size === total &&
        harness.world.tick - client.confirmed.tick < 30;
    }, 20_000);
    assert.deepEqual([client.status, client.stats.resyncs, client.stats.mismatches], ["connected", 0, 0]);
    return { seconds: harness.clock.now() / 1000, lag };
  };
  return { ...harness, ...seat, receive };
}

test("a sync fills a slow link without flooding it, so the player plays meanwhile", async () => {
  const { receive } = await start(2500, 200, { bytesPerSecond: 125_000 });
  const { seconds, lag } = await receive(2500, 1.5);
  assert.ok(seconds < 6 && lag < 20, `${seconds} s, ${lag} ticks behind`);
});

test("a sync of 8 MB speeds up on a fast link, and never has much on its way", async () => {
  const { receive, wire } = await start(2000, 4096, { isFirstRelease: true });
  assert.ok((await receive()).seconds < 4);
  assert.ok(Math.max(...wire.downstream.map(({ length }) => length)) < 1.1 * 2 ** 20);
});

test("an entity that takes longer to arrive than any time limit is not taken for silence", async () => {
  const { receive, wire } = await start(2, 65_535, { bytesPerSecond: 1200 });
  await receive();
  assert.equal(Math.max(...wire.downstream.map(({ length }) => length)), MAX_PART_BYTES + 1);
});

test("over any link that carries a world's steady traffic, it is joined with one sync", async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(3000, 16_000, 125_000, 2_000_000),
      fc.constantFrom(0, 20, 700, 5000, 65_535),
      fc.constantFrom(0, 50, 400),
      fc.constantFrom(undefined, "compressed"),
      async (bytesPerSecond, bytes, delayMs, strategy) => {
        const count = Math.min(3000, Math.ceil(Math.min(2e6, 12 * bytesPerSecond) / (bytes + 12)));
        const dial = { bytesPerSecond, delayMs, strategy: strategy && new StateCompressionStrategy() };
        const { receive, client, tick } = await start(count, bytes, dial);
        await receive();
        await tick(120);
        assert.deepEqual([client.status, client.stats.resyncs], ["connected", 0]);
      },
    ),
    { seed: 20261225, numRuns: Number(Deno.env.get("PROPERTY_RUNS") ?? 16) },
  );
});

test("what enters later is paced too: after a teleport, or when it is the player's own", async () => {
  for (const isOwn of [false, true]) {
    const { world, player, receive, tick } = await start(0, 0, { bytesPerSecond: 125_000 });
    const chunks = spawnChunks(world, 300, 4000, isOwn ? 0 : 5000);
    if (isOwn) chunks.forEach((chunk) => world.add(chunk, Owner({ player: player.id })));
    else world.add(player.entity!, at(5000));
    await tick();
    assert.ok((await receive(300, 2)).lag < 25);
  }
});

test("what is spawned in the middle of a long sync does not wait for its end", async () => {
  const { world, client, tick, replica } = await start(600, 2000, { bytesPerSecond: 60_000 });
  await tick(150);
  const bullet = world.spawn(at(1));
  await tick(25);
  assert.deepEqual([client.synced, replica(bullet) !== undefined], [false, true]);
});

test("a burst of changes or of messages is waited for, where steady overload is paused", async () => {
  const { world, player, client, receive, tick } = await start(20, 4000, { bytesPerSecond: 16_000 });
  await receive();
  let notes = 0;
  client.onMessage(Note, () => notes++);
  const rewrite = (seed: number) => {
    for (const chunk of world.query(Chunk)) world.get(chunk, Chunk).cells = noise(4000, seed);
  };
  rewrite(2);
  for (let i = 0; i < 2; i++) player.send(Note, { padding: noise(60_000) });
  await tick(40);
  await receive();
  assert.equal(notes, 2);

  const chunk = world.query(Chunk).first()!;
  for (let i = 0; i < 600; i++) {
    world.get(chunk, Chunk).cells = noise(1000, i);
    await tick();
  }
  assert.ok(client.stats.resyncs > 0);
});

test("a frame-sync world whose snapshot takes ten seconds to arrive is joined once", async () => {
  const frameGame = defineGame({ name: "frames", components: [Transform, Chunk], frameSync: { onJoin: () => null } });
  const { join, tick, world } = await startHarness(frameGame, {
    onStart: (world) => Array.from({ length: 5 }, (_, i) => world.spawn(Chunk({ cells: noise(60_000, i) }))),
  });
  const { client } = await join({ strategy: new FrameSyncStrategy(), bytesPerSecond: 30_000, delayMs: 40 });
  await tick(90);
  assert.deepEqual([client.view.query(Chunk).size, client.stats.resyncs], [5, 0]);
  assert.ok(world.tick > 300 && world.tick - client.confirmed.tick < 5);
});

test("a strategy that seldom takes a state is never given one that is too large to send", async () => {
  const onStart: ServerOptions["onStart"] = (world) =>
    Array.from({ length: 20_000 }, (_, i) => world.spawn(at(i / 333, 1 / 3)));
  const { receive, client } = await start(0, 0, { strategy: slowJson }, { strategies: [slowJson], onStart });
  await receive();
  assert.equal(client.view.query().size, 20_001);
});

test("a resync of view states that is split shows no entity leave", async () => {
  const { client, player, receive, tick } = await start(500, 4000, { strategy: new StateCompressionStrategy() });
  await receive();
  let left = 0;
  client.onLeave(() => left++);
  player.viewer.clear();
  await tick(3);
  assert.equal(client.synced, false);
  await tick(60);
  assert.deepEqual([client.synced, left, client.view.query(Chunk).size], [true, 0, 500]);
});

test("a crowd that joins a large world at once shares a bounded number of bytes a tick", () => {
  const host = new DirectHost(defineServer(game, { onJoin, onStart: (world) => spawnChunks(world, 20, 60_000) }));
  const seats = Array.from({ length: 100 }, () => host.join());
  host.tick();
  assert.ok(seats.reduce((bytes, { packets }) => bytes + packets[0].length, 0) < 4.3 * 2 ** 20);
});

test("a replay of a game that asks what has been sent plays out alike, though a link and a budget decided that", async () => {
  const Sent = system("sent", (world) => {
    for (const { entity, viewer } of world.resource(Players).values()) {
      world.get(entity!, Transform).yaw = [...viewer.sent].length / 1000;
    }
  });
  for (const bytesPerSecond of [Infinity, 20_000]) {
    const options: ServerOptions = {
      onJoin,
      systems: [Sent],
      bytesPerSecond,
      onStart: (world) => spawnChunks(world, 400, 900),
    };
    const records: Uint8Array[] = [];
    const { join, tick, world } = await startHarness(game, options, 1, (bytes) => records.push(bytes));
    const { player } = await join({ bytesPerSecond: 50_000, delayMs: 30 });
    for (let i = 0; i < 12; i++) await tick(10);
    assert.ok([...player.viewer.sent].length < 400);
    const { checks, desync } = await playReplay(defineServer(game, options), concatenate(...records));
    assert.deepEqual([checks, desync], [Math.floor(world.tick / 30), undefined]);
  }
});
