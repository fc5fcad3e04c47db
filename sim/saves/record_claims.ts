import type { JoinRequest } from "../../proto/bus_entry.ts";
import { CloseCode, type Closure } from "../../proto/close_code.ts";
import { delay } from "../../shared/clock.ts";
import type { StoreRow } from "../api/store.ts";
import type { SavesOwner } from "../cluster/saves.ts";
import { LOGGED_IN_ELSEWHERE } from "../players/admission.ts";
import type { SaveRecord } from "../players/player_saves.ts";
import type { Session } from "../players/session.ts";
import type { PlayerTransfer } from "../players/transfer.ts";
import type { HostedWorld } from "../world/hosted_world.ts";
import type { SavesParts } from "./context.ts";
import { type Claimant, RELEASE_TIMED_OUT, type ReleaseAnswer } from "./holders.ts";
import type { Ledger } from "./ledger.ts";
import { emptyRecord, loadRecord } from "./load_record.ts";
import { type Holder, holderOf, keyOf, recordOf, withHolder } from "./rows.ts";
import { StoreError } from "./store_link.ts";

/** Enough for a dead sim's lease to run out, and within the time that a gateway gives a join. */
const LOGIN_LIMIT_MS = 7000;
const RETRY_MS = 50;
/** After a move or a takeover, a player's client has this long to come before its user counts as not playing. */
const RETURN_SECONDS = 2;

export const CANNOT_SAVE: Closure = {
  code: CloseCode.Unavailable,
  reason: "progress cannot be saved now: try again later",
};
const UNLOADABLE: Closure = {
  code: CloseCode.ServerError,
  reason: "this user's save does not load: see the sim's log",
};
const TOO_NEW: Closure = {
  code: CloseCode.Unavailable,
  reason: "this user's save is from a later version of the game",
};
const PLAYING: Closure = { code: CloseCode.Refused, reason: "this user is playing already" };
const ERASED: Closure = { code: CloseCode.Kicked, reason: "this user's save has been erased" };

/** A row that is about to be claimed. */
interface Claim {
  readonly user: string;
  readonly row: StoreRow | undefined;
  readonly move?: string;
}

/** How one world comes to hold its users' records, and gives them up. It claims a row by writing its own name in it. */
export class RecordClaims {
  readonly #parts: SavesParts;
  readonly #host: HostedWorld;
  readonly #ledger: Ledger;
  readonly #owner: SavesOwner;
  /** By user: the version of each claim that is being written. */
  readonly #writing = new Map<string, string>();
  /** The ids of the moves whose records are being fetched. */
  readonly #receiving = new Set<string>();

