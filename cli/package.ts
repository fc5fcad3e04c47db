import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

/** The parts of package.json that the commands use. */
interface Manifest {
  readonly version: string;
  readonly exports: Readonly<Record<string, string | { readonly default: string }>>;
  readonly dependencies: Readonly<Record<string, string>>;
}

/** Under its usual name, Deno would take a game's copy of Sightline for a project of its own. */
export const VENDORED_MANIFEST = "manifest.json";

const above = dirname(dirname(fileURLToPath(import.meta.url)));

/** Where this copy of Sightline is, whether it runs from its source or from its `dist`. */
export const PACKAGE_ROOT: string = basename(above) === "dist" ? dirname(above) : above;

export function readManifest(): Manifest {
  const name = existsSync(join(PACKAGE_ROOT, "package.json")) ? "package.json" : VENDORED_MANIFEST;
  return JSON.parse(readFileSync(join(PACKAGE_ROOT, name), "utf8"));
}
