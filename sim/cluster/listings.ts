import { numberOfWorld } from "../../proto/world_name.ts";
import { schemaOf } from "../../shared/game.ts";
import { LEASE_MS, LISTINGS_PER_CALL, type ListingWrite } from "../../shared/service/bus/registry.ts";
import type { ServiceContext } from "../../shared/service/context.ts";
import { type Listing, RESERVED } from "../../shared/service/directory/listing.ts";
import type { Server } from "../api/server.ts";
import type { WorldRule } from "../api/world_rules.ts";
import type { HostedWorld } from "../world/hosted_world.ts";

/** What a listing needs of a world that is running. */
export interface ListableWorld {
  readonly host: HostedWorld;
  readonly leaseLeftMs: number;
  /** Whether it has been empty for its `idleSeconds`, and runs on only to send clients after their players. */
  readonly isIdle: boolean;
}

/** Keeps the listings of one sim's worlds in the registry. Each lasts only as long as its world's lease. */
export class Listings {
  /** If so, none has room. */
  isDraining = false;
  readonly #context: ServiceContext & { readonly server: Server };
  /** For each world that has a listing: the counts that it was last written with. */
  readonly #written = new Map<ListableWorld, { taken: number; left: number }>();

  constructor(context: ServiceContext & { readonly server: Server }) {
    this.#context = context;
  }

  /** Of the worlds that always run, only those that a game may list have one. It is written after the next tick. */
  add(world: ListableWorld): void {
    const { rule: { onDemand, isDeclared }, name, world: whole } = world.host;
    // The first region lists the whole.
    if ((onDemand || isDeclared) && name === whole.name) this.#written.set(world, { taken: -1, left: -1 });
  }

  /** One that was handed over keeps its listing, which its next sim is about to write again. */
  remove(world: ListableWorld): void {
    const { rule, world: { name }, epoch, roster } = world.host;
    if (this.#written.delete(world) && roster.sessions.size === 0) {
      this.#write(rule, [{ name, epoch, text: "", forMs: 0 }]);
    }
  }

  /** Call it several times in each lease's length. Each is written whole, so nothing that Redis loses stays lost. */
  renew(): void {
    this.#list([...this.#written.keys()]);
  }

  /** Call it after each tick. A seat that is taken or freed shows at once, and not at the next renewal. */
  listChanges(): void {
    let changed: ListableWorld[] | undefined;
    for (const [world, { taken, left }] of this.#written) {
      const { vacancies, roster } = world.host;
      if (taken !== vacancies.takenCount || left !== roster.leaveCount) (changed ??= []).push(world);
    }
    if (changed) this.#list(changed);
  }

  /** Counts a world as running for a while, unless its kind has `limit` already. Resolves to whether it did. */
  reserve(name: string, { pattern: kind }: WorldRule, limit: number): Promise<boolean> {
    const { bus, server: { game } } = this.#context;
    return bus.registry.writeListings(
      { game: game.name, kind },
      [{ name, epoch: 0, text: RESERVED, forMs: LEASE_MS }],
      limit,
    );
  }

  cancel(name: string, rule: WorldRule): void {
    this.#write(rule, [{ name, epoch: 0, text: "", forMs: 0 }]);
  }

  #list(worlds: readonly ListableWorld[]): void {
    const leased = worlds.filter(({ leaseLeftMs }) => leaseLeftMs > 0);
    for (const [rule, ofKind] of Map.groupBy(leased, ({ host }) => host.rule)) {
      const writes = ofKind.map((world): ListingWrite => {
        const { vacancies, roster, epoch, world: { name } } = world.host;
        this.#written.set(world, { taken: vacancies.takenCount, left: roster.leaveCount });
        return { name, epoch, text: JSON.stringify(this.#describe(world)), forMs: world.leaseLeftMs };
      });
      while (writes.length > 0) this.#write(rule, writes.splice(0, LISTINGS_PER_CALL));
    }
  }

  #describe({ host, isIdle }: ListableWorld): Listing {
    const { id: simId, server: { game, version } } = this.#context;
    const { rule, setup, vacancies, control, firstEpoch: createdAtMs, world: { name } } = host,
      { isLocked } = vacancies;
    const isPrivate = setup.isPrivate ?? (rule.onDemand && !rule.findsNamed && !numberOfWorld(rule.pattern, name));
    const isOpen = !isPrivate && !isLocked && !this.isDraining && !control.isDeleted && vacancies.isOpen;
    return {
      ...{ name, simId, version, createdAtMs, isLocked, schemaHash: schemaOf(game).hash },
      access: isPrivate ? "private" : rule.isDeclared && !isIdle && !control.isDeleted ? "listed" : "matched",
      ...{ players: vacancies.takenCount, maxPlayers: rule.maxPlayers, room: isOpen ? vacancies.freeCount : 0 },
      ...isPrivate ? { params: {}, fields: {} } : { params: setup.params, fields: vacancies.fields },
    };
  }

  #write({ pattern: kind }: WorldRule, writes: readonly ListingWrite[]): void {
    const { bus, server: { game } } = this.#context;
    // The next renewal tries again, and the bus reports its own outages.
    Promise.try(() => bus.registry.writeListings({ game: game.name, kind }, writes)).catch(() => {});
  }
}
