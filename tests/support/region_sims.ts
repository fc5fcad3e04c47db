import { eventually, type Program } from "./processes.ts";

/** An entity that is between two regions is in neither, so one is lost only if this many counts all miss it. */
const COUNTS = 3;

/** For sims whose game has the `census` system. */
export async function countEntities(sims: readonly Program[], regionCount: number, expectedCount: number) {
  for (const sim of sims) sim.process.kill("SIGUSR2");
  const counts = await eventually("every region has counted its entities", () => {
    const lines = sims.flatMap(({ stdout }) => Array.from(stdout.matchAll(/^census (.*)\n/gm), ([, json]) => json));
    const byTick = Map.groupBy(lines.map((line) => JSON.parse(line)), ({ tick }) => tick);
    const whole = [...byTick.values()].filter(({ length }) => length >= regionCount);
    return whole.length >= COUNTS ? whole.map((regions) => regions.flatMap(({ ids }) => ids as number[])) : undefined;
  });
  const found = new Set(counts.flat()).size, twice = Math.max(...counts.map((ids) => ids.length - new Set(ids).size));
  return { lost: Math.max(0, expectedCount - found), doubled: twice + Math.max(0, found - expectedCount) };
}

/** The sum of one of the sims' metrics. */
export async function totalOf(sims: readonly Program[], name: string) {
  return (await Promise.all(sims.map((sim) => sim.metrics()))).reduce((sum, figures) => sum + figures[name], 0);
}

export function oneRegionEach(sims: readonly Program[]) {
  return eventually("each sim has one region", async () => {
    await new Promise((resolve) => setTimeout(resolve, 200));
    return (await Promise.all(sims.map((sim) => sim.metrics()))).every((figures) => figures.sightline_worlds === 1);
  });
}
