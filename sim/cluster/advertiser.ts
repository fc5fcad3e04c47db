import { delay } from "../../shared/clock.ts";
import { schemaOf } from "../../shared/game.ts";
import { type Advert, LEASE_MS, ONE_RENEWAL_MS } from "../../shared/service/bus/registry.ts";
import type { ServiceContext } from "../../shared/service/context.ts";
import type { Server } from "../api/server.ts";
import type { WorldRule } from "../api/world_rules.ts";

/** What an advertiser needs of a world that is running. */
export interface AdvertisedWorld {
  readonly name: string;
  readonly rule: WorldRule;
  /** Its share of an advert's. */
  readonly load: number;
  /** How many more it would take of those who ask for any world of its kind. */
  countVacancies(): number;
}

interface AdvertiserContext extends ServiceContext {
  readonly server: Server;
  readonly latestVersion: number;
  readonly saves?: { readonly storeId: string | undefined };
}

/** Tells the registry what one sim hosts and would host, and learns from the answer what the others do. */
export class Advertiser {
  /** If so, it offers nothing, but its worlds still count. */
  isDraining = false;
  readonly #context: AdvertiserContext;
  readonly #held: ReadonlyMap<string, AdvertisedWorld>;
  readonly #failing: () => string[];
  /** The other sims' adverts, as of this one's last. */
  #others: readonly Advert[] = [];
  #hasAdvertised = false;
  #isIntroduced = false;
  #forgottenAtMs = -Infinity;

  /** `failing` gives the worlds that this sim cannot start or cannot save. */
  constructor(context: AdvertiserContext, held: ReadonlyMap<string, AdvertisedWorld>, failing: () => string[]) {
    this.#failing = failing;
    this.#context = context;
    this.#held = held;
  }

  /** Whether the registry has lately lost this sim's advert, and so perhaps leases that their holders will take again. */
  get wasForgotten(): boolean {
    return this.#context.clock.now() - this.#forgottenAtMs < LEASE_MS;
  }

  get others(): readonly Advert[] {
    return this.#others;
  }

  /** The ids of the other sims that keep a journal of moves. */
  get peers(): string[] {
    return this.#others.filter(({ hasJournal }) => hasJournal).map(({ id }) => id);
  }

  /** The ids of those that answer questions. */
  get answeringPeers(): string[] {
    return this.#others.filter(({ hasListings }) => hasListings).map(({ id }) => id);
  }

  /** The worlds on sims of the first release, which no listing counts. */
  get unlistedWorlds(): string[] {
    return this.#others.flatMap(({ hasListings, worlds }) => hasListings ? [] : worlds.map(([name]) => name));
  }

  /** Whether every other sim could take over from a checkpoint that has increments. */
  get allReadIncrements(): boolean {
    return this.#others.every(({ readsIncrements }) => readsIncrements);
  }

  /** Whether any sim has lately been unable to start the world, or to save it. */
  isFailing(world: string): boolean {
    return this.#failing().includes(world) || this.#others.some(({ failing }) => failing?.includes(world));
  }

  /** The registry may have been emptied just before this sim started, so leases' holders get time for one renewal. */
  async introduce(): Promise<void> {
    const { bus, clock } = this.#context;
    // A bus that has always worked is this process's own.
    if (bus.steadyMs < Infinity) await this.advertise().then(() => delay(clock, ONE_RENEWAL_MS));
    this.#isIntroduced = true;
  }

  /** Resolves to every sim's advert, this one's as of now included. */
  async advertise(): Promise<Advert[]> {
    const { id, bus, clock, latestVersion, saves, server: { game, version, worlds: rules } } = this.#context;
    const running = [...this.#held.values()];
    if (this.isDraining && !running.some(({ rule }) => rule.drainSeconds > 0)) {
      return await bus.registry.adverts(game.name, id);
    }
    const allHaveListings = this.#others.every(({ hasListings }) => hasListings);
    const roomIn = (world: AdvertisedWorld): number =>
      world.rule.onDemand && !this.isDraining ? world.countVacancies() : 0;
    const [expectsListing, failing] = [this.#hasAdvertised, this.#failing()];
    const { adverts, wasListed } = await bus.registry.advertise(game.name, {
      ...{ id, version, hasJournal: true, readsIncrements: true, hasListings: true, schemaHash: schemaOf(game).hash },
      ...latestVersion > version && { rollbackFrom: latestVersion },
      ...saves?.storeId !== undefined && { storeId: saves.storeId },
      ...failing.length > 0 && { failing },
      load: running.reduce((sum, { load }) => sum + load, 0),
      offers: this.isDraining || !this.#isIntroduced
        ? []
        : rules.all.flatMap(({ pattern, grid, maxPlayers }) =>
          (grid?.names ?? [pattern]).map((name) => [name, maxPlayers])
        ),
      worlds: running.filter(({ rule }) => !(rule.onDemand && allHaveListings)).map((
        world,
      ) => [world.name, roomIn(world)]),
    });
    if (expectsListing && !wasListed) this.#forgottenAtMs = clock.now();
    this.#hasAdvertised = true;
    this.#others = adverts.filter((advert) => advert.id !== id);
    return adverts;
  }
}
