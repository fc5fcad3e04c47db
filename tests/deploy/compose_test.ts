import assert from "node:assert/strict";
import { test } from "node:test";
import { Redis } from "ioredis";
import { connect } from "sightline/client";
import { postgresStore } from "sightline/stores";
import { freePort } from "../../cli/private_redis.ts";
import { game as arena } from "../../examples/arena/game.ts";
import { watchedClient } from "../chaos/deployment.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { needCompose, needPostgres, needRedis } from "../support/needs.ts";
import { startPostgres } from "../support/postgres.ts";
import { Cli, eventually, Program, ROOT } from "../support/processes.ts";
import { entrypoint, stage } from "./dockerfile.ts";
import { skipNginx, startNginx } from "./nginx.ts";

// No container engine is assumed. What compose would start is started as plain processes, on loopback.

const [compose, redis, postgres] = [needCompose(), needRedis(), needPostgres()];

const WITH_WEBTRANSPORT = ["compose.yaml", "compose.webtransport.yaml"];
const INIT = ["/tini", "--"];

interface Service {
  readonly command?: string[];
  readonly environment?: Record<string, string>;
  readonly healthcheck?: { test: string[] };
  readonly ports?: unknown[];
  readonly networks?: { default: { aliases?: string[] } | null };
  readonly user?: string;
  readonly build?: { target: string };
}

async function readServices(...files: string[]): Promise<Record<string, Service>> {
  const named = (files.length > 0 ? files : ["compose.yaml"]).flatMap((file) => ["--file", file]);
  const args = [...named, "--env-file", "/dev/null", "--profile", "loadtest", "config", "--format", "json"];
  const program = new Program(compose.path, args, { CLIENTS: "4", LOAD_SECONDS: "2" });
  assert.deepEqual([await program.ended, program.stderr], [0, ""]);
  return JSON.parse(program.stdout).services;
}

test(
  "compose publishes nginx alone, and each service has a health check and is not root",
  { skip: compose.skip },
  async () => {
    const services = Object.entries(await readServices());
    assert.deepEqual(services.filter(([, { ports }]) => ports).map(([name]) => name), ["nginx"]);
    assert.deepEqual(services.filter(([, { healthcheck }]) => !healthcheck).map(([name]) => name), ["loadtest"]);
    const users = services.map(([, { user, build }]) => user ?? stage(build!.target).match(/^USER (\w+)/m)?.[1]);
    assert.deepEqual(new Set(users), new Set(["deno", "nginx", "postgres", "redis"]));
  },
);

test("with WebTransport, each gateway publishes the UDP port that it offers", { skip: compose.skip }, async () => {
  const services = await readServices(...WITH_WEBTRANSPORT);
  const published = ["gateway-1", "gateway-2"].map((name) => {
    const { ports: [{ published, target, protocol, host_ip }], environment } = services[name];
    return [environment.WEBTRANSPORT_PORT, `${host_ip}:${published}:${target}/${protocol}`];
  });
  assert.deepEqual(published, [["4433", "127.0.0.1:4433:4433/udp"], ["4434", "127.0.0.1:4434:4434/udp"]]);
});

test("each Deno image keeps the init of its base", () => {
  for (const text of [stage("service"), Deno.readTextFileSync(`${ROOT}starter/Dockerfile`)]) {
    assert.deepEqual(entrypoint(text).slice(0, 3), [...INIT, "deno"]);
  }
});

for (const file of ["compose.yaml", "starter/compose.yaml"]) {
  test(
    `the Redis of ${file} takes writes after a snapshot has failed`,
    { skip: compose.skip || redis.skip },
    async () => {
      await using resources = new AsyncDisposableStack();
      const [data, port] = [`${await temporaryFolder(resources)}/data`, freePort()];
      const args = (await readServices(file)).redis.command!.slice(1).map((arg) => arg === "/data" ? data : arg);
      Deno.mkdirSync(data);
      const server = new Program(redis.path, [...args, "--bind", "127.0.0.1", "--port", `${port}`]);
      // It would refuse to stop with nowhere to save.
      resources.defer(async () => void await server.stop("SIGKILL"));
      await server.printed(/Ready to accept connections/);
      const client = resources.adopt(new Redis(port, "127.0.0.1"), (client) => client.disconnect());
      Deno.removeSync(data);
      await client.bgsave();
      await eventually("the snapshot fails", async () => (await client.info()).includes("rdb_last_bgsave_status:err"));
      assert.ok(await client.xadd("packets", "*", "bytes", "1"));
    },
  );

  test(`the sims of ${file} can save to its Postgres, whose health check is true`, {
    skip: compose.skip || postgres.skip,
  }, async () => {
    await using resources = new AsyncDisposableStack();
    const [services, port] = [await readServices(file), freePort()];
    const { environment, healthcheck } = services.postgres, sim = services.sim ?? services["sim-1"];
    const localize = (text: string) => text.replace("@postgres:5432", `@127.0.0.1:${port}`);
    const [program, ...args] = healthcheck!.test.slice(1).map(localize);
    const isHealthy = async () => await new Program(`${postgres.path}/${program}`, args).ended === 0;
    assert.deepEqual([await isHealthy(), environment!.POSTGRES_USER], [false, "sightline"]);
    await startPostgres(resources, postgres.path, { port, password: environment!.POSTGRES_PASSWORD });
    const store = resources.adopt(postgresStore(localize(sim.environment!.DATABASE_URL)), (store) => store.close!());
    assert.deepEqual([await isHealthy(), await store.read([{ game: "g", kind: "user", id: "ada" }])], [true, [
      undefined,
    ]]);
  });
}

