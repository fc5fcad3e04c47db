import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { type PrivateRedis, startPrivateRedis } from "../../cli/private_redis.ts";
import { game } from "../../examples/arena/game.ts";
import { type Cli, eventually } from "../support/processes.ts";
import { startRedisCluster } from "../support/redis_cluster.ts";
import { deploy, type Watched, watchedClient } from "./deployment.ts";

/** What was measured, and the most that it should be. */
export type Figure = readonly [what: string, seconds: number, limit: number];

interface Scene {
  readonly clients: Watched[];
  readonly gateways: Cli[];
  /** The sim that has the world, and the other. */
  readonly holder: Cli;
  readonly spare: Cli;
  readonly redis: PrivateRedis;
  restartRedis(): Promise<unknown>;
}

/** Each asserts what must have happened, and returns how long it took. */
export const FAULTS: Record<string, (scene: Scene) => Promise<Figure[]>> = {
  async "kill -9 a gateway"({ clients, gateways }) {
    const [its, others] = [0, 1].map((parity) => clients.filter((_, i) => i % 2 === parity));
    gateways[0].process.kill("SIGKILL");
    const seconds = await timeUntil(() => its.every(({ news }) => news.length >= 2));
    assertAll(its, ({ news }) => news, ["dropped", "resumed"]);
    assertAll(others, ({ news, leaps, client }) => [news, leaps, client.stats.resyncs], [[], [], 0]);
    return [["until its clients resumed", seconds, 3], ["the others' longest gap", longestGap(others), 0.5]];
  },
  async "kill -9 a sim"({ clients, holder }) {
    holder.process.kill("SIGKILL");
    const seconds = await timeUntil(() => clients.every(({ news }) => news.length > 0));
    assertAll(clients, ({ news }) => news, ["rewound"]);
    const ticksBack = Math.max(0, ...clients.flatMap(({ leaps }) => leaps.map((leap) => 1 - leap)));
    return [["until play resumed", seconds, 5], ["game time lost", ticksBack / game.tickRate, 2]];
  },
  async "SIGTERM a sim"({ clients, holder, spare }) {
    assert.equal(await holder.stop("SIGTERM"), 0);
    await eventually("all have resumed", () => clients.every(({ news }) => news.length > 0));
    assertAll(clients, ({ news, leaps }) => [news, leaps.filter((leap) => leap < 1)], [["resumed"], []]);
    const [, lastTick] = await holder.printed(/"tick":(\d+),"msg":"handed a world over"/);
    assert.equal((await spare.printed(/"tick":(\d+),"msg":"hosting a world"/))[1], lastTick);
    return [["the pause", longestGap(clients), 1]];
  },
  async "Redis restarts empty"(scene) {
    scene.redis.process.kill("SIGKILL");
    await scene.redis.process.status;
    await sleep(1000);
    await scene.restartRedis();
    return await afterOutage(scene);
  },
  async "Redis freezes for 5 s"(scene) {
    scene.redis.process.kill("SIGSTOP");
    await sleep(5000);
    const ready = await fetch(`${await scene.gateways[0].url()}readyz`, { method: "HEAD" });
    scene.redis.process.kill("SIGCONT");
    assert.equal(ready.status, 503);
    return await afterOutage(scene);
  },
  async "a three-node Redis Cluster"(scene) {
    assertAll(scene.clients, ({ news, leaps }) => [news, leaps], [[], []]);
    return await FAULTS["SIGTERM a sim"](scene);
  },
};

/** Runs one fault on services of its own. Every client must end connected, as the player that it was, with no mismatch. */
export async function runFault(name: string, redisProgram: string, clientCount: number) {
  await using resources = new AsyncDisposableStack();
  const redis = /Cluster/.test(name)
    ? (await startRedisCluster(resources, redisProgram))[0].redis
    : resources.use(await startPrivateRedis(redisProgram));
  const { sims, gateways, urls } = await deploy(resources, redis.url);
  const holder = await eventually(
    "a sim has the world",
    () => sims.find(({ stdout }) => /hosting a world/.test(stdout)),
  );
  const clients: Watched[] = [];
  resources.defer(async () => void await Promise.all(clients.map(({ client }) => client.close())));
  while (clients.length < clientCount) {
    const numbers = Array.from({ length: Math.min(10, clientCount - clients.length) }, (_, i) => clients.length + i);
    clients.push(...await Promise.all(numbers.map((number) => watchedClient(urls, number))));
  }
  // Long enough for each to be in a checkpoint.
  await checksumsPass(clients, 3);
  for (const { load } of clients) load.longestGapMs = 0;
  const ids = clients.map(({ client }) => client.playerId);
  const spare = sims.find((sim) => sim !== holder)!;
  const restartRedis = async () => resources.use(await startPrivateRedis(redisProgram, redis));
  const figures = await FAULTS[name]({ clients, gateways, holder, spare, redis, restartRedis });
  await checksumsPass(clients, 2);
  assertAll(clients, ({ client: { status, stats } }) => [status, stats.mismatches, stats.rejoins], ["connected", 0, 0]);
  assert.deepEqual(clients.map(({ client }) => client.playerId), ids);
  return figures;
}

async function afterOutage({ clients }: Scene): Promise<Figure[]> {
  // What was on its way may still arrive, so it takes several ticks to show that play goes on.
  const ticks = clients.map(({ client }) => client.stats.ticks + 10);
  const seconds = await timeUntil(() => clients.every(({ client }, i) => client.stats.ticks > ticks[i]));
  assertAll(clients, ({ news, leaps }) => [news.filter((how) => how !== "resumed"), leaps.filter((leap) => leap < 1)], [
    [],
    [],
  ]);
  return [["from its return until play resumed", seconds, 5]];
}

async function timeUntil(condition: () => boolean) {
  const startMs = performance.now();
  await eventually(`${condition}`, condition);
  return (performance.now() - startMs) / 1000;
}

function checksumsPass(clients: Watched[], count: number) {
  const wanted = clients.map(({ client }) => client.stats.checks + count);
  return eventually(
    "each has checked its view",
    () => clients.every(({ client }, i) => client.stats.checks >= wanted[i]),
  );
}

function longestGap(clients: Watched[]) {
  return Math.max(...clients.map(({ load }) => load.longestGapMs)) / 1000;
}

function assertAll(clients: Watched[], read: (client: Watched) => unknown, expected: unknown) {
  for (const client of clients) assert.deepEqual(read(client), expected);
}
