import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { temporaryFolder } from "./deno_tool.ts";
import { Cli, Program } from "./processes.ts";

export async function initStarter(resources: AsyncDisposableStack) {
  const folder = join(await temporaryFolder(resources), "my game");
  const cli = new Cli(["init", folder]);
  assert.equal(await cli.ended, 0, cli.stderr);
  const deno = (...args: string[]) => resources.use(new Program(Deno.execPath(), args, { PORT: "0" }, folder));
  const edit = (name: string, from: string, to: string) =>
    writeFileSync(join(folder, name), readFileSync(join(folder, name), "utf8").replace(from, to));
  return { folder, deno, edit };
}
