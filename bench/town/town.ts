import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { systemClock } from "../../shared/clock.ts";
import { seededRandom } from "../../shared/random.ts";
import { SetupError } from "../../shared/service/setup_error.ts";
import { startTicker } from "../../shared/service/ticker.ts";
import { cpuMsOf } from "../../tests/support/processes.ts";
import { median } from "../measure.ts";
import { colyseus } from "./colyseus.ts";
import { controlsFrom, type Rates } from "./rules.ts";
import type { StartTown, TownOptions, TownPlayer } from "./service.ts";
import { sightline } from "./sightline.ts";
import { wireBytesAt } from "./wire.ts";

const FULL = { rounds: 3, warmSeconds: 6, seconds: 10 }, QUICK = { rounds: 1, warmSeconds: 3, seconds: 3 };
const COUNTED = ["checked", "mismatches", "crossings", "lost", "doubled", "interruptions"];
const JOINING_AT_ONCE = 25;
/** Players send their inputs at this many moments between two sends. */
const PHASES = 16;

type Figures = Record<string, number>;

/** The whole service, over real sockets, beside a real Colyseus server. Returns each contender's medians. */
export async function town(
  options: TownOptions & { quick?: boolean; peers: boolean },
): Promise<Record<string, Figures>> {
  return await compare(options, options.quick ? QUICK : FULL, {
    sightline: (resources) => sightline(resources, { ...options, checkout: undefined }),
    ...options.checkout && { checkout: (resources) => sightline(resources, { ...options, profile: undefined }) },
    ...options.peers && { colyseus },
  });
}

/** The same town, whose players have belongings, with no saves and with each store. A tenth takes more rounds to see. */
export async function saves(options: TownOptions & { quick?: boolean }): Promise<Record<string, Figures>> {
  const contenders = (["none", "sqlite", "postgres"] as const)
    .map((saves): [string, StartTown] => [saves, (resources) => sightline(resources, { ...options, saves })]);
  const results = await compare(
    options,
    options.quick ? QUICK : { ...FULL, rounds: 5 },
    Object.fromEntries(contenders),
  );
  for (const figures of Object.values(results)) {
    figures.simPercentAdded = Number((100 * (figures.simMsPerTick / results.none.simMsPerTick - 1)).toFixed(1));
  }
  return results;
}

/** Runs each contender in turn, in each round, and returns the medians of each. */
export async function compare(
  options: TownOptions,
  plan: typeof FULL,
  contenders: Record<string, StartTown>,
): Promise<Record<string, Figures>> {
  if (Deno.build.os !== "linux") throw new SetupError("This workload needs Linux.");
  const runs = Object.entries(contenders).map(([name, start]) => ({ name, start, rounds: [] as Figures[] }));
  for (let round = 1; round <= plan.rounds; round++) {
    for (const { name, start, rounds } of runs) {
      console.error(`town: ${name}, round ${round} of ${plan.rounds}`);
      rounds.push(await measure(start, options, plan));
    }
  }
  return Object.fromEntries(runs.map(({ name, rounds }) => [name, summarize(rounds)]));
}

async function measure(
  start: StartTown,
  options: TownOptions,
  { warmSeconds, seconds }: typeof FULL,
): Promise<Figures> {
  await using resources = new AsyncDisposableStack();
  const service = await start(resources, options), pids = Object.entries(service.pids);
  const cpuReaders = Object.entries({
    ...Object.fromEntries(pids.map(([name, pid]) => [name, () => cpuMsOf(pid)])),
    ...service.databaseCpuMs && { database: service.databaseCpuMs },
  });
  const players: TownPlayer[] = [];
  resources.defer(async () => void await Promise.all(players.map((player) => player.close())));
  resources.defer(sendInputs(players, options));
  while (players.length < options.players) {
    const length = Math.min(JOINING_AT_ONCE, options.players - players.length);
    // The first is alone, since it may be what starts the world.
    const joins = Array.from({ length: players.length === 0 ? 1 : length }, (_, i) => service.join(players.length + i));
    // Each plays at once. One that waited for the rest would acknowledge nothing, and be paused for good.
    await Promise.all(joins.map(async (join) => players.push(await join)));
  }
  await sleep(warmSeconds * 1000);

  const total = (stat: keyof TownPlayer["stats"]) => players.reduce((sum, { stats }) => sum + (stats[stat] ?? 0), 0);
  const read = () => [
    performance.now(),
    total("ticks"),
    total("bytesReceived"),
    total("interruptions"),
    total("skippedInputs"),
    ...cpuReaders.map(([, read]) => read()),
    ...wireBytesAt(service.port),
  ];
  const before = read();
  await sleep(seconds * 1000);
  const [ms, allTicks, bytes, interruptions, skippedInputs, ...cpuMs] = read().map((figure, i) => figure - before[i]);
  const [wireDown, wireUp] = cpuMs.splice(cpuReaders.length), ticks = allTicks / players.length;
  return {
    cpuMsPerTick: cpuMs.reduce((sum, one) => sum + one) / ticks,
    ...Object.fromEntries(cpuReaders.map(([name], i) => [`${name}MsPerTick`, cpuMs[i] / ticks])),
    ticksPerSecond: ticks * 1000 / ms,
    bytesPerViewerTick: bytes / allTicks,
    wireBytesDown: wireDown / allTicks,
    wireBytesUp: wireUp / allTicks,
    rssMb: pids.reduce((sum, [, pid]) => sum + rssMbOf(pid), 0),
    ...Object.fromEntries(pids.map(([name, pid]) => [`${name}RssMb`, rssMbOf(pid)])),
    checked: total("checks"),
    mismatches: total("mismatches"),
    interruptions,
    inputShare: 1 - skippedInputs / allTicks,
    ...await service.audit?.(),
  };
}

/** Has each player send an input for each tick that it is sent, at its own moment between sends. Returns what stops that. */
function sendInputs(players: readonly TownPlayer[], { tickRate, sendRate }: Rates): () => void {
  const states: { next: ReturnType<typeof controlsFrom>; answered: number }[] = [];
  const length = tickRate / sendRate;
  let phase = 0;
  return startTicker(systemClock, sendRate * PHASES, () => {
    for (let i = phase++ % PHASES; i < players.length; i += PHASES) {
      const state = states[i] ??= {
        next: controlsFrom(seededRandom(i), tickRate),
        answered: players[i].stats.ticks - length,
      };
      for (const { ticks } = players[i].stats; state.answered + length <= ticks; state.answered += length) {
        players[i].sendInputs(Array.from({ length }, state.next));
      }
    }
  });
}

function rssMbOf(pid: number): number {
  return Number(readFileSync(`/proc/${pid}/status`, "utf8").match(/VmRSS:\s*(\d+)/)![1]) / 1024;
}

function summarize(rounds: readonly Figures[]): Figures {
  return Object.fromEntries(
    Object.keys(rounds[0]).map((key) => {
      const all = rounds.map((round) => round[key]), isCount = COUNTED.includes(key);
      return [key, isCount ? all.reduce((sum, one) => sum + one) : Number(median(all).toPrecision(4))];
    }),
  );
}
