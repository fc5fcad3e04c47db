import { Command, Option } from "commander";
import { SetupError } from "../shared/service/setup_error.ts";
import { dev } from "./commands/dev.ts";
import { gateway } from "./commands/gateway.ts";
import { loadtest } from "./commands/loadtest.ts";
import { replay } from "./commands/replay.ts";
import { sim } from "./commands/sim.ts";
import { DEFAULT_REDIS_URL, hostOption, portOption, recordOption, redisUrlOption, wholeNumber } from "./settings.ts";

const program = new Command("sightline").description("Multiplayer netcode for TypeScript games.");

function gameCommand(name: string, description: string): Command {
  return program.command(name).description(description)
    .argument("[game]", "a folder with game.ts, server.ts, main.ts and index.html (default: examples/arena)");
}

gameCommand("dev", "Run a game's sim, gateway and page, with whichever bus is at hand.")
  .addOption(portOption())
  .addOption(hostOption())
  .addOption(redisUrlOption("a private Redis if one is installed, else the in-process bus"))
  .addOption(recordOption())
  .action(dev);

gameCommand("sim", "Host a game's worlds.")
  .addOption(redisUrlOption(DEFAULT_REDIS_URL))
  .addOption(recordOption())
  .action(sim);

gameCommand("gateway", "Hold clients' sockets, and serve a game's page.")
  .addOption(portOption())
  .addOption(hostOption())
  .addOption(redisUrlOption(DEFAULT_REDIS_URL))
  .addOption(
    new Option("--static <folder>", "serve this folder as it is, in place of the game's page").conflicts("page"),
  )
  .option("--no-page", "serve no files")
  .action(gateway);

gameCommand("loadtest", "Play a game with many real clients, and report what they saw.")
  .option(
    "--url <address>",
    "a gateway; repeat it for several (default: ws://127.0.0.1:8080)",
    (url: string, urls: string[] = []) => [...urls, url.trim()],
  )
  .option("--clients <count>", "how many clients", wholeNumber("--clients", 1, 10_000), 100)
  .option("--seconds <count>", "how long to measure, once all are in", wholeNumber("--seconds", 1, 86_400), 10)
  .option(
    "--workers <count>",
    "how many threads (default: one for each 50 clients, up to the cores)",
    wholeNumber("--workers", 1, 64),
  )
  .option("--world <name>", "the world to join", "main")
  .option("--json", "end with the figures as one line of JSON")
  .action(loadtest);

program.command("replay").description("Run a recorded world again, and check its checksums.")
  .argument("<file>", "a file from --record")
  .argument("[game]", "the game's folder (default: examples/arena)")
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
