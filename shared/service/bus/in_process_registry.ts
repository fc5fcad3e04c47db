import type { Clock } from "../../clock.ts";
import { InProcessListings } from "./in_process_listings.ts";
import {
  type Advert,
  ADVERT_MS,
  type CheckpointWrite,
  type ClaimedLease,
  type JournalWrite,
  type KindId,
  LEASE_MS,
  type LeaseId,
  type LeaseState,
  type ListingChanges,
  type ListingWrite,
  type Parting,
  type Registry,
  STOPPED_MS,
  UNCLAIMED_MS,
  type WorldId,
} from "./registry.ts";

interface WorldRecord {
  holder: string | undefined;
  epoch: number;
  untilMs: number;
  serial: number;
  checkpoint: (CheckpointWrite & { readonly increments?: readonly Uint8Array[] }) | undefined;
  journal?: readonly JournalWrite[];
  expiresAtMs: number;
  /** The epoch with which this record began. */
  firstEpoch?: number;
  aside?: { readonly version: number; readonly untilMs: number };
}

/** What `RedisRegistry` does in Lua, in memory. The two pass one contract test. */
export class InProcessRegistry implements Registry {
  readonly records = new Map<string, WorldRecord>();
  readonly #stored = new Map<string, Set<string>>();
  readonly #adverts = new Map<string, { game: string; advert: Advert; untilMs: number }>();
  readonly #listings = new Map<string, InProcessListings>();
  readonly #clock: Clock;
  #sweptAtMs = -Infinity;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** As when Redis restarts empty. */
  forgetAll(): void {
    this.records.clear();
    this.#adverts.clear();
    this.#stored.clear();
    this.#listings.clear();
  }

