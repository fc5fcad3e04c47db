import { appendFileSync, closeSync, mkdirSync, openSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { SetupError } from "../shared/service/setup_error.ts";
import type { ReplayWriter } from "../sim/replay/recorder.ts";
import { userPath } from "./environment.ts";

/** Gives each world a new file in a folder. Each frame is handed to the system as it ends, so a crash loses none. */
export function replayFiles(folder: string): (world: string) => ReplayWriter {
  try {
    mkdirSync(userPath(folder), { recursive: true });
    // `accessSync` would need permission to read the user's id, which a sim does not have.
    const trial = join(userPath(folder), `.${crypto.randomUUID()}`);
    closeSync(openSync(trial, "wx"));
    unlinkSync(trial);
  } catch (error) {
    const remedy =
      "Give --record a folder that can be written: a sim may write only to replays, unless deno.json says otherwise";
    throw new SetupError(`Cannot record in ${folder}: ${(error as Error).message}. ${remedy}.`);
  }
  return (world) => {
    const started = new Date().toISOString().replace(/[:.]/g, "-");
    const file = openSync(join(userPath(folder), `${world}-${started}.replay`), "wx");
    return Object.assign((bytes: Uint8Array) => appendFileSync(file, bytes), { close: () => closeSync(file) });
  };
}
