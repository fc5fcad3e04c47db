import type { Locator } from "../../shared/service/bus/locator.ts";
import type { ClusterContext } from "./leased_world.ts";
import type { LeasedWorlds, OpenResult } from "./leased_worlds.ts";

/** Sees to it that each world that should always run has a sim. */
export class FixedWorlds {
  /** By name: those whose checkpoints are of a later version than any sim, and that version. */
  readonly tooNew = new Map<string, number>();
  readonly #context: Pick<ClusterContext, "id" | "server" | "log">;
  readonly #worlds: LeasedWorlds;
  readonly #locator: Locator;

  constructor(context: Pick<ClusterContext, "id" | "server" | "log">, worlds: LeasedWorlds, locator: Locator) {
    this.#context = context;
    this.#worlds = worlds;
    this.#locator = locator;
  }

  /**
   * Advertises, and then starts each that has no sim and falls to this one. A sim that `isStarting` takes no region but a
   * world's first, since the others may have to wait for that.
   */
  async take(isStarting = false): Promise<OpenResult[]> {
    const { id, server: { game, worlds: rules } } = this.#context, worlds = this.#worlds;
    const fixed = isStarting ? rules.fixed.filter((name) => rules.ruleOfWorld(name)) : rules.fixed;
    await worlds.advertiser.advertise();
    return await Promise.all(
      fixed.filter((world) => !worlds.held.has(world)).map(async (world) => {
        const { simId, lease, isTooNew } = await this.#locator.locate({ game: game.name, world }, undefined);
        this.#noteTooNew(world, isTooNew ? lease.version : undefined);
        return simId === id ? await worlds.open(world, { create: "always" }) : "busy";
      }),
    );
  }

  #noteTooNew(world: string, savedBy: number | undefined): void {
    if (savedBy === undefined) return void this.tooNew.delete(world);
    if (this.tooNew.has(world)) return;
    this.tooNew.set(world, savedBy);
    const message = "a later version saved this world: start a sim of that version, or set ROLLBACK_FROM to it";
    this.#context.log.error({ world, savedBy, version: this.#context.server.version }, message);
  }
}
