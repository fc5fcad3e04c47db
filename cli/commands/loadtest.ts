import { createHistogram } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { type Client, type ClientStats, connect } from "../../client/mod.ts";
import { systemClock } from "../../shared/clock.ts";
import type { Game } from "../../shared/game.ts";
import { seededRandom } from "../../shared/random.ts";
import { SetupError } from "../../shared/service/setup_error.ts";
import { GameFolder } from "../game_folder.ts";
import { LoadClient } from "../load_client.ts";

const DEFAULT_URL = "ws://127.0.0.1:8080";
const CONNECTING_AT_ONCE = 20;
/** Nobody looks, so each tick is taken as it comes. Prediction stays on, since it costs the sim something. */
const UNDRAWN = { interpolation: false };

interface LoadtestSettings {
  readonly url?: readonly string[];
  readonly clients: number;
  readonly seconds: number;
  readonly world: string;
  readonly json?: boolean;
}

export async function loadtest(folder: string | undefined, settings: LoadtestSettings): Promise<void> {
  const game = await new GameFolder(folder).loadGame();
  const clients: Client[] = [];
  while (clients.length < settings.clients) {
    const length = Math.min(CONNECTING_AT_ONCE, settings.clients - clients.length);
    clients.push(...await Promise.all(Array.from({ length }, (_, i) => join(game, settings, clients.length + i))));
  }
  console.error(`${clients.length} clients are in. Playing for ${settings.seconds} s…`);
  const figures = await measure(game, clients, settings.seconds);
  await Promise.all(clients.map((client) => client.close()));

  const { inputToEchoMs: { p50, p99 }, ...plain } = figures;
  for (const [name, value] of Object.entries({ ...plain, inputToEchoMs: `p50 ${p50}, p99 ${p99}` })) {
    console.log(`${name.padEnd(22)}${value}`);
  }
  if (settings.json) console.log(JSON.stringify(figures));
  if (figures.mismatches > 0 || figures.connectedAtEnd < figures.clients) Deno.exitCode = 1;
}

/** Clients are dealt out over the gateways. One that cannot get in through its own tries the next. */
async function join(
  game: Game,
  { url: urls = [DEFAULT_URL], world }: LoadtestSettings,
  index: number,
): Promise<Client> {
  for (let attempt = 0;; attempt++) {
    try {
      return await connect(urls[(index + attempt) % urls.length], game, {
        world,
        name: `load ${index + 1}`,
        ...UNDRAWN,
      });
    } catch (error) {
      if (attempt + 1 < urls.length && !(error instanceof TypeError)) continue;
      throw new SetupError(`${(error as Error).message}. Check --url, --world and the game's folder.`);
    }
  }
}

async function measure(game: Game, clients: readonly Client[], seconds: number) {
  const total = (stat: keyof ClientStats): number => clients.reduce((sum, client) => sum + client.stats[stat], 0);
  const echoMicros = createHistogram();
  const [startMs, startTicks, startBytes] = [systemClock.now(), total("ticks"), total("bytesReceived")];
  const players = clients.map((client, i) => new LoadClient(client, game, systemClock, seededRandom(i), echoMicros));
  await Promise.race([sleep(seconds * 1000), Promise.all(clients.map((client) => client.closed))]);

  const endMs = systemClock.now();
  for (const player of players) player.noteGap(endMs);
  const lost = players.filter((player) => !player.connected);
  if (lost.length > 0) console.error(`${lost.length} were disconnected: ${(await lost[0].client.closed).reason}`);
  const perClientSecond = (count: number): number => rounded(count / clients.length / ((endMs - startMs) / 1000));
  const echoMs = (percentile: number): number => echoMicros.count && rounded(echoMicros.percentile(percentile) / 1000);
  return {
    clients: clients.length,
    connectedAtEnd: clients.length - lost.length,
    ticksPerSecond: perClientSecond(total("ticks") - startTicks),
    bytesPerClientSecond: perClientSecond(total("bytesReceived") - startBytes),
    inputToEchoMs: { p50: echoMs(50), p99: echoMs(99) },
    longestGapMs: rounded(Math.max(...players.map((player) => player.longestGapMs))),
    fewestInView: Math.min(...players.map((player) => player.fewestInView)),
    checks: total("checks"),
    mismatches: total("mismatches"),
    resyncs: total("resyncs"),
    // A client does not reconnect, so it can do neither.
    resumes: 0,
    rejoins: 0,
  };
}

function rounded(value: number): number {
  return Math.round(value * 100) / 100;
}
