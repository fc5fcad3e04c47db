import { SPAN } from "./rules.ts";
import { sightline } from "./sightline.ts";
import { compare } from "./town.ts";

/** Four sims share two cores with their compilers, so they take far longer than one to warm up. */
const FULL = { rounds: 3, warmSeconds: 30, seconds: 10 }, QUICK = { rounds: 1, warmSeconds: 6, seconds: 4 };
/** With many more, four sims, a gateway, Redis and the clients do not keep up on two cores. */
const PLAYERS = 160;
const ENTITIES = 40_000;
const SIMS = ["sim1", "sim2", "sim3", "sim4"];
/** These are given for the regions, and again for the whole. */
const OF_BOTH = ["gatewayMsPerTick", "redisMsPerTick", "ticksPerSecond", "bytesPerViewerTick", "rssMb"];

/** A town of four times the area: on one sim, and then as four regions on four. */
export async function regions(quick: boolean): Promise<Record<string, number>> {
  const town = { tickRate: 30, sendRate: 30, span: 2 * SPAN, players: PLAYERS, others: ENTITIES - PLAYERS };
  const { whole, cut } = await compare(town, quick ? QUICK : FULL, {
    whole: sightline,
    cut: (resources) => sightline(resources, { ...town, regionsPerSide: 2 }),
  });
  const simsMs = SIMS.map((sim) => cut[`${sim}MsPerTick`]), wholeMsPerTick = whole.simMsPerTick;
  const [busiestMsPerTick, sumMsPerTick] = [Math.max(...simsMs), simsMs.reduce((sum, ms) => sum + ms)];
  const { crossings, lost, doubled, checked } = cut;
  return {
    ...{ busiestToWhole: busiestMsPerTick / wholeMsPerTick, sumToWhole: sumMsPerTick / wholeMsPerTick },
    ...{ crossings, lost, doubled, checked, mismatches: cut.mismatches + whole.mismatches, players: PLAYERS },
    ...{ busiestMsPerTick, sumMsPerTick, wholeMsPerTick },
    regionRssMb: Math.max(...SIMS.map((sim) => cut[`${sim}RssMb`])),
    ...Object.fromEntries(OF_BOTH.flatMap((key) => [[key, cut[key]], [`${key}OfWhole`, whole[key]]])),
  };
}
