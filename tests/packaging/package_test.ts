import assert from "node:assert/strict";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { test } from "node:test";
import { findProgram, startPrivateRedis } from "../../cli/private_redis.ts";
import { launchBrowser } from "../support/browser.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { needChromium, needNpm, needRedis } from "../support/needs.ts";
import { eventually, Program, ROOT } from "../support/processes.ts";

const [npm, redis, chromium] = [needNpm(), needRedis(), needChromium()];
const manifest = JSON.parse(readFileSync(`${ROOT}package.json`, "utf8"));

const NODE_CLIENT = `import { connect } from "sightline/client";
import { Coin, game } from "./game.js";
const client = await connect(process.argv[2], game);
client.input.set({ x: 1 });
await new Promise((resolve) => client.onTick(() => client.input.appliedFrame > 0 && resolve()));
console.log(client.view.query(Coin).size, (await client.close()).reason);`;

const FOR_THE_RECIPE = "react@19.3.1 react-dom@19.3.1 @types/react@19 @types/react-dom@19";

/** Uses each entry point that the recipe for React does not. */
const OTHER_ENTRY_POINTS = `import { createPhysics } from "sightline/physics";
import { listWorlds } from "sightline/lobby";
import { checksumOf } from "sightline/snapshots";
import { memoryStore } from "sightline/stores";
import { FrameSyncStrategy } from "sightline/sync";
import { startHarness } from "sightline/testing";
import { game, Room } from "./game.ts";
import server from "./server.ts";
const harness = await startHarness(game, server, { store: memoryStore() });
const { client } = await harness.join({ world: Room.create() });
const { worlds } = await listWorlds(Deno.args[0], game, Room);
const made = [checksumOf(harness.world(client.world)), new FrameSyncStrategy(), createPhysics];
console.log(made.map((one) => typeof one).join(), worlds.length);`;

/** Builds the manual's recipe for React as it says, in React's development mode, where StrictMode mounts all twice. */
async function playReactRecipe(
  resources: AsyncDisposableStack,
  project: string,
  browser: Awaited<ReturnType<typeof launchBrowser>>,
) {
  const folder = join(project, "clicker");
  mkdirSync(folder);
  for (
    const [, code, name] of readFileSync(`${ROOT}docs/react.md`, "utf8").matchAll(
      /^```tsx?\r?\n(\/\/ (\S+)[^]*?)^```/gm,
    )
  ) {
    writeFileSync(
      join(folder, name),
      code.replace(
        "  const name = useComponent",
        "  Object.assign(globalThis, { renders: Reflect.get(globalThis, 'renders') + 1 || 1 });\n$&",
      ),
    );
  }
  const compilerOptions = {
    jsx: "react-jsx",
    strict: true,
    skipLibCheck: true,
    module: "nodenext",
    target: "esnext",
    noEmit: true,
    allowImportingTsExtensions: true,
  };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions, files: ["app.tsx"] }));
  writeFileSync(
    join(folder, "index.html"),
    '<link rel="icon" href="data:,"><body><script type="module" src="app.tsx"></script>',
  );
  writeFileSync(join(folder, "others.ts"), OTHER_ENTRY_POINTS);
  await run(folder, "npx tsc");
  await run(folder, "npx vite build", { NODE_ENV: "development" });
  const args = ["start", "clicker", "--static", "clicker/dist"];
  const url = await resources.use(
    new Program(join(project, "node_modules/.bin/sightline"), args, { PORT: "0" }, project),
  ).url();
  const [ada, bo] = [await browser.open(url), await browser.open(url)];
  const shows = (page: typeof ada, pattern: RegExp) =>
    eventually(`it shows ${pattern}`, async () => pattern.test(await page.innerText("main")));
  await ada.click("text=New room");
  await bo.click("text=1 of 4");
  for (let i = 0; i < 3; i++) await ada.click("text=Click");
  await shows(bo, /Player 1: 3\s+Player 2 \(you\): 0\s+3 points!/);
  const renders = await bo.evaluate("renders");
  assert.equal(await run(project, `deno run -A --no-check clicker/others.ts ${url}`), "number,object,function 1");
  assert.equal(await bo.evaluate("renders"), renders, "ticks with no change render nothing");
  await ada.click("text=Leave");
  await shows(bo, /Leave\s+Player 2 \(you\): 0/);
  await shows(ada, /1 of 4/);
  for (const page of [ada, bo]) await page.close();
}

