import { fileURLToPath } from "node:url";
import { Argument, Command, Option } from "commander";
import { userPath } from "../cli/environment.ts";
import { wholeNumber } from "../cli/settings.ts";
import { SetupError } from "../shared/service/setup_error.ts";
import type { CreateContender } from "./contender.ts";
import { measure, median, type Result } from "./measure.ts";
import type { TownOptions } from "./town/service.ts";
import { WORKLOADS } from "./workloads.ts";

/** Loaded on demand, so that no contender's process holds another's code. */
const CONTENDERS: Record<string, () => Promise<CreateContender>> = {
  "sightline": async () => (await import("./contenders/sightline.ts")).sightline,
  "colyseus-views": async () => (await import("./contenders/colyseus.ts")).colyseusViews,
  "colyseus-broadcast": async () => (await import("./contenders/colyseus.ts")).colyseusBroadcast,
  "bitecs": async () => (await import("./contenders/bitecs.ts")).bitecs,
};

type Figures = Record<string, number>;

/** Workloads with no peer. */
const SOLO: Record<string, () => Promise<(quick: boolean) => Figures | Promise<Figures>>> = {
  fields: async () => (await import("./fields.ts")).fields,
  latency: async () => (await import("./latency.ts")).latency,
  client: async () => (await import("./client.ts")).client,
  detail: async () => (await import("./detail.ts")).detail,
  gateway: async () => (await import("./path/path.ts")).gateway,
  delay: async () => (await import("./path/path.ts")).delay,
  find: async () => (await import("./find/find.ts")).find,
  physics: async () => (await import("./physics.ts")).physicsFigures,
  regions: async () => (await import("./town/regions.ts")).regions,
  snapshot: async () => (await import("./snapshot.ts")).snapshot,
};

/** Those that compare transports, in a network of their own. */
const NETWORKED = ["loss", "transports"];

const FULL = { rounds: 3, warmTicks: 60, ticks: 60, settleMs: 3000 };
const QUICK = { rounds: 1, warmTicks: 15, ticks: 30, settleMs: 1500 };
/** Sightline's first sync must be over. A crowd's is the longest. */
const SYNC_TICKS = 50, CROWD_SYNC_TICKS = 130;
/** Those that are judged against Sightline on `field`, which is run beside them under this name. */
const SCALED = ["idle", "field10"], BASELINE = "sightline-on-field";

function contendersOf(workload: string, { quick, peers }: Options): string[] {
  if (SCALED.includes(workload)) return ["sightline", BASELINE, ...quick || !peers ? [] : ["colyseus-views", "bitecs"]];
  if (!peers) return ["sightline"];
  return [
    "sightline",
    "colyseus-views",
    ...["crowd", "rooms"].includes(workload) ? ["colyseus-broadcast"] : [],
    "bitecs",
  ];
}

interface Options extends Omit<TownOptions, "sendRate"> {
  sendRate?: number;
  trace?: string;
  quick?: boolean;
  json?: boolean;
  only?: string;
  peers: boolean;
}

async function bench(workload: string, options: Options): Promise<void> {
  if ((workload === "trace") !== (options.trace !== undefined)) {
    throw new SetupError("The trace workload, and no other, takes --trace FILE: a CSV of tick,id,x,y,z,yaw.");
  }
  if (workload === "town" || workload === "saves") return await benchTown(workload, options);
  if (NETWORKED.includes(workload)) {
    const { inNamespace } = await import("./network/namespace.ts");
    const script = new URL(`./network/${workload}.ts`, import.meta.url);
    return printSideBySide(workload, await inNamespace(script, options.quick ?? false), options);
  }
  if (workload in SOLO) return await benchSolo(workload, options);
  const start = WORKLOADS[workload](userPath(options.trace ?? ""));
  const plan = { ...options.quick ? QUICK : FULL };
  if (options.only === "sightline") {
    plan.warmTicks = Math.max(plan.warmTicks, workload === "crowd" ? CROWD_SYNC_TICKS : SYNC_TICKS);
  }
  if (options.only) return console.log(JSON.stringify(measure(await CONTENDERS[options.only](), start, plan)));
  if (options.trace) start();

  const runs = new Map(contendersOf(workload, options).map((name) => [name, [] as Result[]]));
  for (let round = 1; round <= plan.rounds; round++) {
    for (const [name, results] of runs) {
      console.error(`${workload}: ${name}, round ${round} of ${plan.rounds}`);
      results.push(
        await (name === BASELINE ? runAlone("sightline", "field", options) : runAlone(name, workload, options)),
      );
    }
  }
  const results = Object.fromEntries([...runs].map(([name, rounds]) => [name, summarize(rounds)]));
  printTable(results);
  if (options.json) console.log(JSON.stringify({ workload, results }));
  if (Object.values(results).some(({ mismatches }) => mismatches > 0)) Deno.exitCode = 1;
}

