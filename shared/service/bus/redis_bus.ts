import type { Redis } from "ioredis";
import { type Cancel, systemClock } from "../../clock.ts";
import type { Log } from "../log.ts";
import type { Bus, EntryListener, Subscription } from "./bus.ts";
import { BULK_TIMEOUT_MS, BulkConnection } from "./redis_bulk.ts";
import {
  asBuffer,
  connectToCluster,
  connectToNode,
  corkForTurn,
  explain,
  hostOf,
  isRefusal,
  KEY_PREFIX,
  type RedisAddress,
  type RedisClient,
  RETRY_DELAY_MS,
  sendLarge,
  SOCKET_TIMEOUT_MS,
} from "./redis_connection.ts";
import { RedisReader } from "./redis_reader.ts";
import { RedisRegistry } from "./redis_registry.ts";
import { checkServer, warnOfEviction } from "./redis_server.ts";
import { WrittenStreams } from "./stream_counts.ts";

/** A stream goes this long after its last entry, so that a reader that is gone leaves nothing behind. */
const STREAM_TTL_MS = 10_000;
const EXPIRE_INTERVAL_MS = 1000;
const MAX_BYTES_IN_FLIGHT = 32 * 1024 * 1024;
const PROBE_INTERVAL_MS = 1000;

export interface RedisBusOptions extends RedisAddress {
  /** Whether this process started that Redis, so that no other sim can have had a lease there. */
  readonly isPrivate?: boolean;
  /** How long a checkpoint may take to reach Redis. */
  readonly bulkTimeoutMs?: number;
}

/** A bus over Redis streams, on one server or a cluster. */
export class RedisBus implements Bus {
  registry!: RedisRegistry;
  lostEntries = 0;
  readonly #log: Log;
  readonly #host: string;
  readonly #isCluster: boolean;
  readonly #open: () => Promise<RedisClient>;
  /** Those that health depends on: the writer, the registry's, and one for each reader, since a read blocks. */
  readonly #clients = new Set<RedisClient>();
  readonly #readers = new Set<RedisReader>();
  readonly #failingReaders = new Set<RedisClient>();
  readonly #written = new WrittenStreams();
  /** By key: when its expiry was last set, and the timer that sets it once more. */
  readonly #expiring = new Map<string, { readonly setMs: number; readonly cancel: Cancel }>();
  #writer!: RedisClient;
  #bulk: BulkConnection | undefined;
  #bytesInFlight = 0;
  /** While Redis refuses writes, the key of the first that it refused. */
  #refusedKey: string | undefined;
  #cancelProbe: Cancel | undefined;
  #isDown = false;
  #steadySinceMs = -Infinity;

  private constructor(host: string, log: Log, isCluster: boolean, open: () => Promise<RedisClient>) {
    this.#host = host;
    this.#log = log;
    this.#isCluster = isCluster;
    this.#open = open;
  }

