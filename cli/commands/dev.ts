import { join } from "node:path";
import process from "node:process";
import { stripVTControlCharacters } from "node:util";
import { listen } from "../../shared/service/http.ts";
import { accessFrom, DEFAULT_HOST } from "../access.ts";
import { watchGame } from "../dev/changes.ts";
import { mistakeApp } from "../dev/reload.ts";
import { type DevFlags, REDIS_PID_FILE, runOnce, SETUP_EXIT_CODE } from "../dev/run.ts";
import { GameFolder } from "../game_folder.ts";
import { freePort } from "../private_redis.ts";
import { DEFAULT_PORT, stopRequested } from "../services.ts";
import type { Settings } from "../settings.ts";

/** A game that is stuck in a loop hears no request to stop. */
const STOP_LIMIT_MS = 3000;
const MOST_COMPLAINT_LENGTH = 8000;
const STARTING_ENVIRONMENT = Deno.env.toObject();

/** Runs the game in a process of its own, and again after each change: only so are its modules and timers really gone. */
export async function dev(game: string | undefined, settings: Settings, flags: DevFlags): Promise<void> {
  if (flags.supervised || !flags.watch) return await runOnce(game, settings, flags);
  const { isLocal } = accessFrom(settings);
  const folder = new GameFolder(game).realPath();
  const address = { host: settings.HOST ?? DEFAULT_HOST, port: (settings.PORT ?? DEFAULT_PORT) || freePort() };
  const stopped = stopRequested().then(() => "stopped" as const);
  for (let isFirst = true;; isFirst = false) {
    await using resources = new AsyncDisposableStack();
    const watcher = resources.use(watchGame(folder)), changed = watcher.changed.then(() => "changed" as const);
    const run = resources.use(startRun(address.port, folder));
    let outcome = await Promise.race([stopped, changed, run.ended]);
    // Settings that were wrong from the start are no edit in progress.
    if (isFirst && outcome === SETUP_EXIT_CODE) outcome = 1;
    else if (typeof outcome === "number" && outcome !== 0) {
      const app = mistakeApp(isLocal ? run.complaint() : "See the terminal.");
      const { url } = resources.adopt(await listen(app, address, "--port or PORT"), (listener) => listener.close());
      console.log(`Waiting for a change. ${url} shows the mistake too.`);
      outcome = await Promise.race([stopped, changed]);
    }
    if (typeof outcome === "number") Deno.exitCode = outcome;
    if (outcome !== "changed") return;
    console.log(`${await watcher.changed} has changed.`);
  }
}

function startRun(
  port: number,
  gameFolder: string,
): AsyncDisposable & { readonly ended: Promise<number>; complaint(): string } {
  const runFolder = Deno.makeTempDirSync({ prefix: "sightline-dev-" });
  const child = new Deno.Command(Deno.execPath(), {
    args: [
      "run",
      "-A",
      "--unstable-net",
      "--quiet",
      Deno.mainModule,
      ...Deno.args,
      ...["--supervised", runFolder, "--game-folder", gameFolder, "--port", `${port}`],
    ],
    // As it was before .env was read, which may have changed since.
    env: STARTING_ENVIRONMENT,
    clearEnv: true,
    stdin: "piped",
    stderr: "piped",
  }).spawn();
  let complaint = "";
  const ended = (async () => {
    for await (const text of child.stderr.pipeThrough(new TextDecoderStream())) {
      complaint = (complaint + text).slice(-MOST_COMPLAINT_LENGTH);
      process.stderr.write(text);
    }
    const { code, signal } = await child.status;
    if (signal) killOrphanedRedis(runFolder);
    await Deno.remove(runFolder, { recursive: true }).catch(() => {});
    return code;
  })();
  return {
    ended,
    complaint: () => stripVTControlCharacters(complaint),
    async [Symbol.asyncDispose]() {
      const timer = setTimeout(() => child.kill("SIGKILL"), STOP_LIMIT_MS);
      await child.stdin.close().catch(() => {});
      await ended;
      clearTimeout(timer);
    },
  };
}

/** A run that was killed could not end its own. */
function killOrphanedRedis(runFolder: string): void {
  try {
    const pid = Number(Deno.readTextFileSync(join(runFolder, REDIS_PID_FILE)));
    if (pid > 0) Deno.kill(pid, "SIGKILL");
  } catch {
    // It had none, or that has ended.
  }
}
