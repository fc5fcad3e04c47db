import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { CloseCode, connect } from "sightline/client";
import { listWorlds } from "sightline/lobby";
import { startPrivateRedis } from "../../cli/private_redis.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { needRedis } from "../support/needs.ts";
import { Cli, eventually } from "../support/processes.ts";
import { startRedisCluster } from "../support/redis_cluster.ts";

const { path: redisProgram, skip } = needRedis();
const TOKENS = { JWT_SECRET: "0123456789abcdef0123456789abcdef", JWT_ISSUER: "us", JWT_AUDIENCE: "game" };

async function writeGame(resources) {
  const folder = await temporaryFolder(resources);
  Deno.writeTextFileSync(
    join(folder, "game.ts"),
    `import { defineGame, t, worldKind } from "sightline";
    export const Duel = worldKind("duel.*", { params: { title: t.string() } });
    export const game = defineGame({ name: "routed", components: [] });`,
  );
  Deno.writeTextFileSync(
    join(folder, "server.ts"),
    `import { Hono } from "hono";
    import { defineServer, defineWorld } from "sightline/server";
    import { Duel, game } from "./game.ts";
    export default defineServer(game, {
      worlds: [defineWorld(Duel)],
      onJoin: () => null,
      onShutdown: () => new Promise((resolve) => setTimeout(resolve, 50)).then(() => console.log("shut down")),
      routes: (backend) => new Hono()
        .post("/login", async (c) => c.text(await backend.issueToken(await c.req.text(), { claims: { sub: "root", role: "admin" } })))
        .post("/kick/:user", async (c) => {
          const caller = await backend.verifyToken(c.req.header("Authorization"));
          return caller?.claims.role === "admin" ? c.json(await backend.kickUser(c.req.param("user"))) : c.body(null, 403);
        }),
    });`,
  );
  return { folder, ...await import(pathToFileURL(join(folder, "game.ts")).href) };
}

/** Logs in, makes a world, lists it, and is kicked by an admin's call. */
async function play({ game, Duel }, gateway, routes = gateway) {
  const post = async (path, body, headers = {}) => {
    const response = await fetch(`${routes}api/${path}`, { method: "POST", body, headers });
    return [response.status, await response.text()];
  };
  const [, auth] = await post("login", "ada");
  const client = await connect(gateway, game, { auth, world: Duel.create({ params: { title: "é" } }) });
  await eventually(
    "it is listed",
    async () => (await listWorlds(gateway, game, Duel, { auth, where: { title: "é" } })).worlds.length === 1,
  );
  assert.equal((await post("kick/ada", "", { Authorization: `${auth}x` }))[0], 403);
  assert.deepEqual(await post("kick/ada", "", { Authorization: auth }), [200, "true"]);
  assert.equal((await client.closed).code, CloseCode.Kicked);
  const inChunks = (text) => new Blob([text]).stream();
  assert.equal((await post("login", inChunks("bo")))[0], 200);
  // As curl -X POST does, with no length and no body.
  const socket = await Deno.connect({ hostname: "127.0.0.1", port: Number(new URL(routes).port) });
  await socket.write(
    new TextEncoder().encode("POST /api/kick/ada HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"),
  );
  assert.match(await new Response(socket.readable).text(), /^HTTP\/1.1 403/);
  assert.deepEqual(await post("login", "x".repeat(1024 * 1024 + 1)), [
    413,
    "a request may hold at most 1048576 bytes\n",
  ]);
}

for (const [args, env] of [[["start", "--no-page"], TOKENS], [["dev", "--no-watch"], { PATH: "" }]]) {
  test(`${args[0]} serves the game's routes beside its sockets, and awaits onShutdown`, async () => {
    await using resources = new AsyncDisposableStack();
    const written = await writeGame(resources), cli = resources.use(new Cli([...args, written.folder], env));
    await play(written, await cli.url());
    assert.deepEqual([await cli.stop(), /shut down/.test(cli.stdout)], [0, true]);
  });
}

for (const isCluster of [false, true]) {
  test(`a sim serves them on ROUTES_PORT, and reaches another's worlds, on Redis${isCluster ? " Cluster" : ""}`, {
    skip,
  }, async () => {
    await using resources = new AsyncDisposableStack();
    const redis = isCluster
      ? (await startRedisCluster(resources, redisProgram))[0].redis
      : resources.use(await startPrivateRedis(redisProgram));
    const written = await writeGame(resources), env = { ...TOKENS, REDIS_URL: redis.url };
    const [quiet, serving] = [{}, { ROUTES_PORT: "0" }].map((more) =>
      resources.use(new Cli(["sim", written.folder], { ...env, ...more }))
    );
    await quiet.printed(/does not serve the game's routes: set ROUTES_PORT/);
    await play(written, await resources.use(new Cli(["gateway", "--no-page"], env)).url(), await serving.url());
  });
}
