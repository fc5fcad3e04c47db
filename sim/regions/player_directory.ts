import type { Session } from "../players/session.ts";
import type { DirectoryEntry, DirectoryUpdate } from "./format.ts";

/** A player who has crossed is listed by the region that it left until every other has heard from its new one. */
const OVERLAP_SECONDS = 2;

export function entryOf({ id, name, user, secret, crossingCount }: Session, region: number): DirectoryEntry {
  return { id, name, user, secret, region, crossingCount };
}

/** What one region knows of the players of the others. Each region lists its own, and those who are on their way from it. */
export class PlayerDirectory {
  /** Rises when `departed` changes. */
  changeCount = 0;
  readonly #tickRate: number;
  /** By player, and then by the region that lists it. */
  readonly #entries = new Map<number, Map<number, DirectoryEntry>>();
  /** By player, oldest first. */
  readonly #departed = new Map<number, { readonly entry: DirectoryEntry; readonly tick: number }>();
  readonly #own: number;

  constructor(own: number, tickRate: number) {
    [this.#own, this.#tickRate] = [own, tickRate];
  }

  /** Those who have lately left this region for another. */
  get departed(): DirectoryEntry[] {
    return Array.from(this.#departed.values(), ({ entry }) => entry);
  }

  /** The latest that is known of each player. */
  *all(): Generator<DirectoryEntry> {
    for (const listed of this.#entries.values()) {
      yield listed.values().reduce((latest, entry) => entry.crossingCount > latest.crossingCount ? entry : latest);
    }
  }

  /** How many it lists, besides these. */
  countBesides(sessions: ReadonlyMap<number, unknown>): number {
    let count = this.#entries.size;
    for (const id of sessions.keys()) if (this.#entries.has(id)) count--;
    return count;
  }

  update(from: number, { isFull, entries }: DirectoryUpdate): void {
    for (const id of isFull ? [...this.#entries.keys()] : []) this.#put(id, from, null);
    for (const [id, entry] of entries) this.#put(id, from, entry);
  }

  noteDeparture(entry: DirectoryEntry, tick: number): void {
    this.#departed.delete(entry.id);
    this.#departed.set(entry.id, { entry, tick });
    this.#put(entry.id, this.#own, entry);
    this.changeCount++;
  }

  expire(now: number): void {
    for (const [id, { tick }] of this.#departed) {
      if (now - tick < OVERLAP_SECONDS * this.#tickRate) return;
      this.#departed.delete(id);
      this.#put(id, this.#own, null);
      this.changeCount++;
    }
  }

  #put(id: number, from: number, entry: DirectoryEntry | null): void {
    const listed = this.#entries.get(id) ?? new Map<number, DirectoryEntry>();
    if (entry) listed.set(from, entry);
    else listed.delete(from);
    if (listed.size > 0) this.#entries.set(id, listed);
    else this.#entries.delete(id);
  }
}
