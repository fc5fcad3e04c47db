import { Buffer } from "node:buffer";
import { Redis, type RedisOptions } from "ioredis";
import type { Cancel } from "../clock.ts";
import type { Log } from "../service/log.ts";
import { SetupError } from "../service/setup_error.ts";
import { type Bus, MAX_STREAM_ENTRIES } from "./bus.ts";

const KEY_PREFIX = "sightline:";
const SOCKET_TIMEOUT_MS = 1000;
const CONNECT_TIMEOUT_MS = 3000;
const RETRY_DELAY_MS = 100;
/** Below the socket's timeout, so that a quiet stream is not taken for a frozen server. */
const BLOCK_MS = 500;
/** A stream goes this long after its last entry, so that a reader that is gone leaves nothing behind. */
const STREAM_TTL_MS = 10_000;
const MAX_BYTES_IN_FLIGHT = 32 * 1024 * 1024;

// By default ioredis queues without bound while Redis is away, then replays stale ticks, some of them twice.
const CONNECTION_OPTIONS: RedisOptions = {
  lazyConnect: true,
  connectTimeout: CONNECT_TIMEOUT_MS,
  socketTimeout: SOCKET_TIMEOUT_MS,
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: 0,
  retryStrategy: () => RETRY_DELAY_MS,
};

const CLAIM = `
  local holder = redis.call("GET", KEYS[1])
  if holder and holder ~= ARGV[1] then return holder end
  redis.call("SET", KEYS[1], ARGV[1], "PX", ARGV[2])
  return ARGV[1]`;
const RELEASE = `if redis.call("GET", KEYS[1]) == ARGV[1] then redis.call("DEL", KEYS[1]) end`;

/** A bus over Redis streams. */
export class RedisBus implements Bus {
  readonly #url: string;
  readonly #log: Log;
  readonly #commands: Redis;
  /** A blocking read stalls its connection, so each subscription has one of its own. */
  readonly #readers = new Set<Redis>();
  #bytesInFlight = 0;
  #refusingWrites = false;

  private constructor(url: string, log: Log, commands: Redis) {
    this.#url = url;
    this.#log = log;
    this.#commands = commands;
  }

  /** Throws a `SetupError` if Redis cannot be reached now. Later outages heal by themselves. */
  static async connect(url: string, log: Log): Promise<RedisBus> {
    return new RedisBus(url, log, await openConnection(url, log));
  }

  get healthy(): boolean {
    return !this.#refusingWrites && [this.#commands, ...this.#readers].every(({ status }) => status === "ready");
  }

  publish(stream: string, entry: Uint8Array): void {
    if (this.#commands.status !== "ready" || this.#bytesInFlight > MAX_BYTES_IN_FLIGHT) return;
    this.#bytesInFlight += entry.length;
    // ioredis would send a plain Uint8Array as the text "1,2,3".
    const bytes = Buffer.from(entry.buffer, entry.byteOffset, entry.length);
    this.#commands.pipeline()
      .xadd(KEY_PREFIX + stream, "MAXLEN", MAX_STREAM_ENTRIES, "*", "entry", bytes)
      .pexpire(KEY_PREFIX + stream, STREAM_TTL_MS)
      .exec()
      .then((replies) => this.#noteWrite(replies?.[0][0]), (error) => this.#noteWrite(error))
      .finally(() => this.#bytesInFlight -= entry.length);
  }

  async subscribe(stream: string, onEntry: (entry: Uint8Array) => void): Promise<Cancel> {
    const key = KEY_PREFIX + stream;
    const reader = await openConnection(this.#url, this.#log);
    this.#readers.add(reader);
    void this.#follow(reader, key, await lastEntryId(reader, key), onEntry);
    return () => {
      this.#readers.delete(reader);
      reader.disconnect();
    };
  }

  async claim(name: string, holder: string, ttlMs: number): Promise<string> {
    return await this.#commands.eval(CLAIM, 1, KEY_PREFIX + name, holder, ttlMs) as string;
  }

  async holderOf(name: string): Promise<string | undefined> {
    return await this.#commands.get(KEY_PREFIX + name) ?? undefined;
  }

  async release(name: string, holder: string): Promise<void> {
    await this.#commands.eval(RELEASE, 1, KEY_PREFIX + name, holder);
  }

  async close(): Promise<void> {
    for (const reader of this.#readers) reader.disconnect();
    this.#readers.clear();
    // QUIT is answered after the writes before it. If Redis is away, there is nothing to wait for.
    await this.#commands.quit().catch(() => {});
    this.#commands.disconnect();
  }

  /** A server that is out of memory or read-only keeps the connection and refuses each write. */
  #noteWrite(error: Error | null | undefined): void {
    const refused = error?.name === "ReplyError";
    if (refused && !this.#refusingWrites) this.#log.error({ cause: error.message }, "Redis refuses writes");
    this.#refusingWrites = refused;
  }

  async #follow(reader: Redis, key: string, start: string, onEntry: (entry: Uint8Array) => void): Promise<void> {
    let cursor: string | undefined = start;
    while (this.#readers.has(reader)) {
      let entries: [id: Buffer, fields: Buffer[]][];
      try {
        // After an outage, start from the end: what lies before is stale, and an emptied Redis has lower ids.
        cursor ??= await lastEntryId(reader, key);
        entries = (await reader.xreadBuffer("BLOCK", BLOCK_MS, "STREAMS", key, cursor))?.[0][1] ?? [];
      } catch {
        cursor = undefined;
        if (this.#readers.has(reader)) await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS));
        continue;
      }
      for (const [id, [, bytes]] of entries) {
        cursor = id.toString();
        if (bytes && this.#readers.has(reader)) onEntry(new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length));
      }
    }
  }
}

async function lastEntryId(redis: Redis, key: string): Promise<string> {
  return (await redis.xrevrange(key, "+", "-", "COUNT", 1))[0]?.[0] ?? "0";
}

async function openConnection(url: string, log: Log): Promise<Redis> {
  const redis = new Redis(url, CONNECTION_OPTIONS);
  // The URL may hold a password, so only this is ever shown.
  const address = `${redis.options.host}:${redis.options.port}`;
  let lastError: Error | undefined;
  redis.on("error", (error: Error) => lastError ??= error);
  await redis.connect().catch((error: Error) => lastError ??= error);
  if (lastError) {
    redis.disconnect();
    const remedy = /AUTH|WRONGPASS/.test(lastError.message) ? "put the right password in" : "start it, or correct";
    const cause = lastError.message.split("\n")[0] || (lastError as { code?: string }).code;
    throw new SetupError(`Cannot use Redis at ${address} (${cause}): ${remedy} REDIS_URL.`);
  }
  let down = false;
  redis.on("reconnecting", () => {
    if (!down) log.warn({ address, cause: lastError?.message }, "lost a connection to Redis");
    down = true;
  });
  redis.on("ready", () => {
    if (down) log.info({ address }, "reconnected to Redis");
    down = false;
    lastError = undefined;
  });
  return redis;
}
