import { SetupError } from "../../shared/service/setup_error.ts";
import { SPAN } from "./rules.ts";
import type { StartTown, TownOptions } from "./service.ts";
import { sightline } from "./sightline.ts";
import { compare } from "./town.ts";

/** Four sims share two cores with their compilers, so they take far longer than one to warm up. */
const FULL = { rounds: 3, warmSeconds: 60, seconds: 10 }, QUICK = { rounds: 1, warmSeconds: 6, seconds: 4 };
const TRIAL = { rounds: 1, warmSeconds: 20, seconds: 10 };
const PLAYERS = { first: 1040, step: 80, least: 160, most: 2400 };
/** Of the ticks that players are due, and of the inputs that they owe. */
const LEAST_SHARE = 0.99;
/** Of the bytes that the whole sends. Regions that send less are playing a lighter game, and cannot be compared. */
const LEAST_SHARE_OF_BYTES = 0.97;
const ENTITIES = 40_000;
const SIMS = ["sim1", "sim2", "sim3", "sim4"];
/** These are given for the regions, and again for the whole. */
const OF_BOTH = [
  "gatewayMsPerTick",
  "redisMsPerTick",
  "ticksPerSecond",
  "interruptions",
  "inputShare",
  "bytesPerViewerTick",
  "rssMb",
];

const inRegions: StartTown = (resources, town) => sightline(resources, { ...town, regionsPerSide: 2 });

/** A town of four times the area: on one sim, and then as four regions on four. */
export async function regions(quick: boolean): Promise<Record<string, number>> {
  const players = quick ? PLAYERS.least : await mostPlayersHeld();
  const { whole, cut } = await compare(townOf(players), quick ? QUICK : FULL, { whole: sightline, cut: inRegions });
  if (!quick && cut.bytesPerViewerTick < LEAST_SHARE_OF_BYTES * whole.bytesPerViewerTick) {
    throw new Error(`The regions sent their players less than the whole did: ${JSON.stringify({ whole, cut })}`);
  }
  const simsMs = SIMS.map((sim) => cut[`${sim}MsPerTick`]), wholeMsPerTick = whole.simMsPerTick;
  const [busiestMsPerTick, sumMsPerTick] = [Math.max(...simsMs), simsMs.reduce((sum, ms) => sum + ms)];
  const { crossings, lost, doubled, checked } = cut;
  return {
    ...{ busiestToWhole: busiestMsPerTick / wholeMsPerTick, sumToWhole: sumMsPerTick / wholeMsPerTick },
    ...{ crossings, lost, doubled, checked, mismatches: cut.mismatches + whole.mismatches, players },
    ...{ busiestMsPerTick, sumMsPerTick, wholeMsPerTick },
    regionRssMb: Math.max(...SIMS.map((sim) => cut[`${sim}RssMb`])),
    ...Object.fromEntries(OF_BOTH.flatMap((key) => [[key, cut[key]], [`${key}OfWhole`, whole[key]]])),
  };
}

/** With one step to spare, since a shared machine's speed changes from minute to minute. */
async function mostPlayersHeld(): Promise<number> {
  const { first, step, least, most } = PLAYERS;
  let players = first;
  if (await holds(townOf(players))) {
    while (players < most && await holds(townOf(players + step))) players += step;
  } else {
    do players -= step; while (players > least + step && !await holds(townOf(players)));
  }
  return players - step;
}

/** The regions are what is tried, since they take more of the machine than the whole does. */
async function holds(town: TownOptions): Promise<boolean> {
  const name = `a trial with ${town.players} players`;
  const figures = await compare(town, TRIAL, { [name]: inRegions }).then((results) => results[name], (error) => {
    if (error instanceof SetupError) throw error;
    console.error(`town: ${name} did not finish: ${error.message}`);
  });
  if (!figures) return false;
  if (figures.mismatches + figures.doubled > 0) throw new Error(`A trial went wrong: ${JSON.stringify(figures)}`);
  return figures.interruptions === 0 &&
    Math.min(figures.ticksPerSecond / town.tickRate, figures.inputShare) >= LEAST_SHARE;
}

function townOf(players: number): TownOptions {
  return { tickRate: 30, sendRate: 30, span: 2 * SPAN, players, others: ENTITIES - players };
}
