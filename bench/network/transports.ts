// What a gateway pays for 200 clients of the arena, on each transport. The clients are in a second namespace, behind a
// virtual cable, whose counters give the bytes.

import { setTimeout as sleep } from "node:timers/promises";
import { startPrivateRedis } from "../../cli/private_redis.ts";
import { SetupError } from "../../shared/service/setup_error.ts";
import { needRedis } from "../../tests/support/needs.ts";
import { Cli, cpuMsOf, eventually, Program } from "../../tests/support/processes.ts";
import { FAR_ADDRESS, NEAR_ADDRESS } from "./link_settings.ts";
import { enterNamespace, run } from "./namespace.ts";

const CLIENTS = 200, REAL_CLIENTS = 10, WARM_SECONDS = 8, ETHERNET_BYTES = 14;

/** Returns how to run a command at its far end. */
async function layCable(resources: AsyncDisposableStack): Promise<string> {
  const holder = resources.use(new Program("unshare", ["--net", "sh", "-c", "echo ready; exec sleep 600"]));
  await holder.printed(/ready/);
  const far = `nsenter --net --target ${holder.process.pid}`;
  await run(`ip link add near type veth peer name far netns ${holder.process.pid}`);
  for (const [prefix, name, address] of [["", "near", NEAR_ADDRESS], [`${far} `, "far", FAR_ADDRESS]]) {
    await run(`${prefix}ip address add ${address}/24 dev ${name}`);
    await run(`${prefix}ip link set ${name} up`);
  }
  return far;
}

async function measure(far: string, usesDatagrams: boolean, seconds: number): Promise<Record<string, number>> {
  await using resources = new AsyncDisposableStack();
  const { url: REDIS_URL } = resources.use(await startPrivateRedis(needRedis().path));
  await resources.use(new Cli(["sim"], { REDIS_URL })).printed(/has started/);
  const env = {
    REDIS_URL,
    HOST: NEAR_ADDRESS,
    PORT: "8080",
    ALLOW_ANONYMOUS: "true",
    MAX_CONNECTIONS_PER_ADDRESS: "999",
  };
  const gateway = resources.use(
    new Cli(["gateway", "--no-page", ...usesDatagrams ? ["--webtransport-port", "0"] : []], env),
  );
  await gateway.printed(/listening/);
  const [enter, ...args] = far.split(" ");
  const flags = `--url ws://${NEAR_ADDRESS}:8080 --clients ${CLIENTS} --thin ${CLIENTS - REAL_CLIENTS} --ramp 3 ` +
    `--seconds ${WARM_SECONDS + seconds + 1} --workers 1 --webtransport --json`;
  const load = resources.use(
    new Program(enter, [...args, Deno.execPath(), "run", "-A", "cli/main.ts", "loadtest", ...flags.split(" ")]),
  );
  await eventually("the load is in", () => /clients are in/.test(load.stderr));
  const read = async () => {
    const [{ stats64: { rx, tx } }] = JSON.parse(await run("ip -json -statistics link show near"));
    const bytes = [tx, rx].map(({ bytes, packets }) => bytes - ETHERNET_BYTES * packets);
    return [cpuMsOf(gateway.process.pid), ...bytes];
  };
  await sleep(WARM_SECONDS * 1000);
  const before = await read();
  await sleep(seconds * 1000);
  const [cpuMs, sent, received] = (await read()).map((figure, i) => (figure - before[i]) / seconds);
  const rssKb = Number(Deno.readTextFileSync(`/proc/${gateway.process.pid}/status`).match(/VmRSS:\s+(\d+)/)![1]);
  if (await load.ended !== 0) throw new SetupError(`The load test failed: ${load.stdout}${load.stderr}`);
  const figures = JSON.parse(load.stdout.trim().split("\n").at(-1)!);
  return {
    gatewayCores: Math.round(cpuMs) / 1000,
    gatewayRssMb: Math.round(rssKb / 1024),
    sentBytesPerClientSecond: Math.round(sent / CLIENTS),
    receivedBytesPerClientSecond: Math.round(received / CLIENTS),
    payloadBytesPerClientSecond: Math.round(figures.bytesPerClientSecond),
    echoP99Ms: figures.inputToEchoMs.p99,
    ...Object.fromEntries(
      ["onWebTransport", "ticksPerSecond", "longestGapMs", "checks", "mismatches", "resyncs", "resumes"].map((
        key,
      ) => [key, figures[key]]),
    ),
  };
}

const { quick } = await enterNamespace(), seconds = quick ? 5 : 60;
await using resources = new AsyncDisposableStack();
const far = await layCable(resources);
console.log(
  JSON.stringify({ websocket: await measure(far, false, seconds), webtransport: await measure(far, true, seconds) }),
);
