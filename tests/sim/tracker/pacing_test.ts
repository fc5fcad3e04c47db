import assert from "node:assert/strict";
import { test } from "node:test";
import { Audio, Detail, type Entity, Nameplate, system, Transform } from "sightline";
import { defineServer } from "sightline/server";
import { StateCompressionStrategy } from "sightline/sync";
import { seededRandom } from "../../../shared/random.ts";
import { DirectHost } from "../../support/direct_host.ts";
import { drawFrames, Drift, startShooter, xOf } from "../../support/shooter.ts";
import { at, game, names, spawnNamed, startSmallGame, watch } from "../../support/small_game.ts";

/** Every entity but the players' trembles on each tick, until told to stop. */
async function startTrembling(options: Parameters<typeof startSmallGame>[0]) {
  const state = { isOn: true };
  const tremble = system("tremble", (world) => {
    for (const entity of state.isOn ? world.query(Transform, Nameplate) : []) {
      const transform = world.get(entity, Transform);
      transform.yaw = world.random() * 6 - 3;
      transform.position.y = 1 + world.tick % 100 / 64;
    }
  });
  return Object.assign(await startSmallGame({ viewRadius: 100, systems: [tremble], ...options }), { state });
}

function countChanges(client: Awaited<ReturnType<Awaited<ReturnType<typeof startSmallGame>>["join"]>>["client"]) {
  const counts = new Map<string, number>();
  client.onChange(Transform, (entity) => {
    const name = client.view.tryGet(entity, Nameplate)?.text ?? "own";
    counts.set(name, (counts.get(name) ?? 0) + 1);
  });
  return counts;
}

test("far entities are sent less often, important ones as if nearer, and any to another strategy on every tick", async () => {
  const { world, join, tick } = await startTrembling({ levelOfDetail: { slowerBeyond: [20, 40, 60] } });
  for (const x of [10, 30, 50, 90]) spawnNamed(world, `${x}`, x);
  world.add(spawnNamed(world, "boss", 90), Detail({ importance: 10 }));
  const seats = [await join(), await join({ strategy: new StateCompressionStrategy() })];
  await tick(16);
  const counts = seats.map(({ client }) => countChanges(client));
  await tick(64);
  assert.deepEqual(Object.fromEntries(counts[0]), { 10: 64, 30: 32, 50: 16, 90: 8, boss: 64 });
  assert.deepEqual([...counts[1].values()], [64, 64, 64, 64, 64]);
});

test("a small entity drops out sooner, and is counted", async () => {
  const { world, join, tick } = await startSmallGame({ levelOfDetail: { reachPerSize: 20 } });
  const coin = spawnNamed(world, "coin", 11);
  world.add(coin, Detail({ size: 0.5 }));
  spawnNamed(world, "tree", 30);
  const { client, player: { viewer } } = await join();
  const seenFrom = async (x: number) => {
    world.get(coin, Transform).position.x = x;
    await tick(8);
    return [names(client).includes("coin"), viewer.lodExcludedCount, viewer.hiddenCount];
  };
  assert.deepEqual(names(client), ["tree"]);
  const results = [await seenFrom(11), await seenFrom(9), await seenFrom(11), await seenFrom(13), await seenFrom(99)];
  assert.deepEqual(results, [[false, 1, 0], [true, 0, 0], [true, 0, 0], [false, 1, 0], [false, 0, 0]]);
});

test("a steady mover is drawn with no pause, leap or backward step as it passes through every rate", async () => {
  const server = { viewRadius: 200, levelOfDetail: { slowerBeyond: [15, 30, 45] } };
  const { world, client, clock, tick, replica } = await startShooter({ server });
  const mover = world.spawn(at(-70, 3), Drift({ speed: 10 }));
  await tick(30);
  const [shown, drawn] = [replica(mover)!, [] as number[]];
  drawFrames(clock, client, () => drawn.push(xOf(client, shown)));
  await clock.advance(13_000);
  const speeds = drawn.slice(1).map((x, i) => (x - drawn[i]) * 60 / 10).slice(30);
  assert.ok(
    drawn.at(-1)! > 60 && Math.min(...speeds) > 0.4 && Math.max(...speeds) < 2.3,
    `${Math.min(...speeds)} ${Math.max(...speeds)}`,
  );
  assert.ok(speeds.filter((speed) => Math.abs(speed - 1) < 0.15).length > 0.85 * speeds.length);
  world.get(mover, Drift).speed = 0;
  await clock.advance(1000);
  assert.ok(Math.abs(xOf(client, shown) - world.get(mover, Transform).position.x) <= 1 / 128);
});

test("a far entity's one-shots each arrive once, and its jump is never drawn as a walk", async () => {
  const server = { viewRadius: 200, levelOfDetail: { slowerBeyond: [5, 10, 15] } };
  const { world, client, clock, tick, replica } = await startShooter({ server });
  const far = world.spawn(at(100), Audio());
  await tick(30);
  const [heard, drawn] = [[] as unknown[], new Set<number>()];
  client.onOneShot(Audio, "sounds", (_, { volume }) => heard.push(volume));
  drawFrames(clock, client, () => drawn.add(xOf(client, replica(far))));
  for (let i = 0; i < 8; i++) {
    world.get(far, Audio).sounds = [{ asset: "bell", volume: i, pitch: 1 }];
    await tick(41);
    world.get(far, Transform).position.x += 1;
    world.snap(far);
    await tick(42);
  }
  assert.deepEqual([heard, [...drawn].every(Number.isInteger), drawn.size], [[0, 1, 2, 3, 4, 5, 6, 7], true, 9]);
});