  claim(world: WorldId, holder: string, version: number, knownEpoch: number): Promise<ClaimedLease | undefined> {
    this.#sweep();
    const record = this.#recordOf(world);
    const isRefused = (this.#holderOf(record) ?? holder) !== holder || version < (record.checkpoint?.version ?? 0);
    if (isRefused) return Promise.resolve(undefined);
    const previousEpoch = record.epoch;
    record.aside = undefined;
    this.#grant(world, record, holder, knownEpoch);
    const checkpoint = record.checkpoint &&
      { base: record.checkpoint.bytes, increments: record.checkpoint.increments ?? [] };
    return Promise.resolve({ epoch: record.epoch, previousEpoch, checkpoint });
  }

  renew(leaseId: LeaseId, isValid = false): Promise<number | undefined> {
    const record = this.#recordOf(leaseId);
    const isBehind = record.epoch < leaseId.epoch;
    if (record.holder === leaseId.holder && !isBehind) this.#extend(record);
    else if (isBehind || (isValid && leaseId.epoch < (record.firstEpoch ?? 0))) {
      this.#grant(leaseId, record, leaseId.holder, leaseId.epoch);
      if (isValid) record.firstEpoch = undefined;
    } else return Promise.resolve(undefined);
    return Promise.resolve(record.epoch);
  }

  save(leaseId: LeaseId, write: CheckpointWrite): Promise<boolean> {
    const record = this.#heldRecord(leaseId);
    if (record === undefined || write.serial < record.serial) return Promise.resolve(false);
    const { checkpoint: stored, serial } = record;
    if (write.follows === undefined) record.checkpoint = write;
    else if (stored === undefined || write.follows !== serial) return Promise.resolve(false);
    else record.checkpoint = { ...stored, increments: [...stored.increments ?? [], write.bytes] };
    record.serial = write.serial;
    record.expiresAtMs = write.persistent ? Infinity : this.#clock.now() + UNCLAIMED_MS;
    return Promise.resolve(true);
  }

  appendJournal(leaseId: LeaseId, write: JournalWrite): Promise<boolean> {
    const record = this.#heldRecord(leaseId);
    if (record) record.journal = [...record.journal?.filter(({ tick }) => tick > write.savedTick) ?? [], write];
    return Promise.resolve(record !== undefined);
  }

  readJournal(world: WorldId): Promise<Uint8Array[]> {
    return Promise.resolve(this.#recordOf(world).journal?.map(({ bytes }) => bytes) ?? []);
  }

  now(): Promise<number> {
    return Promise.resolve(this.#clock.now());
  }

  release(leaseId: LeaseId, parting: Parting): Promise<void> {
    const record = this.#heldRecord(leaseId);
    if (record === undefined) return Promise.resolve();
    record.holder = undefined;
    if (parting === "pinned") record.expiresAtMs = Infinity;
    if (parting === "discarded") {
      record.checkpoint = record.journal = undefined;
      record.expiresAtMs = this.#clock.now() + STOPPED_MS;
    }
    return Promise.resolve();
  }

  leaseOf(world: WorldId): Promise<LeaseState> {
    const record = this.#recordOf(world);
    const version = record.checkpoint?.version ?? 0;
    const { aside, epoch } = record;
    const setAside = aside && aside.untilMs > this.#clock.now() &&
      { setAside: { version: aside.version, isFinal: aside.untilMs === Infinity } };
    return Promise.resolve({ holder: this.#holderOf(record), epoch, version, ...setAside });
  }

  setAside(world: WorldId, version: number, forMs: number): Promise<void> {
    const record = this.#recordOf(world);
    record.aside = { version, untilMs: this.#clock.now() + forMs };
    if (forMs === Infinity) record.expiresAtMs = Infinity;
    return Promise.resolve();
  }

  countStored({ game, world }: WorldId, kind: string, limit: number): Promise<boolean> {
    const names = this.#stored.get(`${game}:${kind}`) ?? new Set();
    if (names.size < limit) this.#stored.set(`${game}:${kind}`, names.add(world));
    return Promise.resolve(names.has(world));
  }

  uncountStored({ game, world }: WorldId, kind: string): Promise<void> {
    this.#stored.get(`${game}:${kind}`)?.delete(world);
    return Promise.resolve();
  }

  advertise(game: string, advert: Advert): ReturnType<Registry["advertise"]> {
    const nowMs = this.#clock.now();
    const wasListed = (this.#adverts.get(advert.id)?.untilMs ?? -Infinity) > nowMs;
    this.#adverts.delete(advert.id);
    this.#adverts.set(advert.id, { game, advert, untilMs: nowMs + ADVERT_MS });
    return this.adverts(game).then((adverts) => ({ adverts, wasListed }));
  }

  adverts(game: string, withdrawnId?: string): Promise<Advert[]> {
    const nowMs = this.#clock.now();
    if (withdrawnId !== undefined) this.#adverts.delete(withdrawnId);
    for (const [other, { untilMs }] of this.#adverts) if (untilMs <= nowMs) this.#adverts.delete(other);
    return Promise.resolve([...this.#adverts.values()].filter((one) => one.game === game).map((one) => one.advert));
  }

  writeListings({ game, kind }: KindId, writes: readonly ListingWrite[], limit = Infinity): Promise<boolean> {
    const listings = this.#listings.get(`${game}:${kind}`) ?? new InProcessListings();
    this.#listings.set(`${game}:${kind}`, listings);
    return Promise.resolve(listings.write(this.#clock.now(), writes, limit));
  }

  readListings({ game, kind }: KindId, cursor: number): Promise<ListingChanges> {
    const listings = this.#listings.get(`${game}:${kind}`) ?? new InProcessListings();
    return Promise.resolve(listings.read(this.#clock.now(), cursor));
  }

  /** Only now and then, so that a claim costs the same with any number of worlds. */
  #sweep(): void {
    const nowMs = this.#clock.now();
    if (nowMs - this.#sweptAtMs < LEASE_MS) return;
    this.#sweptAtMs = nowMs;
    for (const [key, { expiresAtMs }] of this.records) if (expiresAtMs <= nowMs) this.records.delete(key);
  }

  /** A blank one if there is none. */
  #recordOf({ game, world }: WorldId): WorldRecord {
    const record = this.records.get(`${game}:${world}`);
    if (record !== undefined && record.expiresAtMs > this.#clock.now()) return record;
    return { holder: undefined, epoch: 0, untilMs: 0, serial: 0, checkpoint: undefined, expiresAtMs: 0 };
  }

  #heldRecord(leaseId: LeaseId): WorldRecord | undefined {
    const record = this.#recordOf(leaseId);
    return record.holder === leaseId.holder && record.epoch === leaseId.epoch ? record : undefined;
  }

  #holderOf({ holder, untilMs }: WorldRecord): string | undefined {
    return untilMs > this.#clock.now() ? holder : undefined;
  }

  #grant({ game, world }: WorldId, record: WorldRecord, holder: string, knownEpoch: number): void {
    const epoch = Math.max(Math.floor(this.#clock.now()), record.epoch + 1, knownEpoch + 1);
    if (record.epoch === 0) record.firstEpoch = epoch;
    this.records.set(`${game}:${world}`, Object.assign(record, { holder, epoch, serial: 0 }));
    this.#extend(record);
  }

  #extend(record: WorldRecord): void {
    record.untilMs = this.#clock.now() + LEASE_MS;
    record.expiresAtMs = Math.max(record.expiresAtMs, this.#clock.now() + UNCLAIMED_MS);
  }
}
