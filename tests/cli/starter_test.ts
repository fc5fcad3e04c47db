import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { startPrivateRedis } from "../../cli/private_redis.ts";
import { launchBrowser } from "../support/browser.ts";
import { needChromium, needCompose, needRedis } from "../support/needs.ts";
import { Cli, eventually, Program } from "../support/processes.ts";
import { initStarter } from "../support/starter.ts";

const [chromium, compose, redis] = [needChromium(), needCompose(), needRedis()];

test("the starter passes its own test and checks, and init overwrites nothing", { skip: compose.skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const { folder, deno } = await initStarter(resources);
  const checks = [["task", "test"], ["check"], ["lint"], ["fmt", "--check"], ["task", "build"]];
  for (const args of checks) {
    const check = deno(...args);
    assert.equal(await check.ended, 0, check.stdout + check.stderr);
  }
  assert.equal(await new Program(compose.path, ["config", "--quiet"], {}, folder).ended, 0);
  const again = new Cli(["init", folder]);
  assert.equal(await again.ended, 1);
  assert.match(again.stderr, /is there already, so nothing was written/);
});

test("the sim task records in replays, and says why it may not elsewhere", { skip: redis.skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const { url } = resources.use(await startPrivateRedis(redis.path));
  const { folder, deno } = await initStarter(resources);
  const [sim, refused] = ["replays", "."].map((to) => deno("task", "sim", "--redis-url", url, "--record", to));
  await sim.printed(/hosting a world/);
  assert.deepEqual([await sim.stop(), await refused.ended], [0, 1]);
  assert.match(readdirSync(join(folder, "replays")).join(), /^main-[\w-]+\.replay$/);
  assert.match(refused.stderr, /Cannot record in \.: .*may write only to replays/);
});

test("dev reloads the server and the page on a change, and shows a mistake by its file and line", {
  skip: chromium.skip,
}, async () => {
  await using resources = new AsyncDisposableStack();
  const { deno, edit } = await initStarter(resources);
  const dev = deno("task", "dev");
  const page = await (await launchBrowser(resources, chromium.path)).open(await dev.url());
  const shows = (pattern: RegExp) =>
    eventually(`the page shows ${pattern}`, async () => pattern.test(await page.innerText("body").catch(() => "")));
  edit("index.html", "Walk with", "Stroll with");
  await shows(/Stroll with/);

  const mistakes = [
    [
      "server.ts",
      "function spawnCoin",
      "nothing();\nfunction spawnCoin",
      /nothing is not defined\s+at .*server\.ts:6:1\s+This page/,
    ],
    ["game.ts", "t.uint16()", "t.uint16({ default: -1 })", /Score\.coins[^]*game\.ts:8:/],
    ["main.ts", "const canvas =", "const canvas = =", /main\.ts:7:/],
    ["main.ts", "const pen =", 'import "./server.ts";\nconst pen =', /main\.ts imports server\.ts, which every player/],
    ["server.ts", "i < 10;", "i < nowhere;", /nowhere is not defined[^]*server\.ts:30:/],
  ] as const;
  for (const [file, right, wrong, shown] of mistakes) {
    edit(file, right, wrong);
    await shows(shown);
    edit(file, wrong, right);
    await shows(/Stroll with/);
  }
  edit("server.ts", '"collect", (world) => {', '"collect", (world) => {\nthrow new Error("in a tick");');
  await dev.printed(/a system threw[^]*in a tick[^]*server\.ts:12:/);
});

test("each command has help with an example", async () => {
  const help = new Cli(["--help"]);
  await help.ended;
  for (const name of ["init", "dev", "start", "sim", "gateway", "build", "loadtest", "replay"]) {
    assert.match(help.stdout, new RegExp(`Examples:[^]*sightline ${name}`));
  }
});
