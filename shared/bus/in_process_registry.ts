import type { Clock } from "../clock.ts";
import {
  type Advert,
  ADVERT_MS,
  type CheckpointWrite,
  type Grant,
  LEASE_MS,
  type LeaseState,
  type Parting,
  type Registry,
  STOPPED_MS,
  type Tenure,
  UNCLAIMED_MS,
  type WorldId,
} from "./registry.ts";

interface WorldRecord {
  holder: string | undefined;
  epoch: number;
  untilMs: number;
  serial: number;
  checkpoint: CheckpointWrite | undefined;
  expiresAtMs: number;
}

/** What `RedisRegistry` does in Lua, in memory. The two pass one contract test. */
export class InProcessRegistry implements Registry {
  readonly records = new Map<string, WorldRecord>();
  readonly #adverts = new Map<string, { game: string; advert: Advert; untilMs: number }>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** As when Redis restarts empty. */
  forgetAll(): void {
    this.records.clear();
    this.#adverts.clear();
  }

  claim(world: WorldId, holder: string, version: number, knownEpoch: number): Promise<Grant | undefined> {
    for (const [key, { expiresAtMs }] of this.records) if (expiresAtMs <= this.#clock.now()) this.records.delete(key);
    const record = this.#recordOf(world);
    const isRefused = (this.#holderOf(record) ?? holder) !== holder || version < (record.checkpoint?.version ?? 0);
    if (isRefused) return Promise.resolve(undefined);
    const previousEpoch = record.epoch;
    this.#grant(world, record, holder, knownEpoch);
    return Promise.resolve({ epoch: record.epoch, previousEpoch, checkpoint: record.checkpoint?.bytes });
  }

  renew(tenure: Tenure): Promise<number | undefined> {
    const record = this.#recordOf(tenure);
    if (record.holder === tenure.holder) this.#extend(record);
    else if (record.epoch >= tenure.epoch || this.#holderOf(record) !== undefined) return Promise.resolve(undefined);
    else this.#grant(tenure, record, tenure.holder, tenure.epoch);
    return Promise.resolve(record.epoch);
  }

  save(tenure: Tenure, write: CheckpointWrite): Promise<boolean> {
    const record = this.#heldRecord(tenure);
    if (record === undefined || write.serial < record.serial) return Promise.resolve(false);
    record.serial = write.serial;
    record.checkpoint = write;
    record.expiresAtMs = write.persistent ? Infinity : this.#clock.now() + UNCLAIMED_MS;
    return Promise.resolve(true);
  }

  release(tenure: Tenure, parting: Parting): Promise<void> {
    const record = this.#heldRecord(tenure);
    if (record === undefined) return Promise.resolve();
    record.holder = undefined;
    if (parting === "pinned") record.expiresAtMs = Infinity;
    if (parting === "discarded") [record.checkpoint, record.expiresAtMs] = [undefined, this.#clock.now() + STOPPED_MS];
    return Promise.resolve();
  }

  leaseOf(world: WorldId): Promise<LeaseState> {
    const record = this.#recordOf(world);
    const version = record.checkpoint?.version ?? 0;
    return Promise.resolve({ holder: this.#holderOf(record), epoch: record.epoch, version });
  }

  adverts(game: string, id?: string, advert?: Advert): Promise<Advert[]> {
    const nowMs = this.#clock.now();
    if (id !== undefined) this.#adverts.delete(id);
    if (advert !== undefined) this.#adverts.set(advert.id, { game, advert, untilMs: nowMs + ADVERT_MS });
    for (const [other, { untilMs }] of this.#adverts) if (untilMs <= nowMs) this.#adverts.delete(other);
    return Promise.resolve([...this.#adverts.values()].filter((one) => one.game === game).map((one) => one.advert));
  }

  /** A blank one if there is none. */
  #recordOf({ game, world }: WorldId): WorldRecord {
    const record = this.records.get(`${game}:${world}`);
    if (record !== undefined && record.expiresAtMs > this.#clock.now()) return record;
    return { holder: undefined, epoch: 0, untilMs: 0, serial: 0, checkpoint: undefined, expiresAtMs: 0 };
  }

  #heldRecord(tenure: Tenure): WorldRecord | undefined {
    const record = this.#recordOf(tenure);
    return record.holder === tenure.holder && record.epoch === tenure.epoch ? record : undefined;
  }

  #holderOf({ holder, untilMs }: WorldRecord): string | undefined {
    return untilMs > this.#clock.now() ? holder : undefined;
  }

  #grant({ game, world }: WorldId, record: WorldRecord, holder: string, knownEpoch: number): void {
    const epoch = Math.max(Math.floor(this.#clock.now()), record.epoch + 1, knownEpoch + 1);
    this.records.set(`${game}:${world}`, Object.assign(record, { holder, epoch, serial: 0 }));
    this.#extend(record);
  }

  #extend(record: WorldRecord): void {
    record.untilMs = this.#clock.now() + LEASE_MS;
    record.expiresAtMs = Math.max(record.expiresAtMs, this.#clock.now() + UNCLAIMED_MS);
  }
}
