// Compiles the package's JavaScript and types into dist/. Node runs no TypeScript, nor does Deno under node_modules.

import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import ts from "typescript";

const root = fileURLToPath(new URL("..", import.meta.url));
const { imports } = JSON.parse(readFileSync(join(root, "deno.json"), "utf8")) as { imports: Record<string, string> };
const libraries = Object.values(imports).filter((target) => target.startsWith("./"));
// Nothing imports a worker, so the compiler would not find it.
const workers = ["cli", "stores"].flatMap((folder) =>
  readdirSync(join(root, folder), { recursive: true, encoding: "utf8" })
    .filter((path) => path.endsWith("worker.ts")).map((path) => join(folder, path))
);
const entries = [...libraries, "cli/main.ts", ...workers].map((path) => join(root, path));

rmSync(join(root, "dist"), { recursive: true, force: true });
const program = ts.createProgram(entries, {
  ...{ rootDir: root, outDir: join(root, "dist"), declaration: true, strict: true, types: [] },
  ...{
    target: ts.ScriptTarget.ESNext,
    module: ts.ModuleKind.ESNext,
    moduleResolution: ts.ModuleResolutionKind.Bundler,
  },
  // `deno check` does that, and knows Deno's own types.
  noCheck: true,
  allowImportingTsExtensions: true,
});
const { diagnostics } = program.emit(undefined, (path, text) => {
  mkdirSync(dirname(path), { recursive: true });
  // In declarations and in a worker's URL too, which the compiler would leave.
  writeFileSync(path, text.replace(/(["']\.\.?\/[\w./]+)\.ts(["'])/g, "$1.js$2"));
});
for (const { messageText, file } of diagnostics) {
  console.error(file?.fileName, ts.flattenDiagnosticMessageText(messageText, "\n"));
}
if (diagnostics.length > 0) Deno.exit(1);
