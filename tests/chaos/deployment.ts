import type { Game } from "sightline";
import { CloseCode, WebSocketAdapter } from "sightline/client";
import { playAtRandom } from "../../cli/load/bot.ts";
import { LoadClient } from "../../cli/load/client.ts";
import { connectWith, settingsFrom } from "../../client/connect.ts";
import { game } from "../../examples/arena/game.ts";
import { systemClock } from "../../shared/clock.ts";
import { seededRandom } from "../../shared/random.ts";
import { Cli } from "../support/processes.ts";

/** Two sims and two gateways of the arena, as processes. */
export async function deploy(
  resources: AsyncDisposableStack,
  redisUrl: string,
  folder: string[] = [],
  script?: string,
  settings: Record<string, string> = {},
) {
  const env = { REDIS_URL: redisUrl, ADMIN_PORT: "0", DENO_V8_FLAGS: "--expose-gc", ...settings };
  const start = (...args: string[]) =>
    resources.adopt(new Cli(args, env, script), async (cli) => void await cli.stop("SIGKILL"));
  const [sims, gateways] = [["sim", ...folder], ["gateway", "--no-page"]].map((
    args,
  ) => [start(...args), start(...args)]);
  for (const sim of sims) await sim.printed(/the sim has started/);
  return { sims, gateways, urls: await Promise.all(gateways.map((gateway) => gateway.url())) };
}

class BreakableAdapter extends WebSocketAdapter {
  breakSocket() {
    this.close(CloseCode.Lost);
    this.closed(CloseCode.Lost, "the test broke it");
  }
}

/** A load client that notes all that happens to it. It starts at the gateway whose turn its number makes it. */
export async function watchedClient(
  urls: string[],
  number: number,
  world = "main",
  clientGame = game as unknown as Game,
) {
  const adapter = new BreakableAdapter(urls.map((_, i) => urls[(number + i) % urls.length]));
  const client = await connectWith(adapter, clientGame, {
    ...settingsFrom({ name: `load ${number}`, world, interpolation: false, prediction: false }),
    undrawn: true,
  });
  const load = new LoadClient(client, systemClock, []);
  playAtRandom(clientGame, systemClock, client, seededRandom(number));
  const watched = {
    client,
    adapter,
    load,
    news: [] as string[],
    /** Each step from one tick to the next that was not of one. */
    leaps: [] as number[],
  };
  let lastTick = client.confirmed.tick;
  client.onDrop(() => watched.news.push("dropped"));
  client.onResume((how) => watched.news.push(how));
  client.onTick((tick) => {
    if (tick !== lastTick + 1) watched.leaps.push(tick - lastTick);
    lastTick = tick;
  });
  return watched;
}

export type Watched = Awaited<ReturnType<typeof watchedClient>>;
