import assert from "node:assert/strict";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { test } from "node:test";
import { startPrivateRedis } from "../../cli/private_redis.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { needNpm, needRedis } from "../support/needs.ts";
import { Cli, Program, ROOT } from "../support/processes.ts";

const [npm, redis] = [needNpm(), needRedis()];
const LAUNCHER = `${ROOT}bin/sightline.js`;
const PATH = [dirname(Deno.execPath()), Deno.env.get("PATH")].join(delimiter);

/** The launcher runs a game's own copy of Sightline, so this stands for one that prints what it may do. */
const REPORT = `const may = (descriptor) => Deno.permissions.querySync(descriptor).state === "granted";
console.log(Object.entries({
  replays: { name: "write", path: "replays" },
  saves: { name: "write", path: "game/saves" },
  secret: { name: "read", path: "game/secret" },
  net: { name: "net" },
  deno: { name: "run", command: Deno.execPath() },
}).filter(([, descriptor]) => may(descriptor)).map(([name]) => name).join());`;

test("the launcher gives a command the permissions in the game's deno.json", { skip: npm.skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const folder = join(await temporaryFolder(resources), "a,b");
  for (const path of ["vendor/sightline/cli", "game"]) mkdirSync(join(folder, path), { recursive: true });
  writeFileSync(join(folder, "vendor/sightline/cli/main.ts"), REPORT);
  writeFileSync(join(folder, "game/server.ts"), "");
  const launch = async (...args: string[]) => {
    const program = new Program("node", [LAUNCHER, ...args], { PATH }, folder);
    return `${await program.ended} ${program.stdout}${program.stderr}`.trim();
  };
  assert.equal(await launch("sim", "game"), "0 replays,secret,net");

  writeFileSync(
    join(folder, "game/deno.json"),
    `{ // "permissions" may have comments
      "tasks": { "sim": "deno run -P=mine https://example.com/* sim", "loadtest": "deno run -P=typo main.ts" },
      "permissions": { "mine": { "write": ["saves"], "read": { "allow": true, "deny": ["secret"] }, "run": [], }, },
    }`,
  );
  assert.equal(await launch("sim", "--log-level", "info", "game"), "0 saves");
  assert.equal(await launch("gateway", "game"), "0 secret,net,deno");
  assert.match(await launch("loadtest", "game"), /^1 Cannot read the permissions in .*deno.json: .*"typo".*\.$/);

  writeFileSync(join(folder, "deno.json"), '{ "permissions": { "sim": { "all": true, "net": false } } }');
  assert.equal(await launch("sim"), "0 replays,saves,secret,deno");
});

test("SIGTERM to npx stops the sim that it started", { skip: npm.skip || redis.skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const folder = await temporaryFolder(resources);
  assert.equal(await new Cli(["init", folder]).ended, 0);
  mkdirSync(join(folder, "node_modules/.bin"), { recursive: true });
  symlinkSync(LAUNCHER, join(folder, "node_modules/.bin/sightline"));
  // A sim that npx left behind ends here at the latest, and with a failure.
  const server = join(folder, "server.ts");
  const ending =
    `setTimeout(() => Deno.exit(9), 60_000);\naddEventListener("unload", () => console.log("exit", Deno.exitCode));`;
  writeFileSync(server, ending, { flag: "a" });
  const { url } = resources.use(await startPrivateRedis(redis.path));
  const npx = resources.use(
    new Program("npx", ["--no", "--offline", "sightline", "sim"], { PATH, REDIS_URL: url }, folder),
  );
  await npx.printed(/the sim has started/);
  // This waits for the end of its output, which the sim holds open.
  await npx.stop("SIGTERM");
  assert.match(npx.stdout, /^exit 0$/m);
});
