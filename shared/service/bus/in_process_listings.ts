import { partitionPoint } from "../../../base/sorted.ts";
import { type ListingChanges, LISTINGS_PER_CALL, type ListingWrite, UNLISTED_MS } from "./registry.ts";

interface StoredListing {
  readonly name: string;
  readonly text: string;
  /** Rises with each change to any of the kind's. */
  readonly serial: number;
  epoch: number;
  untilMs: number;
}

/** One kind's listings: what redis_listings.ts does in Lua, in memory. */
export class InProcessListings {
  /** One that has gone stays for a while, with no text. */
  readonly #byName = new Map<string, StoredListing>();
  /** By serial. It also has some that have been replaced. */
  #log: StoredListing[] = [];
  #count = 0;
  #lastSerial = 0;
  /** Nothing runs out before this. */
  #expiryMs = Infinity;

  write(nowMs: number, writes: readonly ListingWrite[], limit: number): boolean {
    this.#expire(nowMs);
    let isWhole = true;
    for (const { name, epoch, text, forMs } of writes) {
      const old = this.#byName.get(name);
      if (old?.text ? old.epoch > epoch : text === "") continue;
      if (!old?.text && this.#count >= limit) isWhole = false;
      else this.#put(nowMs, name, text, epoch, text === "" ? UNLISTED_MS : forMs);
    }
    return isWhole;
  }

  read(nowMs: number, cursor: number): ListingChanges {
    this.#expire(nowMs);
    const log = this.#log, changes: [string, string][] = [];
    for (let i = partitionPoint(log, ({ serial }) => serial <= cursor); i < log.length; i++) {
      const { name, text, serial } = log[i];
      if (this.#byName.get(name) !== log[i]) continue;
      cursor = serial;
      if (changes.push([name, text]) === LISTINGS_PER_CALL) break;
    }
    return { changes, cursor, count: this.#count };
  }

  #put(nowMs: number, name: string, text: string, epoch: number, forMs: number): void {
    const old = this.#byName.get(name), untilMs = nowMs + forMs;
    this.#expiryMs = Math.min(this.#expiryMs, untilMs);
    if (old?.text === text) return void Object.assign(old, { epoch, untilMs });
    // From the time, so that it still rises when the registry has been emptied.
    const serial = this.#lastSerial = Math.max(this.#lastSerial + 1, Math.floor(nowMs * 1000));
    const listing = { name, text, serial, epoch, untilMs };
    this.#count += Number(text !== "") - Number(Boolean(old?.text));
    this.#byName.set(name, listing);
    this.#log.push(listing);
  }

  #expire(nowMs: number): void {
    if (nowMs < this.#expiryMs) return;
    this.#expiryMs = Infinity;
    for (const { name, text, untilMs } of this.#byName.values()) {
      if (untilMs > nowMs) this.#expiryMs = Math.min(this.#expiryMs, untilMs);
      else if (text === "") this.#byName.delete(name);
      else this.#put(nowMs, name, "", 0, UNLISTED_MS);
    }
    this.#log = this.#log.filter((listing) => this.#byName.get(listing.name) === listing);
  }
}
