#!/usr/bin/env node
// The commands run on Deno. This finds one, or has npx fetch one, and gives each command the permissions that it needs.

import { spawn, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { permissionFlags } from "./permissions.js";

const DENO = "deno@2.9.6";
const PARENT_POLL_MS = 100;
const args = process.argv.slice(2);
const parent = process.ppid;

/** The path of the Deno that `command` starts, if that is new enough. */
function probe(command, ...before) {
  const options = { encoding: "utf8", stdio: ["pipe", "pipe", "ignore"], shell: process.platform === "win32" };
  const input = "console.log(Deno.version.deno); console.log(Deno.execPath())";
  const { stdout } = spawnSync(command, [...before, "run", "-A", "--no-config", "-"], { ...options, input });
  const [version, path] = (stdout ?? "").trim().split(/\r?\n/);
  return version.localeCompare("2.9", "en", { numeric: true }) >= 0 ? path : undefined;
}

const deno = globalThis.Deno?.execPath() ?? probe("deno") ?? probe("npx", "--yes", DENO);
if (deno === undefined) {
  console.error(`Sightline needs Deno 2.9 or later, and "npx ${DENO}" did not give one: see https://deno.com.`);
  process.exit(1);
}

let permissions;
try {
  permissions = permissionFlags(args, deno);
} catch (error) {
  console.error(error.message);
  process.exit(1);
}

// A game from `init` may have a copy of its own, and only that copy knows the game's objects.
const vendored = join(process.cwd(), "vendor/sightline/cli/main.ts");
const main = args[0] !== "init" && existsSync(vendored)
  ? vendored
  : fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
// Under npx, INIT_CWD may be that of an outer npm.
const env = { ...process.env, INIT_CWD: process.cwd() };
const child = spawn(deno, ["run", ...permissions, "--unstable-net", main, ...args], { stdio: "inherit", env });
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => child.kill(signal));
child.on("exit", (code) => process.exit(code ?? 1));

// npm runs its script in a shell, and passes a signal only to that. Some shells, such as Debian's, then end without
// passing it on. A script that puts us in the background with & means us to outlive its shell.
const script = process.env.npm_lifecycle_script ?? "";
if (script.includes("sightline") && !/(?<![&>])&(?![&>])/.test(script)) {
  const poll = setInterval(() => {
    if (process.ppid === parent) return;
    clearInterval(poll);
    child.kill("SIGTERM");
  }, PARENT_POLL_MS);
}