test("a budget holds, favours the near and the important, starves nothing, and ends exact", async () => {
  const { world, join, tick, state } = await startTrembling({ bytesPerSecond: 3000 });
  const entities = Array.from({ length: 300 }, (_, i) => spawnNamed(world, `${i}`, 1 + i / 3.1));
  world.add(entities[298], Detail({ importance: 50 }));
  const { client, player, replica } = await join();
  assert.deepEqual([client.synced, client.entity !== undefined, names(client).length < 30], [false, true, true]);
  await tick(600);
  const [counts, before] = [countChanges(client), client.stats.bytesReceived];
  for (let i = 0; i < 300; i++) {
    world.get(player.entity!, Transform).yaw = i % 2 + 1;
    await tick();
  }
  const bytesPerSecond = (client.stats.bytesReceived - before) / 10;
  assert.ok(bytesPerSecond <= 3000 && bytesPerSecond > 1000, `${bytesPerSecond}`);
  assert.deepEqual([client.synced, counts.size, counts.get("own")], [true, 301, 300]);
  assert.ok(counts.get("0")! > 2 * counts.get("299")! && counts.get("298")! > 2 * counts.get("299")!);

  const news = watch(client);
  for (const entity of entities.splice(0, 100)) world.despawn(entity);
  await tick();
  assert.equal(news.length, 100, "removals do not wait");
  state.isOn = false;
  await tick(65);
  const yOf = (entity: Entity) => client.view.get(replica(entity)!, Transform).position.y;
  assert.ok(entities.every((entity) => yOf(entity) === world.get(entity, Transform).position.y));

  [state.isOn, player.viewer.bytesPerSecond] = [true, Infinity];
  await tick(16);
  counts.clear();
  await tick(10);
  assert.deepEqual([counts.get("299"), client.stats.mismatches, client.stats.resyncs], [10, 0, 0]);
});

test("what enters view comes in the end, even if the budget is hopeless", async () => {
  const { world, join, tick } = await startTrembling({ bytesPerSecond: 500 });
  for (let i = 0; i < 900; i++) spawnNamed(world, `${i}`, i / 10);
  const { client } = await join();
  await tick(1100);
  assert.deepEqual([client.synced, names(client).length], [true, 900]);
});

test("when many join at once, each is sent its own entity and then the nearest, and is told when it has all", () => {
  const host = new DirectHost(defineServer(game, { onJoin: (world) => world.spawn(at(0, 0, 90)), viewRadius: 500 }));
  const random = seededRandom(1);
  const distances = Array.from({ length: 300 }, () => Math.floor(random() * 80)).sort((a, b) => a - b);
  for (const distance of distances.toReversed()) {
    host.world.spawn(at(0, 0, 90 + distance), Nameplate({ text: `${distance}` }));
  }
  const [{ receiver, view, player }] = Array.from({ length: 100 }, () => host.join());
  const sizes: number[] = [];
  do {
    host.tick();
    const shown = names({ view }).map(Number).sort((a, b) => a - b);
    assert.deepEqual([shown, receiver.mirror.ownEntity !== undefined], [distances.slice(0, shown.length), true]);
    assert.deepEqual([[...player.viewer.sent].length, [...player.viewer.visible].length], [view.query().size, 400]);
    sizes.push(view.query().size);
  } while (receiver.news.isSyncing);
  assert.deepEqual([sizes.length, sizes.at(-1)], [10, 400]);
});

test("through a resync that is spread over ticks, nothing flickers, and what has gone leaves at its end", async () => {
  const { world, join, tick } = await startSmallGame({ bytesPerSecond: 2000 });
  const entities = Array.from({ length: 100 }, (_, i) => spawnNamed(world, `${i}`, i / 4));
  const { client, player } = await join();
  let syncs = 0;
  client.onSynced(() => syncs++);
  await tick(60);
  const news = watch(client);
  player.viewer.clear();
  world.despawn(entities[99]);
  await tick(2);
  assert.deepEqual([client.synced, syncs, news], [false, 1, []]);
  await tick(60);
  assert.deepEqual([client.synced, syncs, news], [true, 2, ["99 left"]]);
});

test("a sim that cannot keep up says so, and slows all its worlds alike", async () => {
  const dear = system("dear", () => harness?.clock.stall(25));
  const harness: Awaited<ReturnType<typeof startSmallGame>> = await startSmallGame({
    worlds: ["main", "other"],
    systems: [dear],
  });
  const ticks: number[][] = [];
  while (harness.clock.now() < 10_500) {
    await harness.clock.advance(1).then(() =>
      ticks.push(Array.from(harness.sim.worlds.values(), ({ world }) => world.tick))
    );
  }
  assert.ok(ticks.every(([main, other]) => main === other));
  assert.deepEqual(harness.log.lines, [{
    speed: 0.68,
    world: "main",
    system: "dear",
    message: "the sim cannot keep up, so its worlds run slow",
  }]);
});

test("a level of detail or a budget that makes no sense is named", () => {
  const define = (options: object) => () => defineServer(game, { onJoin: () => null, ...options });
  assert.throws(define({ levelOfDetail: { slowerBeyond: [40, 20] } }), /up to three rising distances, not \[40,20\]/);
  assert.throws(define({ levelOfDetail: true }), /levelOfDetail looks like/);
  assert.throws(define({ levelOfDetail: { reachPerSize: NaN } }), /reachPerSize must be above 0/);
  assert.throws(define({ bytesPerSecond: 20 }), /at least 500, not 20/);
});
