import { Command } from "commander";
import { wholeNumber } from "../../cli/settings.ts";
import { simulateEconomy } from "./economy.ts";
import { simulateLobby } from "./lobby.ts";
import { simulateRegions } from "./regions.ts";
import { simulate } from "./simulate.ts";

const { seeds, first, seed, lobby, economy, regions } = new Command("simulate")
  .description("Run sims, gateways and clients on a virtual clock, through faults that a seed chooses.")
  .option("--seeds <count>", "how many to run", wholeNumber("--seeds", 1, 1e7), 2000)
  .option("--first <seed>", "where to start", wholeNumber("--first", 0, 2 ** 31), 1)
  .option("--seed <seed>", "run this one alone, and tell what happens", wholeNumber("--seed", 0, 2 ** 31))
  .option("--lobby", "play lists, codes, parties and a queue, in place of moves and messages")
  .option("--economy", "play trades, second logins and grants with saves, whose store fails too")
  .option("--regions", "play crossings in a world that has regions; with --economy, trade in one")
  .parse(Deno.args, { from: "user" }).opts();

/** Resolves to how often each thing happened. */
async function play(seed: number, say?: (line: string) => void) {
  if (economy) return Object.entries(await simulateEconomy(seed, say, regions));
  if (regions) return Object.entries(await simulateRegions(seed, say));
  return lobby
    ? Object.entries(await simulateLobby(seed, say))
    : (await simulate(seed, say)).map((what) => [what, 1] as const);
}

if (seed !== undefined) await play(seed, console.log);
else {
  const counts: Record<string, number> = { failed: 0 };
  for (let next = first; next < first + seeds; next++) {
    const news = await play(next).catch((error) => {
      const cause = error.message.replace(/\s+/g, " ").slice(0, 300);
      const flags = Object.entries({ lobby, economy, regions }).flatMap(([name, isSet]) => isSet ? ` --${name}` : []);
      console.error(`deno task simulate${flags.join("")} --seed ${next}   # ${cause}`);
      Deno.exitCode = 1;
      return [["failed", 1] as const];
    });
    for (const [what, count] of news) counts[what] = (counts[what] ?? 0) + count;
  }
  console.log({ seeds, ...counts });
}
