import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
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
  sim: /^(base|proto|shared|sim)\//,
  gateway:
    /^(base\/|proto\/(?!fields|chain|schema)|shared\/(service\/|clock.ts)|gateway\/|hono$|jose$|@hono\/|ws$|ipaddr.js$|node:)/,
  client: /^(base\/|proto\/|shared\/(?!service\/)|client\/)/,
  testing: /^(base|proto|shared|sim|gateway|client|testing)\//,
  starter: /^(sightline(\/client|\/server)?$|starter\/)/,
  examples: /^(sightline(\/client|\/server|\/sync)?$|@msgpack\/msgpack$|examples\/)/,
};

test("each folder imports only what it may", () => {
  for (const [folder, allowed] of Object.entries(ALLOWED)) {
    const imports = sources(folder).flatMap((file) => importsOf(file).map((name) => [file, name]));
    assert.ok(imports.length > 0, folder);
    assert.deepEqual(imports.filter(([, name]) => !allowed.test(name)), []);
  }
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

test("time and randomness are handed in, never reached for", () => {
  const reachers = ["base", "proto", "shared", "sim", "gateway", "client"].flatMap(sources)
    .filter((file) => /Math\.random|Date\.now|performance\.now|setTimeout|setInterval/.test(code(file)));
  assert.deepEqual(reachers.sort(), ["shared/clock.ts", "shared/service/bus/redis_bus.ts"]);
});
