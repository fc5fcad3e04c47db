import { Argument, Command } from "commander";
import { wholeNumber } from "../../cli/settings.ts";
import { needPostgres, needRedis } from "../support/needs.ts";
import { COMPOUND_FAULTS, runCompoundFault } from "./compound.ts";
import { runEconomy } from "./economy.ts";
import { FAULTS, runFault } from "./faults.ts";
import { runLobby } from "./lobby.ts";
import { runRegions } from "./regions.ts";

const command = new Command("chaos")
  .description("Break real sims, gateways and Redis servers on loopback, under load, and time the recovery.")
  .addArgument(new Argument("[name]", "run this scene in place of the faults").choices(["lobby", "economy", "regions"]))
  .option("--clients <count>", "how many clients (default: 100, or in the lobby 300)", wholeNumber("--clients", 2, 500))
  .option("--cluster", "for lobby and regions: use a Redis Cluster")
  .option("--json", "for a scene: end with the figures as one line of JSON")
  .option("--only <text>", "run the faults whose names have this in them", "")
  .parse(Deno.args, { from: "user" });
const { clients = 100, only, cluster, json } = command.opts();
const { path, skip } = needRedis();
const scene = { lobby: runLobby, regions: runRegions }[command.args[0]];
if (scene && !skip) {
  const { figures, breaches } = await scene(path, { clients: command.opts().clients, cluster });
  for (const breach of breaches) console.error(breach);
  for (const [name, value] of Object.entries(figures)) console.log(`${name.padEnd(20)}${value}`);
  if (json) console.log(JSON.stringify(figures));
  Deno.exit(breaches.length > 0 || ("matches" in figures ? figures.matches : figures.crossings) === 0 ? 1 : 0);
}
if (command.args[0] === "economy" && !skip) {
  const postgres = needPostgres(), results: Record<string, object> = {};
  for (
    const [store, programs] of Object.entries({ sqlite: undefined, ...!postgres.skip && { postgres: postgres.path } })
  ) {
    console.error(`On ${store}:`);
    const { figures, breaches } = await runEconomy(path, programs, { users: clients });
    for (const breach of breaches) console.error(breach);
    if (breaches.length > 0 || figures.trades === 0 || postgres.skip) Deno.exitCode = 1;
    results[store] = figures;
  }
  console.table(results);
  if (json) console.log(JSON.stringify(results));
  Deno.exit();
}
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
