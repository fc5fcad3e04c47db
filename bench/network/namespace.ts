import { SetupError } from "../../shared/service/setup_error.ts";
import { needRedis } from "../../tests/support/needs.ts";
import { Program } from "../../tests/support/processes.ts";

export type Results = Record<string, Record<string, number>>;

export async function run(command: string): Promise<string> {
  const [path, ...args] = command.split(" "), program = new Program(path, args);
  if (await program.ended !== 0) throw new SetupError(`${command} failed: ${program.stderr}`);
  return program.stdout;
}

/** Runs a script in a network namespace of its own, which reaches nothing else and goes when the script ends. */
export async function inNamespace(script: URL, quick: boolean): Promise<Results> {
  if (Deno.build.os !== "linux" || Deno.uid() !== 0 || needRedis().skip) {
    throw new SetupError("This workload makes a network of its own, so it needs Linux, root, iproute2 and Redis.");
  }
  const args = ["--net", Deno.execPath(), "run", "-A", "--quiet", script.href, ...quick ? ["--quick"] : []];
  const { success, stdout } = await new Deno.Command("unshare", { args, stderr: "inherit" }).output();
  if (!success) throw new SetupError("The workload failed: see above.");
  return JSON.parse(new TextDecoder().decode(stdout));
}

/** For such a script to begin with. */
export async function enterNamespace(): Promise<{ quick: boolean }> {
  const devices: { ifname?: string }[] = JSON.parse(await run("ip -json link show up"));
  if (devices.some(({ ifname }) => ifname)) {
    throw new SetupError("Run this through `deno task bench`, which gives it a network of its own.");
  }
  await run("ip link set lo up");
  return { quick: Deno.args.includes("--quick") };
}
