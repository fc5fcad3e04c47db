import type { JoinRequest, LeaveAction, Redirection } from "../proto/bus_entry.ts";
import { CloseCode } from "../proto/close_code.ts";
import { decodeServerControl, encodeControl } from "../proto/control.ts";
import type { JoinTerms, Search } from "../proto/search.ts";
import { isWorldPattern } from "../proto/world_name.ts";
import { ADVERT_MS, LEASE_MS } from "../shared/service/bus/registry.ts";
import { type Choice, WorldSearch } from "../shared/service/directory/world_search.ts";
import type { Route, Router, SimReceiver } from "./router.ts";

/** A sim sends something at least once a second. After this long, the gateway asks who has the world now. */
const SIM_SILENCE_MS = 1250;
/** How long a new player waits for a world, and one who is in the game. */
const JOIN_LIMIT_MS = 10_000;
const RESUME_LIMIT_MS = 30_000;
const LEAVE_LIMIT_MS = 5000;

/** What an upstream needs of its connection. */
export interface UpstreamListener {
  welcomed(welcome: Uint8Array): void;
  send(bytes: Uint8Array): void;
  /** There is nothing more to do for this client. */
  end(code: number, reason: string): void;
}

type Stage = "joining" | "playing" | LeaveAction | "over";

/**
 * Keeps one client with the sim that has its world, wherever either goes. Joins and leaves are repeated until answered.
 * Each attempt at a sim has a number of its own, so that nothing meant for one is taken for another.
 */
export class Upstream implements SimReceiver {
  readonly #router: Router;
  readonly #client: UpstreamListener;
  readonly #game: string;
  /** If the client asked for more than a world by its name. */
  readonly #search: WorldSearch | undefined;
  /** Those on which it asks for its present world. */
  #terms: JoinTerms | undefined;
  /** Whether another world would do. Once it is welcomed, none would. */
  #hasOthers = false;
  #request: JoinRequest;
  #route: Route | undefined;
  #attempt: { readonly simId: string; readonly number: number; epoch: number } | undefined;
  #stage: Stage = "joining";
  #isLocating = false;
  #wasWelcomed = false;
  /** A goodbye that came while the player was between two sims. It follows the player, and is said there. */
  #owesGoodbye = false;
  /** Since this stage began or, while playing, since the sim last spoke. */
  #waitedMs = 0;

  constructor(router: Router, client: UpstreamListener, game: string, request: JoinRequest, wanted?: Search | string) {
    this.#router = router;
    this.#client = client;
    this.#game = game;
    this.#request = request;
    const { world, resume, schemaHash } = request;
    const search = this.#search = wanted === undefined
      ? undefined
      : new WorldSearch(router, { game, schemaHash, seats: 1 }, wanted);
    if (search === undefined) this.#routeTo(world);
    else if (!isWorldPattern(world) && (resume !== undefined || typeof wanted === "string")) {
      this.#take(search.resumeIn(world));
    }
    this.#locate();
  }

  get isJoining(): boolean {
    return this.#stage === "joining";
  }

  belongsTo(simId: string): boolean {
    return this.#attempt?.simId === simId;
  }

