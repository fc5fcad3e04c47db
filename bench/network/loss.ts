// Chromium plays the arena over a lossy link, through a gateway with WebTransport and one without, at the same time.

import { setTimeout as sleep } from "node:timers/promises";
import { startPrivateRedis } from "../../cli/private_redis.ts";
import { launchBrowser } from "../../tests/support/browser.ts";
import { runDeno, temporaryFolder } from "../../tests/support/deno_tool.ts";
import { needChromium, needRedis } from "../../tests/support/needs.ts";
import { Cli } from "../../tests/support/processes.ts";
import { DEVICE, FAR_ADDRESS, type LinkSettings, NEAR_ADDRESS } from "./link_settings.ts";
import { enterNamespace, type Results, run } from "./namespace.ts";

const ROUND_TRIP_MS = 100, WARM_SECONDS = 5;
const LOSSES = { "": 0.02, At10: 0.1, At0: 0 };
/** Nothing else listens in this namespace. The UDP port has the number of its gateway's TCP port. */
const PORTS = { websocket: 8001, webtransport: 8002 };

async function startLink(): Promise<LinkSettings> {
  const link = {
    delayMs: ROUND_TRIP_MS / 2,
    loss: new Float64Array(new SharedArrayBuffer(8)),
    bytesByPort: new Uint32Array(new SharedArrayBuffer(4 << 16)),
  };
  const worker = new Worker(new URL("./lossy_link.ts", import.meta.url), { type: "module" });
  worker.postMessage(link);
  await new Promise((resolve) => worker.onmessage = resolve);
  await run(`ip address add ${NEAR_ADDRESS}/24 dev ${DEVICE}`);
  await run(`ip link set ${DEVICE} up`);
  return link;
}

async function measure(seconds: number, losses: Partial<typeof LOSSES>): Promise<Results> {
  await using resources = new AsyncDisposableStack();
  const [link, folder] = [await startLink(), await temporaryFolder(resources)];
  const { url: REDIS_URL } = resources.use(await startPrivateRedis(needRedis().path));
  const sim = resources.use(new Cli([], { REDIS_URL }, "bench/path/timed_sim.ts"));
  await sim.printed(/started/);
  for (const [transport, port] of Object.entries(PORTS)) {
    const env = { REDIS_URL, HOST: NEAR_ADDRESS, PORT: `${port}`, ALLOW_ANONYMOUS: "true", ALLOWED_ORIGINS: "*" };
    const flags = transport === "webtransport" ? ["--webtransport-port", `${port}`] : [];
    await resources.use(new Cli(["gateway", "--no-page", ...flags], env)).printed(/listening/);
  }
  // From loopback, which makes it a secure context.
  await runDeno("bundle", "--platform=browser", "--output", `${folder}/main.js`, "bench/network/loss_page.ts");
  await Deno.writeTextFile(`${folder}/index.html`, '<script type="module" src="main.js"></script>');
  const url = await resources.use(new Cli(["gateway", "--static", folder], { REDIS_URL })).url();
  const page = await (await launchBrowser(resources, needChromium().path)).open(url);
  const players = await page.evaluateHandle(
    (urls) => Promise.all(urls.map((url) => Reflect.get(globalThis, "play")(url))),
    Object.values(PORTS).map((port) => `ws://${FAR_ADDRESS}:${port}`),
  );
  const take = () =>
    players.evaluate((all) => all.map(({ client, arrivals }) => ({ ...client.stats, arrivals: arrivals.splice(0) })));

  const runs = [];
  for (const [suffix, loss] of Object.entries(losses)) {
    console.error(`loss: ${100 * loss}% for ${seconds} s`);
    link.loss[0] = loss;
    await sleep(WARM_SECONDS * 1000);
    const before = await take();
    link.bytesByPort.fill(0);
    await sleep(seconds * 1000);
    const bytes = Object.values(PORTS).map((port) => link.bytesByPort[port]), after = await take();
    runs.push(
      ...Object.keys(PORTS).map((name, i) => ({ name: name + suffix, from: before[i], to: after[i], bytes: bytes[i] })),
    );
  }
  await sim.stop();
  const endsMs = JSON.parse(sim.stdout.trim().split("\n").at(-1)!);
  return Object.fromEntries(runs.map(({ name, from, to, bytes }) => {
    const arrivals: [number, number, string][] = to.arrivals;
    const delaysMs = arrivals.map(([tick, ms]) => ms - endsMs[tick]).sort((a, b) => a - b);
    const percentile = (share: number) => Math.round(delaysMs[Math.floor(share * delaysMs.length)]);
    return [name, {
      p50Ms: percentile(0.5),
      p99Ms: percentile(0.99),
      longestGapMs: Math.round(Math.max(...arrivals.slice(1).map(([, ms], i) => ms - arrivals[i][1]))),
      ...Object.fromEntries(
        ["resyncs", "mismatches", "checks", "resumes", "lateInputs"].map((key) => [key, to[key] - from[key]]),
      ),
      bytesPerSecond: Math.round(bytes / seconds),
      payloadBytesPerSecond: Math.round((to.bytesReceived - from.bytesReceived) / seconds),
      percentInDatagrams: Math.round(
        100 * arrivals.filter(([, , way]) => way === "webtransport").length / arrivals.length,
      ),
    }];
  }));
}

const { quick } = await enterNamespace();
console.log(JSON.stringify(quick ? await measure(25, { "": LOSSES[""] }) : await measure(60, LOSSES)));
Deno.exit();
