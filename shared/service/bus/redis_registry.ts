import type { Buffer } from "node:buffer";
import { every, systemClock } from "../../clock.ts";
import { asBuffer, KEY_PREFIX, type RedisClient } from "./redis_connection.ts";
import { LISTING_SCRIPTS, listingKeysOf } from "./redis_listings.ts";
import {
  type Advert,
  ADVERT_MS,
  type CheckpointWrite,
  type ClaimedLease,
  type JournalWrite,
  type KindId,
  LEASE_MS,
  type LeaseId,
  type LeaseState,
  type ListingChanges,
  type ListingWrite,
  type Parting,
  type Registry,
  STOPPED_MS,
  UNCLAIMED_MS,
  type WorldId,
} from "./registry.ts";

// A world's lease and checkpoint are one hash, a game's adverts another, and the names of a kind's stored worlds a set.
// So each script here touches one key, which is all that Redis Cluster asks. Times are Redis's own, since no two machines'
// clocks agree.

/** A longer checkpoint does not come with its lease, but is fetched after it. */
const INLINE_BYTES = 64 * 1024;
/** In place of a time or a count, which Lua could not read as infinite. */
const UNBOUNDED = Number.MAX_SAFE_INTEGER;

const NOW = `
  local time = redis.call("TIME")
  local now = time[1] * 1000 + math.floor(time[2] / 1000)`;

/** ARGV[1] is the caller's id, and ARGV[2] the epoch that it holds or knows of. */
const WORLD = `${NOW}
  local fields = redis.call("HMGET", KEYS[1], "holder", "epoch", "until", "version", "serial", "pinned", "increments")
  local holder, epoch, version = fields[1], tonumber(fields[2]) or 0, tonumber(fields[4]) or 0
  local current = (tonumber(fields[3]) or 0) > now and holder
  local held = holder == ARGV[1] and epoch == tonumber(ARGV[2])
  local function extend()
    redis.call("HSET", KEYS[1], "until", now + ${LEASE_MS})
    if fields[6] ~= "1" then redis.call("PEXPIRE", KEYS[1], ${UNCLAIMED_MS}) end
  end
  local function grant()
    local isFirst = epoch == 0
    epoch = math.max(now, epoch + 1, ARGV[2] + 1)
    if isFirst then redis.call("HSET", KEYS[1], "first", epoch) end

    redis.call("HSET", KEYS[1], "holder", ARGV[1], "epoch", epoch, "serial", 0)
    extend()
  end
  local increments = tonumber(fields[7]) or 0
  local function parts(command)
    local found = { redis.call(command, KEYS[1], "checkpoint") }
    for i = 1, increments do found[i + 1] = redis.call(command, KEYS[1], "increment" .. i) end
    return found
  end
  local function dropIncrements()
    for i = 1, increments do redis.call("HDEL", KEYS[1], "increment" .. i) end
    redis.call("HDEL", KEYS[1], "increments")
  end
  local function pin(pinned)
    redis.call("HSET", KEYS[1], "pinned", pinned and 1 or 0)
    if pinned then redis.call("PERSIST", KEYS[1]) else redis.call("PEXPIRE", KEYS[1], ${UNCLAIMED_MS}) end
  end`;

/** A region's journal is the fields from `journalFirst` up to `journalEnd`, each with its tick in another. */
const JOURNAL = `
  local span = redis.call("HMGET", KEYS[1], "journalFirst", "journalEnd")
  local first, last = tonumber(span[1]) or 0, (tonumber(span[2]) or 0) - 1
  local function trimJournal(tick)
    while first <= last and tonumber(redis.call("HGET", KEYS[1], "journalTick" .. first)) <= tick do
      redis.call("HDEL", KEYS[1], "journal" .. first, "journalTick" .. first)
      first = first + 1
    end
  end`;

