import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { SetupError } from "../../shared/service/setup_error.ts";
import { userPath } from "../environment.ts";
import { PACKAGE_ROOT, readManifest, VENDORED_MANIFEST } from "../package.ts";

const LIBRARY = [
  "base",
  "proto",
  "shared",
  "physics",
  "sim",
  "stores",
  "gateway",
  "client",
  "testing",
  "cli",
  "starter",
  "docs",
  "LICENSE",
];
const VENDOR = "vendor/sightline";
const SERVICE = { net: true, env: true, read: true, sys: ["hostname", "cpus"] };

export function init(given: string): void {
  const folder = userPath(given);
  const installed = join(folder, "node_modules/sightline");
  // Otherwise the game gets a copy, since npx's cache or a checkout may not last, and no image could reach it.
  const isInstalled = existsSync(installed) && realpathSync(installed) === realpathSync(PACKAGE_ROOT);
  const main = isInstalled ? "node_modules/sightline/dist/cli/main.js" : `${VENDOR}/cli/main.ts`;
  const files = starterFiles(main).set("deno.json", `${JSON.stringify(denoJson(main, isInstalled), null, 2)}\n`);
  if (!isInstalled) files.set(`${VENDOR}/${VENDORED_MANIFEST}`, JSON.stringify(readManifest(), null, 2));
  // One that is there already is the user's own, and will do.
  for (const name of ["README.md", ".gitignore"]) if (existsSync(join(folder, name))) files.delete(name);
  const clash = [...files.keys(), ...isInstalled ? [] : [VENDOR]].find((name) => existsSync(join(folder, name)));
  if (clash) {
    throw new SetupError(`${join(folder, clash)} is there already, so nothing was written: name another folder.`);
  }

  try {
    for (const [name, text] of files) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), text);
    }
    for (const name of isInstalled ? [] : LIBRARY) {
      cpSync(join(PACKAGE_ROOT, name), join(folder, VENDOR, name), { recursive: true });
    }
  } catch (error) {
    throw new SetupError(`Cannot write the game to ${folder}: ${(error as Error).message}.`);
  }
  const step = relative(userPath("."), folder) === ""
    ? ""
    : `  cd ${/^[\w./-]+$/.test(given) ? given : JSON.stringify(given)}\n`;
  console.log(
    `Wrote a game to ${folder}. To play it:\n\n${step}  deno task dev    # or, with only Node: npx -y deno@2.9.6 task dev`,
  );
}

/** Some are named with a suffix, so that npm packs them, and no tool takes them for Sightline's own. */
function starterFiles(main: string): Map<string, string> {
  const starter = join(PACKAGE_ROOT, "starter");
  const files = readdirSync(starter, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return new Map(files.map(({ parentPath, name }) => [
    relative(starter, join(parentPath, name)).replace(/\.template$/, "").replace(/^dot\./, "."),
    readFileSync(join(parentPath, name), "utf8").replaceAll("SIGHTLINE_MAIN", main)
      .replaceAll("SIGHTLINE_POSTGRES", main.replace("cli/main", "stores/postgres_worker")),
  ]));
}

function denoJson(main: string, isInstalled: boolean): object {
  const { exports, dependencies } = readManifest();
  const ours = Object.entries(exports).flatMap(([name, target]) =>
    typeof target === "string"
      ? []
      : [[`sightline${name.slice(1)}`, target.default.replace(/dist(.*)js$/, `${VENDOR}$1ts`)]]
  );
  const theirs = Object.entries(dependencies).map(([name, range]) => [name, `npm:${name}@${range}`]);
  return {
    tasks: {
      ...Object.fromEntries(["dev", "build", "replay"].map((name) => [name, `deno run -A ${main} ${name}`])),
      ...Object.fromEntries(
        ["start", "sim", "gateway"].map((name) => [name, `deno run --no-prompt -P=${name} ${main} ${name}`]),
      ),
      loadtest: `deno run --no-prompt -P=service ${main} loadtest`,
      test: "deno test",
    },
    permissions: {
      service: SERVICE,
      start: { ...SERVICE, write: ["replays", "saves.db"], run: ["deno"] },
      sim: { ...SERVICE, write: ["replays", "saves.db"] },
      gateway: { ...SERVICE, run: ["deno"] },
    },
    compilerOptions: { lib: ["deno.ns", "dom", "dom.iterable", "esnext"] },
    fmt: { lineWidth: 120 },
    exclude: ["dist", "vendor"],
    // For WebTransport.
    unstable: ["net"],
    ...!isInstalled && { nodeModulesDir: "none", imports: Object.fromEntries([...ours, ...theirs]) },
  };
}
