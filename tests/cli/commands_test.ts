import assert from "node:assert/strict";
import { test } from "node:test";
import { CloseCode, connect } from "sightline/client";
import { freePort, startPrivateRedis } from "../../cli/private_redis.ts";
import { game } from "../../examples/arena/game.ts";
import { needRedis } from "../support/needs.ts";
import { Cli, eventually } from "../support/processes.ts";

const { path: redisProgram, skip } = needRedis();

async function assertOneLine(args: string[], env: Record<string, string>, expected: RegExp) {
  const cli = new Cli(args, env);
  assert.equal(await cli.ended, 1, args.join(" "));
  assert.match(cli.stderr, expected);
  assert.equal((cli.stdout + cli.stderr).trim().split("\n").length, 1, cli.stdout + cli.stderr);
  assert.doesNotMatch(cli.stderr, /hunter2/);
}

async function isListening(port: number) {
  return await Deno.connect({ hostname: "127.0.0.1", port }).then((socket) => (socket.close(), true), () => false);
}

test("a wrong setting, a taken port or an unreachable Redis gives one line that says what to change", async () => {
  using taken = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const nowhere = `127.0.0.1:${freePort()}`;
  const cases: Parameters<typeof assertOneLine>[] = [
    [["gateway"], { PORT: "eighty" }, /Set --port or PORT to a whole number from 0 to 65535, not "eighty"/],
    [["dev", "--port", "70000"], {}, /Set --port or PORT/],
    [
      ["dev", "--port", String(taken.addr.port)],
      { PATH: "" },
      /Port \d+ is taken on 127.0.0.1: choose another with --port/,
    ],
    [["dev"], { HOST: "not a host", PATH: "" }, /--host or HOST/],
    [["dev", "no/such/game"], {}, /There is no server.ts in .*no.such.game/],
    [["sim"], { REDIS_URL: "http://:hunter2@localhost" }, /Set --redis-url or REDIS_URL to an address such as/],
    [
      ["sim"],
      { REDIS_URL: ` redis://:hunter2@${nowhere}\r` },
      /Cannot use Redis at 127.0.0.1:\d+ .*ECONNREFUSED.*REDIS_URL/,
    ],
    [["gateway", "--redis-url", `redis://${nowhere}`], {}, /Cannot use Redis/],
    [["gateway", "--static", "no/such/folder"], {}, /There is no folder/],
    [["loadtest", "--url", `ws://${nowhere}`], {}, /no gateway answers at 127.0.0.1:\d+. Check --url/],
    [["loadtest", "--clients", "0"], {}, /Set --clients to a whole number from 1/],
    [["loadtest", "--clients", "5", "--thin", "5"], {}, /Set --thin below --clients \(5\)/],
    [["loadtest", "--bot", "examples/arena/game.ts"], {}, /game.ts must have: export default function/],
    [["sim", "--prot", "1"], {}, /unknown option '--prot'/],
  ];
  for (const wrong of cases) await assertOneLine(...wrong);
});

test("a Redis that is frozen, or wants another password, gives one line too", { skip }, async () => {
  await using redis = await startPrivateRedis(redisProgram);
  await assertOneLine(["sim"], { REDIS_URL: `redis://:hunter2@127.0.0.1:${redis.port}` }, /right password/);
  await assertOneLine(["sim"], { REDIS_URL: `redis://127.0.0.1:${redis.port}` }, /right password/);
  await assertOneLine(["sim"], { REDIS_URL: `${redis.url}/99` }, /Cannot use Redis.*out of range/);
  redis.process.kill("SIGSTOP");
  await assertOneLine(["sim"], { REDIS_URL: redis.url }, /Cannot use Redis/);
});

test("dev runs on the in-process bus where there is no Redis, and says so", async () => {
  await using dev = new Cli(["dev"], { PATH: "" });
  const client = await connect(await dev.url(), game, { reconnectSeconds: 0 });
  assert.match(dev.stdout, /on the in-process bus/);
  assert.ok(client.view.query().size > 100);
  assert.equal(await dev.stop("SIGINT"), 0);
  assert.equal((await client.closed).code, CloseCode.ShuttingDown);
});

