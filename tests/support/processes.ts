import { fileURLToPath } from "node:url";
import { SETTING_NAMES } from "../../cli/settings.ts";

export const ROOT = fileURLToPath(new URL("../../", import.meta.url));
/** Only a failing test waits this long. */
const PATIENCE_MS = 60_000;

/** Waits on something outside this process, which has no event to wait for. */
export async function eventually<T>(what: string, probe: () => T | Promise<T>): Promise<NonNullable<T>> {
  const deadline = performance.now() + PATIENCE_MS;
  for (;;) {
    const result = await probe();
    if (result) return result;
    if (performance.now() > deadline) throw new Error(`Gave up waiting until ${what}`);
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}

/** The user and system time of a process so far, with all its threads. Linux counts it in hundredths of a second. */
export function cpuMsOf(pid: number, withEndedChildren = false): number {
  const times = Deno.readTextFileSync(`/proc/${pid}/stat`).split(") ")[1].split(" ").slice(
    11,
    withEndedChildren ? 15 : 13,
  );
  return 10 * times.reduce((sum, time) => sum + Number(time), 0);
}

const { tasks } = JSON.parse(Deno.readTextFileSync(`${ROOT}deno.json`));

/** Every setting, as unset. */
const NO_SETTINGS = Object.fromEntries(["ENV_FILE", ...SETTING_NAMES].map((name) => [name, ""]));

/** A real process, whose output is kept. */
export class Program implements AsyncDisposable {
  stdout = "";
  stderr = "";
  readonly process: Deno.ChildProcess;
  readonly ended: Promise<number>;
  #running = true;

  constructor(path: string, args: string[], env: Record<string, string> = {}, cwd = ROOT, user = {}) {
    this.process = new Deno.Command(path, {
      ...{ args, cwd, ...user },
      env: { ...NO_SETTINGS, NO_COLOR: "1", INIT_CWD: cwd, ...env },
      stdin: "null",
      stdout: "piped",
      stderr: "piped",
    }).spawn();
    const drain = async (name: "stdout" | "stderr") => {
      for await (const text of this.process[name].pipeThrough(new TextDecoderStream())) this[name] += text;
    };
    this.ended = Promise.all([this.process.status, drain("stdout"), drain("stderr")]).then(([{ code }]) => {
      this.#running = false;
      return code;
    });
  }

  printed(pattern: RegExp): Promise<RegExpMatchArray> {
    return eventually(`it printed ${pattern}`, () => {
      const match = this.stdout.match(pattern);
      if (!match && !this.#running) {
        throw new Error(`It ended without printing ${pattern}:\n${this.stdout}${this.stderr}`);
      }
      return match;
    });
  }

  async url(): Promise<string> {
    return (await this.printed(/http:\/\/127\.0\.0\.1:\d+\//))[0];
  }

  /** The figures on its ADMIN_PORT, by name and labels. */
  async metrics() {
    const [, port] = await this.printed(/"port":(\d+),"msg":"serving metrics"/);
    const lines = (await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).matchAll(/^(\w.*) (\S+)$/gm);
    return Object.fromEntries(Array.from(lines, ([, name, value]) => [name, Number(value)]));
  }

  stop(signal: Deno.Signal = "SIGTERM"): Promise<number> {
    try {
      this.process.kill(signal);
    } catch {
      // It has ended already.
    }
    return this.ended;
  }

  async [Symbol.asyncDispose]() {
    await this.stop();
  }
}

/** One of our commands, with the permissions that its task gives it, and none of this machine's settings. */
export class Cli extends Program {
  constructor(args: string[], env: Record<string, string> = {}, script = "cli/main.ts") {
    const permissions = (script === "cli/main.ts" && tasks[args[0]]?.match(/ (-\S+)/g)) || ["-A"];
    const flags = permissions.map((flag: string) => flag.trim());
    super(Deno.execPath(), ["run", ...flags, "--quiet", script, ...args], { PORT: "0", ...env });
  }
}
