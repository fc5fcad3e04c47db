import { Command } from "commander";
import { wholeNumber } from "../../cli/settings.ts";
import { SetupError } from "../../shared/service/setup_error.ts";
import { fuzz } from "./fuzz.ts";
import { createTargets } from "./targets.ts";

const CASES_PER_TURN = 200;

async function run({ seconds, seed }: { seconds: number; seed: number }): Promise<void> {
  console.log(`Fuzzing for ${seconds} s, from seed ${seed}.`);
  const targets = Object.entries(await createTargets());
  const tally = Object.fromEntries(targets.map(([name]) => [name, { cases: 0, refused: 0 }]));
  for (const endMs = performance.now() + seconds * 1000; performance.now() < endMs; seed += CASES_PER_TURN) {
    for (const [name, target] of targets) {
      tally[name].refused += await fuzz(target, seed, CASES_PER_TURN);
      tally[name].cases += CASES_PER_TURN;
    }
    // Lets go of what promises hold.
    await new Promise((resolve) => setTimeout(resolve));
  }
  console.table(tally);
}

try {
  await new Command("deno task fuzz").description("ChannelDecoder every decoder corrupt bytes.")
    .option("--seconds <count>", "how long to go on", wholeNumber("--seconds", 1, 86_400), 300)
    .option("--seed <number>", "the first case", wholeNumber("--seed", 0, 2 ** 30), Math.floor(Math.random() * 2 ** 30))
    .action(run)
    .parseAsync(Deno.args, { from: "user" });
} catch (error) {
  console.error(error instanceof SetupError ? error.message : error);
  Deno.exitCode = 1;
}
