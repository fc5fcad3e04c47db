import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { connect } from "sightline/client";
import { game as kickoff, Room } from "../../examples/kickoff/game.ts";
import { launchBrowser } from "../support/browser.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { needChromium } from "../support/needs.ts";
import { eventually, Program, ROOT } from "../support/processes.ts";

const { path: chromium, skip } = needChromium();
/** Small, since it is drawn in software. */
const PHONE = { width: 390, height: 560 };
const TURN_BACK = ["KeyS", "KeyD"];

// What the page puts within reach of its console.
// deno-lint-ignore no-explicit-any
declare const client: any, game: any;

/** The game keeps its saves in the folder that it is started from. */
async function startDev(resources) {
  const folder = await temporaryFolder(resources);
  await Deno.writeTextFile(join(folder, "deno.json"), JSON.stringify({ importMap: pathToFileURL(`${ROOT}deno.json`) }));
  const args = ["run", "-A", "--quiet", `${ROOT}cli/main.ts`, "dev", `${ROOT}examples/kickoff`];
  return await resources.use(new Program(Deno.execPath(), args, { PORT: "0", PATH: "" }, folder)).url();
}

const shows = (page, selector, pattern) =>
  eventually(`${selector} shows ${pattern}`, async () => pattern.test(await page.innerText(selector)));

function seenIn(page) {
  return page.evaluate(() => {
    const { Transform, Car, Driver, Match } = Object.fromEntries(game.components.map((type) => [type.name, type]));
    const { view, stats } = client;
    const cars = [...view.query(Car)].map((car) => [view.get(car, Driver).name, view.get(car, Transform).position.z]);
    return { ...view.read(view.query(Match).first(), Match), ...stats, zOf: Object.fromEntries(cars) };
  });
}

test("two pages find each other, play a match, keep the win and start a rematch", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const url = await startDev(resources), browser = await launchBrowser(resources, chromium);
  const pages = [await browser.open(url, PHONE), await browser.open(url, PHONE)], [ada, bo] = pages;
  await ada.fill("#name", "<b>Ada</b>");
  await ada.selectOption("#goals", "1");
  await ada.click("#public");
  await bo.fill("#name", "Bo");
  await bo.fill("#code", "AAAAAA");
  await bo.click("#by-code button");
  await shows(bo, "#notice", /no world/i);
  await shows(bo, "#rooms", /<b>Ada<\/b> 1\/4 · first to 1/);
  await bo.click("#rooms button");
  await shows(ada, "#orange", /Bo/);

  // With this idle player in orange's other car, blue's bot has nobody to stop it, and the match is short.
  const world = Room.join({ code: await ada.innerText("#room-code"), joinParams: { place: "orange", isReady: true } });
  const idle = await connect(url, kickoff, { world, auth: "cy", prediction: false });
  resources.defer(() => idle.close());
  for (const page of pages) await Promise.all(TURN_BACK.map((key) => page.keyboard.down(key)));
  await ada.click("#ready");
  await shows(bo, "#blue", /ready/);
  assert.equal((await seenIn(bo)).phase, "warmup");
  await bo.click("#ready");
  await eventually("each has seen the other back out of the ball's way", async () => {
    const [byAda, byBo] = await Promise.all(pages.map(seenIn));
    return byAda.secondsLeft < 180 && Math.abs(byAda.zOf.Bo) > 3 && Math.abs(byBo.zOf["<b>Ada</b>"]) > 3;
  });
  for (const page of pages) await Promise.all(TURN_BACK.map((key) => page.keyboard.up(key)));
  for (let seen = await seenIn(ada); seen.phase !== "over";) {
    const { secondsLeft } = seen;
    await eventually("the match goes on", async () => {
      seen = await seenIn(ada);
      return seen.phase === "over" || seen.secondsLeft < secondsLeft;
    });
  }

  const [winner, team] = (await seenIn(ada)).score.blue === 1 ? [ada, "Blue"] : [bo, "Orange"];
  for (const page of pages) await shows(page, "#banner", new RegExp(`${team} wins`));
  idle.close();
  for (const page of pages) await page.click("text=Rematch");
  await eventually("the rematch is on", async () => (await seenIn(bo)).phase === "play");
  for (const { score, checks, mismatches } of await Promise.all(pages.map(seenIn))) {
    assert.deepEqual([score, checks > 0, mismatches], [{ blue: 0, orange: 0 }, true, 0]);
  }
  await winner.click("#leave");
  await winner.click("#private");
  await shows(winner, "#lineup", /1 win\b/);
  assert.deepEqual(browser.errors, []);
});
