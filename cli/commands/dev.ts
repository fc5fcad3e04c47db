import { basename } from "node:path";
import type { Bus } from "../../shared/bus/bus.ts";
import { InProcessBus } from "../../shared/bus/in_process_bus.ts";
import { systemClock } from "../../shared/clock.ts";
import type { Log } from "../../shared/service/log.ts";
import { accessFrom } from "../access.ts";
import { GameFolder } from "../game_folder.ts";
import { findRedisProgram, startPrivateRedis } from "../private_redis.ts";
import { connectRedis, createLog, startGateway, startSim, stopRequested } from "../services.ts";
import type { Settings } from "../settings.ts";

export async function dev(
  game: string | undefined,
  settings: Settings,
  { record }: { readonly record?: string },
): Promise<void> {
  accessFrom(settings);
  const folder = new GameFolder(game);
  const server = await folder.loadServer();
  const stopped = stopRequested();
  const log = createLog(settings.LOG_LEVEL ?? "warn", true);
  await using resources = new AsyncDisposableStack();
  const page = await folder.buildPage();
  const [bus, busName] = await chooseBus(resources, settings, log);
  // The next run may be of other code, so only a persistent world is kept for it.
  await startSim({ resources, settings, bus, log }, server, "close", record);
  const url = await startGateway({ resources, settings: { ...settings, ADMIN_PORT: undefined }, bus, log }, page);
  console.log(`Running ${server.game.name} on ${busName}.\nOpen ${url} (Ctrl-C stops it)`);
  await stopped;
  // Ctrl-C ends a private Redis at the same moment, which is no outage to report, nor one to wait out.
  log.level = settings.REDIS_URL ? "error" : "silent";
  if (!settings.REDIS_URL) await bus.close();
}

async function chooseBus(resources: AsyncDisposableStack, settings: Settings, log: Log): Promise<[Bus, string]> {
  if (settings.REDIS_URL) {
    return [await connectRedis(resources, settings, log), `Redis at ${new URL(settings.REDIS_URL).host}`];
  }
  const program = findRedisProgram();
  if (program === undefined) {
    const bus = resources.adopt(new InProcessBus(systemClock), (bus) => bus.close());
    return [bus, "the in-process bus (REDIS_URL is not set, and no redis-server or valkey-server is on PATH)"];
  }
  const { url, port } = resources.use(await startPrivateRedis(program));
  return [
    await connectRedis(resources, { REDIS_URL: url }, log, true),
    `a private ${basename(program)} (port ${port})`,
  ];
}