const SCRIPTS = {
  claim: `${WORLD}
    if (current and current ~= ARGV[1]) or tonumber(ARGV[3]) < version then return false end
    local previous = epoch
    grant()
    redis.call("HDEL", KEYS[1], "aside", "asideUntil")
    local length = 0
    for _, part in ipairs(parts("HSTRLEN")) do length = length + part end
    return { epoch, previous, length <= ${INLINE_BYTES} and parts("HGET") }`,
  load: `${WORLD}
    return held and parts("HGET")`,
  renew: `${WORLD}
    local own = tonumber(ARGV[2])
    if holder == ARGV[1] and epoch >= own then extend()
    elseif epoch < own or (ARGV[3] == "true" and own < (tonumber(redis.call("HGET", KEYS[1], "first")) or 0)) then
      grant()
      if ARGV[3] == "true" then redis.call("HDEL", KEYS[1], "first") end
    else return false end
    return epoch`,
  save: `${WORLD}
    if not held or tonumber(ARGV[3]) < tonumber(fields[5]) then return 0 end
    if not ARGV[7] then
      redis.call("HSET", KEYS[1], "serial", ARGV[3], "version", ARGV[4], "checkpoint", ARGV[6])
      dropIncrements()
    elseif ARGV[7] == fields[5] then
      increments = increments + 1
      redis.call("HSET", KEYS[1], "serial", ARGV[3], "increments", increments, "increment" .. increments, ARGV[6])
    else return 0 end
    pin(ARGV[5] == "true")
    return 1`,
  appendJournal: `${WORLD}${JOURNAL}
    if not held then return 0 end
    trimJournal(tonumber(ARGV[4]))
    last = last + 1
    redis.call("HSET", KEYS[1], "journalFirst", first, "journalEnd", last + 1)
    redis.call("HSET", KEYS[1], "journal" .. last, ARGV[5], "journalTick" .. last, ARGV[3])
    return 1`,
  readJournal: `${JOURNAL}
    local entries = {}
    for i = first, last do table.insert(entries, redis.call("HGET", KEYS[1], "journal" .. i)) end
    return entries`,
  now: `return redis.call("TIME")`,
  release: `${WORLD}${JOURNAL}
    if not held then return end
    redis.call("HDEL", KEYS[1], "holder")
    if ARGV[3] == "pinned" then pin(true) end
    if ARGV[3] == "discarded" then
      trimJournal(math.huge)
      redis.call("HDEL", KEYS[1], "checkpoint", "version", "pinned", "journalFirst", "journalEnd")
      dropIncrements()
      redis.call("PEXPIRE", KEYS[1], ${STOPPED_MS})
    end`,
  leaseOf: `${WORLD}
    local aside = redis.call("HMGET", KEYS[1], "aside", "asideUntil")
    local left = aside[1] and tonumber(aside[2]) - now or 0
    return { epoch, version, current, left > 0 and tonumber(aside[1]), left > ${UNBOUNDED} / 2 }`,
  setAside: `${WORLD}
    if epoch == 0 then return end
    redis.call("HSET", KEYS[1], "aside", ARGV[3], "asideUntil", math.min(now + ARGV[4], ${UNBOUNDED}))
    if tonumber(ARGV[4]) == ${UNBOUNDED} then pin(true) end`,
  countStored: `
    if redis.call("SCARD", KEYS[1]) < tonumber(ARGV[2]) then redis.call("SADD", KEYS[1], ARGV[1]) end
    return redis.call("SISMEMBER", KEYS[1], ARGV[1])`,
  adverts: `${NOW}
    local added = 0
    if ARGV[2] then
      added = redis.call("HSET", KEYS[1], ARGV[1], (now + ${ADVERT_MS}) .. " " .. ARGV[2])
      redis.call("PEXPIRE", KEYS[1], ${ADVERT_MS})
    elseif ARGV[1] then redis.call("HDEL", KEYS[1], ARGV[1]) end
    local all, current = redis.call("HGETALL", KEYS[1]), {}
    for i = 1, #all, 2 do
      local space = string.find(all[i + 1], " ", 1, true)
      if tonumber(string.sub(all[i + 1], 1, space)) > now then table.insert(current, string.sub(all[i + 1], space))
      else redis.call("HDEL", KEYS[1], all[i]) end
    end
    return { added, current }`,
};

/** A checkpoint's base, and then its increments. */
type Parts = (Buffer | null)[];

type Argument = string | number | Buffer;

/** The registry in Redis. */
export class RedisRegistry implements Registry {
  readonly #redis: RedisClient;
  readonly #bulk: RedisClient;

  /** Checkpoints travel on `bulk`, so that a large one never holds up a lease's renewal. */
  constructor(redis: RedisClient, bulk: RedisClient) {
    this.#redis = redis;
    this.#bulk = bulk;
    for (const [name, lua] of Object.entries(SCRIPTS)) {
      for (const client of [redis, bulk]) client.defineCommand(`sightline_${name}`, { numberOfKeys: 1, lua });
    }
    for (const [name, lua] of Object.entries(LISTING_SCRIPTS)) {
      redis.defineCommand(`sightline_${name}`, { numberOfKeys: 3, lua: NOW + lua });
    }
  }