async function benchTown(workload: "town" | "saves", options: Options): Promise<void> {
  const results = await (await import("./town/town.ts"))[workload]({
    ...options,
    sendRate: options.sendRate ?? options.tickRate,
  });
  printSideBySide(workload, results, options);
}

function printSideBySide(workload: string, results: Record<string, Record<string, number>>, options: Options): void {
  const keys = new Set(Object.values(results).flatMap(Object.keys));
  const row = (key: string) =>
    Object.entries(results).flatMap(([name, figures]) => key in figures ? [[name, figures[key]]] : []);
  console.table(Object.fromEntries(Array.from(keys, (key) => [key, Object.fromEntries(row(key))])));
  if (options.json) console.log(JSON.stringify({ workload, results }));
  if (Object.values(results).some(({ mismatches }) => mismatches > 0)) Deno.exitCode = 1;
}

async function benchSolo(workload: string, { quick = false, json }: Options): Promise<void> {
  const measured = Object.entries(await (await SOLO[workload]())(quick));
  const figures = Object.fromEntries(measured.map(([name, figure]) => [name, Number(figure.toPrecision(4))]));
  console.table(figures);
  if (json) console.log(JSON.stringify({ workload, figures }));
  if (figures.mismatches > 0 || figures.lost > 0 || figures.doubled > 0) Deno.exitCode = 1;
}

async function runAlone(name: string, workload: string, { trace, quick }: Options): Promise<Result> {
  const flags = [...trace ? ["--trace", trace] : [], ...quick ? ["--quick"] : []];
  const args = ["run", "-A", "--quiet", fileURLToPath(import.meta.url), workload, "--only", name, ...flags];
  const { success, stdout } = await new Deno.Command(Deno.execPath(), { args, stderr: "inherit" }).output();
  if (!success) throw new SetupError(`${name} failed: see above.`);
  return JSON.parse(new TextDecoder().decode(stdout).trim().split("\n").at(-1)!);
}

function summarize(rounds: readonly Result[]): Result {
  const middle = (key: keyof Result) => Number(median(rounds.map((result) => result[key])).toPrecision(4));
  const total = (key: keyof Result) => rounds.reduce((sum, result) => sum + result[key], 0);
  return {
    cpuMsPerTick: middle("cpuMsPerTick"),
    p99MsPerTick: middle("p99MsPerTick"),
    bytesPerViewerTick: middle("bytesPerViewerTick"),
    allocatedKbPerTick: middle("allocatedKbPerTick"),
    rssMb: middle("rssMb"),
    checked: total("checked"),
    mismatches: total("mismatches"),
  };
}

function printTable(results: Record<string, Result>): void {
  const times = (key: keyof Result, result: Result) => Number((result[key] / results.sightline[key]).toPrecision(3));
  console.table(Object.fromEntries(
    Object.entries(results).map(([name, result]) => [name, {
      "CPU ms/tick": result.cpuMsPerTick,
      "× CPU": times("cpuMsPerTick", result),
      "p99 ms": result.p99MsPerTick,
      "bytes/viewer/tick": result.bytesPerViewerTick,
      "× bytes": times("bytesPerViewerTick", result),
      "KB allocated": result.allocatedKbPerTick,
      "RSS MB": result.rssMb,
      "checked": result.checked,
      "mismatches": result.mismatches,
    }]),
  ));
}

try {
  await new Command("deno task bench").description("Measure Sightline beside its peers.")
    .addArgument(
      new Argument("<workload>").choices(["town", "saves", ...NETWORKED, ...Object.keys({ ...WORKLOADS, ...SOLO })]),
    )
    .option("--trace <file>", "the recording for the trace workload")
    .option("--players <count>", "for town and saves", wholeNumber("--players", 1, 2000), 500)
    .option("--others <count>", "for town and saves: how many townsfolk", wholeNumber("--others", 0, 100_000), 9500)
    .option("--tick-rate <count>", "for town", wholeNumber("--tick-rate", 10, 240), 30)
    .option("--send-rate <count>", "for town (default: the tick rate)", wholeNumber("--send-rate", 10, 240))
    .option("--checkout <folder>", "for town: run the services of that copy of Sightline too", userPath)
    .option("--profile <folder>", "for town: write the services' CPU profiles there", userPath)
    .option("--quick", "one short round")
    .option("--no-peers", "Sightline alone")
    .option("--json", "end with the results as one line of JSON")
    .addOption(
      new Option("--only <name>", "run one contender in this process, to profile it").choices(Object.keys(CONTENDERS)),
    )
    .action(bench)
    .parseAsync(Deno.args, { from: "user" });
} catch (error) {
  console.error(error instanceof SetupError ? error.message : error);
  Deno.exitCode = 1;
}
