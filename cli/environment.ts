import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { parse } from "dotenv";
import { SetupError } from "../shared/service/setup_error.ts";

/** Resolves a path as its user meant it: `deno task` moves to the project's root, and says where it came from. */
export function userPath(path: string): string {
  return resolve(Deno.env.get("INIT_CWD") ?? ".", path);
}

/** Trims our variables, unsets those that are blank, and then adds whatever is not set from ENV_FILE, or from `.env`. */
export function loadEnvironment(ours: readonly string[]): void {
  const tidy = (): void => {
    for (const name of ["ENV_FILE", ...ours]) {
      // Docker's own --env-file leaves the quotes on.
      const value = Deno.env.get(name)?.trim().replace(/^(["'])(.*)\1$/s, "$2").trim();
      if (value) Deno.env.set(name, value);
      else Deno.env.delete(name);
    }
  };
  tidy();
  const named = Deno.env.get("ENV_FILE");
  const path = userPath(named ?? ".env");
  if (named === undefined && !existsSync(path)) return;
  for (const [name, value] of Object.entries(parse(readText(path, "ENV_FILE")))) {
    if (!Deno.env.has(name)) Deno.env.set(name, value);
  }
  tidy();
}

/** Takes UTF-8, or the UTF-16 that PowerShell writes. `setting` is what named the file. */
export function readText(path: string, setting: string): string {
  try {
    return legacyHookDecode(readFileSync(path));
  } catch (error) {
    const { code, message } = error as Error & { code?: string };
    throw new SetupError(`Cannot read ${path} (${code ?? message}): correct ${setting}.`);
  }
}
