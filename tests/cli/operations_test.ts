import assert from "node:assert/strict";
import { test } from "node:test";
import { sign } from "hono/jwt";
import { connect } from "sightline/client";
import { freePort, startPrivateRedis } from "../../cli/private_redis.ts";
import { readSettings, SETTING_NAMES } from "../../cli/settings.ts";
import { game } from "../../examples/arena/game.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { needOpenssl, needRedis } from "../support/needs.ts";
import { Cli, eventually, Program, ROOT } from "../support/processes.ts";

const [redisProgram, openssl] = [needRedis(), needOpenssl()];
const { skip } = redisProgram;

test("settings take the spellings that people type, and a wrong one is named", () => {
  for (
    const [text, value] of Object.entries({ True: true, " 1 ": true, YES: true, "on\r": true, FALSE: false, 0: false })
  ) {
    assert.deepEqual(readSettings(["ALLOW_ANONYMOUS"], { allowAnonymous: text }), { ALLOW_ANONYMOUS: value });
  }
  const flags = { maxConnections: "10,000", logLevel: "WARNING", allowedOrigins: "HTTPS://A.example/ , http://b:80;" };
  assert.deepEqual(readSettings(["MAX_CONNECTIONS", "LOG_LEVEL", "ALLOWED_ORIGINS"], flags), {
    MAX_CONNECTIONS: 10_000,
    LOG_LEVEL: "warn",
    ALLOWED_ORIGINS: ["https://a.example", "http://b"],
  });
  assert.throws(() => readSettings(["ALLOW_ANONYMOUS"], { allowAnonymous: "ture" }), /to true or false, not "ture"/);
  assert.throws(() => readSettings(["ALLOWED_ORIGINS"], { allowedOrigins: "game.example" }), /origins such as/);
  assert.throws(() => readSettings(["TRUSTED_PROXIES"], { trustedProxies: "nginx" }), /ranges such as/);
});

test("the manual's one table lists every setting", () => {
  const rows = Deno.readTextFileSync(`${ROOT}docs/running.md`).matchAll(/^\| `([A-Z_]+)` /gm);
  assert.deepEqual(Array.from(rows, ([, name]) => name).sort(), ["ENV_FILE", ...SETTING_NAMES].sort());
});

test("a .env file is read however it was saved, and the environment and flags go before it", async () => {
  await using resources = new AsyncDisposableStack();
  const folder = await temporaryFolder(resources);
  const text = '\ufeff# ours\r\nexport LOG_LEVEL = " Loud " \r\nADMIN_PORT=\r\n';
  const utf16 = new Uint8Array(Uint16Array.from(text, (letter) => letter.charCodeAt(0)).buffer);
  const complaint = async (args: string[], env = {}) => {
    const cli = new Cli(["sim", ...args], { INIT_CWD: folder, ...env });
    return await cli.ended && cli.stderr;
  };
  for (const bytes of [new TextEncoder().encode(text), utf16]) {
    Deno.writeFileSync(`${folder}/.env`, bytes);
    assert.match(`${await complaint([])}`, /Set --log-level or LOG_LEVEL to one of .*, not "Loud"/);
  }
  assert.match(`${await complaint([], { LOG_LEVEL: "louder" })}`, /not "louder"/);
  assert.match(`${await complaint(["--log-level", "loudest"], { LOG_LEVEL: "louder" })}`, /not "loudest"/);
  assert.match(
    `${await complaint([], { ENV_FILE: "other.env" })}`,
    /Cannot read .*other.env \(ENOENT\): correct ENV_FILE/,
  );
});

test("both services log JSON with no secret in it, and show metrics on their own port alone", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const redis = resources.use(await startPrivateRedis(redisProgram.path));
  const env = { REDIS_URL: redis.url, ADMIN_PORT: "0", JWT_SECRET: crypto.randomUUID(), LOG_LEVEL: "debug" };
  const [sim, gateway] = [["sim"], ["gateway", "--no-page"]].map((args) => resources.use(new Cli(args, env)));
  await sim.printed(/hosting a world/);
  const [url, auth] = [await gateway.url(), await sign({ sub: "ada" }, env.JWT_SECRET, "HS256")];
  const client = resources.adopt(await connect(url, game, { auth }), async (client) => void await client.close());
  await assert.rejects(connect(url, game, { auth: `${auth}x` }));

  const rising = {
    sim: [
      "tick_seconds_count",
      'system_seconds_total{system="SendPackets"}',
      "entities",
      "viewers",
      "worlds",
      "checkpoint_bytes_total",
    ],
    gateway: ["connections", "socket_sent_bytes_total", "socket_received_bytes_total", 'closes_total{code="4010"}'],
  };
  for (const [service, names] of [[sim, rising.sim], [gateway, rising.gateway]] as const) {
    for (const name of [...names, "bus_up", "bus_lag_seconds_count", "bus_sent_bytes_total"]) {
      await eventually(`${name} rises`, async () => (await service.metrics())[`sightline_${name}`] > 0);
    }
  }
  const figures = await sim.metrics();
  assert.ok(
    ["sightline_late_inputs_total", "sightline_resyncs_total", "sightline_lost_seconds_total"].every((name) =>
      name in figures
    ),
  );
  assert.ok(figures.process_resident_memory_bytes > 1e7);
  assert.equal((await fetch(`${url}metrics`, { method: "HEAD" })).status, 404);

  const secrets = [auth.split(".")[2], env.JWT_SECRET, redis.password, client.resumeToken.split(":")[1]];
  await client.close();
  for (const service of [gateway, sim]) {
    assert.deepEqual([await service.stop(), service.stderr], [0, ""]);
    assert.ok(service.stdout.trim().split("\n").every((line) => JSON.parse(line).msg));
    assert.deepEqual(secrets.filter((secret) => service.stdout.includes(secret)), []);
  }
});

test("a game's code in a sim can neither write files nor run programs", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const folder = await temporaryFolder(resources);
  for (const code of [`Deno.writeTextFileSync("${folder}/x", "")`, 'new Deno.Command("true").outputSync()']) {
    Deno.writeTextFileSync(`${folder}/server.ts`, code);
    const sim = new Cli(["sim", folder]);
    assert.equal(await sim.ended, 1);
    assert.match(sim.stderr, /NotCapable/);
  }
});

test("Redis over TLS works once its authority is named", { skip: skip || openssl.skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const [folder, port] = [await temporaryFolder(resources), freePort()];
  const make = async (name: string, more: string) => {
    const args =
      `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.pem${more}`;
    assert.equal(await new Program(openssl.path, args.split(" "), {}, folder).ended, 0);
  };
  await make("ca", "");
  await make(
    "redis",
    " -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
  );
  const tls = [
    `tls-port ${port}`,
    `tls-cert-file ${folder}/redis.pem`,
    `tls-key-file ${folder}/redis.key`,
    "tls-auth-clients no",
  ];
  const { password } = resources.use(await startPrivateRedis(redisProgram.path, {}, tls));
  const REDIS_URL = `rediss://:${password}@127.0.0.1:${port}`;

  const untrusting = new Cli(["sim"], { REDIS_URL });
  assert.equal(await untrusting.ended, 1);
  assert.match(untrusting.stderr, /set REDIS_CA_FILE/);
  const dev = resources.use(new Cli(["dev"], { REDIS_URL, REDIS_CA_FILE: `${folder}/ca.pem` }));
  const client = await connect(await dev.url(), game);
  assert.ok(client.view.query().size > 100);
  await client.close();
});
