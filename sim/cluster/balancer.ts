import type { ServiceContext } from "../../shared/service/context.ts";
import { offers } from "../../shared/service/bus/locator.ts";
import type { Server } from "../api/server.ts";
import type { LeasedWorld } from "./leased_world.ts";
import type { LeasedWorlds } from "./leased_worlds.ts";
import type { Peers, Subject } from "./peers.ts";

/** A move must have been worth making for this long, and so comes no sooner than this after the last. */
const STEADY_MS = 3000;
/** A move must take at least this share off the busier of the two sims. So no move is worth undoing. */
const LEAST_GAIN = 0.1;

/** Asks a sim to take a region that has just been given up. */
const TAKE: Subject<string> = "take";

/** Hands a region over to the least loaded sim, if this one is the most loaded. Each move shows as a resume. */
export class Balancer {
  readonly #context: ServiceContext & { readonly server: Server };
  readonly #worlds: LeasedWorlds;
  readonly #peers: Peers;
  #worthwhileSinceMs: number | undefined;
  #isMoving = false;

  constructor(context: ServiceContext & { readonly server: Server }, worlds: LeasedWorlds, peers: Peers) {
    [this.#context, this.#worlds, this.#peers] = [context, worlds, peers];
    peers.answer(TAKE, (name) => {
      if (context.server.worlds.ruleFor(name)?.grid) void worlds.open(name, { create: "never" });
    });
  }

  /** Call it several times a second. */
  keepUp(): void {
    const nowMs = this.#context.clock.now(),
      move = this.#isMoving || this.#worlds.isDraining ? undefined : this.#choose();
    this.#worthwhileSinceMs = move && (this.#worthwhileSinceMs ?? nowMs);
    if (move && nowMs - this.#worthwhileSinceMs! >= STEADY_MS) void this.#move(...move);
  }

  #choose(): [region: LeasedWorld, simId: string] | undefined {
    const { id, server: { version } } = this.#context, held = [...this.#worlds.held.values()];
    const load = held.reduce((sum, world) => sum + world.load, 0);
    const others = this.#worlds.advertiser.others.filter((advert) => advert.version === version);
    // One sim at a time gives, or several would choose the same one. A sim with one world has nothing to gain.
    const isBusiest = others.every((other) =>
      other.worlds.length < 2 || other.load < load || (other.load === load && other.id > id)
    );
    const [idlest] = others.filter((advert) => advert.offers.length > 0).sort((a, b) => a.load - b.load);
    if (idlest === undefined || !isBusiest) return undefined;
    const peakAfter = (region: LeasedWorld): number => Math.max(load - region.load, idlest.load + region.load);
    const [best] = held.filter(({ region, isRunning, name }) => region && isRunning && offers(idlest, name))
      .sort((a, b) => peakAfter(a) - peakAfter(b));
    // With many regions on each sim, one is a small share of the whole.
    const leastGain = best && Math.min(LEAST_GAIN * load, best.load / 2);
    return best && peakAfter(best) <= load - leastGain ? [best, idlest.id] : undefined;
  }

  async #move(region: LeasedWorld, simId: string): Promise<void> {
    this.#isMoving = true;
    this.#context.log.info({ world: region.name, to: simId }, "moving a region to a less loaded sim");
    await region.handOver().catch(() => {});
    this.#peers.tell([simId], TAKE, region.name);
    // So that a gateway which asks first does not choose this sim again.
    await this.#worlds.advertiser.advertise().catch(() => {});
    [this.#isMoving, this.#worthwhileSinceMs] = [false, undefined];
  }
}
