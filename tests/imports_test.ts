import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { test } from "node:test";
import { ROOT } from "./support/processes.ts";

function sources(folder: string) {
  return readdirSync(ROOT + folder, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".ts"))
    .map((name) => posix.join(folder, name.replaceAll("\\", "/")));
}

function code(file: string) {
  return readFileSync(ROOT + file, "utf8").replace(/\/\*[\s\S]*?\*\/|^\s*\/\/.*$/gm, "");
}

function importsOf(file: string) {
  return [...code(file).matchAll(/\b(?:from|import)\s*\(?"([^"]+)"/g)]
    .map(([, name]) => name.startsWith(".") ? posix.join(posix.dirname(file), name) : name);
}

const ALLOWED: Record<string, RegExp> = {
  base: /^base\//,
  proto: /^(base\/|proto\/|@msgpack\/msgpack$|fflate$)/,
  shared: /^(base\/|proto\/|shared\/|ioredis$|hono$|@hono\/|node:(buffer|http|net)$)/,
  physics: /^(base\/|proto\/|shared\/(?!service\/)|physics\/)/,
  sim: /^(base|proto|shared|sim)\//,
  gateway:
    /^(base\/|proto\/(?!fields|chain|schema)|shared\/(service\/|clock.ts)|gateway\/|hono$|jose$|@hono\/|ws$|ipaddr.js$|node:)/,
  client: /^(base\/|proto\/|shared\/(?!service\/)|client\/|react$)/,
  stores: /^((base|shared|sim|stores)\/|pg$|node:(fs|path|sqlite)$)/,
  testing: /^(base|proto|shared|sim|stores|gateway|client|testing)\//,
  starter: /^(sightline(\/client|\/page|\/server)?$|starter\/)/,
  examples: /^(sightline(\/\w+)?$|@msgpack\/msgpack$|@dimforge\/|three$|hono$|examples\/)/,
};

test("each folder imports only what it may", () => {
  for (const [folder, allowed] of Object.entries(ALLOWED)) {
    const imports = sources(folder).flatMap((file) => importsOf(file).map((name) => [file, name]));
    assert.ok(imports.length > 0, folder);
    assert.deepEqual(imports.filter(([, name]) => !allowed.test(name)), []);
  }
});

/** Each circle that a search of the graph comes upon, as a path from a node back to itself. */
function circlesIn(edges: [from: string, to: string][]) {
  const next = Map.groupBy(edges, ([from]) => from), done = new Set<string>(), circles: string[] = [];
  const visit = (node: string, path: string[]) => {
    if (path.includes(node)) return circles.push([...path.slice(path.indexOf(node)), node].join(" → "));
    if (done.has(node)) return;
    for (const [, to] of next.get(node) ?? []) visit(to, [...path, node]);
    done.add(node);
  };
  for (const node of next.keys()) visit(node, []);
  return [...new Set(circles)];
}

const importsIn = (folders: string[]) =>
  folders.flatMap(sources).flatMap((file) => importsOf(file).map((name): [string, string] => [file, name]));

test("the search for circles finds them", () => {
  assert.deepEqual(circlesIn([["a", "b"], ["a", "c"], ["b", "c"]]), []);
  assert.deepEqual(circlesIn([["a", "b"], ["b", "c"], ["c", "d"], ["d", "b"]]), ["b → c → d → b"]);
});

test("no file or folder of the sim, the gateway or the client is in an import circle, types included", () => {
  const edges = importsIn(["sim", "gateway", "client", "physics"]);
  assert.deepEqual(circlesIn(edges), []);
  // A folder counts with all that is in it, and also apart from that.
  for (const depth of [2, Infinity]) {
    const folderOf = (file: string) => posix.dirname(file).split("/").slice(0, depth).join("/");
    const between = edges.map(([from, to]): [string, string] => [folderOf(from), folderOf(to)]);
    assert.deepEqual(circlesIn(between.filter(([from, to]) => from !== to)), []);
  }
});

/** From the top down, as in docs/architecture.md. */
const LAYERS = [
  "",
  "saves",
  "inspector",
  "replay",
  "backend",
  "cluster",
  "queue",
  "regions",
  "world",
  "lag_compensation",
  "players",
  "tracker",
  "api",
];

test("each of the sim's layers imports only those below it, and only the upper ones know of the bus", () => {
  const levelOf = (file: string) => LAYERS.indexOf(posix.dirname(file).split("/")[1] ?? "");
  assert.deepEqual(sources("sim").filter((file) => levelOf(file) < 0), []);
  const isWrong = ([file, name]: [string, string]) =>
    name.startsWith("sim/")
      ? levelOf(name) < levelOf(file)
      : name.startsWith("shared/service/bus/") && levelOf(file) > LAYERS.indexOf("cluster");
  assert.deepEqual(importsIn(["sim"]).filter(isWrong), []);
});

test("no two types of the sim, the gateway and the wire share a name", () => {
  const names = ["proto", "sim", "gateway"].flatMap(sources).flatMap((file) =>
    Array.from(code(file).matchAll(/^(?:export )?(?:abstract )?(?:class|interface|type) (\w+)/gm), ([, name]) => name)
  );
  assert.deepEqual(names.filter((name, index) => names.indexOf(name) !== index), []);
});

test("one module alone knows the MessagePack library", () => {
  const users = [...Object.keys(ALLOWED).filter((folder) => folder !== "examples"), "cli"].flatMap(sources).filter((
    file,
  ) => importsOf(file).includes("@msgpack/msgpack"));
  assert.deepEqual(users, ["proto/msgpack.ts"]);
});

test("what a page imports reaches no server code, and no Deno or Node API", () => {
  const reached = new Set(["client/mod.ts", "shared/mod.ts"]);
  for (const file of reached) if (file.endsWith(".ts")) importsOf(file).forEach((name) => reached.add(name));
  assert.deepEqual([...reached].filter((name) => !/^(base|proto|shared|client)\//.test(name)), []);
  assert.deepEqual(
    [...reached].filter((name) => name.endsWith(".ts") && /\b(Deno|process|Buffer)\./.test(code(name))),
    [],
  );
});

test("a game with no store loads no code that saves, and one with a store loads no driver that it does not use", () => {
  const reachedFrom = (...entries: string[]) => {
    const reached = new Set(entries);
    // The rest are packages, or a game's files that a command writes of.
    for (const file of reached) {
      if (file.endsWith(".ts") && existsSync(ROOT + file)) importsOf(file).forEach((name) => reached.add(name));
    }
    return [...reached];
  };
  const isDriver = (name: string) => name === "pg" || name === "node:sqlite";
  const bare = reachedFrom("cli/main.ts", "sim/mod.ts"), withStores = reachedFrom("stores/mod.ts");
  assert.ok(bare.includes("sim/sim.ts") && withStores.includes("sim/saves/ledger.ts"));
  assert.deepEqual(bare.filter((name) => /^(sim\/saves|stores)\//.test(name) || isDriver(name)), []);
  assert.deepEqual(withStores.filter(isDriver), []);
});

test("time and randomness are handed in, never reached for", () => {
  const reachers = ["base", "proto", "shared", "physics", "sim", "gateway", "client"].flatMap(sources)
    .filter((file) => /Math\.random|Date\.now|performance\.now|setTimeout|setInterval/.test(code(file)));
  assert.deepEqual(reachers.sort(), ["shared/clock.ts", "shared/service/bus/redis_bus.ts"]);
});

test("only sightline/react imports React, and nothing else imports that", () => {
  const outside = sources("client").filter((file) => !file.startsWith("client/react/"));
  assert.deepEqual(outside.filter((file) => importsOf(file).some((name) => /^(client\/)?react/.test(name))), []);
});
