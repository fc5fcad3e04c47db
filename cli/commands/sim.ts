import { GameFolder } from "../game_folder.ts";
import { connectRedis, createLog, startSim, stopRequested } from "../services.ts";
import { DEFAULT_REDIS_URL, type RecordSettings, type RedisSettings } from "../settings.ts";

export async function sim(
  game: string | undefined,
  { redisUrl, record }: RedisSettings & RecordSettings,
): Promise<void> {
  const server = await new GameFolder(game).loadServer();
  const stopped = stopRequested();
  const log = createLog();
  await using resources = new AsyncDisposableStack();
  await startSim(resources, server, await connectRedis(resources, redisUrl || DEFAULT_REDIS_URL, log), log, record);
  await stopped;
}
