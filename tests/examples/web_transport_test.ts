import assert from "node:assert/strict";
import { test } from "node:test";
import { freePort, startPrivateRedis } from "../../cli/private_redis.ts";
import { launchBrowser } from "../support/browser.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { needChromium, needRedis } from "../support/needs.ts";
import { Cli, eventually } from "../support/processes.ts";
import { UdpProxy } from "../support/udp_proxy.ts";

const [chromium, redis] = [needChromium(), needRedis()];

// deno-lint-ignore no-explicit-any
declare const client: any;

const statsOf = (page) => page.evaluate(() => "client" in globalThis ? client.stats : {});
const uses = (page, transport) =>
  eventually(`it uses ${transport}`, async () => (await statsOf(page)).transport === transport);

/** Until it has had another checksum, and an input of its own has been applied. */
async function plays(page) {
  const { checks } = await statsOf(page), frame = await page.evaluate(() => client.input.frame);
  await page.keyboard.press("KeyD", { delay: 50 });
  await eventually("it plays", async () => {
    return (await statsOf(page)).checks > checks && await page.evaluate(() => client.input.appliedFrame) > frame;
  });
}

test("the arena plays in datagrams, outlives its gateway, and falls back when UDP is blocked", {
  skip: chromium.skip || redis.skip,
}, async () => {
  await using resources = new AsyncDisposableStack();
  const [{ url: REDIS_URL }, udp] = [
    resources.use(await startPrivateRedis(redis.path)),
    resources.use(await UdpProxy.start()),
  ];
  resources.use(new Cli(["sim"], { REDIS_URL }));
  const folder = await temporaryFolder(resources);
  assert.equal(await new Cli(["build", "--out", folder]).ended, 0);
  const env = {
    REDIS_URL,
    PORT: `${freePort()}`,
    DENO_V8_FLAGS: "--expose-gc",
    WEBTRANSPORT_PORT: "0",
    WEBTRANSPORT_ADDRESS: `:${udp.port}`,
  };
  async function startGateway() {
    const gateway = resources.use(new Cli(["gateway", "--static", folder], env, "tests/support/collecting_cli.ts"));
    udp.target = Number((await gateway.printed(/"port":(\d+),"msg":"serving WebTransport"/))[1]);
    return gateway;
  }
  const gateway = await startGateway(), browser = await launchBrowser(resources, chromium.path);
  const url = (await gateway.url()).replace("127.0.0.1", "localhost"), page = await browser.open(url);
  await uses(page, "webtransport");
  await plays(page);
  await page.locator("#loss").fill("20");
  await eventually(
    "the panel shows loss",
    async () => /^WebTransport, [1-9]/.test(await page.textContent("#transport")),
  );
  await page.locator("#loss").fill("0");
  assert.deepEqual([browser.errors, udp.senderCount], [[], 1]);

  await gateway.stop("SIGKILL");
  await startGateway();
  await eventually("it has resumed", async () => (await statsOf(page)).resumes === 1);
  await uses(page, "webtransport");
  await plays(page);

  udp.isBlocked = true;
  await uses(page, "websocket");
  await plays(page);
  const { resumes, rejoins, mismatches } = await statsOf(page);
  assert.deepEqual([resumes, rejoins, mismatches], [1, 0, 0]);
  await page.close();

  const late = await browser.open(url);
  await uses(late, "websocket");
  await plays(late);
  await eventually("the panel says so", async () => await late.textContent("#transport") === "WebSocket");
  assert.ok(udp.blockedCount > 0);
});
