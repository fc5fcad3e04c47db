import { appendFileSync, closeSync, mkdirSync, openSync } from "node:fs";
import { join } from "node:path";
import { SetupError } from "../shared/service/setup_error.ts";
import type { ReplayWriter } from "../sim/replay/recorder.ts";
import { userPath } from "./settings.ts";

/** Gives each world a new file in a folder. Each frame is handed to the system as it ends, so a crash loses none. */
export function replayFiles(resources: AsyncDisposableStack, folder: string): (world: string) => ReplayWriter {
  return (world) => {
    try {
      mkdirSync(userPath(folder), { recursive: true });
      const started = new Date().toISOString().replace(/[:.]/g, "-");
      const file = resources.adopt(openSync(join(userPath(folder), `${world}-${started}.replay`), "wx"), closeSync);
      return (bytes) => appendFileSync(file, bytes);
    } catch (error) {
      throw new SetupError(
        `Cannot record in ${folder}: ${(error as Error).message}. Give --record a folder that can be written.`,
      );
    }
  };
}
