import { Buffer } from "node:buffer";
import { Cluster, Command, Redis, type RedisOptions } from "ioredis";
import { SetupError } from "../setup_error.ts";

export const KEY_PREFIX = "sightline:";
export const RETRY_DELAY_MS = 100;
export const SOCKET_TIMEOUT_MS = 1000;
const CONNECT_TIMEOUT_MS = 3000;

// By default ioredis queues without bound while Redis is away, then replays stale ticks, some of them twice.
const NODE_OPTIONS = {
  connectTimeout: CONNECT_TIMEOUT_MS,
  socketTimeout: SOCKET_TIMEOUT_MS,
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: 0,
  // A failover may leave a connection open to what is now a replica, while the address leads to the new primary.
  reconnectOnError: (error: Error): boolean => /\bREADONLY\b/.test(error.message),
} satisfies RedisOptions;

export type RedisClient = Redis | Cluster;

/** Where a Redis is. */
export interface RedisAddress {
  /** For a cluster, that of any one node. */
  readonly url: string;
  /** In PEM: the authority that signed its TLS certificate, unless that is one of Mozilla's, which Deno trusts. */
  readonly ca?: string;
}

/** What differs between one connection and another. */
export type Tuning = Pick<RedisOptions, "socketTimeout" | "enableReadyCheck">;

/** ioredis would send a plain Uint8Array as the text "1,2,3". */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** What may be shown of a URL, which may hold a password. */
export function hostOf({ url }: RedisAddress): string {
  const { hostname, port } = new URL(url);
  return `${hostname}:${port || 6379}`;
}

/** Throws a `SetupError` if it cannot be reached now. Afterwards it reconnects by itself. */
export function connectToNode(address: RedisAddress, tuning: Tuning): Promise<Redis> {
  const { url, ca } = address;
  checkEscapes(address);
  return opened(
    address,
    new Redis(url, {
      ...NODE_OPTIONS,
      ...tuning,
      ...url.startsWith("rediss:") && { tls: { ca } },
      lazyConnect: true,
      enableOfflineQueue: false,
      retryStrategy: () => RETRY_DELAY_MS,
    }),
  );
}

/** Likewise, for the cluster that `seed` is a node of. */
export function connectToCluster(address: RedisAddress, seed: Redis, tuning: Tuning): Promise<Cluster> {
  const { host, port, username, password, tls } = seed.options;
  return opened(
    address,
    new Cluster([{ host, port }], {
      redisOptions: { ...NODE_OPTIONS, ...tuning, username, password, tls },
      lazyConnect: true,
      enableOfflineQueue: false,
      clusterRetryStrategy: () => RETRY_DELAY_MS,
      // A command is sent again only when a node says that it has not run it.
      retryDelayOnFailover: 0,
      retryDelayOnClusterDown: 0,
      slotsRefreshInterval: 1000,
      // A certificate is for a name, not an address.
      dnsLookup: (name, callback) => callback(null, name),
    }),
  );
}

/** The connections that a client has now: itself, or one for each node of its cluster. */
export function nodesOf(client: RedisClient, role: "all" | "master" = "all"): Redis[] {
  return client instanceof Cluster ? client.nodes(role) : [client];
}

/** Calls `callback` with each connection that a client has, and each that it gains. */
export function forEveryNode(client: RedisClient, callback: (node: Redis) => void): void {
  for (const node of nodesOf(client)) callback(node);
  client.on("+node", callback);
}

/** Has the commands that are given before the next microtask go in one write, which wakes Redis, and this process, once. */
export function corkForTurn(client: RedisClient): void {
  if (client instanceof Cluster || client.stream.writableCorked > 0) return;
  const { stream } = client;
  stream.cork();
  queueMicrotask(() => stream.uncork());
}

/**
 * Sends a command that has a large argument. V8 keeps a command of ioredis's, with its arguments and its reply, until it
 * next collects the whole heap. Buffers that are left there make it do that every few seconds.
 */
export function sendLarge(client: RedisClient, name: string, args: (string | number | Buffer)[]): Promise<unknown> {
  const command = new Command(name, args);
  client.sendCommand(command);
  return command.promise.finally(() => command.args.length = 0);
}

/** Whether Redis answered, and the answer was no. */
export function isRefusal(error: unknown): error is Error {
  return error instanceof Error && error.name === "ReplyError";
}

export function cannotUse(address: RedisAddress, cause: string, remedy: string): SetupError {
  return new SetupError(`Cannot use Redis at ${hostOf(address)} (${cause}): ${remedy}.`);
}

/** For an error at the start. */
export function explain(address: RedisAddress, error: Error & { code?: string }, wasConnected = false): SetupError {
  // Redis repeats the arguments of a command that it does not know, and one of them may be the password.
  const cause = error.message.split(/\n|, with args/)[0] || String(error.code);
  return cannotUse(address, cause, remedyFor(address, cause, wasConnected));
}

function remedyFor({ url }: RedisAddress, cause: string, wasConnected: boolean): string {
  if (/AUTH|WRONGPASS/.test(cause)) {
    return `put the right password in REDIS_URL${url.includes("%") ? ", with any % in it written as %25" : ""}`;
  }
  if (/NOPERM/.test(cause)) return `give its user the rules ~${KEY_PREFIX}* +@all -@dangerous`;
  // Under TLS 1.3 a server refuses only after the handshake, and its alert is often lost as it closes.
  const wasDropped = url.startsWith("rediss:") && wasConnected && /EPIPE|ECONNRESET|closed/.test(cause);
  if (wasDropped || /alert.*(certificate ?required|handshake ?failure)/i.test(cause)) {
    return "it seems to want a client certificate, which Sightline cannot send, so set its tls-auth-clients to no";
  }
  if (/certificate/i.test(cause)) {
    return "set REDIS_CA_FILE to the authority that signed it, since Deno trusts Mozilla's list, not the system's";
  }
  return "start it, or correct REDIS_URL";
}

function checkEscapes(address: RedisAddress): void {
  const { username, password } = new URL(address.url);
  try {
    for (const part of [username, password]) decodeURIComponent(part);
  } catch {
    throw cannotUse(address, "its user or password has a % that is not an escape", "write each % in REDIS_URL as %25");
  }
}

async function opened<Client extends RedisClient>(address: RedisAddress, client: Client): Promise<Client> {
  let firstError: Error | undefined;
  let wasConnected = false;
  client.on("error", (error: Error) => firstError ??= error);
  forEveryNode(client, (node) =>
    node.on("connect", () => {
      wasConnected = true;
      // ioredis listens for one error only. A TLS socket can raise a second, which would end the process.
      node.stream.on("error", () => {});
    }));
  await client.connect().catch((error: Error) => firstError ??= error);
  if (firstError === undefined) return client;
  client.disconnect();
  throw explain(address, firstError, wasConnected);
}