  constructor(parts: SavesParts, host: HostedWorld, ledger: Ledger, owner: SavesOwner) {
    [this.#parts, this.#host, this.#ledger, this.#owner] = [parts, host, ledger, owner];
  }

  get isIdle(): boolean {
    return this.#writing.size + this.#receiving.size === 0;
  }

  /** For a user who is being admitted. */
  versionOf(user: string): string | undefined {
    return this.#writing.get(user);
  }

  /** As `WorldSaves.logIn`. */
  async logIn(
    request: JoinRequest,
    isWanted: () => boolean,
    admit: (save?: SaveRecord) => void,
  ): Promise<Closure | undefined> {
    const { clock } = this.#parts, user = request.identity!.user, untilMs = clock.now() + LOGIN_LIMIT_MS;
    const claimant = request.resume !== undefined && request.generation > 0 ? "reconnect" : "login";
    for (; isWanted() && this.#owner.isRunning; await delay(clock, RETRY_MS)) {
      if (clock.now() > untilMs) return RELEASE_TIMED_OUT;
      const session = this.#host.roster.ofUser(user);
      const outcome = session
        ? this.#refusalOf(session, claimant) ?? void admit()
        : await this.#tryLogIn(user, claimant, admit).catch((error) => {
          if (error instanceof StoreError) return CANNOT_SAVE;
          throw error;
        });
      if (outcome !== "busy") return outcome;
    }
  }

  /** As `WorldSaves.receive`. */
  receive(id: string, transfers: readonly PlayerTransfer[], admit: (transfers: PlayerTransfer[]) => void): void {
    const users = transfers.flatMap(({ guest }) => guest.user ?? []), { holdings } = this.#ledger;
    // A move that is called off before the store has heard of it needs no store, which may be why it is called off.
    if (users.every((user) => holdings.get(user)?.left?.move === id)) {
      const saves = new Map<string, SaveRecord>();
      for (const user of users) {
        const save = this.#load(user, () => holdings.get(user)!.left!.record);
        if ("code" in save) return;
        saves.set(user, save);
      }
      admit(withSaves(transfers, saves));
    } else if (!this.#receiving.has(id) && !this.#parts.link.isAway) {
      this.#receiving.add(id);
      this.#claimTravellers(id, transfers, admit).catch((err) => {
        if (!(err instanceof StoreError)) this.#host.log.error({ err }, "an arrival failed");
      }).finally(() => this.#receiving.delete(id));
    }
  }

  release(user: string, claimant: Claimant): ReleaseAnswer {
    const { roster } = this.#host, session = roster.ofUser(user);
    if (!this.#owner.isRunning) return "busy";
    if (session) {
      const refusal = this.#refusalOf(session, claimant);
      if (refusal) return refusal;
      const { code, reason } = claimant === "erasure" ? ERASED : LOGGED_IN_ELSEWHERE;
      roster.leave(session, "kicked", code, reason);
    }
    return this.#isBusyWith(user, claimant) ? "busy" : this.#freeUnlessCrossing(user);
  }

  /** A row names a region that the user is only on the way to, or has just left, until the next commit. */
  #freeUnlessCrossing(user: string): ReleaseAnswer {
    return this.#owner.region?.routes.mayHave(user) ? "busy" : "free";
  }

  #takesOver(claimant: Claimant): boolean {
    return claimant === "erasure" || (claimant === "login" && this.#host.server.saves!.secondLogin === "takeOver");
  }

  /** Why the claimant may not have a player's place, or `busy` while the player's client may be on its way here. */
  #refusalOf({ connected, connection, absentSinceTick }: Session, claimant: Claimant): Closure | "busy" | undefined {
    const { world, server: { game } } = this.#host;
    if (this.#takesOver(claimant)) return undefined;
    // Two tabs that both reconnect by themselves must not take the player from each other in turn.
    if (claimant === "reconnect") return connection && LOGGED_IN_ELSEWHERE;
    if (connection) return PLAYING;
    return connected && world.tick - absentSinceTick < RETURN_SECONDS * game.tickRate ? "busy" : undefined;
  }

  /** If a record is all that the claimant waits for, this hurries that to the store. */
  #isBusyWith(user: string, claimant: Claimant): boolean {
    const holding = this.#ledger.holdings.get(user), { checkpointer, moves } = this.#owner;
    if (holding && holding.changedIn > this.#ledger.checkpointed) checkpointer.hurry();
    return holding !== undefined || this.#writing.has(user) || (!this.#takesOver(claimant) && moves.isCarrying(user));
  }

  async #tryLogIn(
    user: string,
    claimant: Claimant,
    admit: (save: SaveRecord) => void,
  ): Promise<Closure | "busy" | undefined> {
    const { link, holders, server: { game }, hasOtherStore } = this.#parts;
    if (link.isAway || hasOtherStore()) return CANNOT_SAVE;
    if (this.#isBusyWith(user, claimant)) return "busy";
    const [row] = await link.read([keyOf(game.name, "user", user)]);
    // First, so that a login that must fail does not end the user's play elsewhere.
    const save = this.#load(user, () => recordOf(row));
    if ("code" in save) return save;
    const { world } = holderOf(row);
    const answer = world === undefined
      ? "free"
      : world === this.#host.name
      ? this.#freeUnlessCrossing(user)
      : await holders.ask(world, user, claimant);
    if (answer !== "free") return answer;
    return !this.#isBusyWith(user, claimant) && await this.#write([{ user, row }], () => admit(save))
      ? undefined
      : "busy";
  }

  async #claimTravellers(
    id: string,
    transfers: readonly PlayerTransfer[],
    admit: (transfers: PlayerTransfer[]) => void,
  ): Promise<void> {
    const { link, server: { game } } = this.#parts, { name } = this.#host;
    const ofUsers = transfers.filter(({ guest }) => guest.user !== undefined);
    const rows = await link.read(ofUsers.map(({ guest }) => keyOf(game.name, "user", guest.user!)));
    const [claims, saves] = [[] as Claim[], new Map<string, SaveRecord>()];
    for (const [index, { guest, hasSave, from }] of ofUsers.entries()) {
      const [user, row] = [guest.user!, rows[index]], save = this.#load(user, () => recordOf(row));
      if ("code" in save || this.#writing.has(user)) return;
      // A store that has gone back may lack the record that the traveller left with.
      if (this.#ledger.holdings.has(user) || (hasSave && recordOf(row) === undefined)) continue;
      if (row && !isBoundFor(holderOf(row), id, name)) continue;
      // The move stays in the row, since the next world may yet refuse it. Once it is taken back, it is over.
      claims.push({ user, row, move: from === name ? undefined : id });
      saves.set(user, save);
    }
    await this.#write(claims, () => admit(withSaves(transfers, saves)));
  }

  /** A claim whose user is not admitted is just forgotten: asked for that user, this world says that it is free. */
  async #write(claims: readonly Claim[], admit: () => void): Promise<boolean> {
    const { link, nextName, server: { game } } = this.#parts, version = nextName(), world = this.#host.name;
    const changes = claims.map(({ user, row, move }) => ({
      key: keyOf(game.name, "user", user),
      expected: row?.version,
      row: { version, data: withHolder(row, { world, move }) },
    }));
    // The row may name this world because another sim has had that since.
    if (!this.#owner.isRunning) return false;
    for (const { user } of claims) this.#writing.set(user, version);
    try {
      const isClaimed = (changes.length === 0 || await link.write(changes)) && this.#owner.isRunning;
      if (isClaimed) admit();
      return isClaimed;
    } finally {
      for (const { user } of claims) this.#writing.delete(user);
    }
  }

  /** Reports a record that does not load, and returns what to tell its user. */
  #load(user: string, read: () => SaveRecord | undefined): SaveRecord | Closure {
    const { server, latestVersion, stats } = this.#parts, { timer, log } = this.#host;
    try {
      const record = read() ?? emptyRecord(server.version), savedBy = record.gameVersion;
      const reportDrop = (dropped: string[]): void => {
        if (savedBy > server.version) log.error({ user, dropped }, "going back to this version has dropped saved data");
        // The world's log has no such level, and a harness would fail on a warning.
        else this.#parts.log.info({ user, savedBy, dropped }, "this version no longer saves some of a user's data");
      };
      if (savedBy <= latestVersion) {
        return timer.run("migrate", () => loadRecord(server, record, latestVersion, reportDrop));
      }
      // That is usual while a release is under way.
      log.warn(
        { user, savedBy },
        "a later version saved this user: start a sim of that version, or set ROLLBACK_FROM to it",
      );
      return TOO_NEW;
    } catch (err) {
      stats.unloadableRecords++;
      log.error({ user, err }, "a user's save does not load, and is kept as it is");
      return UNLOADABLE;
    }
  }
}

/** Whether a row is still in this move, or was claimed for it by this world before a crash. */
function isBoundFor({ world, move }: Holder, id: string, name: string): boolean {
  return move === undefined ? world === name : move === id;
}

/** It leaves out the users who have none. */
function withSaves(
  transfers: readonly PlayerTransfer[],
  saves: ReadonlyMap<string, SaveRecord>,
): PlayerTransfer[] {
  return transfers.flatMap((transfer) => {
    const { user } = transfer.guest;
    return user === undefined ? [transfer] : saves.has(user) ? [{ ...transfer, save: saves.get(user) }] : [];
  });
}
