import assert from "node:assert/strict";
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { runDeno, temporaryFolder } from "../support/deno_tool.ts";
import { DirectHost } from "../support/direct_host.ts";
import { ROOT } from "../support/processes.ts";

/** Writes a page's code to a folder: each block to the file that its first line names, or else to page.ts. */
function extract(page: string, parent: string) {
  const folder = join(parent, page);
  mkdirSync(folder, { recursive: true });
  const blocks = [...readFileSync(ROOT + page, "utf8").matchAll(/^```ts\r?\n([\s\S]*?)^```/gm)];
  return blocks.map(([, code]) => {
    const file = join(folder, code.match(/^\/\/ (\w+\.ts)/)?.[1] ?? "page.ts");
    appendFileSync(file, code);
    return file;
  });
}

test("all code in the manual compiles, and all but a page's own loads", async () => {
  await using resources = new AsyncDisposableStack();
  const folder = await temporaryFolder(resources);
  const pages = ["README.md", ...readdirSync(`${ROOT}docs`).map((name) => `docs/${name}`)];
  const files = new Set(pages.filter((page) => page.endsWith(".md")).flatMap((page) => extract(page, folder)));
  assert.ok(files.size >= 10);
  await runDeno("check", ...files);
  for (const file of files) {
    if (file.endsWith("_test.ts")) await runDeno("test", "--no-check", file);
    else if (!file.endsWith("main.ts")) await import(pathToFileURL(file).href);
  }
});

test("each file that the architecture pages name exists, and each step's first function is in its file", () => {
  const text = ["architecture", "design"].map((page) => readFileSync(`${ROOT}docs/${page}.md`, "utf8")).join("");
  const paths = Array.from(
    text.matchAll(/`((?:base|proto|shared|sim|gateway|client|tests)\/[\w/.]*)`/g),
    ([, path]) => path,
  );
  assert.deepEqual(paths.filter((path) => !existsSync(ROOT + path)), []);
  const steps = [...text.matchAll(/^\d+\. `([\w/]+\.ts)`:[^`]*`(?:\w+\.)?(#?\w+)`/gm)];
  assert.ok(steps.length >= 25);
  for (const [, path, name] of steps) assert.ok(readFileSync(ROOT + path, "utf8").includes(name), `${name} in ${path}`);
});

test("the guide's int3 and 2D transform conform, replicate, and decide who sees what", async () => {
  await using resources = new AsyncDisposableStack();
  const [file] = extract("docs/custom-types.md", await temporaryFolder(resources));
  const { Body, server, halfway } = await import(pathToFileURL(file).href);
  assert.deepEqual([halfway.x, halfway.angle.toFixed(1)], [2, "-3.1"]);

  const host = new DirectHost(server);
  const near = { pose: { x: 10, y: 110.5, angle: Math.PI / 2 }, home: { x: 1, y: -2, z: 3 } };
  host.world.spawn(Body(near));
  host.world.spawn(Body({ pose: { x: 10, y: 120, angle: 0 } }));
  const { view } = host.join();
  host.tick();
  assert.deepEqual([view.query().size, view.read(view.query().first()!, Body)], [2, near]);
});
