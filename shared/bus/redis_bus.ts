import type { Buffer } from "node:buffer";
import { type Cancel, delay, systemClock } from "../clock.ts";
import type { Log } from "../service/log.ts";
import { type Bus, MAX_STREAM_ENTRIES } from "./bus.ts";
import {
  asBuffer,
  connectToCluster,
  connectToNode,
  hostOf,
  infoOf,
  KEY_PREFIX,
  type RedisAddress,
  type RedisClient,
  RETRY_DELAY_MS,
} from "./redis_connection.ts";
import { RedisRegistry } from "./redis_registry.ts";

/** Below the socket's timeout, so that a quiet stream is not taken for a frozen server. */
const BLOCK_MS = 500;
/** A stream goes this long after its last entry, so that a reader that is gone leaves nothing behind. */
const STREAM_TTL_MS = 10_000;
const MAX_BYTES_IN_FLIGHT = 32 * 1024 * 1024;

export interface RedisBusOptions extends RedisAddress {
  /** Whether this process started that Redis, so that no other sim can have had a lease there. */
  readonly isPrivate?: boolean;
}

/** A bus over Redis streams, on one server or a cluster. */
export class RedisBus implements Bus {
  registry!: RedisRegistry;
  readonly #log: Log;
  readonly #host: string;
  readonly #open: () => Promise<RedisClient>;
  /** A blocking read stalls its connection, and a checkpoint would hold up a tick, so each has one of its own. */
  readonly #clients = new Set<RedisClient>();
  readonly #failingReaders = new Set<RedisClient>();
  #writer!: RedisClient;
  #bytesInFlight = 0;
  #refusingWrites = false;
  #isDown = false;
  #steadySinceMs = -Infinity;

  private constructor(host: string, log: Log, open: () => Promise<RedisClient>) {
    this.#host = host;
    this.#log = log;
    this.#open = open;
  }

  /** Throws a `SetupError` if Redis cannot be reached now. Later outages heal by themselves. */
  static async connect(options: RedisBusOptions, log: Log): Promise<RedisBus> {
    const seed = await connectToNode(options);
    try {
      const isCluster = await infoOf(seed, "cluster", "cluster_enabled") === 1;
      const bus = new RedisBus(
        hostOf(options),
        log,
        () => isCluster ? connectToCluster(options, seed) : connectToNode(options),
      );
      // If it has only just started, it may have lost leases that their holders are about to take again.
      const upMs = 1000 * Math.max(0, await infoOf(seed, "server", "uptime_in_seconds") - 1);
      if (!options.isPrivate) bus.#steadySinceMs = performance.now() - upMs;
      bus.#writer = await bus.#addClient();
      bus.registry = new RedisRegistry(await bus.#addClient(), await bus.#addClient());
      return bus;
    } finally {
      seed.disconnect();
    }
  }

  get healthy(): boolean {
    return !this.#refusingWrites && this.#isConnected;
  }

  get isClosed(): boolean {
    return this.#clients.size === 0;
  }

  get steadyMs(): number {
    return this.healthy ? performance.now() - this.#steadySinceMs : 0;
  }

  publish(stream: string, entry: Uint8Array): void {
    if (this.#writer.status !== "ready" || this.#bytesInFlight > MAX_BYTES_IN_FLIGHT) return;
    this.#bytesInFlight += entry.length;
    this.#writer.pipeline()
      .xadd(KEY_PREFIX + stream, "MAXLEN", MAX_STREAM_ENTRIES, "*", "entry", asBuffer(entry))
      .pexpire(KEY_PREFIX + stream, STREAM_TTL_MS)
      .exec()
      .then((replies) => this.#noteWrite(replies?.[0][0]), (error) => this.#noteWrite(error))
      .finally(() => this.#bytesInFlight -= entry.length);
  }

  async subscribe(stream: string, onEntry: (entry: Uint8Array) => void): Promise<Cancel> {
    const key = KEY_PREFIX + stream;
    const reader = await this.#addClient();
    void this.#follow(reader, key, await lastEntryId(reader, key), onEntry);
    return () => {
      this.#clients.delete(reader);
      this.#failingReaders.delete(reader);
      reader.disconnect();
    };
  }

  async close(): Promise<void> {
    const clients = [...this.#clients];
    this.#clients.clear();
    // QUIT is answered after the writes before it. If Redis is away, there is nothing to wait for.
    await this.#writer.quit().catch(() => {});
    for (const client of clients) client.disconnect();
  }

  get #isConnected(): boolean {
    const clients = [...this.#clients];
    return clients.length > 0 && this.#failingReaders.size === 0 && clients.every(({ status }) => status === "ready");
  }

  async #addClient(): Promise<RedisClient> {
    const client = await this.#open();
    this.#clients.add(client);
    // In a cluster, one node may come back empty while the rest go on.
    for (const event of ["reconnecting", "ready", "-node"]) {
      client.on(event, () => this.#clients.has(client) && this.#noteBreak());
    }
    return client;
  }

  #noteBreak(): void {
    this.#steadySinceMs = performance.now();
    if (this.#isDown !== this.#isConnected) return;
    this.#isDown = !this.#isDown;
    if (this.#isDown) this.#log.warn({ address: this.#host }, "lost the connection to Redis");
    else this.#log.info({ address: this.#host }, "reconnected to Redis");
  }

  /** A server that is out of memory or read-only keeps the connection and refuses each write. */
  #noteWrite(error: Error | null | undefined): void {
    const refused = error?.name === "ReplyError";
    if (!refused || this.#refusingWrites) return;
    this.#log.error({ cause: error.message }, "Redis refuses writes");
    this.#refusingWrites = true;
    void this.#awaitWrites();
  }

  async #follow(reader: RedisClient, key: string, start: string, onEntry: (entry: Uint8Array) => void): Promise<void> {
    let cursor: string | undefined = start;
    while (this.#clients.has(reader)) {
      let entries: [id: Buffer, fields: Buffer[]][];
      try {
        // After an outage, start from the end: what lies before is stale, and an emptied Redis has lower ids.
        cursor ??= await lastEntryId(reader, key);
        if (this.#failingReaders.delete(reader)) this.#noteBreak();
        entries = (await reader.xreadBuffer("BLOCK", BLOCK_MS, "STREAMS", key, cursor))?.[0][1] ?? [];
      } catch {
        if (!this.#clients.has(reader)) return;
        cursor = undefined;
        this.#failingReaders.add(reader);
        this.#noteBreak();
        await delay(systemClock, RETRY_DELAY_MS);
        continue;
      }
      for (const [id, [, bytes]] of entries) {
        cursor = id.toString();
        if (bytes && this.#clients.has(reader)) onEntry(new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length));
      }
    }
  }

  /** A service whose bus is unhealthy writes nothing, and so would never learn that it can again. */
  async #awaitWrites(): Promise<void> {
    while (this.#refusingWrites && !this.isClosed) {
      await delay(systemClock, RETRY_DELAY_MS);
      this.#refusingWrites = await this.#writer.set(`${KEY_PREFIX}probe`, "", "PX", 1).then(() => false, () => true);
    }
    this.#steadySinceMs = performance.now();
  }
}

async function lastEntryId(redis: RedisClient, key: string): Promise<string> {
  return (await redis.xrevrange(key, "+", "-", "COUNT", 1))[0]?.[0] ?? "0";
}
