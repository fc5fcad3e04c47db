// Deno's own -P cannot be used here. It reads the deno.json above Sightline's files, which need not be the game's, and
// --config would bring that file's imports too.

import { existsSync, readFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";

const KINDS = ["read", "write", "net", "env", "sys", "run", "ffi", "import"];
const SERVICE = { net: true, env: true, read: true, sys: ["hostname", "cpus"] };
/** For a game that does not say. A command that is not here may do anything. */
const DEFAULTS = {
  start: { ...SERVICE, write: ["replays", "saves.db"], run: ["deno"] },
  sim: { ...SERVICE, write: ["replays", "saves.db"] },
  gateway: { ...SERVICE, run: ["deno"] },
  loadtest: SERVICE,
};

/** The flags for `deno run` that give a command what the game's task of that name would have. */
export function permissionFlags([command, ...args], deno) {
  if (!Object.hasOwn(DEFAULTS, command)) return ["-A"];
  const game = args.find((arg) => ["game.ts", "server.ts"].some((name) => existsSync(join(arg, name))));
  const path = findConfig(resolve(game ?? "."));
  try {
    const set = path && permissionSetOf(parseJsonc(readFileSync(path, "utf8")), command);
    return ["--no-prompt", ...set ? flagsOf(set, dirname(path), deno) : flagsOf(DEFAULTS[command], ".", deno)];
  } catch (error) {
    throw new Error(`Cannot read the permissions in ${path ?? "the defaults"}: ${error.message}.`);
  }
}

function findConfig(folder) {
  const path = ["deno.json", "deno.jsonc"].map((name) => join(folder, name)).find(existsSync);
  return path ?? (dirname(folder) === folder ? undefined : findConfig(dirname(folder)));
}

/** Deno allows comments and trailing commas under either name. */
function parseJsonc(text) {
  const bare = text.replace(/("(?:\\.|[^"\\])*")|\/\/.*|\/\*[^]*?\*\//g, "$1");
  return JSON.parse(bare.replace(/("(?:\\.|[^"\\])*")|,(?=\s*[\]}])/g, "$1").trim() || "{}");
}

function permissionSetOf({ tasks, permissions }, command) {
  const task = tasks?.[command]?.command ?? tasks?.[command];
  const name = String(task).match(/\s(?:-P|--permission-set)=([\w.-]+)/)?.[1];
  if (name !== undefined && !permissions?.[name]) {
    throw new Error(`its ${command} task names "${name}", which it lacks`);
  }
  return permissions?.[name ?? command];
}

function flagsOf({ all = false, ...set }, folder, deno) {
  const unknown = Object.keys(set).find((kind) => !KINDS.includes(kind));
  if (unknown !== undefined) throw new Error(`"${unknown}" is not a permission`);
  return KINDS.flatMap((kind) => {
    const value = set[kind] ?? all;
    const rules = typeof value === "object" && !Array.isArray(value) ? value : { allow: value };
    return Object.entries(rules).flatMap(([rule, items]) => {
      if (typeof items === "boolean") return items ? [`--${rule}-${kind}`] : [];
      if (!Array.isArray(items)) throw new Error(`"${kind}" must be true, false or a list`);
      const list = items.map((item) => locate(kind, item, folder, deno));
      const unfit = list.find((item) => item.includes(","));
      if (unfit !== undefined) throw new Error(`"${unfit}" has a comma, which Deno's flags cannot take`);
      return list.length === 0 ? [] : [`--${rule}-${kind}=${list.join()}`];
    });
  });
}

/** Paths start from the file's folder. "deno" is the one that we found, which may not be on PATH. */
function locate(kind, item, folder, deno) {
  if (kind === "run" && item === "deno") return deno;
  if (kind === "run" && /[\\/]/.test(item)) return resolve(folder, item);
  // Relative, since a folder above may have a comma in its name.
  return ["read", "write", "ffi"].includes(kind) ? relative(".", resolve(folder, item)) || "." : item;
}
