import assert from "node:assert/strict";
import { test } from "node:test";
import { Nameplate, Transform } from "sightline";
import { connect } from "sightline/client";
import { game } from "../../examples/arena/game.ts";
import { launchBrowser } from "../support/browser.ts";
import { needChromium } from "../support/needs.ts";
import { Cli, eventually } from "../support/processes.ts";

const { path: chromium, skip } = needChromium();

test(
  "in a real browser, with no unsafe-eval, you walk among creatures that come and go, and are seen",
  { skip },
  async () => {
    await using resources = new AsyncDisposableStack();
    const url = await resources.use(new Cli(["dev"], { PATH: "" })).url();
    const browser = await launchBrowser(resources, chromium);
    const name = "<b>Ada</b>";
    const page = await browser.open(`${url}?name=${encodeURIComponent(name)}`);
    const counts = async () =>
      (await page.textContent("#status"))!.match(/(\d+) in view · (\d+) entered · (\d+) left/)?.map(Number);
    const [, inView, enteredAtFirst] = await eventually("the page is in the world", counts);
    assert.ok(inView > 100 && inView < 400, `${inView} in view`);

    // Players spawn near each other, but perhaps not in sight.
    const findAda = ({ view }: Awaited<ReturnType<typeof connect>>) =>
      [...view.query(Nameplate)].find((e) => view.get(e, Nameplate).text === name);
    const other = await eventually("a player spawns near the page's", async () => {
      const client = await connect(url, game);
      const [own, ada] = [client.entity, findAda(client)].map((e) => e && client.view.get(e, Transform).position);
      if (ada && Math.hypot(ada.x - own!.x, ada.z - own!.z) < 40) return client;
      await client.close();
    });
    const ada = other.view.get(findAda(other)!, Transform).position;
    const [startX, direction] = [ada.x, ada.x < other.view.get(other.entity!, Transform).position.x ? 1 : -1];
    await page.keyboard.down(direction === 1 ? "KeyD" : "ArrowLeft");
    await eventually("the other player sees the page's walk", () => (ada.x - startX) * direction > 5);
    await page.keyboard.up(direction === 1 ? "KeyD" : "ArrowLeft");
    await eventually(
      "creatures enter and leave",
      async () => (await counts())![2] > enteredAtFirst + 3 && (await counts())![3] > 3,
    );

    const colours = await page.evaluate(() => {
      const canvas = document.querySelector("canvas")!;
      return new Set(
        new Uint32Array(canvas.getContext("2d")!.getImageData(0, 0, canvas.width, canvas.height).data.buffer),
      ).size;
    });
    assert.ok(colours > 100, "the creatures are drawn");
    assert.equal(await page.locator("b").count(), 0);
    assert.deepEqual(browser.errors, []);
    await page.evaluate(() => void setTimeout("document.title = 'evaluated'"));
    await eventually(
      "the page's policy refuses to evaluate text",
      () => /unsafe-eval/.test(browser.errors.splice(0).join()),
    );
    await page.close();
    await eventually("the other player sees the page's go", () => findAda(other) === undefined);
    await other.close();
    assert.deepEqual(browser.errors, []);
  },
);
