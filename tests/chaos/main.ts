import { Command } from "commander";
import { wholeNumber } from "../../cli/settings.ts";
import { needRedis } from "../support/needs.ts";
import { FAULTS, runFault } from "./faults.ts";

const { clients, only } = new Command("chaos")
  .description("Break real sims, gateways and Redis servers on loopback, under load, and time the recovery.")
  .option("--clients <count>", "how many load clients", wholeNumber("--clients", 2, 500), 100)
  .option("--only <text>", "run the faults whose names have this in them", "")
  .parse(Deno.args, { from: "user" }).opts();
const { path, skip } = needRedis();
const names = Object.keys(FAULTS).filter((name) => name.toLowerCase().includes(only.toLowerCase()));
if (names.length === 0) console.error(`The faults are: ${Object.keys(FAULTS).join("; ")}.`);
if (skip || names.length === 0) Deno.exit(1);

for (const name of names) {
  try {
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
