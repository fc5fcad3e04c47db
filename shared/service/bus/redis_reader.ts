import type { Buffer } from "node:buffer";
import { delay, systemClock } from "../../clock.ts";
import type { EntryListener, Subscription } from "./bus.ts";
import { corkForTurn, type RedisClient, RETRY_DELAY_MS } from "./redis_connection.ts";
import { StreamGaps } from "./stream_counts.ts";

/** Below the socket's timeout, so that a quiet stream is not taken for a frozen server. */
const BLOCK_MS = 500;
/** A script, so that in a cluster it goes to the node whose clock numbers the stream's entries. */
const TIME_SCRIPT = "local time = redis.call('TIME') return time[1] * 1000 + math.floor(time[2] / 1000)";

/** An answer that came this quickly is exact enough to work the time out from, for this long. */
const MAX_TIME_TRIP_MS = 2, TIME_INTERVAL_MS = 1000;

type StoredEntry = [id: Buffer, fields: Buffer[]];

/** What a reader tells its bus. */
export interface ReaderOwner {
  noteFailing(isFailing: boolean): void;
  noteLost(count: number): void;
  noteCancelled(): void;
}

/** Reads one stream, on a connection of its own. */
export class RedisReader implements Subscription {
  readonly #client: RedisClient;
  readonly #key: string;
  readonly #onEntry: EntryListener;
  readonly #owner: ReaderOwner;
  readonly #gaps = new StreamGaps();
  /** The id of the last entry read. After a failure there is none. */
  #cursor: string | undefined;
  /** How far Redis's clock is ahead of this process's. After a failure that is not known. */
  #time: { readonly offsetMs: number; readonly untilMs: number } | undefined;
  #isCancelled = false;
  #isPaused = false;
  /** Set while it is paused and has no read under way. A poll passes on whom to tell when it is done. */
  #wake: ((onPolled?: () => void) => void) | undefined;

  constructor(client: RedisClient, key: string, onEntry: EntryListener, owner: ReaderOwner) {
    [this.#client, this.#key, this.#onEntry, this.#owner] = [client, key, onEntry, owner];
  }

  async start(): Promise<void> {
    this.#cursor = await this.#lastEntryId();
    void this.#follow();
  }

  pause(): void {
    this.#isPaused = true;
  }

  resume(): void {
    this.#isPaused = false;
    this.#wake?.();
  }

  poll(onPolled: () => void): void {
    if (this.#wake) this.#wake(onPolled);
    else onPolled();
  }

  cancel(): void {
    this.#isCancelled = true;
    this.#owner.noteCancelled();
    this.#client.disconnect();
  }

  async #follow(): Promise<void> {
    while (!this.#isCancelled) {
      const onPolled = this.#isPaused && this.#cursor !== undefined ? await this.#sleep() : undefined;
      const read = await this.#read(onPolled !== undefined).catch(() => undefined);
      if (this.#isCancelled) return;
      if (read) this.#deliver(read.entries, read.timeMs);
      else {
        this.#cursor = this.#time = undefined;
        this.#owner.noteFailing(true);
      }
      onPolled?.();
      if (!read) await delay(systemClock, RETRY_DELAY_MS);
    }
  }

  #sleep(): Promise<(() => void) | undefined> {
    return new Promise((resolve) => {
      this.#wake = (onPolled) => {
        this.#wake = undefined;
        resolve(onPolled);
      };
    });
  }

  /** A poll does not block, and also gives Redis's time. */
  async #read(isPoll: boolean): Promise<{ entries: StoredEntry[]; timeMs?: number }> {
    const client = this.#client, key = this.#key;
    if (this.#cursor === undefined) {
      // After an outage, start from the end: what lies before is stale, and an emptied Redis has lower ids.
      this.#cursor = await this.#lastEntryId();
      this.#owner.noteFailing(false);
    }
    const cursor = this.#cursor;
    if (isPoll) corkForTurn(client);
    const [streams, timeMs] = isPoll
      ? await Promise.all([client.xreadBuffer("STREAMS", key, cursor), this.#redisNow()])
      : [await client.xreadBuffer("BLOCK", BLOCK_MS, "STREAMS", key, cursor)];
    // They are taken out of the reply, for the reason that `sendLarge` gives.
    const entries = streams?.pop()?.[1] ?? [];
    if (entries.length === 0) {
      // A stream that is made again after the server's clock went back has lower ids, which no read would find.
      const last = await this.#lastEntryId();
      if (isBefore(last, cursor)) this.#cursor = last;
    }
    return { entries, timeMs };
  }

  async #redisNow(): Promise<number> {
    const askedMs = systemClock.now();
    if (this.#time && askedMs < this.#time.untilMs) return askedMs + this.#time.offsetMs;
    const redisMs = await this.#client.eval(TIME_SCRIPT, 1, this.#key) as number;
    const roundTripMs = systemClock.now() - askedMs;
    if (roundTripMs <= MAX_TIME_TRIP_MS) {
      this.#time = { offsetMs: redisMs - (askedMs + roundTripMs / 2), untilMs: askedMs + TIME_INTERVAL_MS };
    }
    return redisMs;
  }

  #deliver(entries: readonly StoredEntry[], timeMs: number | undefined): void {
    for (const [idBytes, [, bytes, , label]] of entries) {
      const id = this.#cursor = idBytes.toString();
      // The first release wrote no label.
      if (label) this.#owner.noteLost(this.#gaps.before(label.toString()));
      // An id begins with the time at which Redis took the entry.
      const waitedMs = timeMs === undefined ? 0 : Math.max(0, timeMs - parseInt(id));
      if (bytes && !this.#isCancelled) {
        this.#onEntry(new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length), waitedMs);
      }
    }
  }

  async #lastEntryId(): Promise<string> {
    return (await this.#client.xrevrange(this.#key, "+", "-", "COUNT", 1))[0]?.[0] ?? "0-0";
  }
}

function isBefore(id: string, other: string): boolean {
  const [[ms, sequence], [otherMs, otherSequence]] = [id, other].map((text) => text.split("-").map(BigInt));
  return ms < otherMs || (ms === otherMs && sequence < otherSequence);
}
