import { resolve } from "node:path";
import { Option } from "commander";
import { SetupError } from "../shared/service/setup_error.ts";

// Each setting is a flag, or else an environment variable. Spaces around a value are dropped, and a blank one is unset.

export const DEFAULT_REDIS_URL = "redis://127.0.0.1:6379";
const DEFAULT_PORT = 8080;
const DEFAULT_HOST = "127.0.0.1";

export interface ListenSettings {
  readonly host: string;
  readonly port: number;
}

export interface RedisSettings {
  /** Empty or missing when not set. */
  readonly redisUrl?: string;
}

export function wholeNumber(name: string, min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\s*\d+\s*$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new SetupError(`Set ${name} to a whole number from ${min} to ${max}, not ${JSON.stringify(text)}.`);
  };
}

export function portOption(): Option {
  const parse = wholeNumber("--port or PORT", 0, 65_535);
  return new Option("--port <number>", "the port to listen on; 0 takes any free one").env("PORT").default(DEFAULT_PORT)
    .argParser((text) => text.trim() === "" ? DEFAULT_PORT : parse(text));
}

export function hostOption(): Option {
  return new Option("--host <address>", "the address to listen on; 0.0.0.0 lets other machines in").env("HOST")
    .default(DEFAULT_HOST).argParser((text) => text.trim().replace(/^\[(.*)\]$/, "$1") || DEFAULT_HOST);
}

export function redisUrlOption(otherwise: string): Option {
  return new Option("--redis-url <url>", `the Redis to use (default: ${otherwise})`).env("REDIS_URL")
    .argParser((text) => {
      const url = text.trim();
      const parsed = URL.parse(url);
      if (
        url === "" || (parsed?.hostname && /^rediss?:$/.test(parsed.protocol) && /^(\/\d*)?$/.test(parsed.pathname))
      ) {
        return url;
      }
      // The value is not repeated, because it may hold a password.
      throw new SetupError(`Set --redis-url or REDIS_URL to an address such as ${DEFAULT_REDIS_URL}.`);
    });
}

/** Resolves a path as its user meant it: `deno task` moves to the project's root, and says where it came from. */
export function userPath(path: string): string {
  return resolve(Deno.env.get("INIT_CWD") ?? ".", path);
}

export interface RecordSettings {
  readonly record?: string;
}

export function recordOption(): Option {
  return new Option("--record <folder>", "write a replay of each world to a new file in this folder");
}
