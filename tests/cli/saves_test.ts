import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { CloseCode, connect } from "sightline/client";
import { freePort } from "../../cli/private_redis.ts";
import { createTokens } from "../../cli/tokens.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { throwingLog } from "../support/log.ts";
import { needPostgres, needRedis } from "../support/needs.ts";
import { startPostgres } from "../support/postgres.ts";
import { Cli, eventually, Program } from "../support/processes.ts";

const [redis, postgres] = [needRedis(), needPostgres()];
const JWT_SECRET = crypto.randomUUID();
const tokenFor = (user) => createTokens({ JWT_SECRET }, throwingLog).issue(user, { claims: {}, expiresInSeconds: 600 });

const GAME = `
  import { component, defineGame, request, t } from "sightline";
  export const Purse = component("Purse", { gold: t.uint32() });
  export const Earn = request("Earn", {}, { gold: t.uint32(), visits: t.uint32() });
  export const game = defineGame({ name: "mine", components: [Purse], messages: [Earn] });`;

// Its checkpoints are so rare that only leaving, or stopping, can have saved anything.
const SERVER = `
  import { resource } from "sightline";
  import { defineServer, onRequest } from "sightline/server";
  import { postgresStore, sqliteStore } from "sightline/stores";
  import { Earn, game, Purse } from "./game.ts";
  const Visits = resource("Visits", () => ({ count: 0 })), url = Deno.env.get("DATABASE_URL");
  export default defineServer(game, {
    saves: { components: [Purse], store: url ? postgresStore(url) : sqliteStore(Deno.env.get("FILE") ?? "saves.db") },
    worlds: { main: { persistent: true }, "cave.*": {} },
    checkpointSeconds: 60,
    onJoin: (world) => (world.resource(Visits).count++, world.spawn(Purse({ gold: 100 }))),
    handlers: [onRequest(Earn, (world, { entity }) => ({ gold: ++world.get(entity, Purse).gold, visits: world.resource(Visits).count }))],
  });`;

/** The starter, with a game that has saves. Its tasks run with the permissions that it gives them. */
async function writeGame(resources) {
  const folder = join(await temporaryFolder(resources), "game");
  assert.equal(await new Cli(["init", folder]).ended, 0);
  for (const name of ["main.ts", "index.html"]) Deno.removeSync(join(folder, name));
  Deno.writeTextFileSync(join(folder, "game.ts"), GAME);
  Deno.writeTextFileSync(join(folder, "server.ts"), SERVER);
  Deno.writeTextFileSync(join(folder, "../game.ts"), GAME);
  const { game, Earn } = await import(pathToFileURL(join(folder, "../game.ts")).href);
  const { tasks } = JSON.parse(Deno.readTextFileSync(join(folder, "deno.json")));
  return {
    folder,
    task(name, env = {}) {
      const args = [...tasks[name].split(" ").slice(1), ...name === "start" ? ["--no-page"] : []];
      return resources.use(new Program(Deno.execPath(), args, { PORT: "0", ...env }, folder));
    },
    /** It stays connected. */
    async earn(url, auth, world = "main") {
      const client = await connect(url, game, { auth, world, reconnectSeconds: 0 });
      resources.defer(async () => void await client.close());
      return await client.request(Earn);
    },
  };
}

for (const [bus, env] of Object.entries({ "a private Redis": {}, "no Redis": { PATH: "" } })) {
  test(
    `dev needs no set-up, and keeps saves and persistent worlds through a reload, with ${bus}`,
    { skip: redis.skip },
    async () => {
      await using resources = new AsyncDisposableStack();
      const { folder, task, earn } = await writeGame(resources), dev = task("dev", { ...env, PORT: `${freePort()}` });
      const url = await dev.url();
      await dev.printed(/Only users are saved/);
      assert.deepEqual([await earn(url, "ada"), await earn(url, "bo", "cave.1")], [{ gold: 101, visits: 1 }, {
        gold: 101,
        visits: 1,
      }]);
      Deno.writeTextFileSync(join(folder, "server.ts"), `${SERVER}\n`);
      await dev.printed(/server\.ts has changed[^]*Only users are saved/);
      assert.deepEqual([await earn(url, "ada"), await earn(url, "bo")], [{ gold: 102, visits: 2 }, {
        gold: 102,
        visits: 3,
      }]);
      assert.equal(await dev.stop(), 0);
      assert.equal(dev.stdout.match(/server\.ts has changed/g).length, 1);
    },
  );
}

