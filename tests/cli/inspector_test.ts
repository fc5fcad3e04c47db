import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import { test } from "node:test";
import { connect, NetworkConditioner, WebSocketAdapter } from "sightline/client";
import { startPrivateRedis } from "../../cli/private_redis.ts";
import { game } from "../../examples/arena/game.ts";
import { launchBrowser } from "../support/browser.ts";
import { game as lobby, Queue, Room } from "../support/lobby/game.ts";
import { needChromium, needRedis } from "../support/needs.ts";
import { game as plains } from "../support/plains.ts";
import { Cli, eventually } from "../support/processes.ts";

const [chromium, redis] = [needChromium(), needRedis()];

test(
  "in dev, the inspector shows worlds, clients, a live map, components, times and bytes",
  { skip: chromium.skip },
  async () => {
    await using resources = new AsyncDisposableStack();
    const url = await resources.use(new Cli(["dev"], { PATH: "" })).url();
    const client = await connect(new NetworkConditioner(new WebSocketAdapter(url), { roundTripMs: 120 }), game, {
      name: "<b>Ada</b>",
    });
    resources.defer(async () => void await client.close());
    const browser = await launchBrowser(resources, chromium.path);
    const page = await browser.open(`${url}inspector/`);
    const shows = (id: string, pattern: RegExp) =>
      eventually(`#${id} shows ${pattern}`, async () => pattern.test(await page.innerText(`#${id}`)));
    await shows("worlds", /main/);
    await shows("players", /1 <b>Ada<\/b>\s+\d+\s+\d{3,} ms/);
    await shows("systems", /SendPackets\s+0\.\d+/);
    await shows("bytes", /Transform\s+\d+\s+position\s+[1-9]/);

    const greenCount = () =>
      page.evaluate(() => {
        const canvas = document.querySelector("canvas")!;
        const { buffer } = canvas.getContext("2d")!.getImageData(0, 0, canvas.width, canvas.height).data;
        return new Uint32Array(buffer).filter((pixel) => pixel === 0xff9be36f).length;
      });
    assert.equal(await greenCount(), 0);
    await page.click("#players .choice");
    await eventually("what the player sees is marked", async () => await greenCount() > 100);
    let tries = 0;
    await eventually("an entity is picked", async () => {
      await page.click("canvas", { position: { x: 150 + tries++ * 17 % 150, y: 350 }, delay: 300 });
      return /Transform\s+position\s+x\s+-?\d/.test(await page.innerText("#entity"));
    });
    if (Deno.env.get("SCREENSHOT")) await page.screenshot({ path: Deno.env.get("SCREENSHOT") });
    assert.deepEqual([browser.errors, client.stats.mismatches], [[], 0]);

    const headers = { Host: "rebound.example" };
    const [response] = await once(
      get({ host: "127.0.0.1", port: new URL(url).port, path: "/inspector/api/sims", headers, agent: false }),
      "response",
    );
    assert.equal(response.resume().statusCode, 401);
  },
);

test(
  "on a sim it is off with no token, and otherwise asks for that",
  { skip: chromium.skip || redis.skip },
  async () => {
    await using resources = new AsyncDisposableStack();
    const env = { REDIS_URL: resources.use(await startPrivateRedis(redis.path)).url, ADMIN_PORT: "0" };
    const start = async (more = {}) => {
      const sim = resources.use(new Cli(["sim"], { ...env, ...more }));
      return { sim, url: `http://127.0.0.1:${(await sim.printed(/"port":(\d+)/))[1]}/inspector` };
    };
    const closed = await start();
    await closed.sim.printed(/hosting a world/);
    assert.equal((await fetch(closed.url, { method: "HEAD" })).status, 404);

    const INSPECTOR_TOKEN = crypto.randomUUID();
    const page = await (await launchBrowser(resources, chromium.path)).open((await start({ INSPECTOR_TOKEN })).url);
    const tries = [["wrong", /Enter the sim's/], [`“${INSPECTOR_TOKEN}”`, /token is wrong/], [
      INSPECTOR_TOKEN,
      /cannot have “/,
    ]] as const;
    for (const [token, before] of tries) {
      await eventually(`it says ${before}`, async () => before.test(await page.innerText("#status")));
      await page.fill("form input", token);
      assert.equal(await page.innerText("#worlds"), "");
      await page.click("button");
    }
    await eventually(
      "it shows the other sim's world",
      async () => /Tick \d+, \d{3} entities/.test(await page.innerText("#status")),
    );
  },
);