  async claim(world: WorldId, holder: string, version: number, knownEpoch: number): Promise<ClaimedLease | undefined> {
    const reply = await this.#run<[number, number, Parts | null] | null>(
      "claim",
      keyOf(world),
      holder,
      knownEpoch,
      version,
    );
    if (reply === null) return undefined;
    const [epoch, previousEpoch, inline] = reply;
    const parts = inline ?? await this.#load({ ...world, holder, epoch });
    if (parts[0] === null) return { epoch, previousEpoch, checkpoint: undefined };
    // An increment that is missing is given as empty, and so does not open.
    const [base, ...increments] = parts.map((part) => new Uint8Array(part ?? []));
    return { epoch, previousEpoch, checkpoint: { base, increments } };
  }

  async renew(leaseId: LeaseId, isValid = false): Promise<number | undefined> {
    return await this.#run<number | null>("renew", keyOf(leaseId), leaseId.holder, leaseId.epoch, `${isValid}`) ??
      undefined;
  }

  async save(leaseId: LeaseId, { bytes, serial, follows, version, persistent }: CheckpointWrite): Promise<boolean> {
    const { holder, epoch } = leaseId;
    const write = [serial, version, `${persistent}`, asBuffer(bytes), ...follows === undefined ? [] : [follows]];
    return await this.#run("save", keyOf(leaseId), holder, epoch, ...write) === 1;
  }

  async appendJournal(leaseId: LeaseId, { tick, savedTick, bytes }: JournalWrite): Promise<boolean> {
    const { holder, epoch } = leaseId;
    return await this.#run("appendJournal", keyOf(leaseId), holder, epoch, tick, savedTick, asBuffer(bytes)) === 1;
  }

  async readJournal(world: WorldId): Promise<Uint8Array[]> {
    return (await this.#run<Buffer[]>("readJournal", keyOf(world))).map((entry) => new Uint8Array(entry));
  }

  /** The key makes it the same node's time for all of a game's sims. */
  async now(game: string): Promise<number> {
    const [seconds, micros] = await this.#run<[Buffer, Buffer]>("now", advertsKeyOf(game));
    return Number(`${seconds}`) * 1000 + Number(`${micros}`) / 1000;
  }

  async release(leaseId: LeaseId, parting: Parting): Promise<void> {
    await this.#run("release", keyOf(leaseId), leaseId.holder, leaseId.epoch, parting);
  }

  async leaseOf(world: WorldId): Promise<LeaseState> {
    type Reply = [number, number, Buffer | null, number | null, 1 | null];
    const [epoch, version, holder, aside, isFinal] = await this.#run<Reply>("leaseOf", keyOf(world), "", 0);
    const setAside = aside !== null && { setAside: { version: aside, isFinal: isFinal === 1 } };
    return { epoch, version, holder: holder?.toString(), ...setAside };
  }

  async setAside(world: WorldId, version: number, forMs: number): Promise<void> {
    await this.#run("setAside", keyOf(world), "", 0, version, Math.min(forMs, UNBOUNDED));
  }

  async countStored({ game, world }: WorldId, kind: string, limit: number): Promise<boolean> {
    return await this.#run("countStored", storedKeyOf(game, kind), world, Math.min(limit, UNBOUNDED)) === 1;
  }

  async uncountStored({ game, world }: WorldId, kind: string): Promise<void> {
    await this.#redis.srem(storedKeyOf(game, kind), world);
  }

  advertise(game: string, advert: Advert): ReturnType<Registry["advertise"]> {
    return this.#changeAdverts(game, advert.id, JSON.stringify(advert));
  }

  async adverts(game: string, withdrawnId?: string): Promise<Advert[]> {
    return (await this.#changeAdverts(game, ...withdrawnId === undefined ? [] : [withdrawnId])).adverts;
  }

  async writeListings(kind: KindId, writes: readonly ListingWrite[], limit = Infinity): Promise<boolean> {
    const args = writes.flatMap(({ name, epoch, text, forMs }) => [name, epoch, text, Math.ceil(forMs)]);
    return await this.#run("writeListings", ...listingKeysOf(kind), Math.min(limit, UNBOUNDED), ...args) === 1;
  }

  async readListings(kind: KindId, since: number): Promise<ListingChanges> {
    const [count, cursor, ...parts] = await this.#run<[number, ...Buffer[]]>(
      "readListings",
      ...listingKeysOf(kind),
      since,
    );
    const changes = Array.from(
      { length: parts.length / 2 },
      (_, i) => [`${parts[2 * i]}`, `${parts[2 * i + 1]}`] as const,
    );
    return { changes, cursor: Number(`${cursor}`), count };
  }

  async #changeAdverts(game: string, ...change: string[]): ReturnType<Registry["advertise"]> {
    const [added, current] = await this.#run<[number, Buffer[]]>("adverts", advertsKeyOf(game), ...change);
    return { adverts: current.map((text) => JSON.parse(text.toString())), wasListed: added === 0 };
  }

  /** It may take longer than a lease, and so keeps that up meanwhile. */
  async #load(leaseId: LeaseId): Promise<Parts> {
    const stopRenewing = every(systemClock, LEASE_MS / 4, () => void this.renew(leaseId).catch(() => {}));
    const parts = await this.#run<Parts | null>("load", keyOf(leaseId), leaseId.holder, leaseId.epoch).finally(
      stopRenewing,
    );
    if (parts === null) throw new Error("The lease was lost while its checkpoint was fetched");
    return parts;
  }

  #run<Reply>(script: keyof typeof SCRIPTS | keyof typeof LISTING_SCRIPTS, ...args: Argument[]): Promise<Reply> {
    const client = script === "save" || script === "load" ? this.#bulk : this.#redis;
    const commands = client as unknown as Record<string, (...args: Argument[]) => Promise<Reply>>;
    return commands[`sightline_${script}Buffer`](...args);
  }
}

function keyOf({ game, world }: WorldId): string {
  return `${KEY_PREFIX}world:${game}:${world}`;
}

function advertsKeyOf(game: string): string {
  return `${KEY_PREFIX}sims:${game}`;
}

function storedKeyOf(game: string, kind: string): string {
  return `${KEY_PREFIX}stored:${game}:${kind}`;
}
