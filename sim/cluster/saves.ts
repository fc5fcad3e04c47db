import type { JoinRequest } from "../../proto/bus_entry.ts";
import type { Closure } from "../../proto/close_code.ts";
import type { AnyGame } from "../../shared/game.ts";
import type { Locator } from "../../shared/service/bus/locator.ts";
import type { StoredCheckpoint } from "../../shared/service/bus/registry.ts";
import type { ServiceContext } from "../../shared/service/context.ts";
import type { DenseSnapshot } from "../../shared/snapshots/snapshot.ts";
import type { Save, SaveOptions } from "../api/saves.ts";
import type { Server } from "../api/server.ts";
import { engineKey, type StoreDriver } from "../api/store.ts";
import type { PlayerSaves, SaveRecord } from "../players/player_saves.ts";
import type { PlayerTransfer } from "../players/transfer.ts";
import type { HostedWorld } from "../world/hosted_world.ts";
import type { SavesCut, SavesProgress } from "./checkpoints/format.ts";
import type { Peers } from "./peers.ts";

// All that a sim knows of saves. The code is in sim/saves, which comes with the game's store, and which nothing here imports.

export interface SaveEngine {
  /** Throws at any mistake in them. */
  checkOptions(game: AnyGame, options: SaveOptions): Required<SaveOptions>;
  playerSavesFor(host: HostedWorld): PlayerSaves;
  createSimSaves(context: SavesContext): SimSaves;
}

/** What saves need of a sim. */
export interface SavesContext extends ServiceContext {
  readonly server: Server;
  readonly latestVersion: number;
  /** In place of the game's own. */
  readonly store?: StoreDriver;
  readonly locator: Locator;
  readonly peers: Peers;
  /** The other sims, as their adverts have them. */
  otherSims(): readonly { readonly id: string; readonly storeId?: string }[];
  wake(world: string): Promise<WakeResult>;
}

/** What comes of starting a world if it has a checkpoint. One that will not start gives what that says of its saves, if it can. */
export type WakeResult = "running" | "absent" | "busy" | { readonly saves: SavesProgress | undefined };

/** One sim's saves. */
export interface SimSaves {
  /** Names its store, once that has answered. */
  readonly storeId: string | undefined;
  readonly unreadyBecause: string | undefined;
  /** These are as in `Backend`. */
  readonly users: {
    grant(user: string, id: string, type: string, values: object): Promise<boolean>;
    load(user: string): Promise<Save | undefined>;
    export(user: string): Promise<string | undefined>;
    erase(user: string): Promise<boolean>;
  };
  /** Rejects if the store is set up wrongly, and not if it is only away. */
  start(): Promise<void>;
  stop(): Promise<void>;
  /** Chooses between Redis's checkpoint of a world and the store's, if the store keeps that world. */
  findWorld(world: string, inRedis: StoredCheckpoint | undefined): Promise<FoundWorld | Closure & { cause?: unknown }>;
  /** Call it once the world has its checkpoint's state, and before the game's code runs. */
  attach(host: HostedWorld, progress: SavesProgress | undefined, found: FoundWorld): WorldSaves;
}

export interface FoundWorld {
  readonly checkpoint: StoredCheckpoint | undefined;
  readonly isFromStore?: boolean;
  /** Of the world's own row in the store, if it has one. */
  readonly head?: { readonly version: string; readonly epoch?: number };
}

/** What a world's saves need of its time on a sim. */
export interface SavesOwner {
  readonly isRunning: boolean;
  readonly checkpointer: { readonly isOverdue: boolean; hurry(): void };
  readonly moves: { readonly isQuiet: boolean; isCarrying(user: string): boolean; keepUp(): void };
  readonly region?: { readonly routes: { mayHave(user: string): boolean } };
}

/** One world's saves. */
export interface WorldSaves {
  /** Whether the store has all that it should, and no user is on the way in. */
  readonly isSettled: boolean;
  /** Whether the world must end with no checkpoint, and start again: from the store's, or else afresh. */
  readonly isStale: boolean;
  /** Whether its checkpoint has changes that have waited for the store for longer than is usual. */
  readonly isBehind: boolean;
  /** Whether a world that is ending for good has something left to commit. */
  readonly needsLastCut: boolean;
  /** If the world was restored, this compares its users with the store, and waits a little for that. */
  start(owner: SavesOwner): Promise<void>;
  afterTick(): void;
  cut(snapshot: DenseSnapshot, isFinal: boolean): SavesCut;
  /**
   * Gets the user's record, from any other world if need be, and calls `admit` in the same turn. A user who is here
   * already needs none. Resolves to why not, if the login is refused. It gives up if the world stops.
   */
  logIn(
    request: JoinRequest,
    isWanted: () => boolean,
    admit: (save?: SaveRecord) => void,
  ): Promise<Closure | undefined>;
  /** Notes the move in which some players have just left. */
  depart(id: string, transfers: readonly PlayerTransfer[]): void;
  /** Whether the store has yet to hear that they have left. */
  isDeparting(id: string, transfers: readonly PlayerTransfer[]): boolean;
  /**
   * Gets their records, and calls `admit` in the same turn with those whose users have not logged in anew. If it
   * cannot now, it does nothing, so call it again.
   */
  receive(id: string, transfers: readonly PlayerTransfer[], admit: (transfers: PlayerTransfer[]) => void): void;
  /** Whether a user's changes are safe enough for it to go to another region. If not, this hurries them. */
  mayCross(user: string): boolean;
  /** After the last checkpoint. Resolves to whether the store has all of that. */
  flush(): Promise<boolean>;
  stop(): void;
  /** Once the world has no checkpoint left. It never rejects. */
  forget(): Promise<void>;
}

export function engineOf({ saves }: Pick<Server, "saves"> | { saves: SaveOptions }): SaveEngine | undefined {
  return saves?.store?.[engineKey] as SaveEngine | undefined;
}

export function checkSaves(game: AnyGame, saves: SaveOptions | undefined): Server["saves"] {
  if (saves === undefined) return undefined;
  const engine = engineOf({ saves });
  if (engine) return engine.checkOptions(game, saves);
  throw new TypeError('saves needs a store of sightline/stores, such as sqliteStore("saves.db")');
}
