import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { startHarness } from "sightline/testing";
import { runDeno, temporaryFolder } from "../../support/deno_tool.ts";
import { needBun, needFirefox } from "../../support/needs.ts";
import { eventually } from "../../support/processes.ts";
import { createYard, KINDS } from "../../support/yard.ts";

const [bun, firefox] = [needBun(), needFirefox()];
const REPLAY = readFileSync(new URL("../../fixtures/village.v1.replay", import.meta.url));

const PROGRAM = `
  import { stableMath, t } from "sightline";
  import { playReplay } from "sightline/server";
  import { checksumOf } from "sightline/snapshots";
  import { server } from "${import.meta.resolve("../../support/village_server.ts")}";
  const { world, checks, desync } = await playReplay(server, new Uint8Array([${REPLAY.join()}]));
  const math = Object.values(stableMath).map((f) => Array.from({ length: 50 }, (_, i) => f(i / 51, 1.37 + i)));
  const turns = [t.quaternion({ axis: "y" }), t.quaternion()].map(({ type }) =>
    Array.from({ length: 2000 }, (_, i) => type.fromLanes(Float64Array.of(type.lanes.angle ? i / 318 - 3.14 : 3, i / 4001, 0.3, -0.2)))
  );
  export const result = JSON.stringify({ checks, desync, checksum: checksumOf(world), math, turns });
`;

/** Firefox has no driver here, so its page posts the result. The same server is its proxy, so it reaches nothing else. */
async function runInFirefox(resources: AsyncDisposableStack, folder: string, bundle: string) {
  let posted: string | undefined;
  const page =
    `<script type="module">import("/bundle.js").then((m) => m.result, String).then((body) => fetch("/result", { method: "POST", body }))</script>`;
  const { addr: { port } } = resources.use(
    Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
      const path = request.url.replace(`http://127.0.0.1:${port}`, "");
      if (path === "/result") return new Response(posted = await request.text());
      if (path === "/bundle.js") {
        return new Response(readFileSync(bundle), { headers: { "content-type": "text/javascript" } });
      }
      return path === "/"
        ? new Response(page, { headers: { "content-type": "text/html" } })
        : new Response(null, { status: 404 });
    }),
  );
  const profile = join(folder, "profile");
  const settings = {
    type: 1,
    http: "127.0.0.1",
    http_port: port,
    ssl: "127.0.0.1",
    ssl_port: port,
    failover_direct: false,
    allow_bypass: false,
  };
  mkdirSync(profile);
  writeFileSync(
    join(profile, "user.js"),
    Object.entries(settings).map(([key, value]) => `user_pref("network.proxy.${key}", ${JSON.stringify(value)});`).join(
      "\n",
    ),
  );
  const process = new Deno.Command(firefox.path, {
    args: ["--headless", "--no-remote", "--profile", profile, `http://127.0.0.1:${port}/`],
    env: { HOME: folder },
    stdout: "null",
    stderr: "null",
  }).spawn();
  resources.defer(async () => void (process.kill(), await process.status));
  return await eventually("Firefox posts its result", () => posted);
}

test("one replay gives the same checksum, and rotations decode to the same bits, under Deno, Firefox and Bun", {
  skip: bun.skip || firefox.skip,
}, async () => {
  assert.match(await runEverywhere(PROGRAM), /^\{"checks":15,"checksum":\d+,/);
});

test(
  "a replay with physics, in 2D and in 3D, matches under Deno, Firefox and Bun",
  { skip: bun.skip || firefox.skip },
  async () => {
    const replays = {};
    for (const kind of Object.keys(KINDS)) {
      const { game, serverWith } = await createYard(kind), bytes = replays[kind] = [];
      const harness = await startHarness(game, serverWith(), { record: () => (part) => bytes.push(...part) });
      for (const _ of "ab") (await harness.join()).client.input.set({ move: 1 });
      await harness.until(() => harness.world().tick > 5 * game.tickRate);
    }
    const result = await runEverywhere(`
    import { playReplay } from "sightline/server";
    import { createYard } from "${import.meta.resolve("../../support/yard.ts")}";
    const outcomes = [];
    for (const [kind, bytes] of Object.entries(${JSON.stringify(replays)})) {
      const { checks, desync } = await playReplay((await createYard(kind)).serverWith(), new Uint8Array(bytes));
      outcomes.push(desync ?? checks);
    }
    export const result = outcomes.join();
  `);
    assert.equal(result, "5,5,5");
  },
);

/** Resolves to the `result` that a program exports, which must be the same on each engine. */
async function runEverywhere(program: string) {
  await using resources = new AsyncDisposableStack();
  const folder = await temporaryFolder(resources);
  const [entry, bundle] = [join(folder, "entry.ts"), join(folder, "bundle.js")];
  writeFileSync(entry, program);
  await runDeno("bundle", "--platform=browser", "--output", bundle, entry);

  const { result } = await import(pathToFileURL(bundle).href);
  const { stdout } = await new Deno.Command(bun.path, {
    args: ["-e", `console.log((await import("./bundle.js")).result)`],
    cwd: folder,
  }).output();
  assert.equal(new TextDecoder().decode(stdout).trim(), result);
  assert.equal(await runInFirefox(resources, folder, bundle), result);
  return result;
}
