import { CloseCode } from "../../proto/close_code.ts";
import { type Advert, type Grant, LEASE_MS, type Parting } from "../../shared/bus/registry.ts";
import { schemaOf } from "../../shared/game.ts";
import type { HostedWorld } from "../hosted_world.ts";
import { Lease } from "./lease.ts";
import { type HostingContext, Tenancy } from "./tenancy.ts";
import type { WorldRule } from "./world_rules.ts";

/** A world that would not start is left alone for this long. */
const BROKEN_MS = 10_000;

/** Why a world will not run, for its clients. `error` is what the game's `onStart` threw. */
export interface Obstacle {
  readonly code: number;
  readonly reason: string;
  readonly error?: unknown;
}

/** `absent`: it has no checkpoint, and was not to be made. `busy`: not here, or not now, so ask again. */
export type Opening = Tenancy | Obstacle | "absent" | "busy";

export interface OpenOptions {
  /** Whether to make it if it has no checkpoint: not at all, within its kind's limit, or whatever the limit. */
  readonly create: "never" | "withinLimit" | "always";
  readonly knownEpoch?: number;
}

/** The worlds that one sim has, and how it comes by more. */
export class Tenancies {
  readonly held = new Map<string, Tenancy>();
  isDraining = false;
  readonly #context: HostingContext;
  readonly #onEnd: () => void;
  readonly #opening = new Map<string, Promise<Opening>>();
  /** Those whose leases it has, and which may yet prove to be over the limit. */
  readonly #reserved = new Set<string>();
  /** The worlds of kinds in the last advert, and how many players had left each by then. */
  readonly #advertised = new Map<HostedWorld, number>();
  readonly #broken = new Map<string, Obstacle & { readonly untilMs: number }>();

  /** `onEnd` is called after each world's end. */
  constructor(context: HostingContext, onEnd: () => void) {
    this.#context = context;
    this.#onEnd = onEnd;
  }

  /** Resolves to every sim's advert, this one's as of now included. */
  advertise(): Promise<Advert[]> {
    const { id, bus, server: { game, version, worlds: rules } } = this.#context;
    this.#advertised.clear();
    if (this.isDraining) return bus.registry.adverts(game.name, id);
    const hosts = Array.from(this.held.values(), ({ host }) => host);
    for (const host of hosts) if (host.rule.onDemand) this.#advertised.set(host, host.roster.leaveCount);
    return bus.registry.adverts(game.name, id, {
      ...{ id, version, schemaHash: schemaOf(game).hash },
      load: hosts.reduce((load, { roster }) => load + 1 + roster.sessions.size, this.#reserved.size),
      offers: rules.all.map(({ pattern, maxPlayers }) => [pattern, maxPlayers]),
      worlds: [
        ...hosts.map((host) => [host.world.name, host.rule.onDemand ? host.roomFor("anyone") : 0] as const),
        ...Array.from(this.#reserved, (name) => [name, rules.ruleFor(name)!.maxPlayers] as const),
      ],
    });
  }

  /** Call it after each tick. A seat or a world that has been freed is offered at once, and not at the next renewal. */
  advertiseVacancies(): void {
    for (const [host, leaveCount] of this.#advertised) {
      if (host.roster.leaveCount === leaveCount && this.held.has(host.world.name)) continue;
      // The next renewal tries again, and the bus reports its own outages.
      return void this.advertise().catch(() => {});
    }
  }

  /** The server must have a rule for the world. It never rejects. */
  async open(name: string, options: OpenOptions): Promise<Opening> {
    const { bus, clock } = this.#context;
    while (this.#opening.has(name)) await this.#opening.get(name);
    const tenancy = this.held.get(name);
    if (tenancy) return tenancy.isRunning ? tenancy : "busy";
    for (const [other, { untilMs }] of this.#broken) if (untilMs <= clock.now()) this.#broken.delete(other);
    if (this.#broken.has(name)) return this.#broken.get(name)!;
    // After an outage, a world's last holder gets a lease's length in which to take it again.
    if (this.isDraining || bus.steadyMs < LEASE_MS) return "busy";
    const opening = this.#claim(name, options).catch((): Opening => "busy").finally(() => {
      this.#opening.delete(name);
      this.#reserved.delete(name);
    });
    this.#opening.set(name, opening);
    return await opening;
  }

  /** Takes no more worlds, and ends each that it has. */
  async drain(end: (tenancy: Tenancy) => Promise<void>): Promise<void> {
    this.isDraining = true;
    await Promise.allSettled([this.advertise(), ...this.#opening.values()]);
    await Promise.all(Array.from(this.held.values(), end));
  }

  async #claim(name: string, { create, knownEpoch = 0 }: OpenOptions): Promise<Opening> {
    const context = this.#context;
    const { id: holder, bus: { registry }, clock, server } = context;
    const [world, rule, askedAtMs] = [
      { game: server.game.name, world: name },
      server.worlds.ruleFor(name)!,
      clock.now(),
    ];
    const grant = await registry.claim(world, holder, server.version, knownEpoch);
    if (grant === undefined) return "busy";
    const lease = new Lease(context, { ...world, holder, epoch: grant.epoch }, askedAtMs);
    const giveUp = async (
      result: Opening,
      parting: Parting = grant.checkpoint ? "kept" : "discarded",
    ): Promise<Opening> => {
      await registry.release(lease.tenure, parting).catch(() => {});
      return result;
    };
    if (grant.checkpoint === undefined && create === "never") return await giveUp("absent");
    // A world that was cut off, or handed over, is running already as far as its players know.
    const isStarting = grant.checkpoint === undefined || rule.persistent;
    if (create !== "always" && isStarting && rule.onDemand && await this.#exceedsLimit(name, rule)) {
      const reason = `all ${rule.maxWorlds} worlds of the kind ${rule.pattern} are running`;
      return await giveUp({ code: CloseCode.Unavailable, reason });
    }
    if (this.isDraining) return await giveUp("busy");
    const result = this.#start(lease, grant);
    return result instanceof Tenancy ? result : await giveUp(result, grant.checkpoint ? "pinned" : "discarded");
  }

  /** Adverts are set and read in one step, so of two sims that start a last world at once, one sees the other's. */
  async #exceedsLimit(name: string, rule: WorldRule): Promise<boolean> {
    this.#reserved.add(name);
    const names = new Set((await this.advertise()).flatMap(({ worlds }) => worlds.map(([name]) => name)));
    return [...names].filter((name) => this.#context.server.worlds.ruleFor(name) === rule).length > rule.maxWorlds;
  }

  #start(lease: Lease, grant: Grant): Tenancy | Obstacle {
    const { log, clock } = this.#context;
    const { game, world, epoch } = lease.tenure;
    try {
      const tenancy = new Tenancy(this.#context, lease, grant, () => {
        this.held.delete(world);
        this.#onEnd();
      });
      this.held.set(world, tenancy);
      log.info({ game, world, epoch, tick: tenancy.host.world.tick }, "hosting a world");
      return tenancy;
    } catch (err) {
      const reason = grant.checkpoint ? "the world's checkpoint does not load" : "the game's onStart failed";
      log.error({ world, err }, grant.checkpoint ? `${reason}, and is kept as it is` : reason);
      const obstacle = { code: CloseCode.ServerError, reason: `${reason}: see the sim's log` };
      this.#broken.set(world, { ...obstacle, untilMs: clock.now() + BROKEN_MS });
      return grant.checkpoint ? obstacle : { ...obstacle, error: err };
    }
  }
}