  /** What comes while there is no sim is dropped. The client sends it again after its next welcome. */
  input(bytes: Uint8Array): void {
    if (this.#stage === "playing") this.#router.sims.to(this.#attempt!.simId).input(this.#attempt!.number, bytes);
  }

  leave(action: LeaveAction): void {
    if (this.#stage !== "joining" && this.#stage !== "playing") return;
    this.#owesGoodbye ||= action === "despawnAll" && this.isJoining && this.#wasWelcomed;
    if (this.#owesGoodbye && this.isJoining) return;
    if (this.#attempt === undefined) return this.closed(CloseCode.Goodbye, "goodbye");
    this.#enter(action);
    this.#router.sims.to(this.#attempt.simId).leave(this.#attempt.number, action);
  }

  accepted(epoch: number, bytes: Uint8Array): void {
    const welcome = decodeServerControl(bytes);
    if (this.#stage !== "joining" || welcome.type !== "welcome" || epoch < this.#route!.epoch) return;
    this.#route!.epoch = this.#attempt!.epoch = epoch;
    this.#request = {
      ...this.#request,
      secret: this.#router.makeSecret(),
      resume: welcome.secret,
      generation: welcome.generation,
    };
    [this.#terms, this.#hasOthers] = [this.#search?.resumeIn(welcome.world).terms, false];
    this.#enter("playing");
    this.#wasWelcomed = true;
    if (this.#owesGoodbye) this.leave("despawnAll");
    else this.#client.welcomed(bytes);
  }

  adopted(simId: string, epoch: number, region: string): void {
    // If the welcome was lost, the join is repeated at the region that the player has left, which shows the way.
    if (this.#attempt === undefined || this.isJoining) return;
    const router = this.#router, left = this.#route!, route = this.#route = router.enterRoute(this.#game, region);
    router.leaveRoute(left, this);
    route.epoch = Math.max(route.epoch, epoch);
    this.#attempt = { simId, epoch, number: this.#attempt.number };
    if (this.#stage !== "playing") return router.sims.to(simId).leave(this.#attempt.number, this.#stage as LeaveAction);
    this.#waitedMs = 0;
    this.#client.send(encodeControl({ type: "waiting", crossed: true }));
  }

  fromSim(bytes: Uint8Array): void {
    if (this.#stage !== "playing") return this.#client.send(bytes);
    // Another client's sim has shown that this one's no longer has the world.
    if (this.#attempt!.epoch < this.#route!.epoch) return this.#rejoin();
    this.#waitedMs = 0;
    this.#client.send(bytes);
  }

  redirected(redirection: Redirection): void {
    if (this.#stage === "despawnAll" && this.#wasWelcomed) this.#owesGoodbye = true;
    else if (this.#stage !== "joining" && this.#stage !== "playing") return this.closed(CloseCode.Goodbye, "goodbye");
    if (redirection.cause === "moved") {
      this.#terms = this.#search?.resumeIn(redirection.world).terms;
      this.#routeTo(redirection.world);
    }
    if (redirection.cause === "full") {
      if (!this.#hasOthers) return this.closed(CloseCode.Unavailable, "the world is full");
      this.#passOver();
    }
    this.#rejoin();
  }

  closed(code: number, reason: string): void {
    this.#enter("over");
    this.#routeTo(undefined);
    this.#client.end(code, reason);
  }

  /** Lets time pass in which the bus worked. */
  wait(elapsedMs: number): void {
    const stage = this.#stage;
    this.#waitedMs += elapsedMs;
    if (stage === "despawnAll" && this.#wasWelcomed && this.#waitedMs > SIM_SILENCE_MS) {
      this.redirected({ cause: "unknown" });
    } else if (stage === "clear" || stage === "despawnAll") {
      if (this.#waitedMs > LEAVE_LIMIT_MS) this.closed(CloseCode.Goodbye, "goodbye");
      else this.#router.sims.to(this.#attempt!.simId).leave(this.#attempt!.number, stage);
    } else if (this.#waitedMs > (this.#request.resume === undefined ? JOIN_LIMIT_MS : RESUME_LIMIT_MS)) {
      this.#giveUp(CloseCode.WorldLost, "the world's sim does not answer");
    } else if (stage === "joining" || this.#waitedMs > SIM_SILENCE_MS) this.#locate();
  }

  #giveUp(code: number, reason: string): void {
    if (this.#attempt) this.#router.sims.to(this.#attempt.simId).leave(this.#attempt.number, "clear");
    this.closed(code, reason);
  }

  #take({ world, terms, hasOthers }: Choice): void {
    [this.#terms, this.#hasOthers] = [terms, hasOthers];
    this.#routeTo(world);
  }

  /** For a world of a kind that will not take the client. */
  #passOver(): void {
    this.#search!.passOver(this.#route!.world);
    this.#routeTo(undefined);
  }

  #rejoin(): void {
    this.#attemptAt(undefined);
    if (this.#stage !== "joining") this.#enter("joining");
    this.#locate();
  }

  #locate(): void {
    if (this.#isLocating) return;
    this.#isLocating = true;
    // A failure is the bus's to report, and the next `wait` tries again.
    this.#findSim().catch(() => {}).finally(() => this.#isLocating = false);
  }

  async #findSim(): Promise<void> {
    const router = this.#router;
    if (this.#route === undefined) {
      await this.#search!.choose((found) => {
        if (this.#stage !== "joining") return;
        if ("world" in found) this.#take(found);
        // Just after an outage, worlds may have yet to list themselves again.
        else if (router.bus.steadyMs >= LEASE_MS) this.closed(found.code, found.reason);
      });
      if (this.#route === undefined) return;
    }
    const route = this.#route!;
    const { simId, lease, isTooNew, hasNoSims } = await router.locator.locate(route, this.#request.schemaHash);
    if (route !== this.#route) return;
    route.epoch = Math.max(route.epoch, lease.holder === undefined ? 0 : lease.epoch);
    if (this.#stage === "playing") {
      const isThere = lease.holder === this.#attempt!.simId && lease.epoch === this.#attempt!.epoch;
      if (isThere || this.#waitedMs <= SIM_SILENCE_MS) return;
      this.#attemptAt(undefined);
      this.#enter("joining");
    }
    if (this.#stage !== "joining") return;
    if (simId === undefined) {
      // For a player who was in, or just after an outage, a sim may be on its way.
      if (this.#request.resume !== undefined || router.bus.steadyMs < LEASE_MS) return;
      if (hasNoSims && this.#waitedMs < ADVERT_MS) return;
      if (isTooNew && this.#hasOthers) {
        this.#passOver();
        return await this.#findSim();
      }
      if (isTooNew) {
        return this.#giveUp(
          CloseCode.Unavailable,
          `this world was saved by version ${lease.version} of the game, and every sim is older`,
        );
      }
      const world = this.#hasOthers ? this.#search!.kind : route.world;
      return this.#giveUp(
        CloseCode.UnknownWorld,
        `no sim hosts world ${world} of game ${this.#game}: is it in the server's worlds?`,
      );
    }
    if (!this.belongsTo(simId)) this.#attemptAt(simId);
    const request = {
      ...this.#request,
      world: route.world,
      knownEpoch: route.epoch,
      anyWorld: this.#hasOthers,
      terms: this.#terms,
      ...this.#owesGoodbye && { isLeaving: true },
    };
    router.sims.to(simId).join(this.#attempt!.number, request);
  }

  #attemptAt(simId: string | undefined): void {
    if (this.#attempt) this.#router.receivers.delete(this.#attempt.number);
    this.#attempt = simId === undefined ? undefined : { simId, number: this.#router.register(this), epoch: 0 };
  }

  /** Changes the world that it is bound for. */
  #routeTo(world: string | undefined): void {
    this.#attemptAt(undefined);
    if (this.#route) this.#router.leaveRoute(this.#route, this);
    this.#route = world === undefined ? undefined : this.#router.enterRoute(this.#game, world);
    if (this.#stage === "joining") this.#route?.joining.add(this);
  }

  #enter(stage: Stage): void {
    this.#stage = stage;
    this.#waitedMs = 0;
    this.#route?.joining[stage === "joining" ? "add" : "delete"](this);
  }
}
