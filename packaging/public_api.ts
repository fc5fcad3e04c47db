import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import ts from "typescript";

const root = fileURLToPath(new URL("..", import.meta.url));

export interface EntryPoint {
  /** As it is imported. */
  readonly name: string;
  readonly path: string;
}

export interface PublicExport {
  readonly entry: string;
  readonly name: string;
  readonly isType: boolean;
  readonly doc: string;
  readonly declarations: readonly ts.Declaration[];
}

export function entryPoints(): EntryPoint[] {
  const { exports } = JSON.parse(readFileSync(`${root}package.json`, "utf8"));
  return Object.keys(exports).filter((name) => exports[name].default).map((name) => ({
    name: `sightline${name.slice(1)}`,
    path: root + exports[name].default.replace(/\.\/dist\/(.*)js$/, "$1ts"),
  }));
}

export function publicExports(): PublicExport[] {
  const entries = entryPoints();
  const program = ts.createProgram(entries.map(({ path }) => path), {
    noLib: true,
    types: [],
    module: ts.ModuleKind.Preserve,
  });
  const checker = program.getTypeChecker();
  return entries.flatMap(({ name: entry, path }) =>
    checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(path)!)!).map((exported) => {
      const symbol = checker.getAliasedSymbol(exported);
      const isType = !(symbol.flags & ts.SymbolFlags.Value) ||
        exported.declarations!.every(ts.isTypeOnlyExportDeclaration);
      const doc = ts.displayPartsToString(symbol.getDocumentationComment(checker));
      return { entry, name: exported.name, isType, doc, declarations: symbol.declarations ?? [] };
    })
  );
}
