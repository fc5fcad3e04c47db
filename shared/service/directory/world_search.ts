import { CloseCode, type Closure } from "../../../proto/close_code.ts";
import { type Filter, isScalar, type JoinTerms, type Search } from "../../../proto/search.ts";
import { CODE_LENGTH, drawWorldName, worldWithCode } from "../../../proto/world_code.ts";
import { isWorldPattern, matchesWorld, numberedWorld } from "../../../proto/world_name.ts";
import { type Locator, offers } from "../bus/locator.ts";
import type { Advert } from "../bus/registry.ts";
import type { Directory } from "./directory.ts";
import type { KindListings } from "./kind_listings.ts";

/** What a search needs of the gateway or the sim that makes it. */
export interface SearchContext {
  readonly directory: Directory;
  readonly locator: Pick<Locator, "adverts">;
  makeSecret(): string;
  /** How many this process has sent to a world, that its listing does not show yet. */
  countJoining(game: string, world: string): number;
}

export interface Seeker {
  readonly game: string;
  readonly schemaHash: number | undefined;
  readonly seats: number;
}

/** The world to try, and on what terms. */
export interface Choice {
  readonly world: string;
  readonly terms: JoinTerms | undefined;
  /** Whether the search would go on to another. */
  readonly hasOthers: boolean;
}

/** Chooses one world after another for a client or a group, until one takes them. That world's sim has the last word. */
export class WorldSearch {
  readonly kind: string;
  readonly #context: SearchContext;
  readonly #seeker: Seeker;
  readonly #search: Search | undefined;
  readonly #passedOver = new Set<string>();

  /** A kind alone asks for any of its worlds, as `connect` does when it is given one as text. */
  constructor(context: SearchContext, seeker: Seeker, wanted: Search | string) {
    this.#context = context;
    this.#seeker = seeker;
    [this.kind, this.#search] = typeof wanted === "string" ? [wanted, undefined] : [wanted.kind, wanted];
  }

  /** For a client that has been in `world`. If its player is gone, it may come in anew, but makes only a world that it named. */
  resumeIn(world: string): Choice {
    const search = this.#search;
    if (search?.name === world) return this.#chooseOne(search) as Choice;
    const joinParams = search && matchesWorld(search.kind, world) ? search.joinParams : undefined;
    return { world, terms: search && { create: "never", joinParams }, hasOthers: this.#takesAny };
  }

  passOver(world: string): void {
    this.#passedOver.add(world);
  }

  /**
   * Gives `take` the next world to try, or else why there is none. It is a callback so that of many who ask at once,
   * each is counted as joining before the next one chooses.
   */
  async choose<Result>(take: (found: Choice | Closure) => Result): Promise<Result> {
    if (!this.#takesAny) return take(this.#chooseOne(this.#search!));
    const { locator, directory } = this.#context, { game } = this.#seeker;
    const adverts = await locator.adverts(game);
    return take(this.#chooseAny(adverts, await directory.read({ game, kind: this.kind })));
  }

  #chooseOne(search: Search): Choice | Closure {
    const { kind, action, params, joinParams, code } = search;
    if (action === "create") {
      const terms: JoinTerms = { create: "only", params, joinParams, private: search.private ?? false };
      return { world: drawWorldName(kind, this.#context.makeSecret()), terms, hasOthers: true };
    }
    const world = code === undefined ? search.name ?? kind : worldWithCode(kind, code);
    if (world === undefined) {
      return { code: CloseCode.NotFound, reason: `no world has that code: a code is ${CODE_LENGTH} consonants` };
    }
    return {
      world,
      terms: { create: action === "join" ? "never" : "ifAbsent", params, joinParams },
      hasOthers: false,
    };
  }

  get #takesAny(): boolean {
    const { action, name, code } = this.#search ?? {};
    return isWorldPattern(this.kind) && action !== "create" && name === undefined && code === undefined;
  }

  /**
   * The best running world that seems to have room, or else the lowest number that is not running. Everyone counts
   * alike, so two who ask at once meet. During a release, worlds with another schema than the seeker's are passed over,
   * if any sim has its own.
   */
  #chooseAny(adverts: readonly Advert[], listings: KindListings): Choice | Closure {
    const context = this.#context, kind = this.kind, search = this.#search, { game, schemaHash, seats } = this.#seeker;
    const offering = adverts.filter((advert) => offers(advert, kind));
    const hasOwn = offering.some((advert) => advert.schemaHash === schemaHash);
    const hasRoom = (world: string, room: number): boolean =>
      !this.#passedOver.has(world) && room >= seats + context.countJoining(game, world);
    const where = search ? filterOf(search) : {};
    const choose = (world: string): Choice => {
      const { action, params, joinParams } = search ?? {}, create = action === "join" ? "never" : "ifAbsent";
      return { world, terms: search && { create, params, joinParams, where }, hasOthers: true };
    };
    const [best] = listings.open.select({
      ...{ where, order: search ? search.order ?? "fullest" : "lowest", limit: 1 },
      accepts: (listing) => hasRoom(listing.name, listing.room) && (!hasOwn || listing.schemaHash === schemaHash),
    });
    if (best) return choose(best.name);
    if (search?.action === "join") {
      return { code: CloseCode.NotFound, reason: `no open world of the kind ${kind} fits` };
    }
    // A group that no world could hold is refused by the first that it tries.
    const room = Math.max(seats, new Map(offering.flatMap(({ offers }) => offers)).get(kind) ?? Infinity);
    for (let number = listings.freeNumberFrom(1);; number = listings.freeNumberFrom(number + 1)) {
      if (hasRoom(numberedWorld(kind, number), room)) return choose(numberedWorld(kind, number));
    }
  }
}

/** A param that is given must be matched exactly, unless `where` says otherwise. */
function filterOf({ params = {}, where }: Search): Filter {
  return { ...Object.fromEntries(Object.entries(params).filter(([, value]) => isScalar(value))) as Filter, ...where };
}