test("it shows listings, private worlds too, and who waits in a queue", { skip: chromium.skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const url = await resources.use(new Cli(["dev", "tests/support/lobby", "--no-watch"], { PATH: "" })).url();
  for (const world of [Room.joinOrCreate({ params: { map: "sand" } }), Room.create({ private: true }), Queue.join()]) {
    resources.adopt(
      await connect(url, lobby, { name: "<i>Bo</i>", world }),
      async (client) => void await client.close(),
    );
  }
  const browser = await launchBrowser(resources, chromium.path), page = await browser.open(`${url}inspector`);
  const shows = (id: string, pattern: RegExp) =>
    eventually(`#${id} shows ${pattern}`, async () => pattern.test(await page.innerText(`#${id}`)));
  await shows("worlds", /room\.1\s.*1\/4 open\s+room\.[A-Z]{6}\s.*1\/4 private/);
  await shows("groups", /1 <i>Bo<\/i>\s+queued for \d+ s/);
  await page.click("#worlds >> text=room.1");
  await shows("listing", /map\s+"sand"[^]*host\s+"<i>Bo<\/i>"/);
  if (Deno.env.get("LOBBY_SCREENSHOT")) await page.screenshot({ path: Deno.env.get("LOBBY_SCREENSHOT") });
  assert.deepEqual(browser.errors, []);
});

test("it draws regions and ghosts at any width, works from the keyboard, and says what has gone wrong", {
  skip: chromium.skip,
}, async () => {
  await using resources = new AsyncDisposableStack();
  const sim = resources.use(
    new Cli(["start", "tests/chaos/plains", "--no-page"], {
      ADMIN_PORT: "0",
      ALLOW_ANONYMOUS: "true",
      INSPECTOR_TOKEN: "sixteen-characters",
    }),
  );
  const client = await connect(await sim.url(), plains, { name: "ada 20 20" });
  const [, port] = await sim.printed(/"port":(\d+),"msg":"serving metrics"/);
  const page = await (await launchBrowser(resources, chromium.path)).open(`http://127.0.0.1:${port}/inspector`);
  const shows = (id: string, pattern: RegExp) =>
    eventually(`#${id} shows ${pattern}`, async () => pattern.test(await page.innerText(`#${id}`)));
  await page.fill("form input", "sixteen-characters");
  await page.keyboard.press("Enter");
  await shows("status", /\d+ entities and \d+ ghosts/);
  const picture = () =>
    page.evaluate(() => {
      const canvas = document.querySelector("canvas")!, { width, height } = canvas;
      const pixels = new Uint32Array(canvas.getContext("2d")!.getImageData(0, 0, width, height).data.buffer);
      const [ghosts, painted] = [pixels.filter((pixel) => pixel === 0xffea92c7).length, pixels.filter(Boolean).length];
      return { width, ghosts, painted, overflow: document.documentElement.scrollWidth - innerWidth };
    });
  for (const width of [390, 640, 800, 1400]) {
    await page.setViewportSize({ width, height: 800 });
    await eventually(`the map is drawn at ${width}`, async () => {
      const drawn = await picture();
      return drawn.width >= width / 2 && drawn.width <= width && drawn.ghosts > 0 && drawn.painted > 50_000 &&
        drawn.overflow <= 0;
    });
    if (Deno.env.get("REGIONS_SCREENSHOT")) {
      await page.screenshot({ path: `${Deno.env.get("REGIONS_SCREENSHOT")}${width}.png` });
    }
  }
  await page.mouse.move(400, 400);
  await page.mouse.down();
  await page.mouse.move(1399, 400);
  await page.mouse.up();
  assert.equal((await picture()).painted, 0);
  await page.keyboard.press("Home");
  await page.click("canvas", { position: { x: 700, y: 720 } });
  await eventually("a region is chosen", async () => /main\.1-1/.test(await page.innerText("#worlds .chosen")));

  await page.click("#worlds .choice");
  await page.fill("#search", "ADA tally");
  await shows("entities", /^\d+\s+ada · [^\n]*Tally[^\n]*$/);
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
  await shows("entity", /Nameplate\s+text\s+"ada"/);
  await client.close();
  await shows("entity-note", /has gone/);
  sim.process.kill("SIGSTOP");
  try {
    await shows("status", /does not answer.*is \d+ s old/);
  } finally {
    await sim.stop("SIGKILL");
  }
  await shows("status", /cannot be reached/);
});
