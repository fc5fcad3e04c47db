// One thread's share of a load test. It joins, says so, and measures from when it is told to.
import { setTimeout as sleep } from "node:timers/promises";
import { connectWith, settingsFrom } from "../../client/connect.ts";
import { type Client, WebSocketAdapter, WebTransportAdapter } from "../../client/mod.ts";
import { NetworkConditioner, type NetworkConditions } from "../../client/network/network_conditioner.ts";
import { every, systemClock } from "../../shared/clock.ts";
import type { Game } from "../../shared/game.ts";
import { seededRandom } from "../../shared/random.ts";
import { GameFolder } from "../game_folder.ts";
import { loadBot, playAtRandom } from "./bot.ts";
import { LoadClient } from "./client.ts";
import { ThinClient } from "./thin_client.ts";

const CONNECTING_AT_ONCE = 10;
/** Each decodes every bit and checks every checksum. One thread cannot also do what hundreds of pages would with them. */
const UNPREDICTED = { interpolation: false, prediction: false };

type Counts = Omit<Client["stats"], "transport">;

export interface WorkerShare {
  readonly folder: string | undefined;
  readonly urls: readonly string[];
  readonly webTransport: boolean;
  readonly world: string;
  readonly seconds: number;
  readonly rampMs: number;
  readonly bot: string | undefined;
  readonly network: Required<Pick<NetworkConditions, "roundTripMs" | "jitterMs">>;
  /** Clients from this number on are thin. */
  readonly firstThin: number;
  /** The numbers of its clients, from 0. */
  readonly numbers: readonly number[];
}

/** Rates are summed over its clients. */
export interface ShareResult {
  readonly lostBecause: readonly string[];
  readonly ticksPerSecond: number;
  readonly bytesPerSecond: number;
  readonly longestGapMs: number;
  readonly fewestInView: number;
  readonly checks: number;
  readonly mismatches: number;
  readonly resyncs: number;
  readonly resumes: number;
  readonly rejoins: number;
  readonly onWebTransport: number;
}

export type Report =
  | { readonly type: "joined" }
  | { readonly type: "refused"; readonly reason: string }
  | { readonly type: "echoes"; readonly echoesMs: readonly number[] }
  | { readonly type: "done"; readonly result: ShareResult };

const report: (message: Report) => void = postMessage;

function nextMessage<Data>(): Promise<Data> {
  return new Promise((resolve) => onmessage = ({ data }) => resolve(data));
}

/** Clients are dealt out over the gateways. One that loses its own, or finds it gone, tries the next. */
async function join(
  game: Game,
  { urls, webTransport, world, network, firstThin }: WorkerShare,
  number: number,
): Promise<Client | ThinClient> {
  const Adapter = webTransport ? WebTransportAdapter : WebSocketAdapter;
  const socket = new Adapter(urls.map((_, i) => urls[(number + i) % urls.length]));
  const adapter = network.roundTripMs + network.jitterMs > 0
    ? new NetworkConditioner(socket, { ...network, seed: number })
    : socket;
  const settings = settingsFrom({ world, name: `load ${number + 1}` }), random = seededRandom(number);
  if (number >= firstThin) {
    const thin = new ThinClient(adapter, game, settings, network.roundTripMs + 2 * network.jitterMs);
    await thin.joined;
    playAtRandom(game, systemClock, thin, random);
    return thin;
  }
  // A game's own bot reads the view.
  const client = await connectWith(adapter, game, { ...settings, ...UNPREDICTED, undrawn: bot === undefined });
  if (bot) bot(client, { number, random });
  else playAtRandom(game, systemClock, client, random);
  return client;
}

async function play({ seconds }: WorkerShare, all: readonly (Client | ThinClient)[]): Promise<ShareResult> {
  const thin = all.filter((one) => one instanceof ThinClient);
  const clients = all.filter((one): one is Client => !(one instanceof ThinClient));
  const total = (stat: keyof Counts): number =>
    all.reduce((sum, { stats }) => sum + ((stats as Partial<Counts>)[stat] ?? 0), 0);
  const echoesMs: number[] = [];
  const reportEchoes = (): void => report({ type: "echoes", echoesMs: echoesMs.splice(0) });
  const stopReporting = every(systemClock, 1000, reportEchoes);
  const [startMs, startTicks, startBytes] = [systemClock.now(), total("ticks"), total("bytesReceived")];
  const players = clients.map((client) => new LoadClient(client, systemClock, echoesMs));
  await Promise.race([sleep(seconds * 1000), Promise.all(all.map((client) => client.closed))]);

  const endMs = systemClock.now();
  stopReporting();
  reportEchoes();
  for (const player of players) player.noteGap(endMs);
  const figures = {
    ticksPerSecond: (total("ticks") - startTicks) * 1000 / (endMs - startMs),
    bytesPerSecond: (total("bytesReceived") - startBytes) * 1000 / (endMs - startMs),
    longestGapMs: Math.max(0, ...players.map((player) => player.longestGapMs)),
    fewestInView: Math.min(...players.map((player) => player.fewestInView)),
    checks: total("checks"),
    mismatches: total("mismatches"),
    resyncs: total("resyncs"),
    resumes: total("resumes"),
    rejoins: total("rejoins"),
    onWebTransport:
      all.filter((one) => (one instanceof ThinClient ? one : one.stats).transport === "webtransport").length,
  };
  const lostBecause = [...players, ...thin].filter(({ isConnected }) => !isConnected).map((one) => one.lostBecause);
  return { ...figures, lostBecause };
}

const share = await nextMessage<WorkerShare>();
const game = await new GameFolder(share.folder).loadGame();
const bot = share.bot === undefined ? undefined : await loadBot(share.bot);
const clients: (Client | ThinClient)[] = [];
const startMs = systemClock.now();
try {
  while (clients.length < share.numbers.length) {
    const numbers = share.numbers.slice(clients.length, clients.length + CONNECTING_AT_ONCE);
    const turnMs = (i: number): number => startMs + share.rampMs * (clients.length + i) / share.numbers.length;
    const joins = numbers.map((number, i) =>
      sleep(Math.max(0, turnMs(i) - systemClock.now())).then(() => join(game, share, number))
    );
    clients.push(...await Promise.all(joins));
  }
} catch (error) {
  report({ type: "refused", reason: (error as Error).message });
}
if (clients.length === share.numbers.length) {
  report({ type: "joined" });
  await nextMessage();
  const result = await play(share, clients);
  await Promise.all(clients.map((client) => client.close()));
  report({ type: "done", result });
}
