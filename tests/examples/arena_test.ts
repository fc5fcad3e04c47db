import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import type { game } from "../../examples/arena/game.ts";
import type { ArenaClient } from "../../examples/arena/hud.ts";
import { launchBrowser } from "../support/browser.ts";
import { needChromium } from "../support/needs.ts";
import { Cli, eventually } from "../support/processes.ts";

const { path: chromium, skip } = needChromium();

// What the page puts within reach of its console, and what these tests add.
declare const client: ArenaClient;
declare const shots: string[];
// deno-lint-ignore no-explicit-any
declare const components: Record<string, any>;

async function startArena(resources: AsyncDisposableStack) {
  const url = await resources.use(new Cli(["dev"], { PATH: "" })).url();
  const browser = await launchBrowser(resources, chromium);
  async function enter(name: string) {
    const page = await browser.open(`${url}?name=${encodeURIComponent(name)}`);
    await eventually(`${name} is in`, () => page.evaluate(() => "client" in globalThis));
    await page.evaluate(() => {
      const { components: list } = (globalThis as unknown as { game: typeof game }).game;
      Object.assign(globalThis, { shots: [], components: Object.fromEntries(list.map((type) => [type.name, type])) });
    });
    return page;
  }
  return { browser, enter };
}

/** Where a page draws the fighter of that name. */
function whereIs(page: Page, name: string) {
  return page.evaluate((name) => {
    const { Nameplate, Transform } = components;
    const found = [...client.view.query(Nameplate)].find((entity) => client.view.get(entity, Nameplate).text === name);
    return found && client.view.read(found, Transform).position as { x: number; z: number };
  }, name);
}

async function seeEachOther(actor: Page, name: string, witness: Page) {
  await witness.evaluate(() => {
    const { Nameplate, Rocket, Weapons } = components;
    const nameOf = (entity: unknown) => client.view.tryGet(entity as never ?? 0, Nameplate)?.text;
    client.onOneShot(Weapons, "beams" as never, (entity) => shots.push(`${nameOf(entity)} beam`));
    client.onEnter((entity) =>
      client.view.has(entity, Rocket) && shots.push(`${nameOf(client.view.get(entity, Rocket).shooter)} rocket`)
    );
  });
  await actor.bringToFront();
  // A wall may be in the way, and a bot may interrupt, so it tries each way in turn until a walk is seen.
  const ways = [["KeyD", "x", 1], ["KeyS", "z", 1], ["ArrowLeft", "x", -1], ["ArrowUp", "z", -1]] as const;
  let tries = 0;
  await eventually(`${name} is seen to walk`, async () => {
    const [key, axis, sign] = ways[tries++ % 4];
    const from = await whereIs(witness, name);
    await actor.keyboard.press(key, { delay: 400 });
    const to = await whereIs(witness, name);
    return from && to && (to[axis] - from[axis]) * sign > 0.5 && Math.hypot(to.x - from.x, to.z - from.z) < 8;
  });
  await eventually(`${name} is seen to shoot`, async () => {
    await actor.mouse.click(300 + tries++ % 5 * 100, 380);
    await actor.keyboard.press("Space");
    const seen = await witness.evaluate(() => shots);
    return seen.includes(`${name} beam`) && seen.includes(`${name} rocket`);
  });
}

test("two pages, with no unsafe-eval, see each other move, shoot, chat and leave", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const { browser, enter } = await startArena(resources);
  const names = ["<b>Ada</b>", "Bo"];
  const pages = [await enter(names[0]), await enter(names[1])];
  for (const page of pages) {
    await page.locator("#radius").fill("96");
    await page.locator("#latency").fill("100");
    await page.locator("#latency").blur();
  }
  await seeEachOther(pages[0], names[0], pages[1]);
  await seeEachOther(pages[1], names[1], pages[0]);
  assert.ok(await pages[0].evaluate(() => client.predicts(client.entity!) && client.stats.mismatches === 0));
  await eventually(
    "the panel shows the latency",
    async () => parseInt((await pages[0].textContent("#round-trip"))!) >= 100,
  );

  await pages[0].keyboard.press("Enter");
  await pages[0].keyboard.type("<i>wasd</i>");
  assert.deepEqual(
    await pages[0].evaluate(() => ({ ...client.input.controls.move })),
    { x: 0, y: 0 },
    "typing is not walking",
  );
  await pages[0].keyboard.press("Enter");
  await eventually(
    "the line is shown",
    async () => (await pages[1].textContent("#lines"))!.includes("<b>Ada</b> <i>wasd</i>"),
  );
  assert.match((await pages[1].textContent("#scores"))!, /<b>Ada<\/b>/);
  assert.equal(await pages[1].locator("b, i").count(), 0);
  const colours = await pages[1].evaluate(() => {
    const canvas = document.querySelector("canvas")!;
    return new Set(
      new Uint32Array(canvas.getContext("2d")!.getImageData(0, 0, canvas.width, canvas.height).data.buffer),
    ).size;
  });
  assert.ok(colours > 100, "the arena is drawn");

  await pages[0].close();
  await eventually(
    "Ada is gone",
    async () => !await whereIs(pages[1], names[0]) && !/Ada/.test((await pages[1].textContent("#scores"))!),
  );
  assert.deepEqual(browser.errors, []);
  await pages[1].evaluate(() => void setTimeout("document.title = 'evaluated'"));
  await eventually("the page's policy refuses to evaluate text", () => /unsafe-eval/.test(browser.errors.join()));
});

