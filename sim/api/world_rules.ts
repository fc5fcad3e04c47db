import { describeValue, isObject } from "../../base/values.ts";
import { DEFAULT_WORLD } from "../../proto/control.ts";
import { isPlainName, isWorldPattern, matchesWorld, NAME_RULE } from "../../proto/world_name.ts";
import { numberWithin, wholeNumberFrom } from "./option_checks.ts";

/** How one world, or one kind of world, is hosted. */
export interface HostingOptions {
  /** Default: the server's. */
  readonly maxPlayers?: number;
  /** Whether its checkpoint is kept for good, through being empty and through any restart. Default false. */
  readonly persistent?: boolean;
  /** Of a kind: how many may run at once, on all sims together. Default 100. */
  readonly maxWorlds?: number;
  /** Of a kind: how long one runs on with nobody in it, from 1 to 3,600. Default 10. */
  readonly idleSeconds?: number;
  /** Of a persistent kind: how many may be stored. `deleteWorld` frees a place. Default 10,000. */
  readonly maxStoredWorlds?: number;
  /** Of a kind: how long a sim that is stopping lets one play on, before handing it over. Up to 86,400. Default 0. */
  readonly drainSeconds?: number;
}

export interface WorldRule extends Required<HostingOptions> {
  /** A name, or a kind. */
  readonly pattern: string;
  readonly onDemand: boolean;
}

/** The worlds that a server hosts. */
export class WorldRules {
  /** The most particular first. */
  readonly all: readonly WorldRule[];
  /** The names of those that always run, as listed. */
  readonly fixed: readonly string[];

  constructor(
    worlds: readonly string[] | Readonly<Record<string, HostingOptions>> = [DEFAULT_WORLD],
    maxPlayers: number,
  ) {
    const listed = Array.isArray(worlds)
      ? worlds.map((name) => [name, {}])
      : Object.entries(isObject(worlds) ? worlds : {});
    if (listed.length === 0) throw new TypeError("worlds must list at least one name");
    const rules = Array.from(
      new Map(listed as [string, HostingOptions][]),
      ([pattern, options]) => ruleOf(pattern, options, maxPlayers),
    );
    this.fixed = rules.filter(({ onDemand }) => !onDemand).map(({ pattern }) => pattern);
    this.all = rules.toSorted((a, b) => Number(a.onDemand) - Number(b.onDemand) || b.pattern.length - a.pattern.length);
  }

  ruleFor(world: string): WorldRule | undefined {
    return isPlainName(world) ? this.all.find(({ pattern }) => matchesWorld(pattern, world)) : undefined;
  }
}

function ruleOf(pattern: string, options: HostingOptions, defaultMaxPlayers: number): WorldRule {
  const onDemand = isWorldPattern(pattern);
  if (!(isPlainName(pattern) || onDemand)) {
    throw new TypeError(
      `A world's name must be ${NAME_RULE}, or a kind such as "duel.*", not ${describeValue(pattern)}`,
    );
  }
  const {
    maxPlayers = defaultMaxPlayers,
    persistent = false,
    maxWorlds = 100,
    idleSeconds = 10,
    maxStoredWorlds = 10_000,
    drainSeconds = 0,
    ...rest
  } = options;
  if (Object.keys(rest).length > 0) throw new TypeError(`World ${pattern} has no option ${Object.keys(rest)[0]}`);
  return {
    ...{ pattern, onDemand, persistent },
    maxPlayers: wholeNumberFrom(1, "maxPlayers", maxPlayers),
    maxWorlds: wholeNumberFrom(1, "maxWorlds", maxWorlds),
    idleSeconds: numberWithin(1, 3600, "idleSeconds", idleSeconds),
    maxStoredWorlds: wholeNumberFrom(1, "maxStoredWorlds", maxStoredWorlds),
    drainSeconds: numberWithin(0, 86_400, "drainSeconds", drainSeconds),
  };
}
