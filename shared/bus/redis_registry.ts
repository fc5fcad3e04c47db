import type { Buffer } from "node:buffer";
import { asBuffer, KEY_PREFIX, type RedisClient } from "./redis_connection.ts";
import {
  type Advert,
  ADVERT_MS,
  type CheckpointWrite,
  type Grant,
  LEASE_MS,
  type LeaseState,
  type Parting,
  type Registry,
  STOPPED_MS,
  type Tenure,
  UNCLAIMED_MS,
  type WorldId,
} from "./registry.ts";

// A world's lease and checkpoint are one hash, and a game's adverts another. So each script touches one key, which is
// all that Redis Cluster asks. Times are Redis's own, since no two machines' clocks agree.

const NOW = `
  local time = redis.call("TIME")
  local now = time[1] * 1000 + math.floor(time[2] / 1000)`;

/** ARGV[1] is the caller's id, and ARGV[2] the epoch that it holds or knows of. */
const WORLD = `${NOW}
  local fields = redis.call("HMGET", KEYS[1], "holder", "epoch", "until", "version", "serial", "pinned")
  local holder, epoch, version = fields[1], tonumber(fields[2]) or 0, tonumber(fields[4]) or 0
  local current = (tonumber(fields[3]) or 0) > now and holder
  local held = holder == ARGV[1] and epoch == tonumber(ARGV[2])
  local function extend()
    redis.call("HSET", KEYS[1], "until", now + ${LEASE_MS})
    if fields[6] ~= "1" then redis.call("PEXPIRE", KEYS[1], ${UNCLAIMED_MS}) end
  end
  local function grant()
    epoch = math.max(now, epoch + 1, ARGV[2] + 1)
    redis.call("HSET", KEYS[1], "holder", ARGV[1], "epoch", epoch, "serial", 0)
    extend()
  end
  local function pin(pinned)
    redis.call("HSET", KEYS[1], "pinned", pinned and 1 or 0)
    if pinned then redis.call("PERSIST", KEYS[1]) else redis.call("PEXPIRE", KEYS[1], ${UNCLAIMED_MS}) end
  end`;

const SCRIPTS = {
  claim: `${WORLD}
    if (current and current ~= ARGV[1]) or tonumber(ARGV[3]) < version then return false end
    local previous = epoch
    grant()
    return { epoch, previous, redis.call("HGET", KEYS[1], "checkpoint") }`,
  renew: `${WORLD}
    if holder == ARGV[1] then extend()
    elseif epoch >= tonumber(ARGV[2]) or current then return false
    else grant() end
    return epoch`,
  save: `${WORLD}
    if not held or tonumber(ARGV[3]) < tonumber(fields[5]) then return 0 end
    redis.call("HSET", KEYS[1], "serial", ARGV[3], "version", ARGV[4], "checkpoint", ARGV[6])
    pin(ARGV[5] == "true")
    return 1`,
  release: `${WORLD}
    if not held then return end
    redis.call("HDEL", KEYS[1], "holder")
    if ARGV[3] == "pinned" then pin(true) end
    if ARGV[3] == "discarded" then
      redis.call("HDEL", KEYS[1], "checkpoint", "version", "pinned")
      redis.call("PEXPIRE", KEYS[1], ${STOPPED_MS})
    end`,
  leaseOf: `${WORLD}
    return { epoch, version, current }`,
  adverts: `${NOW}
    if ARGV[2] then
      redis.call("HSET", KEYS[1], ARGV[1], (now + ${ADVERT_MS}) .. " " .. ARGV[2])
      redis.call("PEXPIRE", KEYS[1], ${ADVERT_MS})
    elseif ARGV[1] then redis.call("HDEL", KEYS[1], ARGV[1]) end
    local all, current = redis.call("HGETALL", KEYS[1]), {}
    for i = 1, #all, 2 do
      local space = string.find(all[i + 1], " ", 1, true)
      if tonumber(string.sub(all[i + 1], 1, space)) > now then table.insert(current, string.sub(all[i + 1], space))
      else redis.call("HDEL", KEYS[1], all[i]) end
    end
    return current`,
};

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
  }

  async claim(world: WorldId, holder: string, version: number, knownEpoch: number): Promise<Grant | undefined> {
    const reply = await this.#run<[number, number, Buffer | null] | null>(
      "claim",
      keyOf(world),
      holder,
      knownEpoch,
      version,
    );
    if (reply === null) return undefined;
    const [epoch, previousEpoch, bytes] = reply;
    return { epoch, previousEpoch, checkpoint: bytes ? new Uint8Array(bytes) : undefined };
  }

  async renew(tenure: Tenure): Promise<number | undefined> {
    return await this.#run<number | null>("renew", keyOf(tenure), tenure.holder, tenure.epoch) ?? undefined;
  }

  async save(tenure: Tenure, { bytes, serial, version, persistent }: CheckpointWrite): Promise<boolean> {
    const { holder, epoch } = tenure;
    return await this.#run("save", keyOf(tenure), holder, epoch, serial, version, `${persistent}`, asBuffer(bytes)) ===
      1;
  }

  async release(tenure: Tenure, parting: Parting): Promise<void> {
    await this.#run("release", keyOf(tenure), tenure.holder, tenure.epoch, parting);
  }

  async leaseOf(world: WorldId): Promise<LeaseState> {
    const [epoch, version, holder] = await this.#run<[number, number, Buffer | null]>("leaseOf", keyOf(world), "", 0);
    return { epoch, version, holder: holder?.toString() };
  }

  async adverts(game: string, id?: string, advert?: Advert): Promise<Advert[]> {
    const change = [id, advert && JSON.stringify(advert)].filter((part) => part !== undefined);
    const current = await this.#run<Buffer[]>("adverts", `${KEY_PREFIX}sims:${game}`, ...change);
    return current.map((text) => JSON.parse(text.toString()));
  }

  #run<Reply>(script: keyof typeof SCRIPTS, key: string, ...args: Argument[]): Promise<Reply> {
    const client = script === "save" ? this.#bulk : this.#redis;
    const commands = client as unknown as Record<string, (...args: Argument[]) => Promise<Reply>>;
    return commands[`sightline_${script}Buffer`](key, ...args);
  }
}

function keyOf({ game, world }: WorldId): string {
  return `${KEY_PREFIX}world:${game}:${world}`;
}
