import { describeValue } from "../../base/values.ts";
import type { Fields } from "../../proto/fields/field.ts";
import {
  checkListQuery,
  type Filter,
  type ListQuery,
  type PlainValues,
  type Search,
  type ValueRange,
  type WorldOrder,
  type WorldPage,
} from "../../proto/search.ts";
import { codeOfWorld } from "../../proto/world_code.ts";
import { matchesWorld } from "../../proto/world_name.ts";
import type { Ecs } from "../ecs/ecs.ts";
import { type Placement, type System, system } from "../ecs/system.ts";
import type { ReadonlyValues, World } from "../ecs/world.ts";
import type { Payload } from "../messages/message.ts";
import { type KindFields, KindSchema } from "./kind_schema.ts";

export type NoFields = Record<never, never>;

/** Where the fields are not known, nor are the values. */
export type ParamValues<F extends Fields> = string extends keyof F ? PlainValues : ReadonlyValues<F>;

/** Far more than a code with any spacing, and far less than a message holds. */
const MAX_TYPED_LENGTH = 200;
const SEARCH_OPTIONS = ["name", "code", "where", "order", "params", "private", "joinParams"];

declare const joinParamsType: unique symbol;
const kindSchemaKey = Symbol("kindSchema");

/** Which world to go to, and how: what a kind's `join`, `create` and `joinOrCreate` return. */
export interface WorldRequest<JoinParams extends Fields = Fields> {
  readonly type: "search";
  readonly kind: string;
  readonly [joinParamsType]?: JoinParams;
}

/** For some of a kind's params and listed fields: the value to have, or a range that a number is to be in. */
export type Where<F extends Fields> = string extends keyof F ? Filter : {
  readonly [Name in keyof F]?:
    | Extract<F[Name]["default"], string | number | boolean | null>
    | (number extends F[Name]["default"] ? ValueRange : Record<string, never>);
};

/** What `listWorlds` takes. */
export interface ListOptions<F extends Fields = Fields> {
  readonly where?: Where<F>;
  /** Default `"oldest"`, in which a world keeps its place from one page to the next. */
  readonly order?: WorldOrder;
  /** Leaves out the worlds that are full, locked or not open. Default false. */
  readonly open?: boolean;
  /** How many worlds, up to 100. Default 20. */
  readonly limit?: number;
  /** An earlier page's `next`. */
  readonly after?: string;
}

export type PageOf<Params extends Fields, Listing extends Fields> = WorldPage<
  ParamValues<Params>,
  ParamValues<Listing>
>;

/** Any world that fits, or the one with a name. */
type Wanted<F extends Fields> =
  | { readonly where?: Where<F>; readonly order?: WorldOrder; readonly name?: never; readonly code?: never }
  | { readonly name: string; readonly where?: never; readonly order?: never; readonly code?: never };

/** A kind of world. Its methods throw at once if they are given what its fields cannot carry. */
export interface WorldKind<
  Params extends Fields = Fields,
  JoinParams extends Fields = Fields,
  Listing extends Fields = Fields,
> {
  readonly pattern: string;
  readonly fields: Required<KindFields<Params, JoinParams, Listing>>;
  /** Asks for a world that exists: by its `code`, by its `name`, or any that is open and fits, the fullest first. */
  join(
    options?: (Wanted<Params & Listing> | { readonly code: string }) & { readonly joinParams?: Payload<JoinParams> },
  ): WorldRequest<JoinParams>;
  /** Asks for a new world, which has a code. A `private` one is in no list, and no search finds it. */
  create(
    options?: {
      readonly params?: Payload<Params>;
      readonly private?: boolean;
      readonly joinParams?: Payload<JoinParams>;
    },
  ): WorldRequest<JoinParams>;
  /** Like `join`, but makes a world with `params` if there is none. Those must match too, unless `where` names them. */
  joinOrCreate(
    options?: Wanted<Params & Listing> & {
      readonly params?: Payload<Params>;
      readonly joinParams?: Payload<JoinParams>;
    },
  ): WorldRequest<JoinParams>;
  /** The params of a world, or of the world that a client is in. Throws if that is of another kind. */
  paramsOf(
    source: World | { readonly world: string; readonly params: PlainValues | undefined },
  ): ParamValues<Params>;
  /** What a player of such a world joined with. */
  joinParamsOf(player: { readonly id: number }): ParamValues<JoinParams>;
  /** The code of the world with this name, if `create` made it. */
  codeOf(world: string): string | undefined;
  /** Whether the world with this name is of this kind. */
  has(world: string): boolean;
  /** Declares a system that runs only in worlds of this kind. It may be one of the game's shared systems. */
  system(name: string, run: (world: World, params: ParamValues<Params>) => void, placement?: Placement): System;
}

