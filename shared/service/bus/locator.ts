import { mixBytes } from "../../../base/hash.ts";
import { encodeUtf8 } from "../../../proto/bit_stream.ts";
import { matchesWorld } from "../../../proto/world_name.ts";
import type { Clock } from "../../clock.ts";
import type { Advert, LeaseState, Registry, WorldId } from "./registry.ts";

/** Long enough for a sim's advert to show a world that it was asked to start. */
const CHOICE_MS = 750;

/** Where to ask for a world. */
export interface Location {
  /** Its holder, or else the sim that should start it. Undefined if none can. */
  readonly simId: string | undefined;
  readonly lease: LeaseState;
  /** Whether some would host it, but for its checkpoint, which is of a later version than theirs. */
  readonly isTooNew?: boolean;
  /** Whether the game has no sim that offers anything, as it seems for a moment when the registry has been emptied. */
  readonly hasNoSims?: boolean;
}

/** The latest version of the game whose checkpoints a sim takes. */
export function latestVersionOf({ version, rollbackFrom = 0 }: Pick<Advert, "version" | "rollbackFrom">): number {
  return Math.max(version, rollbackFrom);
}

export function offers({ offers }: Advert, world: string): boolean {
  return offers.some(([pattern]) => matchesWorld(pattern, world));
}

/** The best of those that may host a world: one that its clients can talk to, then the newest, then the least loaded. */
function chooseSim(
  adverts: readonly Advert[],
  world: string,
  minVersion: number,
  schemaHash?: number,
): Advert | undefined {
  // Everyone who breaks a tie must break it alike.
  const draw = ({ id }: Advert): number => mixBytes(0, encodeUtf8(`${id} ${world}`));
  const fits = (advert: Advert): number => Number(advert.schemaHash === schemaHash);
  return adverts
    .filter((advert) => latestVersionOf(advert) >= minVersion && offers(advert, world))
    .sort((a, b) => fits(b) - fits(a) || b.version - a.version || a.load - b.load || draw(a) - draw(b))[0];
}

/** Finds worlds' sims. Those who ask the same thing at once share one question to the registry. */
export class Locator {
  readonly #registry: Registry;
  readonly #clock: Clock;
  readonly #asking = new Map<string, Promise<unknown>>();
  /** By game and world, oldest first. Adverts lag, so without these a burst of new worlds would all go to one sim. */
  readonly #choices = new Map<string, { readonly simId: string; readonly atMs: number }>();

  constructor(registry: Registry, clock: Clock) {
    this.#registry = registry;
    this.#clock = clock;
  }

  adverts(game: string): Promise<Advert[]> {
    return this.#shared(game, () => this.#registry.adverts(game));
  }

  leaseOf(id: WorldId): Promise<LeaseState> {
    return this.#shared(`${id.game}:${id.world}`, () => this.#registry.leaseOf(id));
  }

  async locate(id: WorldId, schemaHash: number | undefined, minVersion = 0): Promise<Location> {
    const key = `${id.game}:${id.world}`;
    const lease = await this.leaseOf(id);
    if (lease.holder !== undefined) return { simId: lease.holder, lease };
    const adverts = await this.adverts(id.game);
    for (const [old, { atMs }] of this.#choices) if (this.#clock.now() - atMs > CHOICE_MS) this.#choices.delete(old);
    const earlier = this.#choices.get(key)?.simId;
    if (adverts.some((advert) => advert.id === earlier && offers(advert, id.world))) return { simId: earlier, lease };
    const chosen = Map.groupBy(this.#choices.values(), ({ simId }) => simId);
    const loaded = adverts.map((advert) => ({ ...advert, load: advert.load + (chosen.get(advert.id)?.length ?? 0) }));
    const simId = chooseSim(loaded, id.world, Math.max(minVersion, lease.version), schemaHash)?.id;
    if (simId !== undefined) this.#choices.set(key, { simId, atMs: this.#clock.now() });
    const isTooNew = simId === undefined && adverts.some((advert) => offers(advert, id.world));
    return { simId, lease, isTooNew, hasNoSims: adverts.every(({ offers }) => offers.length === 0) };
  }

  #shared<Answer>(key: string, ask: () => Promise<Answer>): Promise<Answer> {
    if (!this.#asking.has(key)) this.#asking.set(key, ask().finally(() => this.#asking.delete(key)));
    return this.#asking.get(key) as Promise<Answer>;
  }
}
