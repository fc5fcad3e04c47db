import { Transform } from "sightline";
import { connect } from "sightline/client";
import { startPrivateRedis } from "../../cli/private_redis.ts";
import { delay, systemClock } from "../../shared/clock.ts";
import { SIZE } from "../support/plains.ts";
import { Cli, eventually } from "../support/processes.ts";
import { startRedisCluster } from "../support/redis_cluster.ts";
import { countEntities, oneRegionEach, totalOf } from "../support/region_sims.ts";
import { game, HERD_PER_REGION } from "./plains/game.ts";

const REGION_COUNT = 4;
const PLAY_MS = 3000;

/** Clients circle the corner of four regions, on four sims. Sims are killed in turn, and each is replaced. */
export async function runRegions(redisPath: string, { clients: count = 100, kills = 4, cluster = false } = {}) {
  await using resources = new AsyncDisposableStack();
  const { url: REDIS_URL } = cluster
    ? (await startRedisCluster(resources, redisPath))[0].redis
    : resources.use(await startPrivateRedis(redisPath));
  const all: Cli[] = [];
  const start = (...args: string[]) =>
    all[all.length] = resources.adopt(
      new Cli(args, { REDIS_URL, ADMIN_PORT: "0" }),
      async (cli) => void await cli.stop("SIGKILL"),
    );
  const sims = Array.from({ length: REGION_COUNT }, () => start("sim", "tests/chaos/plains"));
  const url = await start("gateway", "--no-page").url();
  await oneRegionEach(sims);
  const circlers: Awaited<ReturnType<typeof circle>>[] = [];
  for (let number = 0; number < count; number++) circlers.push(await circle(resources, url, number));

  let [crossings, longestStopSeconds] = [0, 0];
  for (let kill = 0; kill < kills; kill++) {
    await delay(systemClock, PLAY_MS);
    const place = kill % REGION_COUNT;
    crossings += await totalOf([sims[place]], "sightline_handoffs_total");
    console.error(`Killing a sim, after ${crossings} crossings`);
    await sims[place].stop("SIGKILL");
    const killedMs = performance.now();
    await eventually("its region runs elsewhere", async () => {
      await delay(systemClock, 100);
      return await totalOf(sims.toSpliced(place, 1), "sightline_worlds") === REGION_COUNT;
    });
    const ticks = circlers.map(({ client }) => client.stats.ticks);
    await eventually("every client plays", () => circlers.every(({ client }, i) => client.stats.ticks > ticks[i] + 2));
    longestStopSeconds = Math.max(longestStopSeconds, (performance.now() - killedMs) / 1000);
    sims[place] = start("sim", "tests/chaos/plains");
    await oneRegionEach(sims);
  }
  const { lost, doubled } = await countEntities(sims, REGION_COUNT, count + REGION_COUNT * HERD_PER_REGION);
  const total = (figure: (circler: (typeof circlers)[0]) => number) =>
    circlers.reduce((sum, one) => sum + figure(one), 0);
  const errors = all.flatMap(({ stdout }) => stdout.split("\n")).filter((line) => /"level":(50|"error")/.test(line));
  const faults = {
    ...{ lost, doubled, mismatches: total(({ client }) => client.stats.mismatches), errors: errors.length },
    dropped: total(({ drops }) => drops.length),
  };
  crossings += await totalOf(sims, "sightline_handoffs_total");
  return {
    figures: {
      ...{ clients: count, kills, crossings, clientCrossings: total(({ visited }) => visited.length - 1) },
      ...{ longestStopSeconds: Number(longestStopSeconds.toFixed(2)), ...faults },
    },
    breaches: [...Object.entries(faults).flatMap(([name, count]) => count > 0 ? `${name}: ${count}` : []), ...errors],
  };
}

/** Each has a circle of its own size, so that they do not all see each other. */
async function circle(resources: AsyncDisposableStack, url: string, number: number) {
  const radius = 10 + number % 50, [x, z] = [Math.cos(number), Math.sin(number)].map((part) => SIZE + radius * part);
  const client = await connect(url, game, { name: `${number} ${x} ${z}`, interpolation: false, prediction: false });
  resources.defer(async () => void await client.close());
  const [drops, visited] = [[] as string[], [] as string[]];
  client.onDrop(({ reason }) => drops.push(reason));
  client.onTick(() => {
    const { x, z } = client.confirmed.get(client.entity!, Transform).position, region = `${x > SIZE} ${z > SIZE}`;
    const angle = Math.atan2(z - SIZE, x - SIZE), outward = Math.sign(radius - Math.hypot(x - SIZE, z - SIZE));
    const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
    client.input.set({ x: Math.round(outward * cos - 3 * sin), z: Math.round(outward * sin + 3 * cos) });
    if (region !== visited.at(-1)) visited.push(region);
  });
  return { client, drops, visited };
}
