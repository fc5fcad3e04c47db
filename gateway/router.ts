import type { Redirection } from "../proto/bus_entry.ts";
import { numberedWorld } from "../proto/world_name.ts";
import type { Bus } from "../shared/service/bus/bus.ts";
import type { Endpoint } from "../shared/service/bus/endpoint.ts";
import { Locator, offers } from "../shared/service/bus/locator.ts";
import type { Advert, WorldId } from "../shared/service/bus/registry.ts";
import { SimLinks } from "../shared/service/bus/sim_links.ts";
import type { ServiceContext } from "../shared/service/context.ts";

/** Takes what a sim says to one client. */
export interface SimReceiver {
  /** Whether `simId` is the sim that it deals with. No other may speak to it. */
  belongsTo(simId: string): boolean;
  accepted(epoch: number, welcome: Uint8Array): void;
  fromSim(bytes: Uint8Array): void;
  redirected(redirection: Redirection): void;
  closed(code: number, reason: string): void;
}

/** What a gateway knows of a world, for as long as it has a client for it. */
export interface Route extends WorldId {
  /** The highest that it has heard of. Nothing from a lower one reaches a client. */
  epoch: number;
  clientCount: number;
  /** Those whose joins are not answered yet. */
  readonly joining: Set<SimReceiver>;
}

/** What all of a gateway's upstreams share. */
export class Router {
  readonly bus: Bus;
  readonly locator: Locator;
  readonly sims: SimLinks;
  /** By the number that each attempt to join goes by on the bus. */
  readonly receivers = new Map<number, SimReceiver>();
  readonly #routes = new Map<string, Route>();
  #lastNumber = 0;

  constructor({ id, bus, clock }: ServiceContext, endpoint: Endpoint, readonly makeSecret: () => string) {
    this.bus = bus;
    this.locator = new Locator(bus.registry, clock);
    this.sims = new SimLinks(id, endpoint, clock);
  }

  /** Returns the number of a new attempt. */
  register(receiver: SimReceiver): number {
    this.receivers.set(++this.#lastNumber, receiver);
    return this.#lastNumber;
  }

  enterRoute(game: string, world: string): Route {
    const route = this.#routes.get(`${game}:${world}`) ?? { game, world, epoch: 0, clientCount: 0, joining: new Set() };
    this.#routes.set(`${game}:${world}`, route);
    route.clientCount++;
    return route;
  }

  leaveRoute(route: Route, receiver: SimReceiver): void {
    route.joining.delete(receiver);
    if (--route.clientCount === 0) this.#routes.delete(`${route.game}:${route.world}`);
  }

  /**
   * The lowest of a kind's running worlds that seems to have room, or else the lowest that is not running. All gateways
   * count alike, so two players who ask at once meet. The world's sim has the last word. During a release,
   * those on sims with another schema than the client's are passed over, if any sim has its own.
   */
  worldWithRoom(
    game: string,
    { pattern, schemaHash }: { readonly pattern: string; readonly schemaHash: number | undefined },
    adverts: readonly Advert[],
    full: ReadonlySet<string>,
  ): string {
    const fitting = adverts.filter((advert) => advert.schemaHash === schemaHash && offers(advert, pattern));
    const rooms = new Map(adverts.flatMap((advert) => {
      const isUsable = fitting.length === 0 || fitting.includes(advert);
      return advert.worlds.map(([world, room]) => [world, isUsable ? room : 0] as const);
    }));
    const maxPlayers = new Map(adverts.flatMap(({ offers }) => offers)).get(pattern) ?? Infinity;
    const hasRoom = (world: string): boolean =>
      !full.has(world) && (rooms.get(world) ?? maxPlayers) > (this.#routes.get(`${game}:${world}`)?.joining.size ?? 0);
    const numberOf = (world: string): number => Number(world.slice(pattern.length - 1));
    const running = [...rooms.keys()].filter((world) =>
      world === numberedWorld(pattern, numberOf(world)) && hasRoom(world)
    );
    if (running.length > 0) return running.sort((a, b) => numberOf(a) - numberOf(b))[0];
    for (let number = 1;; number++) if (hasRoom(numberedWorld(pattern, number))) return numberedWorld(pattern, number);
  }
}