async function run(cwd: string, command: string, env: Record<string, string> = {}) {
  const [program, ...args] = command.split(" ");
  const process = new Program(program === "deno" ? Deno.execPath() : program, args, env, cwd);
  assert.equal(await process.ended, 0, `${command}\n${process.stdout}${process.stderr}`);
  return process.stdout.trim();
}

/** A git repository of the project as it stands, and an empty project to install it in. */
async function prepare(resources: AsyncDisposableStack) {
  const folder = await temporaryFolder(resources);
  const [source, project] = [join(folder, "source"), join(folder, "project")];
  for (const file of (await run(ROOT, "git ls-files --cached --others --exclude-standard")).split("\n")) {
    if (existsSync(ROOT + file)) cpSync(ROOT + file, join(source, file));
  }
  for (
    const step of ["init --quiet", "add .", "-c user.name=test -c user.email=test@localhost commit --quiet -m all"]
  ) {
    await run(source, `git ${step}`);
  }
  mkdirSync(project);
  writeFileSync(join(project, "package.json"), '{ "type": "module" }');
  return { folder, source, project };
}

function pathWithoutDeno(folder: string) {
  mkdirSync(join(folder, "bin"));
  for (const name of ["node", "npm", "npx", "sh", "env"]) symlinkSync(findProgram(name)!, join(folder, "bin", name));
  return join(folder, "bin");
}

