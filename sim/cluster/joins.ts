import { sameValue } from "../../base/values.ts";
import type { JoinRequest } from "../../proto/bus_entry.ts";
import { CloseCode } from "../../proto/close_code.ts";
import { encodeControl } from "../../proto/control.ts";
import { schemaOf } from "../../shared/game.ts";
import { JoinRefused } from "../api/player.ts";
import { takesViewStates } from "../api/strategies.ts";
import { admit, admitKnown, guestOf, refuse, turnAway } from "../players/admission.ts";
import type { SaveRecord } from "../players/player_saves.ts";
import type { RemoteClient } from "../players/remote_client.ts";
import { JoinLimits } from "./join_limits.ts";
import { type ClusterContext, LeasedWorld } from "./leased_world.ts";
import type { LeasedWorlds, OpenOptions, OpenResult, Refusal } from "./leased_worlds.ts";
import { type CheckedTerms, checkTerms, notFound } from "./terms.ts";

const BEFORE_JOIN_LIMIT_MS = 5000;
const MAX_WAITING_JOINS = 4096;

type JoinContext = Pick<ClusterContext, "server" | "clock" | "log">;

export class BeforeJoinTimeout extends Error {}

/** Takes a join as far as a running world: it checks the client's terms, asks the game, and starts the world if need be. */
export class Joins {
  readonly #context: JoinContext;
  readonly #worlds: LeasedWorlds;
  readonly #limits: JoinLimits;
  #waitingCount = 0;

  constructor(context: JoinContext, worlds: LeasedWorlds) {
    this.#context = context;
    this.#worlds = worlds;
    this.#limits = new JoinLimits(context.clock, worlds.held);
  }

  async enter(client: RemoteClient, request: JoinRequest): Promise<void> {
    if (!this.#agrees(client, request)) return;
    this.#waitingCount++;
    try {
      await this.#lead(client, request);
    } catch (err) {
      this.#context.log.error({ world: request.world, err }, "a join failed");
      client.close(CloseCode.ServerError, "the join failed: see the sim's log");
    } finally {
      this.#waitingCount--;
    }
  }

  /** Closes the client if it does not. */
  #agrees(client: RemoteClient, { world, schemaHash, strategy }: JoinRequest): boolean {
    const { game, strategies, worlds } = this.#context.server;
    const { hash, declarations } = schemaOf(game);
    const usable = strategies.filter((offered) => schemaHash !== undefined || takesViewStates(offered)).map((
      { name },
    ) => name);
    if (worlds.ruleFor(world) === undefined) {
      client.close(CloseCode.UnknownWorld, `this sim does not host world ${world}`);
    } else if ((schemaHash ?? hash) !== hash) {
      client.entry.message(client.connection, encodeControl({ type: "schema", declarations }));
      client.close(CloseCode.WrongSchema, "update required: the client and the server declare the game differently");
    } else if (!usable.includes(strategy ?? usable[0])) {
      client.close(CloseCode.UnknownStrategy, `this client's choice of strategy is: ${usable.join(", ") || "none"}`);
    } else if (this.#waitingCount === MAX_WAITING_JOINS) {
      client.close(CloseCode.Unavailable, `${MAX_WAITING_JOINS} joins are waiting already`);
    }
    return client.isOpen;
  }

