import { basename } from "node:path";
import type { Bus } from "../../shared/bus/bus.ts";
import { InProcessBus } from "../../shared/bus/in_process_bus.ts";
import { systemClock } from "../../shared/clock.ts";
import type { Log } from "../../shared/service/log.ts";
import { GameFolder } from "../game_folder.ts";
import { findRedisProgram, startPrivateRedis } from "../private_redis.ts";
import { connectRedis, createLog, startGateway, startSim, stopRequested } from "../services.ts";
import type { ListenSettings, RecordSettings, RedisSettings } from "../settings.ts";

export async function dev(
  game: string | undefined,
  settings: ListenSettings & RedisSettings & RecordSettings,
): Promise<void> {
  const folder = new GameFolder(game);
  const server = await folder.loadServer();
  const stopped = stopRequested();
  const log = createLog(true);
  log.level = "warn";
  await using resources = new AsyncDisposableStack();
  const staticDir = await folder.buildPage(resources);
  const [bus, busName] = await chooseBus(resources, settings.redisUrl, log);
  await startSim(resources, server, bus, log, settings.record);
  const url = await startGateway(resources, { host: settings.host, port: settings.port, staticDir }, bus, log);
  console.log(`Running ${server.game.name} on ${busName}.\nOpen ${url} (Ctrl-C stops it)`);
  await stopped;
  // Ctrl-C ends a private Redis at the same moment, which is no outage to report.
  log.level = "error";
}

async function chooseBus(resources: AsyncDisposableStack, url: string | undefined, log: Log): Promise<[Bus, string]> {
  if (url) return [await connectRedis(resources, url, log), `Redis at ${new URL(url).host}`];
  const program = findRedisProgram();
  if (program === undefined) {
    const bus = resources.adopt(new InProcessBus(systemClock), (bus) => bus.close());
    return [bus, "the in-process bus (REDIS_URL is not set, and no redis-server or valkey-server is on PATH)"];
  }
  const redis = resources.use(await startPrivateRedis(program));
  return [await connectRedis(resources, redis.url, log), `a private ${basename(program)} (port ${redis.port})`];
}
