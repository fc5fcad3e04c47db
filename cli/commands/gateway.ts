import { statSync } from "node:fs";
import { SetupError } from "../../shared/service/setup_error.ts";
import { GameFolder } from "../game_folder.ts";
import { connectRedis, createLog, startGateway, stopRequested } from "../services.ts";
import { DEFAULT_REDIS_URL, type ListenSettings, type RedisSettings, userPath } from "../settings.ts";

interface GatewaySettings extends ListenSettings, RedisSettings {
  readonly static?: string;
  readonly page: boolean;
}

export async function gateway(game: string | undefined, settings: GatewaySettings): Promise<void> {
  let staticDir = settings.static === undefined ? undefined : userPath(settings.static);
  if (staticDir !== undefined && !statSync(staticDir, { throwIfNoEntry: false })?.isDirectory()) {
    throw new SetupError(`There is no folder ${staticDir}: set --static to one.`);
  }
  const stopped = stopRequested();
  const log = createLog();
  await using resources = new AsyncDisposableStack();
  const bus = await connectRedis(resources, settings.redisUrl || DEFAULT_REDIS_URL, log);
  if (settings.page) staticDir ??= await new GameFolder(game).buildPage(resources);
  const url = await startGateway(resources, { host: settings.host, port: settings.port, staticDir }, bus, log);
  log.info({ url }, "listening");
  await stopped;
}