/**
 * Declares a kind of world, for both the server and the page. `pattern` is as in the server's `worlds`.
 *
 * ```ts
 * const Duel = worldKind("duel.*", { params: { map: t.enum(["ice", "sand"]) }, joinParams: { skin: t.uint8() } });
 * const request = Duel.joinOrCreate({ params: { map: "ice" }, joinParams: { skin: 3 } });
 * ```
 */
export function worldKind<
  Params extends Fields = NoFields,
  JoinParams extends Fields = NoFields,
  Listing extends Fields = NoFields,
>(pattern: string, fields: KindFields<Params, JoinParams, Listing> = {}): WorldKind<Params, JoinParams, Listing> {
  const schema = new KindSchema(pattern, fields);
  const has = (world: string): boolean => matchesWorld(pattern, world);
  const paramsOf: WorldKind["paramsOf"] = (source) => {
    const name = "world" in source ? source.world : source.name;
    if (has(name)) return (source as Pick<Ecs, "params">).params ?? schema.params.defaults;
    throw new TypeError(`World ${name} is not of the kind ${pattern}`);
  };
  const kind: WorldKind = {
    ...{ pattern, has, paramsOf, [kindSchemaKey]: schema },
    fields: { params: schema.params.fields, joinParams: schema.joinParams.fields, listing: schema.listing.fields },
    join: (options) => requestOf(schema, "join", options),
    create: (options) => requestOf(schema, "create", options),
    joinOrCreate: (options) => requestOf(schema, "joinOrCreate", options),
    joinParamsOf: (player) => (player as { joinParams?: PlainValues }).joinParams ?? schema.joinParams.defaults,
    codeOf: (world) => codeOfWorld(pattern, world),
    system(name, run, placement) {
      const only = (world: World): unknown => has(world.name) && run(world, paramsOf(world));
      // `system` checks the game's own function.
      return { ...system(name, run as System["run"], placement), run: only };
    },
  };
  return kind as unknown as WorldKind<Params, JoinParams, Listing>;
}

export function kindSchemaOf(kind: unknown): KindSchema {
  const schema = (kind as { [kindSchemaKey]?: KindSchema } | undefined)?.[kindSchemaKey];
  if (schema) return schema;
  throw new TypeError(`Expected a kind of world from worldKind(), not ${describeValue(kind)}`);
}

export function listQueryOf(kind: unknown, options: object = {}): ListQuery {
  const query = checkListQuery({ ...options, where: withoutBlanks((options as ListQuery).where) });
  return { ...query, where: kindSchemaOf(kind).checkFilter(query.where) };
}

function requestOf(schema: KindSchema, action: Search["action"], options: object = {}): Search {
  const given = options as Partial<Search>;
  const unknown = Object.keys(given).find((key) =>
    !SEARCH_OPTIONS.includes(key) || (key === "params" && action === "join")
  );
  if (unknown) throw new TypeError(`${action} has no option ${unknown}`);
  // Without this, a code that is missing would ask for any world at all.
  const blank = (["code", "name"] as const).find((key) => key in given && typeof given[key] !== "string");
  if (blank) throw new TypeError(`A world's ${blank} must be text, not ${describeValue(given[blank])}`);
  const code = given.code?.slice(0, MAX_TYPED_LENGTH);
  const search = schema.checkSearch({ ...given, action, code, where: withoutBlanks(given.where) });
  if (action !== "joinOrCreate" || search.where === undefined) return search;
  // A value that is asked for is also the one to make a world with.
  const exact = Object.entries(search.where).filter(([key, value]) =>
    schema.params.has(key) && (value === null || typeof value !== "object")
  );
  const whole = { ...search, params: { ...Object.fromEntries(exact), ...search.params } };
  schema.checkNewWorld(whole);
  return whole;
}

/** A condition that is undefined is no condition, as a form with nothing chosen would give. */
function withoutBlanks<Value>(where: Value): Value {
  if (typeof where !== "object" || where === null || Array.isArray(where)) return where;
  return Object.fromEntries(Object.entries(where).filter(([, condition]) => condition !== undefined)) as Value;
}
