import { fileURLToPath } from "node:url";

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

/** One of our commands as a real process. It gets none of this machine's settings. */
export class Cli implements AsyncDisposable {
  stdout = "";
  stderr = "";
  readonly process: Deno.ChildProcess;
  readonly ended: Promise<number>;
  #running = true;

  constructor(args: string[], env: Record<string, string> = {}, script = "cli/main.ts") {
    this.process = new Deno.Command(Deno.execPath(), {
      args: ["run", "-A", "--quiet", script, ...args],
      cwd: ROOT,
      env: { REDIS_URL: "", PORT: "0", HOST: "", NO_COLOR: "1", INIT_CWD: ROOT, ...env },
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