test("compose's commands, settings and nginx serve the arena, and outlive a restart of everything", {
  skip: compose.skip || skipNginx || redis.skip,
}, async () => {
  await using resources = new AsyncDisposableStack();
  const [services, folder] = [await readServices(...WITH_WEBTRANSPORT), await temporaryFolder(resources)];
  // What the image holds, and no more.
  const app = `${folder}/app`;
  for (const path of ["app", "data"]) Deno.mkdirSync(`${folder}/${path}`);
  const copied = [...stage("service").matchAll(/^COPY (.*) \S+$/gm)].flatMap(([, sources]) => sources.split(" "));
  assert.equal(await new Program("cp", ["-r", ...copied, app]).ended, 0);
  assert.equal(await new Cli(["build", "--out", `${folder}/page`]).ended, 0);
  await Deno.chmod(folder, 0o755);

  const ports = new Map<string, number>();
  const portOf = (address: string) => ports.get(address) ?? ports.set(address, freePort()).get(address)!;
  // The gateways share a name and a port, as under compose, and so do the sims, so each has a loopback address of its own.
  const hostOf = (name: string) => `127.0.0.${name.endsWith("-2") ? 2 : 1}`;
  const localize = (name: string) => (text: string) =>
    text.replace(/\b(redis|nginx|127\.0\.0\.1):(\d{4})\b/g, (_, host, port) => {
      const owner = host === "127.0.0.1" ? name : host;
      return `${hostOf(owner)}:${portOf(`${owner}:${port}`)}`;
    }).replace(/^8080$/, () => `${portOf("gateways:8080")}`).replace(/^9090$/, () => `${portOf(`${name}:9090`)}`)
      .replace(/^443\d$/, "0").replace(/^8081$/, () => `${portOf("sims:8081")}`).replace(/^0\.0\.0\.0$/, hostOf(name))
      .replace(
        /^\/data$/,
        `${folder}/data`,
      );
  const run = (name: string, [program, ...args]: string[], env = {}) =>
    resources.use(new Program(program === "deno" ? Deno.execPath() : program, args.map(localize(name)), env, app));
  const start = (name: string) => {
    const { command, environment = {} } = services[name];
    if (name === "redis") {
      return run(name, [redis.path, ...command!.slice(1), "--bind", "127.0.0.1", "--port", `${portOf("redis:6379")}`]);
    }
    const env = Object.fromEntries(Object.entries(environment).map(([key, value]) => [key, localize(name)(value)]));
    return run(name, [...entrypoint(stage("service")).slice(INIT.length), ...command!], env);
  };
  const startHealthy = async (...names: string[]) => {
    const programs = names.map(start);
    for (const name of names) {
      await eventually(
        `${name} is healthy`,
        async () => await run(name, services[name].healthcheck!.test.slice(1)).ended === 0,
      );
    }
    return programs;
  };
  const startAll =
    async () => [...await startHealthy("redis"), ...await startHealthy("sim-1", "sim-2", "gateway-1", "gateway-2")];
  const programs = await startAll();
  const gateways = Object.keys(services).filter((name) =>
    services[name].networks?.default?.aliases?.includes("gateways")
  );
  assert.deepEqual(gateways, ["gateway-1", "gateway-2"]);
  const url = await startNginx(resources, {
    ...{ port: portOf("nginx:8080"), page: `${folder}/page`, environment: services.nginx.environment },
    gateways: { addresses: gateways.map(hostOf), port: portOf("gateways:8080") },
    sims: { addresses: ["sim-1", "sim-2"].map(hostOf), port: portOf("sims:8081") },
  });
  assert.match(await (await fetch(url)).text(), /main\.js/);
  assert.match((await fetch(`${url}main.js`, { method: "HEAD" })).headers.get("content-type")!, /javascript/);
  assert.deepEqual(services["sim-1"].networks?.default?.aliases, ["sims"]);
  assert.equal(
    await (await fetch(`${url}api/login`, { method: "POST", body: "ada" })).text(),
    "the server has no routes\n",
  );

  const { client, news } = await watchedClient([url], 0);
  resources.defer(async () => void await client.close());
  for (const _ of gateways) {
    const player = await connect(url, arena);
    await eventually("datagrams go past nginx", () => player.stats.transport === "webtransport");
    await player.close();
  }
  const load = start("loadtest");
  assert.equal(await load.ended, 0, load.stderr);
  assert.match(load.stdout, /connectedAtEnd +4/);

  for (const program of programs.toReversed()) assert.equal(await program.stop(), 0);
  const { tick } = client.confirmed;
  await startAll();
  await eventually("the client is back", () => news.length === 2);
  assert.deepEqual([client.stats.rejoins, client.confirmed.tick > tick], [0, true]);
});
