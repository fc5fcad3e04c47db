import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import ts from "typescript";
import { ROOT } from "./support/processes.ts";

const LIST = `${ROOT}tests/public_exports.txt`;
const { exports } = JSON.parse(readFileSync(`${ROOT}package.json`, "utf8"));
const entries = Object.keys(exports).filter((name) => exports[name].default).map((name) => ({
  name: `sightline${name.slice(1)}`,
  path: ROOT + exports[name].default.replace(/\.\/dist\/(.*)js$/, "$1ts"),
}));

function publicSymbols() {
  const program = ts.createProgram(entries.map(({ path }) => path), {
    noLib: true,
    types: [],
    module: ts.ModuleKind.Preserve,
  });
  const checker = program.getTypeChecker();
  return entries.flatMap(({ name, path }) =>
    checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(path)!)!).map((exported) => {
      const symbol = checker.getAliasedSymbol(exported);
      const isType = !(symbol.flags & ts.SymbolFlags.Value) ||
        exported.declarations!.every(ts.isTypeOnlyExportDeclaration);
      return {
        line: `${name} ${isType ? "type " : ""}${exported.name}`,
        hasDoc: symbol.getDocumentationComment(checker).length > 0,
      };
    })
  );
}

// A name may be added, with UPDATE_GOLDEN=1. None may go: programs written against a release keep working.
test("the public exports are those that are listed, and each has a doc comment", () => {
  const symbols = publicSymbols();
  const lines = symbols.map(({ line }) => line).sort();
  if (Deno.env.get("UPDATE_GOLDEN")) writeFileSync(LIST, `${lines.join("\n")}\n`);
  assert.deepEqual(lines, readFileSync(LIST, "utf8").trim().split(/\r?\n/));
  assert.deepEqual(symbols.filter(({ hasDoc }) => !hasDoc).map(({ line }) => line), []);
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
