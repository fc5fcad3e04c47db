import type { JoinRequest } from "../../proto/bus_entry.ts";
import { CloseCode, type Closure } from "../../proto/close_code.ts";
import type { Clock } from "../../shared/clock.ts";
import { RateLimit } from "../../shared/service/rate_limit.ts";
import type { Roster } from "../players/roster.ts";

const MINUTE_MS = 60_000;
const MAX_REMEMBERED_JOINS = 4096;

/** For one user; and for one address, for each connection that it may have. */
const LIMITS = {
  joinsPerMinute: { user: 60, address: 8 },
  worldsPerMinute: { user: 20, address: 0.5 },
  heldSeats: { user: 5, address: 0.5 },
};

type HeldRosters = ReadonlyMap<string, { readonly roster: Pick<Roster, "sessions" | "ofUser"> }>;

/** Keeps one user, or one address, from taking a sim's seats and worlds. A player who resumes is not counted. */
export class JoinLimits {
  readonly #joins: RateLimit;
  readonly #worlds: RateLimit;
  readonly #held: HeldRosters;
  /** Their secrets, oldest first. A gateway repeats a join while it waits, and takes it from world to world. */
  readonly #counted = new Set<string>();

  constructor(clock: Clock, held: HeldRosters) {
    this.#joins = new RateLimit(clock, MINUTE_MS);
    this.#worlds = new RateLimit(clock, MINUTE_MS);
    this.#held = held;
  }

  /** Counts a new player, and returns why it may not come in, if it may not. */
  checkJoin(request: JoinRequest): Closure | undefined {
    const counted = this.#counted;
    if (counted.has(request.secret)) return undefined;
    counted.add(request.secret);
    if (counted.size > MAX_REMEMBERED_JOINS) counted.delete(counted.values().next().value!);
    const returns = this.#held.get(request.world)?.roster.ofUser(request.identity?.user) !== undefined;
    const refusal = check(request, "joinsPerMinute", "joins a minute", (key, limit) => this.#joins.take(key, limit)) ??
      check(
        request,
        "heldSeats",
        "seats held for lost connections",
        (key, limit) => returns || this.#countHeld(key) < limit,
      );
    // Its refusal may be lost, and its repeat must not get in.
    if (refusal) counted.delete(request.secret);
    return refusal;
  }

  /** Likewise for a world that it would start. */
  checkNewWorld(request: JoinRequest): Closure | undefined {
    return check(request, "worldsPerMinute", "new worlds a minute", (key, limit) => this.#worlds.take(key, limit));
  }

  #countHeld(key: string): number {
    let count = 0;
    for (const { roster } of this.#held.values()) {
      for (const { connected, user, address } of roster.sessions.values()) {
        if (!connected && (key === keyOf("user", user) || key === keyOf("address", address))) count++;
      }
    }
    return count;
  }
}

function keyOf(who: "user" | "address", name: string | undefined): string | undefined {
  return name === undefined ? undefined : `${who} ${name}`;
}

function check(
  { identity, address }: JoinRequest,
  name: keyof typeof LIMITS,
  what: string,
  allows: (key: string, limit: number) => boolean,
): Closure | undefined {
  for (const who of ["user", "address"] as const) {
    const key = keyOf(who, who === "user" ? identity?.user : address?.key);
    if (key === undefined) continue;
    const limit = Math.max(
      LIMITS[name].user,
      who === "user" ? 0 : Math.ceil(LIMITS[name].address * address!.maxConnections),
    );
    if (!allows(key, limit)) {
      return { code: CloseCode.Unavailable, reason: `this ${who} has reached its limit of ${limit} ${what}` };
    }
  }
}
