import type { HostedWorld } from "../world/hosted_world.ts";
import type { SavesParts } from "./context.ts";
import { grantsOf, type InboxGrant, keyOf } from "./rows.ts";

// A grant waits in its user's inbox, a row of its own. The user's record says which it has taken, and that
// is committed with whatever they gave. So after any crash a user has both, or neither and is given the grant again.

/** The news of a grant may be lost on the bus, and a handler that has thrown is tried again. */
const POLL_SECONDS = 30;

/** Is told of each grant that a user has taken. */
type GrantListener = (user: string, grant: InboxGrant) => void;

/** Brings one world's users their grants. */
export class Inboxes {
  readonly #parts: SavesParts;
  readonly #host: HostedWorld;
  readonly #onGrant: GrantListener;
  /** The users whose inboxes are to be read. */
  readonly #due = new Set<string>();
  /** By user: what has been read, and waits for the player to have an entity. */
  readonly #read = new Map<string, readonly InboxGrant[]>();
  #isReading = false;

  constructor(parts: SavesParts, host: HostedWorld, onGrant: GrantListener) {
    [this.#parts, this.#host, this.#onGrant] = [parts, host, onGrant];
  }

  check(user: string): void {
    if (this.#host.roster.ofUser(user)) this.#due.add(user);
  }

  /** For a user who is coming in, and is not on the roster yet. */
  open(user: string): void {
    this.#read.delete(user);
    this.#due.add(user);
  }

  afterTick(): void {
    const { world, roster, saves, server: { game } } = this.#host;
    if (world.tick % (POLL_SECONDS * game.tickRate) === 0) {
      for (const { user } of roster.sessions.values()) if (user !== undefined) this.check(user);
    }
    if (this.#due.size > 0 && !this.#isReading && !this.#parts.link.isAway) void this.#readDue();
    for (const [user, grants] of this.#read) {
      const player = roster.ofUser(user);
      if (player && (player.entity === undefined || !world.isAlive(player.entity))) continue;
      this.#read.delete(user);
      for (const grant of grants) if (player && saves!.grant(player, grant)) this.#onGrant(user, grant);
    }
  }

  async #readDue(): Promise<void> {
    const { log, roster, server: { game } } = this.#host, users = [...this.#due];
    // An erasure starts a user's count again, so what was read for an earlier stay is no use.
    const players = users.map((user) => roster.ofUser(user));
    this.#due.clear();
    this.#isReading = true;
    // The link reports its own outages.
    const rows = await this.#parts.link.read(users.map((user) => keyOf(game.name, "inbox", user))).catch(() => {});
    this.#isReading = false;
    users.forEach((user, index) => {
      if (roster.ofUser(user) === undefined) return;
      if (!rows || roster.ofUser(user) !== players[index]) return this.check(user);
      try {
        if (rows[index]) this.#read.set(user, grantsOf(rows[index]));
      } catch (err) {
        log.error({ user, err }, "a user's grants do not load, and are kept as they are");
      }
    });
  }
}
