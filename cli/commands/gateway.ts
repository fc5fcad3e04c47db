import { accessFrom } from "../access.ts";
import { createLog } from "../log.ts";
import { checkPageFlags, type PageFlags, preparePage } from "../page.ts";
import { connectRedis, createAdmin, serveAdmin, startGateway, stopRequested } from "../services.ts";
import type { Settings } from "../settings.ts";

export async function gateway(game: string | undefined, settings: Settings, flags: PageFlags): Promise<void> {
  accessFrom(settings);
  checkPageFlags(flags);
  const stopped = stopRequested();
  const log = createLog(settings.LOG_LEVEL);
  await using resources = new AsyncDisposableStack();
  const bus = await connectRedis(resources, settings, log);
  const surroundings = { resources, settings, bus, log, admin: await createAdmin(settings, bus) };
  const { url, health } = await startGateway(surroundings, await preparePage(game, flags));
  await serveAdmin(surroundings, health);
  log.info({ url }, "listening");
  await stopped;
}
