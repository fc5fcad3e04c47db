import assert from "node:assert/strict";
import { ROOT } from "./processes.ts";

/** Runs one of Deno's own commands with the project's configuration, and fails with its output if it does. */
export async function runDeno(command: string, ...args: string[]) {
  const { success, stderr } = await new Deno.Command(Deno.execPath(), {
    args: [command, "--quiet", "--config", "deno.json", ...args],
    cwd: ROOT,
    env: { NO_COLOR: "1" },
  }).output();
  assert.ok(success, new TextDecoder().decode(stderr));
}

export async function temporaryFolder(resources: AsyncDisposableStack) {
  return resources.adopt(await Deno.makeTempDir(), (folder) => Deno.remove(folder, { recursive: true }));
}
