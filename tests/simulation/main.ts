import { Command } from "commander";
import { wholeNumber } from "../../cli/settings.ts";
import { simulate } from "./simulate.ts";

const { seeds, first, seed } = new Command("simulate")
  .description("Run sims, gateways and clients on a virtual clock, through faults that a seed chooses.")
  .option("--seeds <count>", "how many to run", wholeNumber("--seeds", 1, 1e7), 2000)
  .option("--first <seed>", "where to start", wholeNumber("--first", 0, 2 ** 31), 1)
  .option("--seed <seed>", "run this one alone, and tell what happens", wholeNumber("--seed", 0, 2 ** 31))
  .parse(Deno.args, { from: "user" }).opts();

if (seed !== undefined) await simulate(seed, console.log);
else {
  const counts: Record<string, number> = { failed: 0 };
  for (let next = first; next < first + seeds; next++) {
    const news = await simulate(next).catch((error) => {
      console.error(`deno task simulate --seed ${next}   # ${error.message.replace(/\s+/g, " ").slice(0, 200)}`);
      Deno.exitCode = 1;
      return ["failed"];
    });
    for (const what of news) counts[what] = (counts[what] ?? 0) + 1;
  }
  console.log({ seeds, ...counts });
}
