import { SetupError } from "../../shared/service/setup_error.ts";
import { GameFolder } from "../game_folder.ts";
import { connectRedis, createLog, startSim, stopRequested } from "../services.ts";
import type { Settings } from "../settings.ts";

export async function sim(
  game: string | undefined,
  settings: Settings,
  { record }: { readonly record?: string },
): Promise<void> {
  if (settings.INSPECTOR_TOKEN !== undefined && settings.ADMIN_PORT === undefined) {
    throw new SetupError("The inspector is served on the admin port: set --admin-port or ADMIN_PORT too.");
  }
  const server = await new GameFolder(game).loadServer();
  const stopped = stopRequested();
  const log = createLog(settings.LOG_LEVEL);
  await using resources = new AsyncDisposableStack();
  const bus = await connectRedis(resources, settings, log);
  await startSim({ resources, settings, bus, log }, server, "handOver", record);
  await stopped;
}
