import type { Redirection } from "../proto/bus_entry.ts";
import type { Bus } from "../shared/service/bus/bus.ts";
import type { Endpoint } from "../shared/service/bus/endpoint.ts";
import { Locator } from "../shared/service/bus/locator.ts";
import type { WorldId } from "../shared/service/bus/registry.ts";
import { SimLinks } from "../shared/service/bus/sim_links.ts";
import type { ServiceContext } from "../shared/service/context.ts";
import { Directory } from "../shared/service/directory/directory.ts";
import type { SearchContext } from "../shared/service/directory/world_search.ts";

/** Takes what a sim says to one client. */
export interface SimReceiver {
  /** Whether `simId` is the sim that it deals with. No other may speak to it. */
  belongsTo(simId: string): boolean;
  accepted(epoch: number, welcome: Uint8Array): void;
  /** Any sim may say this. */
  adopted(simId: string, epoch: number, region: string): void;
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
export class Router implements SearchContext {
  readonly bus: Bus;
  readonly locator: Locator;
  readonly directory: Directory;
  readonly sims: SimLinks;
  /** By the number that each attempt to join goes by on the bus. */
  readonly receivers = new Map<number, SimReceiver>();
  readonly #routes = new Map<string, Route>();
  #lastNumber = 0;

  constructor({ id, bus, clock }: ServiceContext, endpoint: Endpoint, readonly makeSecret: () => string) {
    this.bus = bus;
    this.locator = new Locator(bus.registry, clock);
    this.directory = new Directory({ bus, clock });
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

  countJoining(game: string, world: string): number {
    return this.#routes.get(`${game}:${world}`)?.joining.size ?? 0;
  }
}
