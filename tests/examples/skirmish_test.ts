import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import type { Client } from "sightline/client";
import { launchBrowser } from "../support/browser.ts";
import { needChromium } from "../support/needs.ts";
import { Cli, eventually } from "../support/processes.ts";

const { path: chromium, skip } = needChromium();

// What the page puts within reach of its console.
declare const client: Client;
// deno-lint-ignore no-explicit-any
declare const game: any;

function census(page: Page) {
  return page.evaluate(() => {
    const [Place, Unit] = game.components;
    const units = [...client.view.query(Unit)].map((unit) => ({
      ...client.view.read(unit, Place),
      ...client.view.read(unit, Unit),
    }));
    const all = units as unknown as { team: number; selected: boolean; at: { x: number } }[];
    return {
      units: all.length,
      selected: all.filter(({ team, selected }) => team === 0 && selected).length,
      advanced: [
        all.some(({ team, selected, at }) => team === 0 && selected && at.x > 45),
        all.some(({ team, at }) => team === 1 && at.x < 200),
      ],
      ...client.stats,
    };
  });
}

test("a player boxes and orders units against the bot, and a late second page agrees", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const url = await resources.use(new Cli(["dev", "examples/skirmish"], { PATH: "" })).url();
  const browser = await launchBrowser(resources, chromium);
  async function enter(name: string) {
    const page = await browser.open(`${url}?name=${encodeURIComponent(name)}`);
    await eventually(`${name} is in`, () => page.evaluate(() => "client" in globalThis));
    return page;
  }
  const blue = await enter("<b>Ada</b>");
  await eventually("the armies are there", async () => (await census(blue)).units === 1000);
  await blue.mouse.move(32, 100);
  await blue.mouse.down();
  await blue.mouse.move(300, 400);
  await blue.mouse.up();
  await eventually("some are selected", async () => (await census(blue)).selected > 50);
  await blue.mouse.click(550, 350);
  await eventually("they advance, and so does the bot", async () => (await census(blue)).advanced.every(Boolean));

  const red = await enter("Bo");
  await red.locator("select").selectOption("lockstep");
  await eventually("the second page sees it, and has been checked", async () => {
    const { advanced, checks, resyncs } = await census(red);
    return advanced[0] && checks >= 3 && resyncs >= 1;
  });
  assert.match((await red.textContent("header"))!, /<b>Ada<\/b>: \d+[^]*Bo \(you\)/);
  assert.deepEqual([(await census(blue)).mismatches, (await census(red)).mismatches, browser.errors], [0, 0, []]);

  const shows = (page: Page, pattern: RegExp) =>
    eventually(`it shows ${pattern}`, async () => pattern.test(await page.innerText("header").catch(() => "")));
  await red.reload();
  await shows(red, /Bo \(you\)/);
  await blue.goto(`${url}?name=Cy`);
  await shows(blue, /Both teams are taken/);
  await red.evaluate(() => void client.close());
  await shows(blue, /A team is free/);
  await blue.click("text=Take it");
  await shows(blue, /Cy \(you\)/);
  for (const width of [390, 800, 1400]) {
    await blue.setViewportSize({ width, height: 700 });
    const [help, canvas] = await Promise.all(["#help", "canvas"].map((part) => blue.locator(part).boundingBox()));
    assert.ok(help!.y >= 0 && help!.y + help!.height <= canvas!.y && canvas!.x + canvas!.width <= width, `at ${width}`);
  }
});
