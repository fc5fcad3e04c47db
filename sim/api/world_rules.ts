import { describeValue, isObject } from "../../base/values.ts";
import { DEFAULT_WORLD } from "../../proto/control.ts";
import { isPlainName, isWorldPattern, matchesWorld, NAME_RULE } from "../../proto/world_name.ts";
import { KindSchema } from "../../shared/worlds/kind_schema.ts";
import type { HostingOptions } from "./hosting_options.ts";
import { numberWithin, wholeNumberFrom } from "./option_checks.ts";
import { RegionGrid } from "./regions.ts";
import { DefinedWorld, type WorldDefinition } from "./world_definition.ts";

export type WorldList = readonly (string | WorldDefinition)[] | Readonly<Record<string, HostingOptions>>;

export interface WorldRule extends Required<Omit<HostingOptions, "regions">> {
  /** If it has regions. Each is then hosted as a world, under this rule. */
  readonly grid: RegionGrid | undefined;
  /** A name, or a kind. */
  readonly pattern: string;
  readonly onDemand: boolean;
  readonly schema: KindSchema;
  /** Whether the game has a `worldKind` for it. Only then may clients list its worlds. */
  readonly isDeclared: boolean;
  readonly definition: DefinedWorld | undefined;
}

/** The worlds that a server hosts. */
export class WorldRules {
  /** The most particular first. */
  readonly all: readonly WorldRule[];
  /** The names of those that always run, as listed, with those of their regions. */
  readonly fixed: readonly string[];
  /** By name. A first region is not here, since it has the name of its world. */
  readonly #regions = new Map<string, WorldRule>();

  constructor(
    worlds: WorldList = [DEFAULT_WORLD],
    maxPlayers: number,
  ) {
    const listed = Array.isArray(worlds)
      ? worlds.map((world) => world instanceof DefinedWorld ? [world.pattern, world] : [world, {}])
      : Object.entries(isObject(worlds) ? worlds : {});
    const twice = listed.find(([pattern, world]) =>
      world instanceof DefinedWorld && listed.filter(([other]) => other === pattern).length > 1
    );
    if (twice) throw new TypeError(`worlds lists ${twice[0]} twice`);
    if (listed.length === 0) throw new TypeError("worlds must list at least one name");
    const misplaced = listed.find(([pattern, world]) => world instanceof DefinedWorld && world.pattern !== pattern);
    if (misplaced) throw new TypeError("What defineWorld returns goes in a list: worlds: [defineWorld(…)]");
    const rules = Array.from(
      new Map(listed as [string, HostingOptions | DefinedWorld][]),
      ([pattern, options]) => ruleOf(pattern, options, maxPlayers),
    );
    this.fixed = rules.filter(({ onDemand }) => !onDemand).flatMap(({ pattern, grid }) => grid?.names ?? pattern);
    for (const rule of rules) {
      for (const name of rule.grid?.names.slice(1) ?? []) {
        const rival = rules.find(({ pattern }) => matchesWorld(pattern, name));
        if (rival) {
          throw new TypeError(`The regions of ${rule.pattern} have names such as ${name}: rename ${rival.pattern}`);
        }
        this.#regions.set(name, rule);
      }
    }
    this.all = rules.toSorted((a, b) => Number(a.onDemand) - Number(b.onDemand) || b.pattern.length - a.pattern.length);
  }

  /** The rule that a search of this kind comes under. Throws if there is none. */
  ruleOfKind(kind: string): WorldRule {
    const rule = isWorldPattern(kind) ? this.all.find(({ pattern }) => pattern === kind) : this.ruleOfWorld(kind);
    if (rule) return rule;
    const known = this.all.map(({ pattern }) => pattern).join(", ");
    throw new RangeError(`The server has no world ${describeValue(kind)}: it has ${known}`);
  }

  /** For anything that a sim hosts, a region too. */
  ruleFor(name: string): WorldRule | undefined {
    return this.#regions.get(name) ?? this.ruleOfWorld(name);
  }

  /** For a name that a game gave. A region is no place to move a player to. */
  ruleOfWorld(world: string): WorldRule | undefined {
    return isPlainName(world) ? this.all.find(({ pattern }) => matchesWorld(pattern, world)) : undefined;
  }
}

function ruleOf(pattern: string, given: HostingOptions | DefinedWorld, defaultMaxPlayers: number): WorldRule {
  const [definition, options] = given instanceof DefinedWorld ? [given, given.hosting] : [undefined, given];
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
    findsNamed = false,
    clientsCreate = true,
    regions,
    ...rest
  } = options;
  if (Object.keys(rest).length > 0) throw new TypeError(`World ${pattern} has no option ${Object.keys(rest)[0]}`);
  if (regions !== undefined && onDemand) {
    throw new TypeError(`${pattern} is a kind of world, and only a world with a name of its own can have regions`);
  }
  return {
    grid: regions === undefined ? undefined : new RegionGrid(pattern, regions),
    ...{ pattern, onDemand, persistent, findsNamed, clientsCreate, definition },
    schema: definition?.schema ?? new KindSchema(pattern),
    isDeclared: definition?.isDeclared ?? false,
    maxPlayers: wholeNumberFrom(1, "maxPlayers", maxPlayers),
    maxWorlds: wholeNumberFrom(1, "maxWorlds", maxWorlds),
    idleSeconds: numberWithin(1, 3600, "idleSeconds", idleSeconds),
    maxStoredWorlds: wholeNumberFrom(1, "maxStoredWorlds", maxStoredWorlds),
    drainSeconds: numberWithin(0, 86_400, "drainSeconds", drainSeconds),
  };
}
