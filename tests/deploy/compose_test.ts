import assert from "node:assert/strict";
import { test } from "node:test";
import { freePort } from "../../cli/private_redis.ts";
import { watchedClient } from "../chaos/deployment.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { needCompose, needNginx, needRedis } from "../support/needs.ts";
import { Cli, eventually, Program, ROOT } from "../support/processes.ts";

// No container engine is assumed. What compose would start is started as plain processes, on loopback.

const [compose, nginx, redis] = [needCompose(), needNginx(), needRedis()];
const DOCKERFILE = Deno.readTextFileSync(`${ROOT}Dockerfile`);

interface Service {
  readonly command?: string[];
  readonly environment?: Record<string, string>;
  readonly healthcheck?: { test: string[] };
  readonly ports?: unknown[];
  readonly user?: string;
  readonly build?: { target: string };
}

async function readServices(): Promise<Record<string, Service>> {
  const args = ["--env-file", "/dev/null", "--profile", "loadtest", "config", "--format", "json"];
  const program = new Program(compose.path, args, { CLIENTS: "4", LOAD_SECONDS: "2" });
  assert.deepEqual([await program.ended, program.stderr], [0, ""]);
  return JSON.parse(program.stdout).services;
}

function stage(name: string) {
  return DOCKERFILE.split(/^FROM /m).find((text) => text.match(/ AS (\w+)/)?.[1] === name)!;
}

function entrypoint(name: string): string[] {
  return JSON.parse(stage(name).match(/^ENTRYPOINT (.*)/m)![1]);
}

test(
  "compose publishes nginx alone, and each service has a health check and is not root",
  { skip: compose.skip },
  async () => {
    const services = Object.entries(await readServices());
    assert.deepEqual(services.filter(([, { ports }]) => ports).map(([name]) => name), ["nginx"]);
    assert.deepEqual(services.filter(([, { healthcheck }]) => !healthcheck).map(([name]) => name), ["loadtest"]);
    const users = services.map(([, { user, build }]) => user ?? stage(build!.target).match(/^USER (\w+)/m)?.[1]);
    assert.deepEqual(new Set(users), new Set(["deno", "nginx", "redis"]));
  },
);

test("compose's commands, settings and nginx serve the arena, and outlive a restart of everything", {
  skip: compose.skip || nginx.skip || redis.skip,
}, async () => {
  await using resources = new AsyncDisposableStack();
  const [services, folder] = [await readServices(), await temporaryFolder(resources)];
  // What the image holds, and no more.
  const app = `${folder}/app`;
  for (const path of ["app", "data", "tmp"]) Deno.mkdirSync(`${folder}/${path}`);
  const copied = [...stage("service").matchAll(/^COPY (.*) \S+$/gm)].flatMap(([, sources]) => sources.split(" "));
  assert.equal(await new Program("cp", ["-r", ...copied, app]).ended, 0);
  assert.equal(await new Cli(["build", "--out", `${folder}/page`]).ended, 0);
  await Deno.chmod(folder, 0o755);

  const ports = new Map<string, number>();
  const portOf = (address: string) => ports.get(address) ?? ports.set(address, freePort()).get(address)!;
  const localize = (name: string) => (text: string) =>
    text.replace(/\b(redis|nginx|gateway-\d|127\.0\.0\.1):(\d{4})\b/g, (_, host, port) => {
      return `127.0.0.1:${portOf(`${host === "127.0.0.1" ? name : host}:${port}`)}`;
    }).replace(/^(8080|9090)$/, (port) => `${portOf(`${name}:${port}`)}`).replace(/^0\.0\.0\.0$/, "127.0.0.1")
      .replace(/\/(data|tmp)\b/g, `${folder}/$1`).replace("/srv/page", `${folder}/page`);
  const run = (name: string, [program, ...args]: string[], env = {}) =>
    resources.use(new Program(program === "deno" ? Deno.execPath() : program, args.map(localize(name)), env, app));
  const start = (name: string) => {
    const { command, environment = {} } = services[name];
    if (name === "redis") {
      return run(name, [redis.path, ...command!.slice(1), "--bind", "127.0.0.1", "--port", `${portOf("redis:6379")}`]);
    }
    const env = Object.fromEntries(Object.entries(environment).map(([key, value]) => [key, localize(name)(value)]));
    return run(name, [...entrypoint("service"), ...command!], env);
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
  const configuration = Deno.readTextFileSync(`${ROOT}deploy/nginx.conf`).replace("listen 8080", "listen nginx:8080");
  Deno.writeTextFileSync(`${app}/nginx.conf`, localize("nginx")(configuration));
  run("nginx", [nginx.path, ...entrypoint("web").slice(1), "-p", ".", "-c", "nginx.conf"]);
  const url = `http://127.0.0.1:${portOf("nginx:8080")}/`;
  assert.match(await eventually("nginx serves", () => fetch(url).then((page) => page.text(), () => "")), /main\.js/);
  assert.match((await fetch(`${url}main.js`, { method: "HEAD" })).headers.get("content-type")!, /javascript/);

  const { client, news } = await watchedClient([url], 0);
  resources.defer(async () => void await client.close());
  const load = start("loadtest");
  assert.equal(await load.ended, 0, load.stderr);
  assert.match(load.stdout, /connectedAtEnd +4/);

  for (const program of programs.toReversed()) assert.equal(await program.stop(), 0);
  const { tick } = client.confirmed;
  await startAll();
  await eventually("the client is back", () => news.length === 2);
  assert.deepEqual([client.stats.rejoins, client.confirmed.tick > tick], [0, true]);
});
