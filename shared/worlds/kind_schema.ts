import { describeValue } from "../../base/values.ts";
import type { Fields } from "../../proto/fields/field.ts";
import { checkKind, checkSearch, type Filter, firstMisfit, type Search } from "../../proto/search.ts";
import { ParamSet } from "./param_set.ts";

/** What `worldKind` takes. Each field must be of a type that fits in JSON: not an entity, a bigint or bytes. */
export interface KindFields<Params extends Fields, JoinParams extends Fields, Listing extends Fields> {
  /** Chosen when a world is made, and then fixed. Its players see them, and so does anyone who lists it. */
  readonly params?: Params;
  /** Chosen by each player who joins. Only the sim sees them, unless the game is frame-sync. */
  readonly joinParams?: JoinParams;
  /** What the server's `listing` hook keeps up to date for lists and searches. */
  readonly listing?: Listing;
}

/** What a kind of world declares, with no types. Both ends check by it. */
export class KindSchema {
  readonly params: ParamSet;
  readonly joinParams: ParamSet;
  readonly listing: ParamSet;

  constructor(
    readonly pattern: string,
    { params, joinParams, listing, ...rest }: KindFields<Fields, Fields, Fields> = {},
  ) {
    checkKind(pattern);
    const [unknown] = Object.keys(rest);
    if (unknown) throw new TypeError(`A kind of world has params, joinParams and listing, not ${unknown}`);
    this.params = new ParamSet("params", params);
    this.joinParams = new ParamSet("joinParams", joinParams);
    this.listing = new ParamSet("listing", listing);
    const twice = Object.keys(this.params.fields).find((key) => this.listing.has(key));
    if (twice) throw new TypeError(`${pattern} has ${twice} in both its params and its listing`);
  }

  /** Throws if it names a field that the kind lacks, or a value that a field cannot carry. */
  checkSearch(given: object): Search {
    const search = checkSearch({ ...given, kind: this.pattern }), { params, joinParams, where } = search;
    return {
      ...search,
      params: params && this.params.checkGiven(params),
      joinParams: joinParams && this.joinParams.checkGiven(joinParams),
      where: where && this.checkFilter(where),
    };
  }

  checkFilter(where: Filter): Filter {
    return Object.fromEntries(
      Object.entries(where).map(([key, condition]) => {
        const set = [this.params, this.listing].find((set) => set.has(key));
        if (set) return [key, set.checkCondition(key, condition)];
        throw new TypeError(
          `Cannot filter by ${describeValue(key)}: it is not in the params or the listing of ${this.pattern}`,
        );
      }),
    );
  }

  /** A world that a search makes must be one that it would find, or each such search would make another. */
  checkNewWorld({ params, where = {} }: Pick<Search, "params" | "where">): void {
    const onParams = Object.entries(where).filter(([key]) => this.params.has(key));
    const misfit = firstMisfit(Object.fromEntries(onParams), this.params.check(params), {});
    if (misfit) {
      throw new RangeError(`A new world would not fit where.${misfit}: give params.${misfit} a value that does`);
    }
  }
}