test(
  "the page fits a phone, keeps what is typed while it reconnects, and works from the keyboard",
  { skip },
  async () => {
    await using resources = new AsyncDisposableStack();
    const { enter } = await startArena(resources), page = await enter("Di");
    const shows = (selector: string, pattern: RegExp) =>
      eventually(
        `${selector} shows ${pattern}`,
        async () => pattern.test(await page.innerText(selector).catch(() => "")),
      );
    await page.focus("#latency");
    for (let i = 0; i < 2; i++) await page.keyboard.press("ArrowRight");
    assert.deepEqual([await page.inputValue("#latency"), await page.evaluate(() => client.input.controls.move.x)], [
      "20",
      0,
    ]);

    await page.fill("#say", "unfinished");
    await page.dispatchEvent("#say", "keydown", { key: "Enter", isComposing: true });
    assert.equal(await page.inputValue("#say"), "unfinished");
    // The open socket is lost, and so is each new one until the test says. Only the client may open one: it waits a
    // random time first, and a socket opened meanwhile would be a second connection of the same player.
    await page.evaluate(`{
    const { adapter } = client.network, open = adapter.open.bind(adapter);
    adapter.open = () => (open(), adapter.disconnect());
    globalThis.letIn = () => void (adapter.open = open);
    adapter.disconnect();
  }`);
    await shows("#sightline-notice", /Reconnecting/);
    await page.fill("#say", "still here");
    await page.keyboard.press("Enter");
    await page.evaluate("letIn()");
    await shows("#lines", /Di still here/);

    const devTools = await page.context().newCDPSession(page);
    await devTools.send("Emulation.setTouchEmulationEnabled", { enabled: true });
    await page.setViewportSize({ width: 390, height: 760 });
    await page.fill("#name", "Eve");
    await page.keyboard.press("Enter");
    await shows("#scores [aria-current]", /Eve/);
    await shows("footer", /^(?![^]*WASD)[^]*Tap on the right/);
    assert.equal(await page.isVisible("#latency"), false, "the panel starts closed");
    for (const width of [390, 800, 1400]) {
      await page.setViewportSize({ width, height: 760 });
      const boxes = await Promise.all(
        ["#panel", "table", "#say", "footer"].map(async (part) => (await page.locator(part).boundingBox())!),
      );
      const overlap = (a, b) =>
        a !== b && a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
      assert.ok(
        boxes.every((a) => a.x >= 0 && a.x + a.width <= width && !boxes.some((b) => overlap(a, b))),
        `at ${width}`,
      );
      if (Deno.env.get("SCREENSHOTS")) await page.screenshot({ path: `${Deno.env.get("SCREENSHOTS")}${width}.png` });
    }

    const finger = (type: "touchStart" | "touchEnd", ...touchPoints: { x: number; y: number }[]) =>
      devTools.send("Input.dispatchTouchEvent", { type, touchPoints });
    await finger("touchStart", { x: 900, y: 400 });
    assert.equal(await page.evaluate(() => client.input.controls.rocket.down), false, "aiming starts with no rocket");
    await finger("touchEnd");
    await eventually("a tap fires one", async () => {
      await Promise.all([finger("touchStart", { x: 900, y: 400 }), finger("touchEnd")]);
      return await page.locator("#rocket").evaluate((bar: HTMLProgressElement) => bar.value < 0.9);
    });
  },
);

test("touch, a gamepad, the mouse and a lost focus each reach the controls", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const { browser, enter } = await startArena(resources);
  const page = await enter("Cy");
  const expect = (what: string, expected: unknown[]) =>
    eventually(what, async () => {
      const { move, aim, rail } = await page.evaluate(() => client.input.controls);
      return String([move.x, move.y, aim.toFixed(2), rail.down]) === String(expected);
    });

  const devTools = await page.context().newCDPSession(page);
  const fingers = (type: "touchStart" | "touchMove" | "touchEnd", ...points: number[][]) =>
    devTools.send("Input.dispatchTouchEvent", { type, touchPoints: points.map(([x, y], id) => ({ x, y, id })) });
  await fingers("touchStart", [300, 450], [800, 450]);
  await fingers("touchMove", [300, 426], [900, 450]);
  await expect("two fingers are two sticks", [0, -0.5, "1.57", true]);
  await fingers("touchEnd");
  await expect("they are lifted", [0, 0, "1.57", false]);

  // No browser can be given a gamepad that is not there.
  await page.evaluate(() => {
    const buttons = Array.from({ length: 8 }, (_, button) => ({ pressed: button === 7 }));
    navigator.getGamepads = () => [null, { connected: true, axes: [-1, 0, 0.1, 0], buttons } as never];
  });
  await expect("a stick counts, and one in its dead zone does not", [-1, 0, "1.57", true]);
  await page.evaluate(() => void (navigator.getGamepads = () => []));
  await expect("it is unplugged", [0, 0, "1.57", false]);

  await page.mouse.move(550, 600);
  await page.mouse.down();
  await page.keyboard.down("KeyD");
  await expect("the mouse aims and fires", [1, 0, "0.00", true]);
  await page.evaluate(() => dispatchEvent(new Event("blur")));
  await expect("all is let go", [0, 0, "0.00", false]);
  assert.deepEqual(browser.errors, []);
});
