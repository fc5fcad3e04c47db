import type { JoinRequest } from "../../proto/bus_entry.ts";
import { CloseCode } from "../../proto/close_code.ts";
import { encodeControl } from "../../proto/control.ts";
import { schemaOf } from "../../shared/game.ts";
import { JoinRefused } from "../api/player.ts";
import { takesViewStates } from "../api/strategies.ts";
import { admit, admitKnown, guestOf, refuse, turnAwayIfFull } from "../players/admission.ts";
import type { RemoteClient } from "../players/remote_client.ts";
import { JoinLimits } from "./join_limits.ts";
import { type ClusterContext, LeasedWorld } from "./leased_world.ts";
import type { LeasedWorlds, OpenResult, Refusal } from "./leased_worlds.ts";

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
    const { world, resume, knownEpoch } = request;
    const worlds = this.#worlds;
    // Whoever may be in the world already is looked for first, and is not asked about again.
    let opened: OpenResult | undefined = worlds.held.get(world);
    if (opened === undefined && resume !== undefined) {
      opened = await worlds.open(world, { create: "never", knownEpoch });
    }
    if (opened !== undefined && opened !== "absent") {
      const leased = this.#usable(opened, client, request);
      if (leased === undefined || this.#answersAtOnce(leased, client, request)) return;
    }
    if (request.isLeaving) return client.close(CloseCode.Goodbye, "goodbye");
    const refusal = this.#limits.checkJoin(request);
    if (refusal) return client.close(refusal.code, refusal.reason);
    let loaded: unknown;
    try {
      if (this.#context.server.hooks.beforeJoin) loaded = await this.#beforeJoin(request);
    } catch (err) {
      if (!(err instanceof JoinRefused)) this.#context.log.error({ world, err }, "beforeJoin failed");
      return refuse(client, "beforeJoin", err);
    }
    if (!client.isOpen) return;
    const forbid = (): Refusal | undefined => this.#limits.checkNewWorld(request);
    opened = worlds.held.get(world) ?? await worlds.open(world, { create: "withinLimit", knownEpoch, forbid });
    const leased = this.#usable(opened, client, request);
    if (leased && !this.#answersAtOnce(leased, client, request)) admit(leased.host, client, request, loaded);
  }

  /** If the world is not running here, it deals with the client. */
  #usable(opened: OpenResult, client: RemoteClient, { anyWorld, resume }: JoinRequest): LeasedWorld | undefined {
    if (opened instanceof LeasedWorld && opened.isRunning && client.isOpen) return opened;
    if (typeof opened !== "object" || !("code" in opened)) client.forget();
    else if (opened.isOwn && anyWorld && resume === undefined) client.redirect({ cause: "full" });
    else client.close(opened.code, opened.reason);
  }

  #answersAtOnce(
    { host, roster, moves, isDraining }: LeasedWorld,
    client: RemoteClient,
    request: JoinRequest,
  ): boolean {
    const isKnown = moves.hold(client, request.resume ?? request.secret) || moves.hold(client, request.secret) ||
      admitKnown(roster, client, request);
    if (isKnown || !(isDraining && request.anyWorld)) return isKnown || turnAwayIfFull(host, client, request);
    client.redirect({ cause: "full" });
    return true;
  }

  #beforeJoin(request: JoinRequest): Promise<unknown> {
    const { clock, server: { hooks } } = this.#context;
    const { promise, resolve, reject } = Promise.withResolvers();
    const cancel = clock.after(
      BEFORE_JOIN_LIMIT_MS,
      () => reject(new BeforeJoinTimeout(`It took over ${BEFORE_JOIN_LIMIT_MS} ms`)),
    );
    Promise.try(() => hooks.beforeJoin!(guestOf(request), request.world)).then(resolve, reject);
    return promise.finally(cancel);
  }
}
