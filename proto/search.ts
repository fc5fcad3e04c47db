import { describeValue, isObject } from "../base/values.ts";
import { isPlainName, isWorldPattern, matchesWorld, NAME_RULE } from "./world_name.ts";

// How a client, or a sim, asks for a world and for a list of them. It is all JSON, so that a gateway can compare
// values without knowing the game. A sim checks them against their declared types.

export const MAX_PAGE_WORLDS = 100;
const DEFAULT_PAGE_WORLDS = 20;
export const MAX_CONDITIONS = 16;

/** Params, or the fields of a listing, by name. */
export type PlainValues = Readonly<Record<string, unknown>>;

/** Both ends are included, and either may be left out. With neither, any value fits. */
export interface ValueRange {
  readonly min?: number;
  readonly max?: number;
}

export type Condition = string | number | boolean | null | ValueRange;
export type Filter = Readonly<Record<string, Condition>>;

const ORDERS = ["fullest", "emptiest", "oldest", "newest"] as const;
/** Which worlds come first: by how many players they have, or by when they were made. */
export type WorldOrder = (typeof ORDERS)[number];

const ACTIONS = ["join", "create", "joinOrCreate"] as const;

/** Comes just before a hello, and says which world that is for. */
export interface Search {
  readonly type: "search";
  /** As the server lists it: a pattern, or one world's name. */
  readonly kind: string;
  readonly action: (typeof ACTIONS)[number];
  readonly name?: string;
  /** As it was typed. */
  readonly code?: string;
  readonly where?: Filter;
  readonly order?: WorldOrder;
  readonly params?: PlainValues;
  readonly private?: boolean;
  readonly joinParams?: PlainValues;
}

/** What a search asks of the one world that it has come to. */
export interface JoinTerms extends Pick<Search, "params" | "private" | "joinParams"> {
  readonly create: "never" | "ifAbsent" | "only";
  /** Given just if the search chose this world, and could choose another. */
  readonly where?: Filter;
}

export interface ListQuery {
  readonly where: Filter;
  readonly order: WorldOrder;
  /** Leaves out the worlds that a search could not join. */
  readonly open: boolean;
  readonly limit: number;
  /** An earlier page's `next`. */
  readonly after?: string;
}

/** A world as its listing shows it. */
export interface ListedWorld<Params = PlainValues, Listing = PlainValues> {
  readonly name: string;
  /** Seats that are kept for players on their way count too. */
  readonly players: number;
  readonly maxPlayers: number;
  /** Whether a search could put a player in it. */
  readonly isOpen: boolean;
  readonly isLocked: boolean;
  readonly params: Params;
  readonly listing: Listing;
}

/** Some worlds, in the order that was asked for. */
export interface WorldPage<Params = PlainValues, Listing = PlainValues> {
  readonly worlds: readonly ListedWorld<Params, Listing>[];
  /** Give it as `after` to get the next page. The last page has none. */
  readonly next?: string;
}

export function fits(value: unknown, condition: Condition): boolean {
  if (!isObject(condition)) return value === condition;
  const { min, max } = condition as ValueRange;
  if (min === undefined && max === undefined) return true;
  return typeof value === "number" && value >= (min ?? -Infinity) && value <= (max ?? Infinity);
}

/** The first name in the filter whose value does not fit. A name is of a param, or else of a listing's field. */
export function firstMisfit(where: Filter, params: PlainValues, listing: PlainValues): string | undefined {
  for (const name in where) if (!fits(valueNamed(name, params, listing), where[name])) return name;
}

export function valueNamed(name: string, params: PlainValues, listing: PlainValues): unknown {
  return Object.hasOwn(params, name) ? params[name] : Object.hasOwn(listing, name) ? listing[name] : undefined;
}

/** Returns just the keys that a search has. Throws a `TypeError` that names what is wrong. */
export function checkSearch(given: object): Search {
  const { kind, action, name, code, where, order, params, joinParams, private: isPrivate } = given as Search;
  checkKind(kind);
  oneOf("action", ACTIONS, action);
  if (name !== undefined && !(isPlainName(name) && matchesWorld(kind, name))) {
    throw new TypeError(`${describeValue(name)} is not the name of a world of the kind ${kind}`);
  }
  if (code !== undefined && typeof code !== "string") throw new TypeError("A code must be text");
  if (code !== undefined && action !== "join") throw new TypeError("A code only joins a world that exists");
  if (action === "create" && (name !== undefined || !isWorldPattern(kind))) {
    throw new TypeError('create makes up the name of a world of a kind such as "duel.*": for a name, use joinOrCreate');
  }
  if ([name, code, where ?? order].filter((way) => way !== undefined).length > 1) {
    throw new TypeError("Give only one of a name, a code, and a where or an order");
  }
  if (isPrivate !== undefined && !(action === "create" && typeof isPrivate === "boolean")) {
    throw new TypeError("private is true or false, and only for create");
  }
  if (![params, joinParams].every((values) => values === undefined || isRecord(values))) {
    throw new TypeError("params and joinParams must be objects");
  }
  return {
    ...{ type: "search", kind, action, name, code, params, joinParams, private: isPrivate },
    where: where === undefined ? undefined : checkFilter(where),
    order: order === undefined ? undefined : oneOf("order", ORDERS, order),
  };
}

/** Fills in the defaults. Throws a `TypeError` that names what is wrong. */
export function checkListQuery(given: object): ListQuery {
  const { where = {}, order = "oldest", open = false, limit = DEFAULT_PAGE_WORLDS, after } = given as ListQuery;
  if (!(Number.isInteger(limit) && limit >= 1 && limit <= MAX_PAGE_WORLDS)) {
    throw new TypeError(`limit must be a whole number from 1 to ${MAX_PAGE_WORLDS}, not ${describeValue(limit)}`);
  }
  if (after !== undefined && !(typeof after === "string" && /^-?\d{1,16} [\w.-]{1,64}$/.test(after))) {
    throw new TypeError(`after must be an earlier page's next, not ${describeValue(after)}`);
  }
  return { where: checkFilter(where), order: oneOf("order", ORDERS, order), open: Boolean(open), limit, after };
}

export function checkKind(kind: unknown): string {
  if (isPlainName(kind) || isWorldPattern(kind)) return kind;
  throw new TypeError(`A world's name must be ${NAME_RULE}, or a kind such as "duel.*", not ${describeValue(kind)}`);
}

function checkFilter(where: Filter): Filter {
  if (!isRecord(where) || Object.keys(where).length > MAX_CONDITIONS) {
    throw new TypeError(`where must be an object of at most ${MAX_CONDITIONS} conditions`);
  }
  const isEnd = ([key, end]: [string, unknown]): boolean =>
    (key === "min" || key === "max") && (end === undefined || Number.isFinite(end));
  for (const [name, condition] of Object.entries(where)) {
    if (isRecord(condition) ? Object.entries(condition).every(isEnd) : isScalar(condition)) continue;
    throw new TypeError(`The condition on ${describeValue(name)} must be a value, or a range with min and max`);
  }
  return where;
}

export function isScalar(value: unknown): value is string | number | boolean | null {
  return value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);
}

function isRecord(value: unknown): value is PlainValues {
  return isObject(value) && !Array.isArray(value);
}

function oneOf<Choice>(name: string, choices: readonly Choice[], value: Choice): Choice {
  if (choices.includes(value)) return value;
  throw new TypeError(`${name} must be one of ${choices.join(", ")}, not ${describeValue(value)}`);
}
