import { Option } from "commander";
import { type AddressRange, DEFAULT_MAX_PER_ADDRESS, parseAddressRange } from "../gateway/connection_filter.ts";
import { DEFAULT_MAX_CONNECTIONS } from "../gateway/gateway.ts";
import { SetupError } from "../shared/service/setup_error.ts";

export const DEFAULT_REDIS_URL = "redis://127.0.0.1:6379";
const MIN_SECRET_LENGTH = 32;
const LOG_LEVELS = ["debug", "info", "warn", "error", "silent"];

/** Turns a setting's text into its value. `refuse` throws, and takes what the text should have been. */
type Parser<Value> = (text: string, refuse: (expected: string) => never) => Value;

interface Setting<Value> {
  /** Its flag is its variable's name, in lower case and with dashes. A secret has none: others can read a command line. */
  readonly argument: string | undefined;
  readonly help: string;
  readonly parse: Parser<Value>;
  readonly isSecret?: boolean;
}

const text: Parser<string> = (text) => text;

function whole(min: number, max: number): Parser<number> {
  return (text, refuse) => {
    const number = /^\d+$|^\d{1,3}([,_]\d{3})+$/.test(text) ? Number(text.replace(/\D/g, "")) : NaN;
    return number >= min && number <= max ? number : refuse(`a whole number from ${min} to ${max}`);
  };
}

function list<Item>(parse: Parser<Item>): Parser<Item[]> {
  return (text, refuse) => text.split(/[\s,;]+/).filter(Boolean).map((item) => parse(item, refuse));
}

const listenAddress: Parser<string> = (text) => text.replace(/^\[(.*)\]$/, "$1");

