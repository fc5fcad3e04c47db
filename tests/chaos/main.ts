import { Command } from "commander";
import { wholeNumber } from "../../cli/settings.ts";
import { needRedis } from "../support/needs.ts";
import { COMPOUND_FAULTS, runCompoundFault } from "./compound.ts";
import { FAULTS, runFault } from "./faults.ts";

const { clients, only } = new Command("chaos")
  .description("Break real sims, gateways and Redis servers on loopback, under load, and time the recovery.")
  .option("--clients <count>", "how many load clients", wholeNumber("--clients", 2, 500), 100)
  .option("--only <text>", "run the faults whose names have this in them", "")
  .parse(Deno.args, { from: "user" }).opts();
const { path, skip } = needRedis();
const all = Object.keys({ ...FAULTS, ...COMPOUND_FAULTS });
const names = all.filter((name) => name.toLowerCase().includes(only.toLowerCase()));
if (names.length === 0) console.error(`The faults are: ${all.join("; ")}.`);
if (skip || names.length === 0) Deno.exit(1);

for (const name of names) {
  try {
    if (name in COMPOUND_FAULTS) {
      await runCompoundFault(name, path);
      console.log(`${name}: all went as it should`);
      continue;
    }
    const figures = await runFault(name, path, clients);
    console.log(`${name}: all ${clients} clients are connected as the same players, with no mismatch`);
    for (const [what, seconds, limit] of figures) {
      console.log(`  ${what.padEnd(36)}${seconds.toFixed(2)} s, ${seconds <= limit ? "within" : "OVER"} ${limit} s`);
      if (seconds > limit) Deno.exitCode = 1;
    }
  } catch (error) {
    console.error(`${name}: FAILED`, error);
    Deno.exitCode = 1;
  }
}
