import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { runDeno, temporaryFolder } from "../support/deno_tool.ts";
import { game, Holdings, Numbers } from "../support/golden_game.ts";
import { goldenServer } from "../support/golden_play.ts";
import { startHarness, Wire } from "../support/harness.ts";

test("a minified client, custom types and all, matches its server, and has no code that makes code", async () => {
  await using resources = new AsyncDisposableStack();
  const folder = await temporaryFolder(resources);
  const [entry, bundle] = [join(folder, "entry.ts"), join(folder, "bundle.js")];
  const modules = ["../support/golden_game.ts", "../../client/connect.ts"];
  writeFileSync(entry, modules.map((path) => `export * from "${import.meta.resolve(path)}";`).join("\n"));
  await runDeno("bundle", "--minify", "--platform=browser", "--output", bundle, entry);
  assert.doesNotMatch(readFileSync(bundle, "utf8"), /\beval\b|\bFunction\s*\(|ChainDecoder/);

  const minified = await import(pathToFileURL(bundle).href);
  const { clock, gateways, world, until, tick } = await startHarness(game, goldenServer());
  const client: Awaited<ReturnType<typeof minified.connect>> = await until(
    minified.connect(new Wire(clock, gateways[0], 0), minified.game, { clock }),
  );
  await tick(30);
  const [star, replica] = [world.query(Numbers).first()!, client.view.query(minified.Numbers).first()];
  assert.equal(client.view.get(replica, minified.Numbers).height, world.get(star, Numbers).height);
  assert.deepEqual(client.view.get(replica, minified.Holdings).items, world.get(star, Holdings).items);
  assert.deepEqual([client.stats.checks, client.stats.mismatches], [1, 0]);
});
