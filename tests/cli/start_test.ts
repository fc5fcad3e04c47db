import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { CloseCode, connect } from "sightline/client";
import { freePort, startPrivateRedis } from "../../cli/private_redis.ts";
import { game as arena } from "../../examples/arena/game.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { needRedis } from "../support/needs.ts";
import { Cli, eventually } from "../support/processes.ts";

const { path: redisProgram, skip } = needRedis();

const GAME = `
  import { defineGame, message, Transform } from "sightline";
  export const Bye = message("Bye", {}), Hang = message("Hang", {});
  export const game = defineGame({ name: "small", components: [Transform], messages: [Bye, Hang] });`;

/** A game with no page. `options` is the text of more options for its server. */
async function writeGame(resources, options = "") {
  const folder = await temporaryFolder(resources);
  Deno.writeTextFileSync(join(folder, "game.ts"), GAME);
  Deno.writeTextFileSync(
    join(folder, "server.ts"),
    `import { Transform } from "sightline";
    import { defineServer, onMessage } from "sightline/server";
    import { Bye, game, Hang } from "./game.ts";
    console.log("may run:", Deno.permissions.querySync({ name: "run", command: "deno" }).state === "granted");
    export default defineServer(game, {
      handlers: [onMessage(Hang, () => { for (;;); })],
      onJoin: (world) => world.spawn(Transform()),
      onLeave: (world, player) => player.send(Bye, {}),
      ${options}
    });`,
  );
  return { folder, ...await import(pathToFileURL(join(folder, "game.ts")).href) };
}

test("with no Redis, it serves the page, the game, and both services' metrics", async () => {
  await using start = new Cli(["start"], { ADMIN_PORT: "0", INSPECTOR_TOKEN: "0123456789abcdef" });
  const url = await start.url(), client = await connect(url, arena);
  const status = async (path) => (await fetch(url + path, { method: "HEAD" })).status;
  assert.deepEqual(
    await Promise.all(["", "main.js", "readyz", "server.ts", "metrics", "inspector"].map(status)),
    [200, 200, 200, 404, 404, 404],
  );
  for (const name of ["viewers", "connections", "bus_up", "bus_lag_seconds_count", "bus_sent_bytes_total"]) {
    await eventually(`${name} rises`, async () => (await start.metrics())[`sightline_${name}`] > 0);
  }
  await client.close();
  assert.deepEqual([await start.stop(), start.stderr], [0, ""]);
});

test("with no Redis, SIGTERM lets onLeave be heard, and a player joins the next process anew", async () => {
  await using resources = new AsyncDisposableStack();
  const { folder, game, Bye } = await writeGame(resources), env = { PORT: `${freePort()}` }, heard = [];
  const first = resources.use(new Cli(["start", folder, "--no-page"], env));
  const client = resources.adopt(await connect(await first.url(), game), async (client) => void await client.close());
  client.onMessage(Bye, () => heard.push("bye"));
  client.onDrop(({ code }) => heard.push(code));
  client.onResume((how) => heard.push(how));
  assert.equal(await first.stop(), 0);
  assert.match(first.stdout, /may run: false/);
  resources.use(new Cli(["start", folder, "--no-page"], env));
  await eventually("it is back", () => heard.includes("rejoined"));
  assert.deepEqual(new Set(heard), new Set(["bye", CloseCode.ShuttingDown, "rejoined"]));
});

test("it is not ready while its sim is stopping, and a match plays on meanwhile", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const redis = resources.use(await startPrivateRedis(redisProgram));
  const { folder, game } = await writeGame(resources, `worlds: { "match.*": { drainSeconds: 60 } }`);
  const start = resources.use(new Cli(["start", folder, "--no-page"], { REDIS_URL: redis.url }));
  const url = await start.url(), client = await connect(url, game, { world: "match.*" });
  const ended = start.stop();
  await eventually("it says so", async () => /sim is shutting down/.test(await (await fetch(`${url}readyz`)).text()));
  const { ticks } = client.stats;
  await eventually("the match goes on", () => client.stats.ticks > ticks + 10);
  await client.close();
  assert.equal(await ended, 0);
});

test("a persistent world needs Redis, with which its players resume in the next process", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const { folder, game } = await writeGame(resources, "worlds: { main: { persistent: true } }");
  const args = ["start", folder, "--no-page"], refused = new Cli(args);
  assert.equal(await refused.ended, 1);
  assert.match(refused.stderr, /^World main is persistent, .* set --redis-url or REDIS_URL\.\n$/);

  const env = { PORT: `${freePort()}`, REDIS_URL: resources.use(await startPrivateRedis(redisProgram)).url },
    heard = [];
  const first = resources.use(new Cli(args, env));
  const client = resources.adopt(await connect(await first.url(), game), async (client) => void await client.close());
  client.onResume((how) => heard.push(how));
  assert.equal(await first.stop(), 0);
  resources.use(new Cli(args, env));
  await eventually("it is back", () => heard.length > 0);
  assert.deepEqual(heard, ["resumed"]);
});

test("with no Redis, the watchdog still ends a process that hangs", async () => {
  await using resources = new AsyncDisposableStack();
  const { folder, game, Hang } = await writeGame(resources);
  const start = resources.use(new Cli(["start", folder, "--no-page"], { WATCHDOG_SECONDS: "2" }));
  const client = await connect(await start.url(), game, { reconnectSeconds: 0 });
  client.send(Hang, {});
  assert.notEqual(await start.ended, 0);
  assert.match(start.stdout, /"system":"HandleMessages".*"msg":"the sim has hung"/);
  await client.closed;
});
