import { setTimeout as sleep } from "node:timers/promises";
import { startPrivateRedis } from "../../cli/private_redis.ts";
import { SetupError } from "../../shared/service/setup_error.ts";
import { watchedClient } from "../../tests/chaos/deployment.ts";
import { needRedis } from "../../tests/support/needs.ts";
import { Cli, cpuMsOf, eventually } from "../../tests/support/processes.ts";

const CLIENTS = 200;
/** Half join before the load and half after, since a gateway sends in that order. */
const PROBES = 8;
const WARM_SECONDS = 8;

async function startServices(resources: AsyncDisposableStack) {
  const { path, skip } = needRedis();
  if (skip || Deno.build.os !== "linux") throw new SetupError("This workload needs Redis, and Linux.");
  const env = { REDIS_URL: resources.use(await startPrivateRedis(path)).url };
  const sim = resources.use(new Cli([], env, "bench/path/timed_sim.ts"));
  await sim.printed(/started/);
  return { env, sim, gateway: resources.use(new Cli(["gateway", "--no-page"], env)) };
}

/** Resolves once its clients are in, and warm. */
async function startLoad(resources: AsyncDisposableStack, urls: string[], clients: number, seconds: number) {
  const args = [
    ...urls.flatMap((url) => ["--url", url]),
    "--clients",
    `${clients}`,
    "--seconds",
    `${WARM_SECONDS + seconds + 2}`,
  ];
  const load = resources.use(new Cli(["loadtest", ...args, "--workers", "1"]));
  await eventually("the load is in", () => /clients are in/.test(load.stderr));
  return async (measure: () => Promise<void>) => {
    await sleep(WARM_SECONDS * 1000);
    await measure();
    if (await load.ended !== 0) throw new SetupError(`The load test failed: ${load.stdout}${load.stderr}`);
  };
}

/** The gateway's CPU beside a bare relay's. Both carry half of one world's clients, at the same time. */
export async function gateway(quick: boolean) {
  await using resources = new AsyncDisposableStack();
  const { env, gateway } = await startServices(resources);
  const relay = resources.use(new Cli(["timed"], env, "bench/path/relay.ts"));
  const seconds = quick ? 5 : 30;
  const cpuSeconds = () => [gateway, relay].map(({ process }) => cpuMsOf(process.pid) / 1000);
  let shares: number[] = [];
  await (await startLoad(resources, [await gateway.url(), await relay.url()], CLIENTS, seconds))(async () => {
    const before = cpuSeconds();
    await sleep(seconds * 1000);
    shares = cpuSeconds().map((after, i) => (after - before[i]) / seconds);
  });
  return {
    clientsEach: CLIENTS / 2,
    gatewayCores: shares[0],
    relayCores: shares[1],
    gatewayToRelay: shares[0] / shares[1],
  };
}

/** From the end of a tick, through Redis and the gateway, until a client has decoded it. */
export async function delay(quick: boolean) {
  await using resources = new AsyncDisposableStack();
  const { sim, gateway } = await startServices(resources);
  const [url, seconds] = [await gateway.url(), quick ? 5 : 30];
  const arrivals: [tick: number, ms: number][] = [];
  const probe = () =>
    Promise.all(Array.from({ length: PROBES / 2 }, async (_, number) => {
      const { client } = await watchedClient([url], number);
      resources.defer(async () => void await client.close());
      client.onTick((tick) => arrivals.push([tick, performance.timeOrigin + performance.now()]));
    }));
  await probe();
  const during = await startLoad(resources, [url], CLIENTS - PROBES, seconds);
  await probe();
  let measured = arrivals;
  await during(async () => {
    arrivals.length = 0;
    await sleep(seconds * 1000);
    measured = [...arrivals];
  });
  await sim.stop();
  const endsMs = JSON.parse(sim.stdout.trim().split("\n").at(-1)!);
  const delays = measured.map(([tick, ms]) => ms - endsMs[tick]).sort((a, b) => a - b);
  return { clients: CLIENTS, p50Ms: delays[delays.length >> 1], p99Ms: delays[Math.floor(delays.length * 0.99)] };
}
