import { Buffer } from "node:buffer";
import { Cluster, Redis, type RedisOptions } from "ioredis";
import { SetupError } from "../service/setup_error.ts";

export const KEY_PREFIX = "sightline:";
export const RETRY_DELAY_MS = 100;
const SOCKET_TIMEOUT_MS = 1000;
const CONNECT_TIMEOUT_MS = 3000;

// By default ioredis queues without bound while Redis is away, then replays stale ticks, some of them twice.
const NODE_OPTIONS = {
  connectTimeout: CONNECT_TIMEOUT_MS,
  socketTimeout: SOCKET_TIMEOUT_MS,
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: 0,
} satisfies RedisOptions;

export type RedisClient = Redis | Cluster;

/** Where a Redis is. */
export interface RedisAddress {
  /** For a cluster, that of any one node. */
  readonly url: string;
  /** In PEM: the authority that signed its TLS certificate, if the system does not know that. */
  readonly ca?: string;
}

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
export function connectToNode(address: RedisAddress): Promise<Redis> {
  const { url, ca } = address;
  return opened(
    address,
    new Redis(url, {
      ...NODE_OPTIONS,
      ...url.startsWith("rediss:") && { tls: { ca } },
      lazyConnect: true,
      enableOfflineQueue: false,
      retryStrategy: () => RETRY_DELAY_MS,
    }),
  );
}

/** Likewise, for the cluster that `seed` is a node of. */
export function connectToCluster(address: RedisAddress, seed: Redis): Promise<Cluster> {
  const { host, port, username, password, tls } = seed.options;
  return opened(
    address,
    new Cluster([{ host, port }], {
      redisOptions: { ...NODE_OPTIONS, username, password, tls },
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

/** One number from INFO. */
export async function infoOf(redis: Redis, section: string, name: string): Promise<number> {
  return Number((await redis.info(section)).match(new RegExp(`^${name}:(\\d+)`, "m"))?.[1] ?? 0);
}

async function opened<Client extends RedisClient>(address: RedisAddress, client: Client): Promise<Client> {
  let firstError: (Error & { code?: string }) | undefined;
  client.on("error", (error: Error) => firstError ??= error);
  await client.connect().catch((error: Error) => firstError ??= error);
  if (firstError === undefined) return client;
  client.disconnect();
  const cause = firstError.message.split("\n")[0] || firstError.code;
  const remedy = /AUTH|WRONGPASS/.test(firstError.message)
    ? "put the right password in REDIS_URL"
    : /certificate/i.test(firstError.message)
    ? "set REDIS_CA_FILE to the authority that signed it"
    : "start it, or correct REDIS_URL";
  throw new SetupError(`Cannot use Redis at ${hostOf(address)} (${cause}): ${remedy}.`);
}
