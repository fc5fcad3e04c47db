import { describeValue } from "../../base/values.ts";
import type { Closure } from "../../proto/close_code.ts";
import type { StoredCheckpoint } from "../../shared/service/bus/registry.ts";
import type { Metrics } from "../../shared/service/metrics.ts";
import { SetupError } from "../../shared/service/setup_error.ts";
import { engineKey, type Store, type StoreDriver } from "../api/store.ts";
import type { SavesProgress } from "../cluster/checkpoints/format.ts";
import type { FoundWorld, SaveEngine, SavesContext, SimSaves, WorldSaves } from "../cluster/saves.ts";
import type { HostedWorld } from "../world/hosted_world.ts";
import { type SavesParts, SaveStats } from "./context.ts";
import { Holders } from "./holders.ts";
import { HostedSaves } from "./hosted_saves.ts";
import { checkOptions } from "./options.ts";
import { SavedComponents } from "./saved_components.ts";
import { StoreLink } from "./store_link.ts";
import { findStoredWorld, isStored } from "./stored_worlds.ts";
import { GRANTED, UserRows } from "./user_rows.ts";

/** Harnesses give their sims the same ids, and may share a store. */
const nameCounts = new WeakMap<StoreDriver, number>();

/** One sim's saves: its link to the store, and what its worlds' saves share. */
class ProcessSaves implements SimSaves {
  readonly users: UserRows;
  readonly #parts: SavesParts;
  readonly #worlds = new Map<string, HostedSaves>();

  constructor(context: SavesContext) {
    const { id, store: driver = context.server.saves!.store, peers, metrics } = context;
    const link = new StoreLink(context, driver);
    this.#parts = {
      ...{ ...context, link, holders: new Holders(context, link, this.#worlds), stats: new SaveStats() },
      nextName: () => `${id}-${nameCounts.set(driver, (nameCounts.get(driver) ?? 0) + 1).get(driver)}`,
      hasOtherStore: () => this.#differsFrom(context.otherSims()),
    };
    this.users = new UserRows(this.#parts);
    peers.answer(GRANTED, (user) => {
      for (const saves of this.#worlds.values()) saves.inboxes.check(user);
    });
    if (metrics) this.#report(metrics);
  }

  get storeId(): string | undefined {
    return this.#parts.link.storeId;
  }

  get unreadyBecause(): string | undefined {
    if (this.#parts.link.isAway) return "the sim cannot reach its store";
    if (this.#parts.hasOtherStore()) return "the sims have different stores";
    const [overdue] = this.#worlds.entries().find(([, { isOverdue }]) => isOverdue) ?? [];
    return overdue && `the saves of world ${overdue} are not reaching the store`;
  }

  async start(): Promise<void> {
    const { link, bus, server: { game } } = this.#parts;
    await link.start();
    if (!this.#differsFrom(await bus.registry.adverts(game.name))) return;
    throw new SetupError(
      "Another sim of this game saves to another store. Give them all the same file, or on several machines use Postgres.",
    );
  }

  stop(): Promise<void> {
    return this.#parts.link.stop();
  }

  findWorld(world: string, inRedis: StoredCheckpoint | undefined): Promise<FoundWorld | Closure> {
    const parts = this.#parts;
    if (isStored(parts.server, world)) return findStoredWorld(parts, parts.link, world, inRedis);
    return Promise.resolve({ checkpoint: inRedis });
  }

  attach(host: HostedWorld, progress: SavesProgress | undefined, found: FoundWorld): WorldSaves {
    return new HostedSaves(this.#parts, host, progress, found, this.#worlds);
  }

  #differsFrom(sims: ReturnType<SavesContext["otherSims"]>): boolean {
    const own = this.storeId;
    return own !== undefined && sims.some(({ storeId = own }) => storeId !== own);
  }

  #report(metrics: Metrics): void {
    const { link, stats } = this.#parts;
    metrics.gauge("store_up", "1 while the store of saves works", () => Number(!link.isAway));
    metrics.gauge(
      "unsaved_seconds",
      "The longest that one world's saves have waited for the store",
      () => this.#worlds.values().reduce((most, { unsavedSeconds }) => Math.max(most, unsavedSeconds), 0),
    );
    metrics.counter("saves_total", "Users' records that were written to the store", () => stats.committedRecords);
    metrics.counter("unloadable_saves_total", "Times that a user's record did not load", () => stats.unloadableRecords);
    metrics.counter("evicted_users_total", "Users who went back to the store's record", () => stats.evictedPlayers);
  }
}

const ENGINE: SaveEngine = {
  checkOptions,
  playerSavesFor: (host) => new SavedComponents(host),
  createSimSaves: (context) => new ProcessSaves(context),
};

/** Makes a store for `saves` out of your own database. */
export function defineStore(driver: StoreDriver): Store {
  if (typeof driver?.read !== "function" || typeof driver.write !== "function") {
    throw new TypeError(`defineStore takes an object with read and write, not ${describeValue(driver)}`);
  }
  return {
    [engineKey]: ENGINE,
    read: (keys) => driver.read(keys),
    write: (changes) => driver.write(changes),
    close: async () => await driver.close?.(),
  };
}
