import type { RegionOptions } from "./regions.ts";

/** How one world, or one kind of world, is hosted. */
export interface HostingOptions {
  /** Default: the server's. */
  readonly maxPlayers?: number;
  /** Whether its checkpoint is kept for good, through being empty and through any restart. Default false. */
  readonly persistent?: boolean;
  /** Of a world with a name: spreads it over many sims. Default: it runs on one. */
  readonly regions?: RegionOptions;
  /** Of a kind: how many may run at once, on all sims together. Default 100. */
  readonly maxWorlds?: number;
  /** Of a kind: how long one runs on with nobody in it, from 1 to 3,600. Default 10. */
  readonly idleSeconds?: number;
  /** Of a persistent kind: how many may be stored. `deleteWorld` frees a place. Default 10,000. */
  readonly maxStoredWorlds?: number;
  /** Of a kind: how long a sim that is stopping lets one play on, before handing it over. Up to 86,400. Default 0. */
  readonly drainSeconds?: number;
  /** Of a kind: whether searches and lists also find the worlds that were made by name. Default false. */
  readonly findsNamed?: boolean;
  /** Of a kind: whether a client's join may make one. If not, only the server's own code does. Default true. */
  readonly clientsCreate?: boolean;
}