  /** Throws a `SetupError` if Redis cannot be used now. Later outages heal by themselves. */
  static async connect(options: RedisBusOptions, log: Log): Promise<RedisBus> {
    using resources = new DisposableStack();
    // ioredis's ready check asks for INFO, and prints a warning at each connection if that is refused.
    const seed = resources.adopt(
      await connectToNode(options, { enableReadyCheck: false }),
      (seed) => seed.disconnect(),
    );
    const { isCluster, hasInfo, uptimeMs } = await checkServer(options, seed);
    const open = (socketTimeout: number): Promise<RedisClient> => {
      const tuning = { socketTimeout, enableReadyCheck: hasInfo };
      return isCluster ? connectToCluster(options, seed, tuning) : connectToNode(options, tuning);
    };
    const bus = new RedisBus(hostOf(options), log, isCluster, () => open(SOCKET_TIMEOUT_MS));
    // If it has only just started, it may have lost leases that their holders are about to take again.
    if (!options.isPrivate) bus.#steadySinceMs = performance.now() - uptimeMs;
    try {
      bus.#writer = await bus.#addClient();
      bus.#bulk = new BulkConnection(await open(options.bulkTimeoutMs ?? BULK_TIMEOUT_MS), log);
      bus.registry = new RedisRegistry(await bus.#addClient(), bus.#bulk.client);
      await warnOfEviction(bus.#bulk.client, log);
      const error = await probe(bus.#writer, KEY_PREFIX);
      // Any other refusal may pass, such as that of a replica in a failover.
      if (error?.message.startsWith("NOPERM")) throw explain(options, error);
      bus.#noteWrite(KEY_PREFIX, error);
      bus.#scheduleProbe();
      return bus;
    } catch (error) {
      await bus.close();
      throw error;
    }
  }

  get healthy(): boolean {
    return this.#refusedKey === undefined && this.#isConnected;
  }

  get isClosed(): boolean {
    return this.#clients.size === 0;
  }

  get steadyMs(): number {
    return this.healthy ? performance.now() - this.#steadySinceMs : 0;
  }

  publish(stream: string, entry: Uint8Array): void {
    // Counted first, so that the reader also learns of what is dropped here.
    const { label, maxLength } = this.#written.add(stream, entry.length);
    if (this.#writer.status !== "ready" || this.#bytesInFlight > MAX_BYTES_IN_FLIGHT) return;
    const key = KEY_PREFIX + stream;
    this.#bytesInFlight += entry.length;
    corkForTurn(this.#writer);
    const fields = ["entry", asBuffer(entry), "label", label];
    const write = sendLarge(this.#writer, "xadd", [key, "MAXLEN", maxLength, "*", ...fields]);
    write.then(() => this.#bytesInFlight -= entry.length, (error) => {
      this.#bytesInFlight -= entry.length;
      this.#noteWrite(key, error);
    });
    this.#expireSoon(key);
  }

  async subscribe(stream: string, onEntry: EntryListener): Promise<Subscription> {
    const client = await this.#addClient();
    const reader = new RedisReader(client, KEY_PREFIX + stream, onEntry, {
      noteFailing: (isFailing) => {
        if (isFailing) this.#failingReaders.add(client);
        else this.#failingReaders.delete(client);
        this.#noteBreak();
      },
      noteLost: (count) => this.lostEntries += count,
      noteCancelled: () => {
        this.#readers.delete(reader);
        this.#clients.delete(client);
        this.#failingReaders.delete(client);
      },
    });
    this.#readers.add(reader);
    await reader.start();
    return reader;
  }

  async close(): Promise<void> {
    for (const reader of this.#readers) reader.cancel();
    const clients = [...this.#clients];
    this.#clients.clear();
    this.#cancelProbe?.();
    for (const { cancel } of this.#expiring.values()) cancel();
    // QUIT is answered after the writes before it. If Redis is away, there is nothing to wait for.
    await this.#writer?.quit().catch(() => {});
    this.#bulk?.client.disconnect();
    for (const client of clients) client.disconnect();
  }

  /**
   * Once a second is enough, in the same write as an entry. It is done once more after the entries have stopped, in case
   * the stream was made anew within that second.
   */
  #expireSoon(key: string): void {
    const last = this.#expiring.get(key), setMs = systemClock.now();
    if (last && setMs - last.setMs < EXPIRE_INTERVAL_MS) return;
    last?.cancel();
    const expire = (): unknown => this.#writer.pexpire(key, STREAM_TTL_MS).catch(() => {});
    expire();
    const cancel = systemClock.after(2 * EXPIRE_INTERVAL_MS, () => this.#expiring.delete(key) && expire());
    this.#expiring.set(key, { setMs, cancel });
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
    const noteLoss = (node: Redis): void => {
      if (this.#clients.has(client)) this.#bulk?.reconnectTo(node);
    };
    if (this.#isCluster) client.on("-node", noteLoss);
    else client.on("reconnecting", () => noteLoss(client as Redis));
    return client;
  }

  #noteBreak(): void {
    this.#steadySinceMs = performance.now();
    // Connections to a replica are made again and again, and that has been reported once.
    if (this.#isDown !== this.#isConnected || this.#refusedKey !== undefined) return;
    this.#isDown = !this.#isDown;
    if (this.#isDown) this.#log.warn({ address: this.#host }, "lost the connection to Redis");
    else this.#log.info({ address: this.#host }, "reconnected to Redis");
  }

  /** A server that is out of memory or read-only keeps the connection and refuses each write. */
  #noteWrite(key: string, error: Error | null | undefined): void {
    if (!isRefusal(error) || this.#refusedKey !== undefined) return;
    this.#log.error({ cause: error.message }, "Redis refuses writes");
    this.#refusedKey = key;
    this.#scheduleProbe();
  }

  /**
   * A service that is idle or unhealthy publishes nothing, and so would not learn that writes have stopped or started
   * to work. Nor would a reader learn that it was left on a replica. A cluster redirects its clients by itself.
   */
  #scheduleProbe(): void {
    this.#cancelProbe?.();
    const refusedKey = this.#refusedKey;
    if (this.isClosed || (this.#isCluster && refusedKey === undefined)) return;
    this.#cancelProbe = systemClock.after(refusedKey === undefined ? PROBE_INTERVAL_MS : RETRY_DELAY_MS, async () => {
      const key = refusedKey ?? KEY_PREFIX;
      const clients = this.#isCluster ? [this.#writer] : [...this.#clients];
      const errors = await Promise.all(clients.map((client) => probe(client, key)));
      if (this.isClosed) return;
      this.#noteWrite(key, errors.find(isRefusal));
      if (refusedKey !== undefined && !errors.some(Boolean)) {
        this.#refusedKey = undefined;
        this.#noteBreak();
      }
      this.#scheduleProbe();
    });
  }
}

/** Tries a write that stores nothing, on the node that has `key`. Resolves to its error, if any. */
function probe(redis: RedisClient, key: string): Promise<Error | undefined> {
  return redis.set(`${KEY_PREFIX}probe:{${key}}`, "", "XX").then(() => undefined, (error: Error) => error);
}
