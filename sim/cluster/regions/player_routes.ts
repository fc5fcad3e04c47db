import type { JoinRequest } from "../../../proto/bus_entry.ts";
import { sameValue } from "../../../base/values.ts";
import type { Bus } from "../../../shared/service/bus/bus.ts";
import { LOGGED_IN_ELSEWHERE } from "../../players/admission.ts";
import type { RemoteClient } from "../../players/remote_client.ts";
import type { DirectoryEntry, DirectoryUpdate } from "../../regions/format.ts";
import type { HostedRegion } from "../../regions/hosted_region.ts";
import { entryOf } from "../../regions/player_directory.ts";
import type { HostedWorld } from "../../world/hosted_world.ts";
import type { RegionLink } from "./region_link.ts";

/**
 * How long the first region makes a join wait for a region that it has not heard from, and which may have the player.
 * Only time in which it could have heard counts, or the end of an outage would give such a player a second entity.
 */
const PATIENCE_SECONDS = 8;

/** Tells the other regions which players this one has, and sends each client to the region that has its own. */
export class PlayerRoutes {
  /** By id: its own players, and those on their way from it. */
  listed: ReadonlyMap<number, DirectoryEntry> = new Map();
  readonly #host: HostedWorld;
  readonly #region: HostedRegion;
  readonly #links: ReadonlyMap<number, RegionLink>;
  #version = "";
  readonly #bus: Pick<Bus, "steadyMs">;
  /** The ticks that it has run since it last knew every other region's players, or else since it started. */
  #unsureTicks = 0;

  constructor(
    host: HostedWorld,
    region: HostedRegion,
    links: ReadonlyMap<number, RegionLink>,
    bus: Pick<Bus, "steadyMs">,
  ) {
    [this.#host, this.#region, this.#links, this.#bus] = [host, region, links, bus];
  }

  /** Call it after each tick. */
  update(): void {
    const { roster, vacancies } = this.#host, { directory, world } = this.#region, links = [...this.#links.values()];
    this.#unsureTicks = links.every(({ isCurrent }) => isCurrent) ? 0 : this.#unsureTicks + 1;
    if (world.index === 0) vacancies.distantCount = directory.countBesides(roster.sessions);
    // Most batches carry no player, and their going changes no list.
    const oldestTicks = links.map(({ outbox }) => outbox.find(({ players }) => players.length > 0)?.tick);
    const version = `${roster.changeCount} ${directory.changeCount} ${oldestTicks}`;
    if (version === this.#version) return;
    this.#version = version;
    const before = this.listed,
      entries = [
        ...links.flatMap(({ outbox }) => outbox.flatMap(({ players }) => players)),
        ...directory.departed,
        ...Array.from(roster.sessions.values(), (session) => entryOf(session, world.index)),
      ];
    this.listed = new Map(entries.sort((a, b) => a.crossingCount - b.crossingCount).map((entry) => [entry.id, entry]));
    for (const id of new Set([...before.keys(), ...this.listed.keys()])) {
      const entry = this.listed.get(id) ?? null;
      if (!sameValue(entry, before.get(id))) { for (const { playerChanges } of links) playerChanges.set(id, entry); }
    }
  }

  /** A region that goes back may bring back a user who has since logged in again. The later login stays. */
  dismissReplaced({ entries }: DirectoryUpdate): void {
    const { roster } = this.#host;
    for (const entry of entries.values()) {
      const session = roster.ofUser(entry?.user);
      if (session && session.id < entry!.id) {
        roster.leave(session, "kicked", LOGGED_IN_ELSEWHERE.code, LOGGED_IN_ELSEWHERE.reason);
      }
    }
  }

  /** Whether a user may be in any region, or between two. */
  mayHave(user: string): boolean {
    return this.isUnsure ||
      [...this.#region.directory.all(), ...this.listed.values()].some((one) => one.user === user);
  }

  /** For a client whose secret is not known here. Returns false, having done nothing, if this region is to let it in. */
  answer(client: RemoteClient, { resume, secret, identity }: JoinRequest): boolean {
    const { roster } = this.#host, { directory, world } = this.#region, user = identity?.user;
    if (roster.ofUser(user)) return false;
    const isIts = (entry: DirectoryEntry): boolean =>
      entry.user === user && (user !== undefined || entry.secret === resume || entry.secret === secret);
    const [found] = [...directory.all(), ...this.listed.values()].filter(isIts)
      .sort((a, b) => b.id - a.id || b.crossingCount - a.crossingCount);
    const isUnsure = (resume ?? user) !== undefined && this.isUnsure;
    // Its player is on the way here, or may be in a region that is yet to say. The gateway asks again.
    if (found ? found.region === world.index : isUnsure && world.index === 0) client.forget();
    else if (found || world.index > 0) client.redirect({ cause: "moved", world: world.grid.names[found?.region ?? 0] });
    else return false;
    return true;
  }

  /** Whether another region has news for this one that is yet to come. */
  get isUnsure(): boolean {
    const waitedSeconds = Math.min(this.#unsureTicks * this.#region.world.deltaSeconds, this.#bus.steadyMs / 1000);
    return !this.#links.values().every(({ isCurrent }) => isCurrent) && waitedSeconds < PATIENCE_SECONDS;
  }
}
