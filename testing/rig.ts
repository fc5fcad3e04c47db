import { Gateway } from "../gateway/gateway.ts";
import type { Identity } from "../proto/bus_entry.ts";
import type { Clock } from "../shared/clock.ts";
import type { Bus } from "../shared/service/bus/bus.ts";
import type { Log } from "../shared/service/log.ts";
import type { Server } from "../sim/api/server.ts";
import type { StoreDriver } from "../sim/api/store.ts";
import type { Tokens } from "../sim/backend/create_backend.ts";
import type { ReplayWriter } from "../sim/replay/recorder.ts";
import { Sim } from "../sim/sim.ts";
import type { HostedWorld } from "../sim/world/hosted_world.ts";
import { killable } from "./killable.ts";

interface Shared {
  readonly clock: Clock;
  readonly bus: Bus;
  readonly log: Log;
  /** Gives a server's sims another store than its own. */
  storeFor?(server: Server): StoreDriver | undefined;
}

interface RigOptions {
  readonly seed?: number;
  readonly record?: (world: string) => ReplayWriter;
}

/** Sims and their gateways, in one process. No token is checked: each is taken as its user's id. */
export class Rig {
  readonly gateways: Gateway[] = [];
  /** Each with what kills it. */
  readonly #sims = new Map<Sim, () => void>();
  readonly #identities = new Map<string, Identity>();
  readonly #shared: Shared;
  readonly #options: RigOptions;
  #simCount = 0;
  #secretCount = 0;

  /** `server` is what new sims run. */
  constructor(public server: Server, shared: Shared, options: RigOptions) {
    this.#shared = shared;
    this.#options = options;
  }

  /** Oldest first. */
  get sims(): Sim[] {
    return [...this.#sims.keys()];
  }

  get worlds(): ReadonlyMap<string, HostedWorld> {
    return new Map(this.sims.flatMap(({ worlds }) => [...worlds]));
  }

  /** Default: the server's first. Throws if it is not running. */
  host(name: string = this.server.worlds.fixed[0]): HostedWorld {
    const { worlds } = this;
    if (worlds.has(name)) return worlds.get(name)!;
    throw new RangeError(`No world ${name} is running; these are: ${[...worlds.keys()].join(", ") || "none"}`);
  }

  /** A world's regions, or else the world itself; as many as are running. */
  partsOf(name: string = this.server.worlds.fixed[0]): HostedWorld[] {
    const { worlds } = this;
    return (this.server.worlds.ruleFor(name)?.grid?.names ?? [name]).flatMap((part) => worlds.get(part) ?? []);
  }

  /** A request to the game's routes, at a path such as `/api/login`. */
  fetch(path: string, init?: RequestInit): Promise<Response> {
    if (!path.startsWith("/api/")) throw new TypeError(`The game's routes are under /api/, and ${path} is not`);
    return Promise.resolve(
      this.sims.at(-1)!.routes.fetch(new Request(`http://localhost${path.slice("/api".length)}`, init)),
    );
  }

  /** A token that has claims besides its user's id. */
  tokenFor(user: string, claims: Identity["claims"]): string {
    const token = `token ${this.#identities.size}`;
    this.#identities.set(token, { user, claims: { ...claims, sub: user } });
    return token;
  }

  async addSim(rollbackFrom?: number): Promise<void> {
    const [{ clock, bus, log, storeFor }, { seed = 1, record }] = [this.#shared, this.#options];
    const { kill, ...own } = killable(clock, bus);
    const id = `sim${this.#simCount++ || ""}`;
    let secretCount = 0;
    const makeSecret = (): string => `${id} ${++secretCount}`;
    const tokens: Tokens = {
      issue: (user, { claims }) => Promise.resolve(this.tokenFor(user, claims)),
      verify: (token) => Promise.resolve(this.#identities.get(token)),
    };
    const context = { ...own, log, id, rollbackFrom, makeSecret, tokens, store: storeFor?.(this.server) };
    this.#sims.set(await Sim.start(this.server, context, seed, record), kill);
  }

  killSim(sim: Sim): void {
    this.#sims.get(sim)!();
    this.#sims.delete(sim);
  }

  async addGateway(): Promise<void> {
    this.gateways.push(
      await Gateway.start({ ...this.#shared, id: `gateway${this.gateways.length}` }, {
        makeSecret: () => `secret${++this.#secretCount}`,
        authenticate: (user) =>
          Promise.resolve(user ? this.#identities.get(user) ?? { user, claims: { sub: user } } : undefined),
      }),
    );
  }
}

export async function startRig(
  server: Server,
  shared: Shared,
  options: RigOptions,
  gatewayCount = 1,
  simCount = 1,
): Promise<Rig> {
  const rig = new Rig(server, shared, options);
  for (let i = 0; i < simCount; i++) await rig.addSim();
  for (let i = 0; i < gatewayCount; i++) await rig.addGateway();
  return rig;
}
