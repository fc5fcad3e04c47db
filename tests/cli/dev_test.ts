import assert from "node:assert/strict";
import { mkdirSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { launchBrowser } from "../support/browser.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { needChromium, needRedis } from "../support/needs.ts";
import { eventually, Program } from "../support/processes.ts";
import { initStarter } from "../support/starter.ts";

const [chromium, redis] = [needChromium(), needRedis()];

async function startDev(resources: AsyncDisposableStack, env = {}) {
  const starter = await initStarter(resources), temp = await temporaryFolder(resources);
  const args = ["run", "-A", "vendor/sightline/cli/main.ts", "dev"];
  const dev = resources.use(new Program(Deno.execPath(), args, { PORT: "0", TMPDIR: temp, ...env }, starter.folder));
  const url = await dev.url(), page = await (await launchBrowser(resources, chromium.path)).open(url);
  const text = () => page.evaluate(() => document.documentElement.innerText).catch(() => "");
  const shows = (pattern: RegExp) => eventually(`the page shows ${pattern}`, async () => pattern.test(await text()));
  return { ...starter, dev, temp, url, page, shows };
}

test("dev shows whatever ends or hangs the game, and recovers on the next save", {
  skip: chromium.skip || redis.skip,
}, async () => {
  await using resources = new AsyncDisposableStack();
  const { folder, edit, dev, temp, shows } = await startDev(resources);
  const [, redisPort] = await dev.printed(/a private \S+ \(port (\d+)\)/), path = (name: string) => join(folder, name);
  const collect = '"collect", (world) => {';
  edit("server.ts", collect, `${collect} while (true);`);
  await shows(/The game has hung: collect, in the world main, has run for 5 s/);
  const [, hungPort] = Array.from(dev.stdout.matchAll(/\(port (\d+)\)/g)).at(-1)!;
  for (const port of [redisPort, hungPort]) await assert.rejects(Deno.connect({ port: Number(port) }), /refused/i);

  edit("server.ts", " while (true);", ' setTimeout(() => { throw new Error("in a timer"); });');
  await shows(/in a timer[^]*server\.ts:11/);
  edit("server.ts", ' setTimeout(() => { throw new Error("in a timer"); });', "");
  renameSync(path("game.ts"), path("away.ts"));
  await shows(/not found.*game\.ts/);
  renameSync(path("away.ts"), path("game.ts"));
  writeFileSync(path(".env"), "LOG_LEVEL=loud");
  await shows(/LOG_LEVEL/);
  writeFileSync(path(".env"), "");
  await shows(/Walk with/);
  assert.deepEqual([await dev.stop(), readdirSync(temp).filter((name) => name.startsWith("sightline"))], [0, []]);
});

test("dev shows a running game's errors over its page, hints at the view radius, and watches new folders", {
  skip: chromium.skip,
}, async () => {
  await using resources = new AsyncDisposableStack();
  const { folder, edit, shows, url } = await startDev(resources, { PATH: "" });
  mkdirSync(join(folder, "lib"));
  writeFileSync(join(folder, "lib/start.ts"), "undefinedInPage();");
  edit("main.ts", "const canvas =", 'import "./lib/start.ts";\nconst canvas =');
  await shows(/In the page, ReferenceError: undefinedInPage is not defined/);
  writeFileSync(join(folder, "lib/start.ts"), "");
  edit("server.ts", "world.spawn(Transform(), Score()", "world.spawn(undefinedInJoin(), Score()");
  await shows(/On the server, [^]*undefinedInJoin is not defined[^]*server\.ts:\d+/);
  edit("server.ts", "undefinedInJoin()", "Transform()");
  edit("server.ts", "* EDGE", "* 5000");
  await shows(/can see only \d of the 10 other entities, since the view radius is 96/);
  mkdirSync(join(folder, "public"));
  writeFileSync(join(folder, "public/late.txt"), "late");
  await eventually(
    "the new folder is served",
    async () => (await (await fetch(`${url}late.txt`).catch(() => undefined))?.text()) === "late",
  );
});

test(
  "the starter fits any width, is the same player after a reload but not in a copy, and says when its server is gone",
  {
    skip: chromium.skip,
  },
  async () => {
    await using resources = new AsyncDisposableStack();
    const { edit, dev, page, shows } = await startDev(resources, { PATH: "" });
    const playerOf = (tab: typeof page) =>
      eventually("it has joined", () => tab.evaluate(() => globalThis.playing?.()).catch(() => undefined));
    edit(
      "main.ts",
      "const { view } = client;",
      "const { view } = client;\nglobalThis.playing = () => `${client.playerId} of ${view.query(Score).size}`;",
    );
    assert.equal(await playerOf(page), "1 of 1");
    for (const width of [390, 800, 1400]) {
      await page.setViewportSize({ width, height: 600 });
      await page.keyboard.press("ArrowDown");
      const { x, y, width: side } = (await page.locator("canvas").boundingBox())!;
      assert.ok(x >= 0 && x + side <= width && y + side <= 600 && await page.evaluate(() => scrollY) === 0);
    }
    await page.reload();
    assert.equal(await playerOf(page), "1 of 1");
    // As with a duplicated tab, one that a page opens gets a copy of its sessionStorage.
    const [copy] = await Promise.all([page.waitForEvent("popup"), page.evaluate(() => void open(location.href))]);
    assert.equal(await playerOf(copy), "2 of 2");
    await copy.close();
    await dev.stop();
    await shows(/Reconnecting…|Disconnected: /);
  },
);
