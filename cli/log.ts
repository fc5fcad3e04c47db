import pino, { type Logger } from "pino";
import pretty from "pino-pretty";

/** Lines for people if asked or on a terminal, else JSON. */
export function createLog(level = "info", forPeople: boolean = Deno.stdout.isTerminal()): Logger {
  const stream = forPeople
    ? pretty({ sync: true, singleLine: true, colorize: Deno.stdout.isTerminal() && !Deno.noColor })
    : pino.destination({ sync: true });
  return pino({ base: undefined, level }, stream);
}
