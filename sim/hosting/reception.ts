import type { JoinRequest } from "../../proto/bus_entry.ts";
import { CloseCode } from "../../proto/close_code.ts";
import { encodeControl } from "../../proto/control.ts";
import { schemaOf } from "../../shared/game.ts";
import { JoinRefused } from "../player.ts";
import { admit, admitKnown, guestOf, refuse, turnAwayIfFull } from "../sessions/admission.ts";
import type { Seat } from "../sessions/seat.ts";
import { JoinLimits } from "./join_limits.ts";
import type { Obstacle, Opening, Tenancies } from "./tenancies.ts";
import { type HostingContext, Tenancy } from "./tenancy.ts";

const BEFORE_JOIN_LIMIT_MS = 5000;
const MAX_WAITING_JOINS = 4096;

export class BeforeJoinTimeout extends Error {}

/** Takes a join as far as a running world: it checks the client's terms, asks the game, and starts the world if need be. */
export class Reception {
  readonly #context: HostingContext;
  readonly #tenancies: Tenancies;
  readonly #limits: JoinLimits;
  #waitingCount = 0;

  constructor(context: HostingContext, tenancies: Tenancies) {
    this.#context = context;
    this.#tenancies = tenancies;
    this.#limits = new JoinLimits(context.clock, tenancies.held);
  }

  async enter(seat: Seat, request: JoinRequest): Promise<void> {
    if (!this.#agrees(seat, request)) return;
    this.#waitingCount++;
    try {
      await this.#lead(seat, request);
    } catch (err) {
      this.#context.log.error({ world: request.world, err }, "a join failed");
      seat.close(CloseCode.ServerError, "the join failed: see the sim's log");
    } finally {
      this.#waitingCount--;
    }
  }

  /** Closes the seat if it does not. */
  #agrees(seat: Seat, { world, schemaHash, strategy }: JoinRequest): boolean {
    const { game, strategies, worlds } = this.#context.server;
    const { hash, declarations } = schemaOf(game);
    const usable = strategies.filter(({ carries = "viewStates" }) =>
      schemaHash !== undefined || carries === "viewStates"
    )
      .map(({ name }) => name);
    if (worlds.ruleFor(world) === undefined) {
      seat.close(CloseCode.UnknownWorld, `this sim does not host world ${world}`);
    } else if ((schemaHash ?? hash) !== hash) {
      seat.outbox.message(seat.connection, encodeControl({ type: "schema", declarations }));
      seat.close(CloseCode.WrongSchema, "update required: the client and the server declare the game differently");
    } else if (!usable.includes(strategy ?? usable[0])) {
      seat.close(CloseCode.UnknownStrategy, `this client's choice of strategy is: ${usable.join(", ") || "none"}`);
    } else if (this.#waitingCount === MAX_WAITING_JOINS) {
      seat.close(CloseCode.Unavailable, `${MAX_WAITING_JOINS} joins are waiting already`);
    }
    return seat.isOpen;
  }

  async #lead(seat: Seat, request: JoinRequest): Promise<void> {
    const { world, resume, knownEpoch } = request;
    const tenancies = this.#tenancies;
    // Whoever may be in the world already is looked for first, and is not asked about again.
    let opening: Opening | undefined = tenancies.held.get(world);
    if (opening === undefined && resume !== undefined) {
      opening = await tenancies.open(world, { create: "never", knownEpoch });
    }
    if (opening !== undefined && opening !== "absent") {
      const tenancy = this.#usable(opening, seat, request);
      if (tenancy === undefined || this.#answersAtOnce(tenancy, seat, request)) return;
    }
    if (request.isLeaving) return seat.close(CloseCode.Goodbye, "goodbye");
    const obstacle = this.#limits.checkJoin(request);
    if (obstacle) return seat.close(obstacle.code, obstacle.reason);
    let loaded: unknown;
    try {
      if (this.#context.server.hooks.beforeJoin) loaded = await this.#beforeJoin(request);
    } catch (err) {
      if (!(err instanceof JoinRefused)) this.#context.log.error({ world, err }, "beforeJoin failed");
      return refuse(seat, "beforeJoin", err);
    }
    if (!seat.isOpen) return;
    const forbid = (): Obstacle | undefined => this.#limits.checkNewWorld(request);
    opening = tenancies.held.get(world) ?? await tenancies.open(world, { create: "withinLimit", knownEpoch, forbid });
    const tenancy = this.#usable(opening, seat, request);
    if (tenancy && !this.#answersAtOnce(tenancy, seat, request)) admit(tenancy.host, seat, request, loaded);
  }

  /** If the world is not running here, it deals with the seat. */
  #usable(opening: Opening, seat: Seat, { anyWorld, resume }: JoinRequest): Tenancy | undefined {
    if (opening instanceof Tenancy && opening.isRunning && seat.isOpen) return opening;
    if (typeof opening !== "object" || !("code" in opening)) seat.vacate();
    else if (opening.isOwn && anyWorld && resume === undefined) seat.redirect({ cause: "full" });
    else seat.close(opening.code, opening.reason);
  }

  #answersAtOnce({ host, moves, isDraining }: Tenancy, seat: Seat, request: JoinRequest): boolean {
    const isKnown = moves.hold(seat, request.resume ?? request.secret) || moves.hold(seat, request.secret) ||
      admitKnown(host, seat, request);
    if (isKnown || !(isDraining && request.anyWorld)) return isKnown || turnAwayIfFull(host, seat, request);
    seat.redirect({ cause: "full" });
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
