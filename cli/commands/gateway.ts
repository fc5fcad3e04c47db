import { statSync } from "node:fs";
import { SetupError } from "../../shared/service/setup_error.ts";
import { accessFrom } from "../access.ts";
import { userPath } from "../environment.ts";
import { GameFolder } from "../game_folder.ts";
import { createLog } from "../log.ts";
import { connectRedis, startGateway, stopRequested } from "../services.ts";
import type { Settings } from "../settings.ts";

interface GatewayFlags {
  readonly static?: string;
  readonly page: boolean;
}

export async function gateway(game: string | undefined, settings: Settings, flags: GatewayFlags): Promise<void> {
  accessFrom(settings);
  const folder = flags.static === undefined ? undefined : userPath(flags.static);
  if (folder !== undefined && !statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    throw new SetupError(`There is no folder ${folder}: set --static to one.`);
  }
  const stopped = stopRequested();
  const log = createLog(settings.LOG_LEVEL);
  await using resources = new AsyncDisposableStack();
  const bus = await connectRedis(resources, settings, log);
  const page = folder === undefined && flags.page ? await new GameFolder(game).buildPage() : { folder };
  // It was needed only to bundle the page.
  await Deno.permissions.revoke({ name: "run" });
  log.info({ url: await startGateway({ resources, settings, bus, log }, page) }, "listening");
  await stopped;
}
