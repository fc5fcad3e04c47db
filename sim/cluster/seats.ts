import { CloseCode, type Closure } from "../../proto/close_code.ts";
import type { JoinTerms } from "../../proto/search.ts";
import { delay } from "../../shared/clock.ts";
import { schemaOf } from "../../shared/game.ts";
import type { Locator } from "../../shared/service/bus/locator.ts";
import { LEASE_MS } from "../../shared/service/bus/registry.ts";
import type { Directory } from "../../shared/service/directory/directory.ts";
import { type Choice, type SearchContext, WorldSearch } from "../../shared/service/directory/world_search.ts";
import type { SeatAnswer } from "../players/group_moves.ts";
import { type ClusterContext, LeasedWorld, type SeatFinder, type SeatOrder } from "./leased_world.ts";
import type { LeasedWorlds } from "./leased_worlds.ts";
import type { Peers, Subject } from "./peers.ts";
import { checkTerms, notFound } from "./terms.ts";

/** How long a search goes on, and how long the seats that it finds are kept. */
const SEARCH_LIMIT_MS = 10_000;
const KEEP_SECONDS = 10;
/** After this, it looks again for who has the world. */
const ASK_LIMIT_MS = 1000;
const RETRY_MS = 100;

interface SeatQuestion {
  readonly id: string;
  readonly world: string;
  readonly terms: JoinTerms;
  readonly count: number;
  /** Of the game that the players are in. They do not go to an earlier one. */
  readonly version: number;
}

/** A refusal that `isOwn` is of that one world, so another might do. */
type SeatReply = (SeatAnswer & { readonly isOwn?: boolean }) | "busy";

const SEATS: Subject<SeatQuestion, SeatReply> = "seats";

type SeatContext = Pick<ClusterContext, "server" | "bus" | "clock" | "latestVersion" | "makeSecret">;

/** Finds seats for a group in a world on any sim, and keeps them for other sims' groups in this one's. */
export class Seats implements SeatFinder, SearchContext {
  readonly makeSecret: () => string;
  readonly #context: SeatContext;
  readonly #peers: Peers;
  readonly #worlds: () => LeasedWorlds;
  /** By world: the seats that are being asked for. */
  readonly #asked = new Map<string, number>();

  constructor(
    context: SeatContext,
    readonly locator: Locator,
    readonly directory: Directory,
    peers: Peers,
    worlds: () => LeasedWorlds,
  ) {
    [this.#context, this.#peers, this.#worlds, this.makeSecret] = [context, peers, worlds, context.makeSecret];
    peers.answer(SEATS, (question) => this.#keep(question));
  }

  countJoining(_game: string, world: string): number {
    return this.#asked.get(world) ?? 0;
  }

  async find(order: SeatOrder, isWanted = (): boolean => true): Promise<SeatAnswer> {
    const { server: { game }, bus, clock } = this.#context, { count, from } = order;
    const search = new WorldSearch(
      this,
      { game: game.name, schemaHash: schemaOf(game).hash, seats: count },
      order.search,
    );
    if (from !== undefined) search.passOver(from);
    const tryWorld = async (found: Choice | Closure): Promise<SeatAnswer | "next" | undefined> => {
      // Just after an outage, worlds may have yet to list themselves again.
      if (!("world" in found)) return bus.steadyMs < LEASE_MS ? undefined : found;
      if (found.world === from) return { code: CloseCode.Refused, reason: "the players are in that world already" };
      // It stays with a world that may have been made for it, until that has answered.
      choice = found;
      const answer = await this.#ask(order, found);
      if (answer === undefined || answer === "busy") return undefined;
      if (!(answer.isOwn && found.hasOthers)) return answer;
      search.passOver(found.world);
      choice = undefined;
      return "next";
    };
    let choice: Choice | undefined;
    for (const limitMs = clock.now() + SEARCH_LIMIT_MS; isWanted() && clock.now() < limitMs;) {
      // The bus reports its own outages.
      const result = await (choice ? tryWorld(choice) : search.choose(tryWorld)).catch(() => undefined);
      if (result === undefined) await delay(clock, RETRY_MS);
      else if (result !== "next") return "world" in result ? result : { code: result.code, reason: result.reason };
    }
    return { code: CloseCode.Unavailable, reason: `no sim had answered after ${SEARCH_LIMIT_MS / 1000} s` };
  }

  async #ask({ id, count }: SeatOrder, { world, terms }: Choice): Promise<SeatReply | undefined> {
    const { game, version } = this.#context.server, asked = this.#asked;
    asked.set(world, (asked.get(world) ?? 0) + count);
    try {
      const { simId } = await this.locator.locate({ game: game.name, world }, schemaOf(game).hash, version);
      if (simId === undefined) return undefined;
      return await this.#peers.ask(simId, SEATS, { id, world, terms: terms!, count, version }, ASK_LIMIT_MS);
    } finally {
      const left = (asked.get(world) ?? 0) - count;
      if (left > 0) asked.set(world, left);
      else asked.delete(world);
    }
  }

  async #keep({ id, world, terms: given, count, version }: SeatQuestion): Promise<SeatReply> {
    const { server: { worlds, game }, latestVersion } = this.#context, rule = worlds.ruleFor(world);
    if (rule === undefined || version > latestVersion) {
      return { code: CloseCode.Unavailable, reason: "the world is on an earlier version of the game", isOwn: true };
    }
    if (count > rule.maxPlayers) {
      return { code: CloseCode.Full, reason: `a world of ${rule.pattern} holds only ${rule.maxPlayers} players` };
    }
    const terms = checkTerms(rule, world, given);
    if ("code" in terms) return terms;
    const { create, setup } = terms;
    const opened = await this.#worlds().open(world, { create: create === "never" ? create : "withinLimit", setup });
    if (opened === "absent") return { ...notFound(rule, world), isOwn: true };
    if (opened === "busy") return opened;
    if (!(opened instanceof LeasedWorld)) return { code: opened.code, reason: opened.reason, isOwn: opened.isOwn };
    const { vacancies, control } = opened.host, isChosen = given.where !== undefined;
    // One that has seats here already is asking again, and has passed all but the count.
    const isCreator = vacancies.release(id) || opened.madeWith === setup;
    const isGone = control.isDeleted || (create === "only" && !isCreator) || (opened.isDraining && isChosen);
    const refusal = isGone
      ? notFound(rule, world)
      : vacancies.refusalOf({ seats: count, isChosen, where: given.where, isCreator });
    if (refusal) return { ...refusal, isOwn: true };
    vacancies.keep(id, count, KEEP_SECONDS * game.tickRate);
    return { world, setup: opened.host.setup };
  }
}
