import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { SetupError } from "../shared/service/setup_error.ts";

const START_TIMEOUT_MS = 10_000;

/** The first of `names` that is on PATH. */
export function findProgram(...names: string[]): string | undefined {
  const folders = (Deno.env.get("PATH") ?? "").split(delimiter).filter(Boolean);
  const suffix = Deno.build.os === "windows" ? ".exe" : "";
  return names.flatMap((name) => folders.map((folder) => join(folder, name + suffix))).find(existsSync);
}

export function findRedisProgram(): string | undefined {
  return findProgram("redis-server", "valkey-server");
}

export function freePort(): number {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  return listener.addr.port;
}

export interface PrivateRedis extends AsyncDisposable {
  readonly url: string;
  readonly port: number;
  readonly password: string;
  readonly process: Deno.ChildProcess;
}

/** Starts a Redis on loopback that saves nothing, and that only the holder of its URL can use. */
export async function startPrivateRedis(
  program: string,
  { port = freePort(), password = crypto.randomUUID(), parent }: { port?: number; password?: string; parent?: string } =
    {},
  moreSettings: readonly string[] = [],
): Promise<PrivateRedis> {
  // The settings go through standard input, where other users cannot read the password. It starts in a folder of its
  // own, because it would load any dump.rdb that it found.
  const folder = await Deno.makeTempDir({ dir: parent, prefix: "sightline-redis-" });
  const process = new Deno.Command(program, {
    args: ["-"],
    cwd: folder,
    stdin: "piped",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  // Not inherited: if this process is killed, Redis would hold that pipe open, and its reader would wait for good.
  const complaint = new Response(process.stderr).text();
  const kill = (): void => {
    try {
      process.kill("SIGKILL");
    } catch {
      // It has ended already: Ctrl-C reaches it too.
    }
  };
  // An uncaught error ends this process without unwinding.
  const crashes = ["unload", "error", "unhandledrejection"];
  for (const crash of crashes) addEventListener(crash, kill);
  const output = process.stdout.pipeThrough(new TextDecoderStream());
  const stop = async (): Promise<void> => {
    for (const crash of crashes) removeEventListener(crash, kill);
    kill();
    await process.status;
    await Deno.remove(folder, { recursive: true }).catch(() => {});
  };

  const settings = ["bind 127.0.0.1", `port ${port}`, `requirepass ${password}`, 'save ""', ...moreSettings, ""].join(
    "\n",
  );
  // If it has ended already, its output says why.
  await new Blob([settings]).stream().pipeTo(process.stdin).catch(() => {});
  const timer = setTimeout(kill, START_TIMEOUT_MS);
  let log = "";
  const isReady = (): boolean => /ready to accept connections/i.test(log);
  for await (const text of output.values({ preventCancel: true })) {
    log += text;
    if (isReady()) break;
  }
  clearTimeout(timer);
  void output.pipeTo(new WritableStream());
  if (isReady()) {
    return { url: `redis://:${password}@127.0.0.1:${port}`, port, password, process, [Symbol.asyncDispose]: stop };
  }
  await stop();
  log += await complaint;
  throw new SetupError(`${program} did not start (${log.trim().split("\n").at(-1)}): mend it, or set REDIS_URL.`);
}