test("start may write saves.db, saves on SIGTERM, needs no Redis for a persistent world, and takes only tokens", async () => {
  await using resources = new AsyncDisposableStack();
  const { task, earn } = await writeGame(resources), token = await tokenFor("ada");
  for (const round of [1, 2]) {
    const start = task("start", { JWT_SECRET }), url = await start.url();
    await assert.rejects(earn(url, "ada"), { code: CloseCode.Unauthorized });
    assert.deepEqual(await earn(url, token), { gold: 100 + round, visits: round });
    assert.equal(await start.stop(), 0, start.stdout);
  }
});

test("a page that would carry the store to its players is not built", async () => {
  await using resources = new AsyncDisposableStack();
  const { folder, task } = await writeGame(resources);
  Deno.writeTextFileSync(join(folder, "index.html"), "<script type=module src=main.js></script>");
  Deno.writeTextFileSync(join(folder, "main.ts"), 'import "./game.ts";');
  Deno.writeTextFileSync(join(folder, "game.ts"), `${GAME}\nexport { postgresStore } from "sightline/stores";`);
  const build = task("build");
  assert.equal(await build.ended, 1);
  assert.match(build.stderr, /game\.ts imports sightline\/stores, so every player could read/);
});

test("a gateway that checks no tokens says that nobody can be saved", async () => {
  await using resources = new AsyncDisposableStack();
  await (await writeGame(resources)).task("start").printed(/nobody can be saved/);
});

test("a file that the sim may not write is named, with the cure", async () => {
  await using resources = new AsyncDisposableStack();
  const { folder, task } = await writeGame(resources), start = task("start", { FILE: "other.db" });
  assert.equal(await start.ended, 1);
  assert.match(
    start.stderr,
    /The sim may not write .*other\.db: add "other\.db" to its write permissions in deno\.json\.\n$/,
  );
  assert.equal(existsSync(join(folder, "other.db")), false);
});

test("on Postgres, SQL reads a record, and an outage shows in the metrics, the log and readiness", {
  skip: postgres.skip,
}, async () => {
  await using resources = new AsyncDisposableStack();
  const { task, earn } = await writeGame(resources), database = await startPostgres(resources, postgres.path);
  const env = { JWT_SECRET, DATABASE_URL: database.url, ADMIN_PORT: "0" };
  const refused = task("start", { ...env, DATABASE_URL: database.url.replace(/:[^:]*@/, ":wrong@") });
  assert.equal(await refused.ended, 1);
  assert.match(refused.stderr, /Cannot keep saves in Postgres \(password authentication failed/);

  const start = task("start", env), url = await start.url(), metrics = () => Cli.prototype.metrics.call(start);
  await earn(url, await tokenFor("ada"));
  await database.crash();
  await assert.rejects(earn(url, await tokenFor("bo")), {
    code: CloseCode.Unavailable,
    message: /cannot be saved now/,
  });
  await start.printed(/the store is away/);
  assert.equal((await metrics()).sightline_store_up, 0);
  assert.match(await (await fetch(`${url}readyz`)).text(), /cannot reach its store/);
  await database.start();
  await eventually("the store is back", async () => (await metrics()).sightline_store_up === 1);
  assert.equal(await start.stop(), 0, start.stdout);
  const query = "SELECT id, data->'components'->'Purse'->>'gold' FROM sightline_saves WHERE kind = 'user'";
  assert.equal(await database.sql(query), "ada|101");
});
