import { KEY_PREFIX } from "./redis_connection.ts";
import { type KindId, LISTINGS_PER_CALL, UNLISTED_MS } from "./registry.ts";

// A kind's listings are three keys in one hash slot: a hash of each world's epoch and text, the names by when they last
// changed, and the names by when they run out. A listing that has gone stays in the two sorted sets for a while, which
// is how a reader learns of that. The scripts need `now`, in ms.

export function listingKeysOf({ game, kind }: KindId): string[] {
  return ["texts", "changes", "expiries"].map((part) => `${KEY_PREFIX}listings:{${game}:${kind}}:${part}`);
}

const LISTINGS = `
  local texts, changes, expiries = KEYS[1], KEYS[2], KEYS[3]
  local serial
  local function noteChange(name)
    -- From the time, so that it still rises when Redis has been emptied.
    serial = (serial or math.max(now * 1000, redis.call("ZREVRANGE", changes, 0, 0, "WITHSCORES")[2] or 0)) + 1
    redis.call("ZADD", changes, serial, name)
  end
  local function remove(name)
    noteChange(name)
    redis.call("ZADD", expiries, now + ${UNLISTED_MS}, name)
  end
  local function split(stored)
    if not stored then return -1, "" end
    local space = string.find(stored, " ", 1, true)
    return tonumber(string.sub(stored, 1, space - 1)), string.sub(stored, space + 1)
  end
  for _, name in ipairs(redis.call("ZRANGEBYSCORE", expiries, "-inf", now, "LIMIT", 0, ${LISTINGS_PER_CALL})) do
    if redis.call("HDEL", texts, name) == 1 then remove(name)
    else
      redis.call("ZREM", changes, name)
      redis.call("ZREM", expiries, name)
    end
  end`;

export const LISTING_SCRIPTS = {
  /** ARGV is the limit, and then each write's name, epoch, text and time. */
  writeListings: `${LISTINGS}
    local isWhole = 1
    for i = 2, #ARGV, 4 do
      local name, epoch, text = ARGV[i], ARGV[i + 1], ARGV[i + 2]
      local oldEpoch, oldText = split(redis.call("HGET", texts, name))
      if oldEpoch > tonumber(epoch) then
      elseif text == "" then
        if redis.call("HDEL", texts, name) == 1 then remove(name) end
      elseif oldText == "" and redis.call("HLEN", texts) >= tonumber(ARGV[1]) then isWhole = 0
      else
        if text ~= oldText then noteChange(name) end
        if text ~= oldText or oldEpoch ~= tonumber(epoch) then redis.call("HSET", texts, name, epoch .. " " .. text) end
        redis.call("ZADD", expiries, now + ARGV[i + 3], name)
      end
    end
    for _, key in ipairs(KEYS) do redis.call("PEXPIRE", key, ${UNLISTED_MS}) end
    return isWhole`,
  /** Returns the count and the cursor, and then each change's name and text. */
  readListings: `${LISTINGS}
    local found = redis.call("ZRANGEBYSCORE", changes, "(" .. ARGV[1], "+inf", "WITHSCORES", "LIMIT", 0, ${LISTINGS_PER_CALL})
    local reply = { redis.call("HLEN", texts), found[#found] or ARGV[1] }
    for i = 1, #found, 2 do
      local _, text = split(redis.call("HGET", texts, found[i]))
      reply[i + 2], reply[i + 3] = found[i], text
    end
    return reply`,
};