/** Either part may be left out. */
const nameAndPort: Parser<{ name?: string; port?: number }> = (text, refuse) => {
  const [, name = "", port] = text.match(/^(?:https:\/\/)?(\[[\da-f:.]+\]|[^\s:/@?#]*)(?::(\d+))?\/?$/i) ?? [];
  const hostname = URL.parse(`https://${name}`)?.hostname, number = port === undefined ? undefined : Number(port);
  // A URL would take a bare number for an IP address.
  const fits = !/^\d+$/.test(name) && (name ? hostname : port) !== undefined &&
    (number === undefined || (number >= 1 && number <= 65_535));
  return fits
    ? { name: hostname, port: number }
    : refuse("a name, a port or both, such as eu1.game.example:4433 or :4433");
};

const yesOrNo: Parser<boolean> = (text, refuse) =>
  /^(true|1|yes|y|on)$/i.test(text) || (/^(false|0|no|n|off)$/i.test(text) ? false : refuse("true or false"));

const redisUrl: Parser<string> = (text, refuse) => {
  const url = URL.parse(text);
  const fits = url?.hostname && /^rediss?:$/.test(url.protocol) && /^(\/\d*)?$/.test(url.pathname);
  // A # or ? cuts a password short, and its start would then be shown as a port.
  const isCut = url !== null && [url.hash, ...url.searchParams.keys()].some((part) => part.includes("@"));
  const escapes = text.includes("@") ? ", with any % / ? # in the password written as %25 %2F %3F %23" : "";
  return fits && !isCut ? url.href : refuse(`an address such as ${DEFAULT_REDIS_URL}${escapes}`);
};

const origin: Parser<string> = (text, refuse) => {
  const url = URL.parse(text);
  const fits = url?.host && !url.host.includes("*") && ["", "/"].includes(url.pathname);
  return text === "*"
    ? text
    : fits
    ? `${url.protocol}//${url.host}`
    : refuse("origins such as https://game.example, or *");
};

const addressRange: Parser<AddressRange> = (text, refuse) => {
  try {
    return parseAddressRange(text);
  } catch {
    return refuse("addresses, or ranges such as 10.0.0.0/8");
  }
};

function setting<Value>(
  argument: string | undefined,
  help: string,
  parse: Parser<Value>,
  isSecret = false,
): Setting<Value> {
  return { argument, help, parse, isSecret };
}

/** Every setting, by its variable. docs/running.md lists them. */
const SETTINGS = {
  REDIS_URL: setting(
    "url",
    `the Redis to use, or any node of a cluster (default: ${DEFAULT_REDIS_URL}; dev starts its own, and start uses none)`,
    redisUrl,
    true,
  ),
  REDIS_CA_FILE: setting("file", "the authority that signed Redis's TLS certificate (default: Mozilla's list)", text),
  HOST: setting("address", "the address to listen on (default: 127.0.0.1)", listenAddress),
  PORT: setting("number", "the port to listen on; 0 takes any free one (default: 8080)", whole(0, 65_535)),
  ADMIN_PORT: setting("number", "a port for /metrics, /healthz and /readyz (default: none)", whole(0, 65_535)),
  ROUTES_PORT: setting("number", "a port on which a sim serves the game's routes (default: none)", whole(0, 65_535)),
  WEBTRANSPORT_PORT: setting(
    "number",
    "a UDP port on which to offer WebTransport (default: none; for dev, any free one)",
    whole(0, 65_535),
  ),
  WEBTRANSPORT_HOST: setting("address", "the address on which that port listens (default: HOST)", listenAddress),
  WEBTRANSPORT_ADDRESS: setting(
    "name:port",
    "where players reach that port (default: the name in their WebSocket's address)",
    nameAndPort,
  ),
  WEBTRANSPORT_CERT_FILE: setting("file", "its certificate chain (default: the gateway makes its own)", text),
  WEBTRANSPORT_KEY_FILE: setting("file", "that certificate's private key", text),
  LOG_LEVEL: setting("level", `${LOG_LEVELS.join(", ")} (default: info; for dev, warn)`, (text, refuse) => {
    return LOG_LEVELS.find((level) => level === text.toLowerCase().replace("warning", "warn")) ??
      refuse(`one of ${LOG_LEVELS.join(", ")}`);
  }),
  INSPECTOR_TOKEN: setting(undefined, "what opens the inspector", (text, refuse) => {
    return /^[!-~]{16,}$/.test(text) ? text : refuse("at least 16 ASCII characters, with no space");
  }, true),
  WATCHDOG_SECONDS: setting(
    "number",
    "end a sim that is stuck for this long; 0 never does (default: 10)",
    whole(0, 3600),
  ),
  ROLLBACK_FROM: setting(
    "version",
    "let a sim take worlds that this later version of the game saved",
    whole(0, 2 ** 32),
  ),
  JWT_SECRET: setting(undefined, "the secret of HS256 tokens", (text, refuse) => {
    return text.length >= MIN_SECRET_LENGTH ? text : refuse(`at least ${MIN_SECRET_LENGTH} characters`);
  }, true),
  JWKS_URL: setting("url", "where the public keys of tokens are", (text, refuse) => {
    return /^https?:$/.test(URL.parse(text)?.protocol ?? "") ? text : refuse("an https address");
  }),
  JWT_ISSUER: setting("text", "the iss that tokens must have", text),
  JWT_AUDIENCE: setting("text", "the aud that tokens must have", text),
  ALLOW_ANONYMOUS: setting("", "let in clients with no token", yesOrNo),
  ALLOWED_ORIGINS: setting("list", "the pages that may connect (default: the gateway's own)", list(origin)),
  TRUSTED_PROXIES: setting("list", "the addresses whose X-Forwarded-For is believed", list(addressRange)),
  MAX_CONNECTIONS: setting("count", `in all (default: ${DEFAULT_MAX_CONNECTIONS})`, whole(1, 1_000_000)),
  MAX_CONNECTIONS_PER_ADDRESS: setting(
    "count",
    `default: ${DEFAULT_MAX_PER_ADDRESS}, and no limit on loopback`,
    whole(1, 1_000_000),
  ),
};

type Name = keyof typeof SETTINGS;
/** Those that are set. */
export type Settings = { readonly [Key in Name]?: ReturnType<(typeof SETTINGS)[Key]["parse"]> };

export const SETTING_NAMES = Object.keys(SETTINGS) as Name[];
export const SIM_SETTINGS: readonly Name[] = [
  "REDIS_URL",
  "REDIS_CA_FILE",
  "HOST",
  "ADMIN_PORT",
  "INSPECTOR_TOKEN",
  "LOG_LEVEL",
  "WATCHDOG_SECONDS",
  "ROLLBACK_FROM",
  "ROUTES_PORT",
  "JWT_SECRET",
  "JWKS_URL",
  "JWT_ISSUER",
  "JWT_AUDIENCE",
];

function flagOf(name: Name): string {
  return `--${name.toLowerCase().replaceAll("_", "-")}`;
}

export function optionsFor(names: readonly Name[]): Option[] {
  return names.flatMap((name) => {
    const { argument, help } = SETTINGS[name];
    return argument === undefined
      ? []
      : new Option(`${flagOf(name)}${argument && ` <${argument}>`}`, `${help} [${name}]`);
  });
}

/** Each is a flag, or else a variable. Throws a `SetupError` at the first that is wrong. */
export function readSettings(names: readonly Name[], flags: Readonly<Record<string, unknown>>): Settings {
  return Object.fromEntries(names.flatMap((name) => {
    const { argument, parse, isSecret } = SETTINGS[name];
    const given = String(flags[new Option(flagOf(name)).attributeName()] ?? "").trim() || Deno.env.get(name);
    if (given === undefined) return [];
    const label = argument === undefined ? name : `${flagOf(name)} or ${name}`;
    return [[name, parse(given, refusal(label, isSecret ? undefined : given))]];
  }));
}

/** For a flag that has no variable. */
export function wholeNumber(flag: string, min: number, max: number): (text: string) => number {
  return (text) => whole(min, max)(text.trim(), refusal(flag, text));
}

function refusal(label: string, shown: string | undefined): (expected: string) => never {
  return (expected) => {
    throw new SetupError(`Set ${label} to ${expected}${shown === undefined ? "" : `, not ${JSON.stringify(shown)}`}.`);
  };
}
