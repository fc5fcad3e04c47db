import { Command, Option } from "commander";
import { SetupError } from "../shared/service/setup_error.ts";
import { build } from "./commands/build.ts";
import { dev } from "./commands/dev.ts";
import { gateway } from "./commands/gateway.ts";
import { init } from "./commands/init.ts";
import { loadtest } from "./commands/loadtest.ts";
import { replay } from "./commands/replay.ts";
import { sim } from "./commands/sim.ts";
import { start } from "./commands/start.ts";
import { loadEnvironment } from "./environment.ts";
import { readManifest } from "./package.ts";
import { optionsFor, readSettings, SETTING_NAMES, type Settings, SIM_SETTINGS, wholeNumber } from "./settings.ts";

const RECORD = ["--record <folder>", "write a replay of each world to a new file in this folder"] as const;

const EXAMPLES = [
  "sightline init my-game",
  "sightline dev",
  "sightline dev my-game --port 3000 --record replays",
  "sightline start --host 0.0.0.0 --allow-anonymous",
  "sightline sim --redis-url redis://127.0.0.1:6379 --admin-port 9090",
  "sightline gateway --host 0.0.0.0 --allow-anonymous",
  "sightline build --out dist",
  "sightline loadtest --url ws://127.0.0.1:8080 --clients 200 --ramp 10 --latency 80",
  "sightline replay replays/main.replay --tick 900",
];

const program = new Command("sightline").description("Multiplayer netcode for TypeScript games.")
  .version(readManifest().version)
  .addHelpText("afterAll", ({ command }) => {
    const examples = EXAMPLES.filter((example) => command.parent === null || example.split(" ")[1] === command.name());
    return `\nExamples:\n  ${examples.join("\n  ")}`;
  });

program.command("init").description("Write a small game to start from.")
  .argument("<folder>", "where to put it; nothing there is overwritten")
  .action(init);

function gameCommand(name: string, description: string): Command {
  return program.command(name).description(description)
    .argument("[game]", "a folder with game.ts, server.ts, main.ts and index.html (default: this one)");
}

function service<Flags>(
  command: Command,
  names: typeof SIM_SETTINGS,
  run: (game: string | undefined, settings: Settings, flags: Flags) => Promise<void>,
): Command {
  for (const option of optionsFor(names)) command.addOption(option);
  return command.action((game, flags) => {
    loadEnvironment(SETTING_NAMES);
    return run(game, readSettings(names, flags), flags);
  });
}

service(
  gameCommand("dev", "Run a game's sim, gateway and page, again each time that a file changes."),
  SETTING_NAMES,
  dev,
)
  .option(...RECORD)
  .option("--no-watch", "run it once, in this process")
  .addOption(new Option("--supervised <folder>").hideHelp())
  .addOption(new Option("--game-folder <folder>").hideHelp());

service(gameCommand("sim", "Host a game's worlds."), SIM_SETTINGS, sim).option(...RECORD);

function withPageOptions(command: Command): Command {
  return command
    .addOption(
      new Option("--static <folder>", "serve this folder as it is, in place of the game's page").conflicts("page"),
    )
    .option("--no-page", "serve no files");
}

withPageOptions(
  service(gameCommand("gateway", "Hold clients' sockets, and serve a game's page."), SETTING_NAMES, gateway),
);

withPageOptions(
  service(
    gameCommand("start", "Run a game for production in one process, with or without Redis."),
    SETTING_NAMES,
    start,
  ),
).option(...RECORD);

gameCommand("build", "Write a game's page as static files, for any web server.")
  .option("--out <folder>", "where to put them", "dist")
  .action(build);

gameCommand("loadtest", "Play a game with many clients, and report what they saw.")
  .option(
    "--url <address>",
    "a gateway; repeat it for several (default: ws://127.0.0.1:8080)",
    (url: string, urls: string[] = []) => [...urls, url.trim()],
  )
  .option("--clients <count>", "how many clients", wholeNumber("--clients", 1, 10_000), 100)
  .option(
    "--thin <count>",
    "how many of those only send input, and decode nothing",
    wholeNumber("--thin", 0, 10_000),
    0,
  )
  .option("--seconds <count>", "how long to measure, once all are in", wholeNumber("--seconds", 1, 86_400), 10)
  .option(
    "--workers <count>",
    "how many threads (default: one for each 50 real clients or 1,000 thin ones, up to the cores)",
    wholeNumber("--workers", 1, 64),
  )
  .option("--ramp <seconds>", "let the clients join evenly over this long", wholeNumber("--ramp", 0, 86_400), 0)
  .option("--bot <file>", "a module whose default export is given each client, to play it (default: random input)")
  .option("--latency <ms>", "add this much to each round trip", wholeNumber("--latency", 0, 10_000), 0)
  .option("--jitter <ms>", "and up to this much more or less each way", wholeNumber("--jitter", 0, 10_000), 0)
  .option("--webtransport", "take up a gateway's offer of datagrams, as a browser does")
  .option("--world <name>", "the world to join", "main")
  .option("--json", "end with the figures as one line of JSON")
  .action(loadtest);

program.command("replay").description("Run a recorded world again, and check its checksums.")
  .argument("<file>", "a file from --record")
  .argument("[game]", "the game's folder (default: this one)")
  .option("--tick <number>", "stop after this tick, and print the state as JSON", wholeNumber("--tick", 0, 2 ** 40))
  .action(replay);

try {
  await program.parseAsync(Deno.args, { from: "user" });
} catch (error) {
  // Anything else is a bug, ours or the game's, and its stack is wanted.
  console.error(error instanceof SetupError ? error.message : error);
  Deno.exitCode = 1;
}
// A game may have left timers of its own.
Deno.exit();