  async #lead(client: RemoteClient, request: JoinRequest): Promise<void> {
    const { world, resume, knownEpoch } = request, { server, log } = this.#context, worlds = this.#worlds;
    const rule = server.worlds.ruleFor(world)!, { beforeJoin } = server.codeFor(rule).hooks;
    const terms = checkTerms(rule, world, request.terms);
    // Whoever may be in the world already is looked for first, and is not asked about again.
    let opened: OpenResult | undefined = worlds.held.get(world);
    if (opened === undefined && resume !== undefined) {
      opened = await worlds.open(world, { create: "never", knownEpoch });
    }
    let leased = opened === undefined || opened === "absent" ? undefined : this.#usable(opened, client, request);
    if (!client.isOpen || (leased && this.#answersKnown(leased, client, request))) return;
    if ("code" in terms) return client.close(terms.code, terms.reason);
    if (leased && this.#turnsAway(leased, client, request, terms)) return;
    if (request.isLeaving) return client.close(CloseCode.Goodbye, "goodbye");
    const refusal = this.#limits.checkJoin(request);
    if (refusal) return client.close(refusal.code, refusal.reason);

    const mayCreate = terms.create !== "never" && (rule.clientsCreate || !rule.onDemand);
    // `take` is called in the same turn as the checks, or another join could have the seat.
    const check = <Result>(opened: OpenResult, take: (leased: LeasedWorld) => Result): Result | undefined => {
      const leased = this.#usable(opened, client, request);
      if (!leased || this.#answersKnown(leased, client, request)) return undefined;
      return this.#turnsAway(leased, client, request, terms) ? undefined : take(leased);
    };
    const open = async (create: OpenOptions["create"], take: (leased: LeasedWorld) => unknown): Promise<void> => {
      const forbid = (): Refusal | undefined => this.#limits.checkNewWorld(request);
      const opened = worlds.held.get(world) ??
        await worlds.open(world, { create, knownEpoch, forbid, setup: terms.setup });
      if (opened === "absent") return void (mayCreate || this.#answerAbsent(client, request, terms));
      await check(opened, take);
    };
    let loaded: unknown, params = terms.setup.params;
    if (beforeJoin) {
      // The game is not asked about a world that is not there, and is told a stored one's own params.
      if (!leased && (!mayCreate || (!rule.schema.params.isEmpty && terms.create !== "only"))) {
        await open("never", (found) => leased = found);
      }
      if (!client.isOpen || client.isHeld || client.listener) return;
      params = leased?.host.setup.params ?? params;
      try {
        const guest = { ...guestOf(request), joinParams: terms.joinParams };
        loaded = await this.#withinLimit(() => beforeJoin(guest, rule.grid ? rule.pattern : world, params));
      } catch (err) {
        if (!(err instanceof JoinRefused)) log.error({ world, err }, "beforeJoin failed");
        return refuse(client, "beforeJoin", err);
      }
      if (!client.isOpen) return;
    }
    await open(mayCreate ? "withinLimit" : "never", async (leased) => {
      // If another has made the world meanwhile, the gateway's next try asks the game about that one.
      if (beforeJoin && !sameValue(params, leased.host.setup.params)) return client.forget();
      const enter = (save?: SaveRecord): void =>
        admit(leased.host, client, request, { loaded, joinParams: terms.joinParams, save });
      if (leased.saves === undefined || request.identity === undefined) return enter();
      const isWanted = (): boolean => client.isOpen;
      const refusal = await leased.saves.logIn(request, isWanted, (save) => check(leased, () => enter(save)));
      if (refusal) client.close(refusal.code, refusal.reason);
      else if (!client.listener && !client.isHeld) client.forget();
    });
  }

  #answerAbsent(client: RemoteClient, { world, anyWorld }: JoinRequest, terms: CheckedTerms): void {
    const rule = this.#context.server.worlds.ruleFor(world)!;
    if (terms.create === "never" && anyWorld) return client.redirect({ cause: "full" });
    const { code, reason } = terms.create === "never"
      ? notFound(rule, world)
      : { code: CloseCode.Refused, reason: `only the server makes worlds of the kind ${rule.pattern}` };
    client.close(code, reason);
  }

  /** If the world is not running here, it deals with the client. */
  #usable(opened: OpenResult, client: RemoteClient, { anyWorld, resume }: JoinRequest): LeasedWorld | undefined {
    if (opened instanceof LeasedWorld && opened.isRunning && client.isOpen) return opened;
    if (typeof opened !== "object" || !("code" in opened)) client.forget();
    else if (opened.isOwn && anyWorld && resume === undefined) client.redirect({ cause: "full" });
    else client.close(opened.code, opened.reason);
  }

  #answersKnown({ roster, moves, region }: LeasedWorld, client: RemoteClient, request: JoinRequest): boolean {
    return moves.hold(client, request.resume ?? request.secret) || moves.hold(client, request.secret) ||
      admitKnown(roster, client, request) || (region?.routes.answer(client, request) ?? false);
  }

  #turnsAway(leased: LeasedWorld, client: RemoteClient, request: JoinRequest, terms: CheckedTerms): boolean {
    const isCreator = leased.madeWith === terms.setup;
    if ((terms.create === "only" && !isCreator) || (leased.isDraining && request.anyWorld)) {
      client.redirect({ cause: "full" });
      return true;
    }
    return turnAway(leased.host, client, request, isCreator && (request.terms !== undefined || leased.rule.isDeclared));
  }

  #withinLimit(beforeJoin: () => unknown): Promise<unknown> {
    const { clock } = this.#context;
    const { promise, resolve, reject } = Promise.withResolvers();
    const cancel = clock.after(
      BEFORE_JOIN_LIMIT_MS,
      () => reject(new BeforeJoinTimeout(`It took over ${BEFORE_JOIN_LIMIT_MS} ms`)),
    );
    Promise.try(beforeJoin).then(resolve, reject);
    return promise.finally(cancel);
  }
}