test("dev starts a private Redis, and Ctrl-C leaves no process or file behind", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const temp = resources.adopt(await Deno.makeTempDir(), (folder) => Deno.remove(folder, { recursive: true }));
  const dev = resources.use(new Cli(["dev"], { TMPDIR: temp }));
  const url = await dev.url();
  const redisPort = Number(dev.stdout.match(/on a private \w+-server \(port (\d+)\)/)![1]);
  await (await connect(url, game)).close();
  assert.ok(await isListening(redisPort));
  assert.deepEqual([await dev.stop("SIGINT"), dev.stderr], [0, ""]);
  assert.deepEqual([await isListening(redisPort), await isListening(Number(new URL(url).port))], [false, false]);
  assert.deepEqual([...Deno.readDirSync(temp)].filter(({ name }) => name.startsWith("sightline")), []);
});

test("dev uses REDIS_URL if it is set, and does not show its password", { skip }, async () => {
  await using redis = await startPrivateRedis(redisProgram);
  await using dev = new Cli(["dev"], { REDIS_URL: redis.url });
  await (await connect(await dev.url(), game)).close();
  assert.match(dev.stdout, new RegExp(`on Redis at 127.0.0.1:${redis.port}`));
  assert.ok(!dev.stdout.includes(redis.password));
});

test("sim, two gateways and loadtest work together, all on the arena by default", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const redis = resources.use(await startPrivateRedis(redisProgram));
  const [sim, ...gateways] = [["sim"], ["gateway"], ["gateway", "--no-page"]]
    .map((args) => resources.use(new Cli(args, { REDIS_URL: redis.url })));
  await sim.printed(/hosting a world/);
  const urls = await Promise.all(gateways.map((gateway) => gateway.url()));
  const status = async (url: string) => (await fetch(url, { method: "HEAD" })).status;
  const paths = [urls[0], `${urls[0]}main.js`, `${urls[0]}server.ts`, urls[1]];
  assert.deepEqual(await Promise.all(paths.map(status)), [200, 200, 404, 404]);

  const addresses = [...urls, `ws://127.0.0.1:${freePort()}`].flatMap((url) => ["--url", url]);
  const load = new Cli(["loadtest", ...addresses, "--clients", "9", "--thin", "4", "--seconds", "3", "--json"]);
  assert.equal(await load.ended, 0, load.stderr);
  const figures = JSON.parse(load.stdout.trim().split("\n").at(-1)!);
  assert.deepEqual([figures.clients, figures.connectedAtEnd, figures.mismatches, figures.resumes, figures.rejoins], [
    9,
    9,
    0,
    0,
    0,
  ]);
  assert.ok(figures.checks > 0 && figures.fewestInView >= 100 && figures.inputToEchoMs.p50 > 0, load.stdout);

  redis.process.kill("SIGKILL");
  await eventually("readiness fails", async () => await status(`${urls[0]}readyz`) === 503);
  resources.use(await startPrivateRedis(redisProgram, redis));
  const client = await eventually("a player gets in again", () => connect(urls[0], game).catch(() => undefined));
  await client.close();
});

test("loadtest ramps up, plays a game's own bot, and adds latency", async () => {
  await using dev = new Cli(["dev"], { PATH: "" });
  const flags =
    "--clients 4 --workers 2 --seconds 2 --ramp 1 --latency 200 --jitter 5 --bot examples/arena/bot.ts --json";
  const load = new Cli(["loadtest", "--url", await dev.url(), ...flags.split(" ")]);
  assert.equal(await load.ended, 0, load.stderr);
  const { connectedAtEnd, inputToEchoMs } = JSON.parse(load.stdout.trim().split("\n").at(-1)!);
  assert.ok(connectedAtEnd === 4 && inputToEchoMs.p50 >= 190, load.stdout);
});
