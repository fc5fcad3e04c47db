import type { Redis } from "ioredis";
import { delay, systemClock } from "../../clock.ts";
import type { Log } from "../log.ts";
import {
  cannotUse,
  explain,
  isRefusal,
  nodesOf,
  type RedisAddress,
  type RedisClient,
  RETRY_DELAY_MS,
} from "./redis_connection.ts";

/** The first with streams, and in which a script may write after it has read the time. */
const LEAST_VERSION = 5;

/** What is learnt of a Redis at the start. */
export interface ServerFacts {
  readonly isCluster: boolean;
  /** Whether we may ask for INFO, which ACLs count as dangerous. */
  readonly hasInfo: boolean;
  /** At least this long. 0 if it will not say. */
  readonly uptimeMs: number;
}

/** Waits until it has loaded its data. Throws a `SetupError` if it is too old, or does not answer. */
export async function checkServer(address: RedisAddress, redis: Redis): Promise<ServerFacts> {
  const { version, ...facts } = await describe(redis).catch((error: Error) => {
    throw explain(address, error, true);
  });
  if (parseInt(version) < LEAST_VERSION) {
    throw cannotUse(address, `it is version ${version}`, `use Redis ${LEAST_VERSION} or later`);
  }
  return facts;
}

/** Under any other policy, a full Redis deletes leases and checkpoints, and tells no one. */
export async function warnOfEviction(client: RedisClient, log: Log): Promise<void> {
  await Promise.all(
    nodesOf(client, "master").map(async (node) => {
      const address = `${node.options.host}:${node.options.port}`;
      const policy = (await infoOf(node).catch(() => undefined))?.get("maxmemory_policy");
      if (policy === undefined) {
        log.info({ address }, "cannot read Redis's maxmemory-policy: see that it is noeviction");
      } else if (policy !== "noeviction") {
        log.warn(
          { address, policy },
          "Redis may delete worlds when it is full: set its maxmemory-policy to noeviction",
        );
      }
    }),
  );
}

async function describe(redis: Redis): Promise<ServerFacts & { readonly version: string }> {
  while (await isLoading(redis)) await delay(systemClock, RETRY_DELAY_MS);
  const info = await infoOf(redis);
  if (info !== undefined) {
    return {
      version: info.get("redis_version") ?? "",
      isCluster: info.get("cluster_enabled") === "1",
      hasInfo: true,
      uptimeMs: 1000 * Math.max(0, Number(info.get("uptime_in_seconds") ?? 0) - 1),
    };
  }
  // No ACL can refuse HELLO. Its reply is names and values in turn.
  const hello = await redis.call("HELLO", 3) as string[];
  const field = (name: string): string => hello[hello.indexOf(name) + 1];
  return { version: field("version"), isCluster: field("mode") === "cluster", hasInfo: false, uptimeMs: 0 };
}

function isLoading(redis: Redis): Promise<boolean> {
  return redis.ping().then(() => false, (error: Error) => {
    if (!isRefusal(error) || error.message.startsWith("NOAUTH")) throw error;
    return error.message.startsWith("LOADING");
  });
}

/** Undefined if it is refused. */
async function infoOf(redis: Redis): Promise<Map<string, string> | undefined> {
  try {
    return new Map(Array.from((await redis.info()).matchAll(/^(\w+):(.*)$/gm), ([, name, value]) => [name, value]));
  } catch (error) {
    if (!isRefusal(error)) throw error;
  }
}
