/** How long a lease lasts from when it was last asked for. A dead sim's worlds wait this long for another. */
export const LEASE_MS = 2000;
/** Time enough for each holder of a lease to have renewed it. */
export const ONE_RENEWAL_MS = 700;
/** Less than a lease, so that a dead sim is no longer chosen by the time that its worlds are free. */
export const ADVERT_MS = 1500;
/** How long the checkpoint of a world that is not persistent waits for a sim. */
export const UNCLAIMED_MS = 300_000;
/** How long a stopped world's epoch is remembered. */
export const STOPPED_MS = 10_000;

/** How long the registry remembers that a listing has gone, for those who keep a copy of them all. */
export const UNLISTED_MS = 10_000;
/** The most listings in one call, so that none holds Redis up. */
export const LISTINGS_PER_CALL = 500;

export interface KindId {
  readonly game: string;
  readonly kind: string;
}

export interface WorldId {
  readonly game: string;
  readonly world: string;
}

/** One sim's right to run a world. */
export interface LeaseId extends WorldId {
  readonly holder: string;
  /** The larger of the registry's time in ms and the last epoch plus one, so it rises even if the registry is emptied. */
  readonly epoch: number;
}

export interface StoredCheckpoint {
  readonly base: Uint8Array;
  readonly increments: readonly Uint8Array[];
}

export interface ClaimedLease {
  readonly epoch: number;
  /** That of the claim before, or 0. */
  readonly previousEpoch: number;
  readonly checkpoint: StoredCheckpoint | undefined;
}

export interface LeaseState {
  /** Unless the lease is free, or has run out. */
  readonly holder: string | undefined;
  readonly epoch: number;
  /** The game's version that wrote the checkpoint, or 0. */
  readonly version: number;
  readonly setAside?: SetAside;
}

/** Says that a world has hung a sim, so that it does not hang the next. */
export interface SetAside {
  /** Of the game that hung. */
  readonly version: number;
  /** If not, that sim may yet recover, and this runs out by itself. */
  readonly isFinal: boolean;
}

export interface CheckpointWrite {
  readonly bytes: Uint8Array;
  /** Rises within an epoch, so that a write that was held up cannot replace a later one. */
  readonly serial: number;
  /** Makes it an increment, which is written only right after the write with this serial. Otherwise it is a new base. */
  readonly follows?: number;
  readonly version: number;
  readonly persistent: boolean;
}

/** What a region has given to others on one tick. It is kept until a checkpoint has that tick. */
export interface JournalWrite {
  readonly tick: number;
  readonly bytes: Uint8Array;
  /** That of the latest checkpoint. Entries up to it are deleted. */
  readonly savedTick: number;
}

/** What becomes of the checkpoint when a lease is given up. One that is `pinned` never expires. */
export type Parting = "kept" | "pinned" | "discarded";

/** What a sim says of itself. */
export interface Advert {
  readonly id: string;
  readonly version: number;
  /** A later version whose checkpoints it takes too. */
  readonly rollbackFrom?: number;
  /** Whether it remembers recent moves, as the first release did not. */
  readonly hasJournal?: boolean;
  /** Whether it reads checkpoints that have increments, as the first release did not. */
  readonly readsIncrements?: boolean;
  /** Whether it writes listings and answers other sims' questions, as the first release did not. */
  readonly hasListings?: boolean;
  /** In a game that has saves. All sims must have the same store. */
  readonly storeId?: string;
  readonly schemaHash: number;
  /** Its players and worlds together. The entities of a region count too. */
  readonly load: number;
  /** The worlds that it may host, as the server names them, and the most players in each. */
  readonly offers: readonly (readonly [pattern: string, maxPlayers: number])[];
  /**
   * Its worlds that always run, and how many more players each would take. Those of kinds are here only while some sim
   * has no listings, since an advert must not grow with their number.
   */
  readonly worlds: readonly (readonly [name: string, room: number])[];
  /** The worlds that it cannot start or cannot save, if any. */
  readonly failing?: readonly string[];
}

export interface ListingWrite {
  readonly name: string;
  /** That of the world's lease, or 0 to keep a place for a world that is about to start. A higher one's write stands. */
  readonly epoch: number;
  /** An empty one removes the listing. */
  readonly text: string;
  readonly forMs: number;
}

export interface ListingChanges {
  /** Oldest first, and at most `LISTINGS_PER_CALL`. The text of one that has gone is empty. */
  readonly changes: readonly (readonly [name: string, text: string])[];
  readonly cursor: number;
  /** How many there are in all. A copy that has every change, and another count, has missed a removal. */
  readonly count: number;
}

/** Leases, checkpoints, adverts and listings. Each call is atomic. One that rejects may still have been applied. */
export interface Registry {
  /** Takes a free lease, unless the checkpoint is of a higher version. The epoch will be above `knownEpoch`. */
  claim(world: WorldId, holder: string, version: number, knownEpoch: number): Promise<ClaimedLease | undefined>;
  /**
   * Resolves to the epoch that is now held, or to `undefined` if another has had the world since. If the registry has
   * forgotten the lease, or gone back to an earlier one, it is taken again with a new epoch. One that `isValid` by its
   * holder's clock is even taken from a sim that found the registry empty, and had no valid lease itself.
   */
  renew(leaseId: LeaseId, isValid?: boolean): Promise<number | undefined>;
  /** Resolves to whether it was written, which it is only under the current lease. */
  save(leaseId: LeaseId, write: CheckpointWrite): Promise<boolean>;
  /** Likewise. The journal goes when the checkpoint is discarded. */
  appendJournal(leaseId: LeaseId, write: JournalWrite): Promise<boolean>;
  /** Oldest first. An entry whose write was repeated is there twice. */
  readJournal(world: WorldId): Promise<Uint8Array[]>;
  /** The registry's own time, in ms with a fraction. */
  now(game: string): Promise<number>;
  release(leaseId: LeaseId, parting: Parting): Promise<void>;
  leaseOf(world: WorldId): Promise<LeaseState>;
  /** Marks a world for this long, or until it is claimed. `Infinity` is final, and pins its checkpoint. 0 lifts it. */
  setAside(world: WorldId, version: number, forMs: number): Promise<void>;
  /** Counts a world among the stored ones of its kind. Resolves to false if it is new there, and `limit` are already. */
  countStored(world: WorldId, kind: string, limit: number): Promise<boolean>;
  uncountStored(world: WorldId, kind: string): Promise<void>;
  /** Sets one sim's advert. `wasListed` says whether the registry still had its last. */
  advertise(game: string, advert: Advert): Promise<{ readonly adverts: Advert[]; readonly wasListed: boolean }>;
  /** Resolves to all of the game's adverts that are current, after withdrawing one if an id is given. */
  adverts(game: string, withdrawnId?: string): Promise<Advert[]>;
  /** Resolves to false if it left one out, because that was new and the kind had `limit` already. */
  writeListings(kind: KindId, writes: readonly ListingWrite[], limit?: number): Promise<boolean>;
  /** Resolves to the latest state of each listing that has changed since a `cursor`, which starts at 0. */
  readListings(kind: KindId, cursor: number): Promise<ListingChanges>;
}