test("the package depends on just what its source imports, at the versions that the tests use", () => {
  const { imports } = JSON.parse(readFileSync(`${ROOT}deno.json`, "utf8"));
  const files = ["base", "proto", "shared", "physics", "sim", "stores", "gateway", "client", "testing", "cli"].flatMap((
    folder,
  ) =>
    readdirSync(ROOT + folder, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".ts")).map((
      name,
    ) => join(ROOT, folder, name))
  );
  const used = files.flatMap((
    file,
  ) => [...readFileSync(file, "utf8").matchAll(/(?: from|^import) "(?!node:)((?:@[\w-]+\/)?\w[\w.-]*)/gm)]);
  const expected = Object.fromEntries(
    used.filter(([, name]) => !(name in manifest.peerDependencies)).map((
      [, name],
    ) => [name, imports[name].split("@").at(-1)]),
  );
  // Beside a node_modules, Deno looks there for the types of node:assert, which a game's tests import.
  assert.deepEqual(manifest.dependencies, { ...expected, "@types/node": "^24.0.0" });
});

test("from a tarball, with no Deno installed, it runs a game for a Vite page and a Node client", {
  skip: npm.skip || redis.skip || chromium.skip,
}, async () => {
  await using resources = new AsyncDisposableStack();
  const { folder, source, project } = await prepare(resources);
  await run(source, "npm pack --silent");
  await run(
    project,
    `npm install --no-audit --no-fund --prefer-offline ${source}/sightline-${manifest.version}.tgz vite@7.1.9 typescript@6.0.3 ${FOR_THE_RECIPE}`,
  );
  const installed = join(project, "node_modules/sightline");
  for (const entry of readdirSync(installed, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    assert.doesNotMatch(path.slice(installed.length), /_test\.[jt]s$|\/tests\/|bitecs|colyseus\.[jt]s/);
    if (entry.isFile()) assert.ok(!readFileSync(path, "latin1").includes(folder), path);
    if (!path.endsWith(".js")) continue;
    for (const [, worker] of readFileSync(path, "utf8").matchAll(/new URL\("(\.[^"]+\.[jt]s)", import\.meta\.url/g)) {
      assert.ok(existsSync(join(entry.parentPath, worker)), `${path} starts ${worker}`);
    }
  }
  assert.ok(existsSync(join(installed, "LICENSE")));

  const env = {
    PATH: pathWithoutDeno(folder),
    PORT: "0",
    REDIS_URL: resources.use(await startPrivateRedis(redis.path)).url,
  };
  assert.equal(await run(project, "npx sightline --version", env), manifest.version);
  assert.match(await run(project, "npx sightline init .", env), /deno task dev/);
  assert.ok(!existsSync(join(project, "vendor")));
  await run(project, "deno task test");
  writeFileSync(
    join(project, "wrong.ts"),
    'import { Transform } from "sightline";\n// @ts-expect-error\nTransform({ yaw: "north" });',
  );
  await run(
    project,
    "npx tsc --strict --skipLibCheck --module nodenext --target esnext --rewriteRelativeImportExtensions main.ts server.ts wrong.ts",
  );
  await run(project, "npx vite build --outDir page");

  const start = (...args: string[]) =>
    resources.use(new Program(join(project, "node_modules/.bin/sightline"), args, env, project));
  const [sim, gateway] = [start("sim"), start("gateway", "--static", "page")];
  await sim.printed(/hosting a world/);
  const url = await gateway.url();
  writeFileSync(join(project, "bot.js"), NODE_CLIENT);
  assert.equal(await run(project, `node --experimental-websocket bot.js ${url}`), "10 goodbye");
  assert.match(
    await run(project, `npx sightline loadtest --url ${url} --clients 2 --seconds 1`, env),
    /connectedAtEnd +2/,
  );
  const browser = await launchBrowser(resources, chromium.path);
  const page = await browser.open(url);
  await eventually(
    "the page draws",
    () =>
      page.evaluate(() =>
        document.querySelector("canvas")!.getContext("2d")!.getImageData(0, 0, 600, 600).data.some(Boolean)
      ),
  );
  // A page that outlived its gateway would try to reconnect, and log that as an error.
  await page.close();
  await playReactRecipe(resources, project, browser);
  assert.deepEqual([browser.errors, await gateway.stop(), await sim.stop()], [[], 0, 0]);
});

test(
  "from a git URL, init writes a game that runs on its own copy, once the installed one is gone",
  { skip: npm.skip || chromium.skip },
  async () => {
    await using resources = new AsyncDisposableStack();
    const { folder, source, project } = await prepare(resources);
    await run(
      project,
      `npm install --no-audit --no-fund --prefer-offline --allow-git=root git+file://${source} vite@7.1.9 typescript@6.0.3 ${FOR_THE_RECIPE}`,
    );
    await playReactRecipe(resources, project, await launchBrowser(resources, chromium.path));
    await run(project, "npx sightline init ../game");
    const installedDev = resources.use(
      new Program("node", ["node_modules/.bin/sightline", "dev", "--port=0", "inner"], {}, project),
    );
    assert.equal(await installedDev.ended, 1);
    assert.match(installedDev.stderr, /There is no server.ts in .*inner/);
    await run(project, "npx sightline init inner");
    await using dev = new Program("node", ["node_modules/.bin/sightline", "dev", "--port=0", "inner"], {}, project);
    assert.match(
      await run(project, `npx sightline loadtest inner --url ${await dev.url()} --clients 1 --seconds 1`),
      /connectedAtEnd +1/,
    );
    assert.equal(await dev.stop(), 0);

    for (const gone of [source, project]) await Deno.remove(gone, { recursive: true });
    const game = join(folder, "game");
    const env = { PORT: "0", PATH: [join(Deno.execPath(), ".."), Deno.env.get("PATH")].join(delimiter) };
    const url = await resources.use(new Program(Deno.execPath(), ["task", "dev"], env, game)).url();
    assert.match(await run(game, `deno task loadtest --url ${url} --clients 1 --seconds 1`), /connectedAtEnd +1/);
  },
);
