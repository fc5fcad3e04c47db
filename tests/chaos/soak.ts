import { setTimeout as sleep } from "node:timers/promises";
import { Command } from "commander";
import { Redis } from "ioredis";
import type { Game } from "sightline";
import { startPrivateRedis } from "../../cli/private_redis.ts";
import { wholeNumber } from "../../cli/settings.ts";
import { seededRandom } from "../../shared/random.ts";
import { STOPPED_MS } from "../../shared/service/bus/registry.ts";
import { needRedis } from "../support/needs.ts";
import { deploy, watchedClient } from "./deployment.ts";
import { game } from "./rooms/game.ts";

const CLIENTS = 60;
const SAMPLE_MS = 2000;
/** The last third's least memory may be this much of the middle third's. The first third is the warm-up. */
const MOST_GROWTH = 1.1;
/** A world shows the way to a player who has moved for 12 s. Its key then has to expire. */
const CLEAN_UP_MS = 15_000 + STOPPED_MS + 2000;

const { minutes } = new Command("soak")
  .description("Have clients come and go on real services, and check that memory stays flat and no key is left.")
  .option("--minutes <count>", "how long", wholeNumber("--minutes", 1, 600), 10)
  .parse(Deno.args, { from: "user" }).opts();
const { path, skip } = needRedis();
if (skip) Deno.exit(1);

await using resources = new AsyncDisposableStack();
const redis = resources.use(await startPrivateRedis(path));
const admin = resources.adopt(new Redis(redis.url), (admin) => admin.disconnect());
const { sims, gateways, urls } = await deploy(
  resources,
  redis.url,
  ["tests/chaos/rooms"],
  "tests/chaos/collecting_cli.ts",
);
const services = { "sim 1": sims[0], "sim 2": sims[1], "gateway 1": gateways[0], "gateway 2": gateways[1] };
const endMs = performance.now() + minutes * 60_000;
const totals = { visits: 0, checks: 0, mismatches: 0, resumes: 0 };

/** Half of the visits are to worlds of their own. A quarter end with no goodbye, and a quarter lose a socket first. */
async function comeAndGo(number: number) {
  const random = seededRandom(number);
  while (performance.now() < endMs) {
    const world = random() < 0.5 ? "room.*" : `room.own${++totals.visits}`;
    const { client, adapter } = await watchedClient(urls, number, world, game as unknown as Game);
    const fate = random();
    await sleep(random() * 5000);
    if (fate < 0.25) adapter.breakSocket();
    await sleep(1000 + random() * 5000);
    if (fate > 0.75) adapter.breakSocket();
    await client.close();
    for (const name of ["checks", "mismatches", "resumes"] as const) totals[name] += client.stats[name];
    totals.visits += Number(world === "room.*");
  }
}

const visiting = Promise.all(Array.from({ length: CLIENTS }, (_, number) => comeAndGo(number)));
const samples: Record<string, number>[][] = [];
while (performance.now() < endMs) {
  await sleep(SAMPLE_MS);
  samples.push(await Promise.all(Object.values(services).map((service) => service.metrics())));
}
await visiting;
console.log(totals);
let isFlat = true;
Object.keys(services).forEach((name, service) => {
  for (
    const [what, metric] of [["heap", "nodejs_heap_size_used_bytes"], ["resident", "process_resident_memory_bytes"]]
  ) {
    const [, middle, last] = [0, 1, 2].map((third) => {
      const part = samples.slice(third * samples.length / 3, (third + 1) * samples.length / 3);
      return Math.min(...part.map((sample) => sample[service][metric])) / 1e6;
    });
    console.log(`${name} ${what}: ${middle.toFixed(1)} MB, then ${last.toFixed(1)} MB`);
    isFlat &&= last <= middle * MOST_GROWTH;
  }
});

await sleep(CLEAN_UP_MS);
// A service that has metrics times the bus through its own stream.
const whileRunning = (await admin.keys("*")).filter((key) => !/^sightline:(sims?|gateway):/.test(key));
for (const service of Object.values(services)) await service.stop();
await sleep(CLEAN_UP_MS);
const afterwards = await admin.keys("*");
console.log({ isFlat, "keys of worlds, once all had left": whileRunning, "keys, once all had stopped": afterwards });
if (!isFlat || totals.mismatches + whileRunning.length + afterwards.length > 0) Deno.exitCode = 1;
