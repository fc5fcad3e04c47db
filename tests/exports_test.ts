import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import ts from "typescript";
import { apiReference } from "../packaging/api_reference.ts";
import { entryPoints, publicExports } from "../packaging/public_api.ts";
import { ROOT } from "./support/processes.ts";

const LIST = `${ROOT}tests/public_exports.txt`;
const [entries, symbols] = [entryPoints(), publicExports()];

// A name may be added, with UPDATE_GOLDEN=1. None may go: programs written against a release keep working.
test("the public exports are those that are listed, and each has a doc comment", () => {
  const lines = symbols.map(({ entry, isType, name }) => `${entry} ${isType ? "type " : ""}${name}`).sort();
  if (Deno.env.get("UPDATE_GOLDEN")) writeFileSync(LIST, `${lines.join("\n")}\n`);
  assert.deepEqual(lines, readFileSync(LIST, "utf8").trim().split(/\r?\n/));
  assert.deepEqual(symbols.filter(({ doc }) => doc === "").map(({ name }) => name), []);
});

test("the API reference is up to date", () => {
  const written = readFileSync(`${ROOT}docs/api.md`, "utf8").replaceAll("\r\n", "\n");
  assert.ok(written === apiReference(symbols), "run deno task api");
  assert.match(written, /### Owner\n[^#]*player: /);
});

test("what a client imports uses nothing that Node 20 lacks", () => {
  const portable = entries.filter(({ name }) => !/server|stores|testing/.test(name)).map(({ path }) => path);
  const program = ts.createProgram(portable, {
    ...{
      lib: ["lib.es2023.d.ts", "lib.es2024.string.d.ts", "lib.dom.d.ts"],
      target: ts.ScriptTarget.ES2023,
      module: ts.ModuleKind.Preserve,
    },
    ...{ types: [], allowImportingTsExtensions: true, noEmit: true, noImplicitAny: false, skipLibCheck: true },
  });
  const CANNOT_FIND_MODULE = 2307;
  const complaints = program.getSemanticDiagnostics().filter(({ code }) => code !== CANNOT_FIND_MODULE);
  assert.deepEqual(
    complaints.map(({ file, messageText }) =>
      `${file?.fileName}: ${ts.flattenDiagnosticMessageText(messageText, " ")}`
    ),
    [],
  );
});
