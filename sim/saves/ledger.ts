import type { LeftRecord, SavedHoldings, SavesProgress, TakenGrant } from "../cluster/checkpoints/format.ts";
import type { CarriedRow, Visit } from "../players/player_saves.ts";

// A world *holds* the record of each of its users. It knows the version of the row that it loaded, and whether the user
// has changed since. Each checkpoint is also a *cut* of those records, all at one tick. Once the checkpoint is in Redis,
// every changed record is *committed* to the store in one write, which fails unless each row still has its version.
//
// So the store only ever goes from one whole state to the next, whatever becomes of leases. If a row turns out to have
// been written by someone else, the world's changes cannot all be committed, and so none of them is.
//
// Cuts are numbered through the world's life. A *run* is its time on one sim. A commit gives its rows the version
// "<cut> <run>", so a sim that takes the world over can tell a commit that led to its checkpoint from any other.
//
// A user who crosses between regions is held by both for a moment, and neither waits for the other. Each writes over a
// row of an earlier step of the same visit. The region that the user has left gives way to any other.

export interface Holding {
  readonly user: string;
  /** Undefined if the user came in before the game had saves, and so has claimed no row. */
  version: string | undefined;
  /** The first cut that has the user's latest change. */
  changedIn: number;
  /** The same, but for changes of its position alone. A restored holding has none. */
  changedBesidesPositionIn?: number;
  /** In a region. */
  visit?: Visit;
  /** Whether it has crossed a border since it was last committed. */
  hasCrossed?: boolean;
  /** Once the user has left. */
  left?: LeftRecord;
  /** The record as of the latest cut in Redis, until that is committed. */
  pending?: { readonly cut: number; readonly data: string };
}

/** What a comparison with the store has found. */
export interface Comparison {
  /** The holdings that no longer count. */
  readonly lost: readonly Holding[];
  /** Whether changes are lost with them. */
  readonly losesChanges: boolean;
  readonly headVersion: string | undefined;
}

/** One world's holdings, and how far they are committed. */
export class Ledger {
  readonly holdings = new Map<string, Holding>();
  /** The latest cut that was taken, the latest of this run that is in Redis, and the latest that is in the store. */
  lastCut: number;
  checkpointed = 0;
  committed: number;
  /** That of the world's own row. */
  headVersion: string | undefined;
  /** Whether this world wrote that, and not an earlier one of its name. */
  ownsHead: boolean;
  /** That of the first cut since the last commit that had something to commit. */
  unsavedSinceTick: number | undefined;
  /** Those that are not committed. A commit needs their rows too, which a store that has gone back may lack. */
  grants: TakenGrant[];
  readonly #run: string;
  /** By earlier run: its last cut that led to this one. */
  readonly #earlierRuns: Map<string, number>;

  constructor(run: string, progress: SavesProgress | undefined) {
    this.#run = run;
    this.grants = [...progress?.grants ?? []];
    this.#earlierRuns = new Map(progress?.runs);
    this.lastCut = progress?.runs.at(-1)?.[1] ?? 0;
    this.committed = progress?.committed ?? 0;
    this.headVersion = progress?.headVersion ?? undefined;
    this.ownsHead = progress?.ownsHead ?? false;
    this.unsavedSinceTick = progress?.unsavedSinceTick ?? undefined;
    for (const [version, changedIn, users] of progress?.holdings ?? []) {
      for (const user of users) {
        const [left, visit] = [progress!.left.get(user), progress!.visits?.get(user)];
        this.holdings.set(user, { user, version: version ?? undefined, changedIn, left, visit });
      }
    }
  }

  get progress(): SavesProgress {
    const all = [...this.holdings.values()], holdings: SavedHoldings[] = [];
    for (const [version = null, alike] of Map.groupBy(all, ({ version }) => version)) {
      for (const [changedIn, group] of Map.groupBy(alike, ({ changedIn }) => changedIn)) {
        holdings.push([version, changedIn, group.map(({ user }) => user)]);
      }
    }
    const left = new Map(all.filter(({ left }) => left).map(({ user, left }) => [user, left!]));
    const { committed, headVersion = null, ownsHead, unsavedSinceTick = null } = this;
    const runs = [...this.#earlierRuns, [this.#run, this.lastCut] as const];
    const visits = new Map(all.filter(({ visit }) => visit).map(({ user, visit }) => [user, visit!]));
    return {
      ...{ committed, runs, headVersion, ownsHead, unsavedSinceTick, holdings, left, grants: [...this.grants] },
      ...visits.size > 0 && { visits },
    };
  }

  get hasChanges(): boolean {
    return this.holdings.values().some(({ changedIn }) => changedIn > this.committed);
  }

  versionOf(cut: number): string {
    return `${cut} ${this.#run}`;
  }

  /** For a user who has come in. One who had left, and is still held, keeps its version. */
  hold(user: string, version: string | undefined): void {
    const holding = this.holdings.get(user) ?? { user, version, changedIn: 0 };
    this.holdings.set(user, holding);
    this.change(user, undefined);
  }

  change(user: string, left: Holding["left"], onlyPosition = false): void {
    const holding = this.holdings.get(user)!;
    holding.changedBesidesPositionIn = onlyPosition
      ? holding.changedBesidesPositionIn ?? holding.changedIn
      : this.lastCut + 1;
    [holding.changedIn, holding.left] = [this.lastCut + 1, left];
  }

  /** For a user who goes to another region. */
  handOff(user: string, left: LeftRecord): CarriedRow {
    const holding = this.holdings.get(user)!, visit = nextStep(holding.visit!);
    [holding.visit, holding.hasCrossed] = [visit, true];
    this.change(user, left);
    return { version: holding.version, visit };
  }

  /** For one who comes from another. Any holding from an earlier step is dropped, with what it had yet to commit. */
  takeOver(user: string, { version, visit }: CarriedRow): void {
    this.holdings.set(user, { user, version, changedIn: this.lastCut + 1, visit: nextStep(visit), hasCrossed: true });
  }

  /** Takes in what another region may have written to a holding's row. */
  followVisit(holding: Holding, version: string | undefined, written: Visit | undefined): void {
    const { user, visit, left } = holding;
    if (visit === undefined || version === holding.version || this.holdings.get(user) !== holding) return;
    if (written?.id === visit.id && written.step < visit.step) holding.version = version;
    else if (left?.region !== undefined) {
      this.holdings.delete(user);
      this.grants = this.grants.filter((grant) => grant.user !== user);
    }
  }

  /** Takes the next cut, and returns the holdings whose records must go with it. */
  cut(): Holding[] {
    const known = Math.max(this.checkpointed, this.committed);
    this.lastCut++;
    return [...this.holdings.values()].filter(({ changedIn }) => changedIn > known);
  }

  /** For a cut that is in Redis. Returns false if a later one was there first. */
  noteCheckpointed(cut: number, records: ReadonlyMap<Holding, string>): boolean {
    if (cut <= this.checkpointed) return false;
    this.checkpointed = cut;
    for (const [holding, data] of records) holding.pending = { cut, data };
    return true;
  }

  noteCommitted(cut: number): void {
    this.committed = Math.max(this.committed, cut);
    this.unsavedSinceTick = undefined;
    this.grants = this.grants.filter((grant) => grant.cut > cut);
    for (const [run, last] of this.#earlierRuns) if (last <= cut) this.#earlierRuns.delete(run);
    for (const holding of this.holdings.values()) {
      if (holding.pending && holding.pending.cut <= cut) holding.pending = undefined;
      if (holding.left && holding.changedIn <= cut) this.holdings.delete(holding.user);
    }
  }

  /** If a version is that of a commit of this world's own past, which was not known to have been made: its cut. */
  cutOf(version: string | undefined): number | undefined {
    const [, digits, run] = version?.match(/^(\d+) (.*)$/s) ?? [], cut = Number(digits);
    const last = run === this.#run ? this.lastCut : this.#earlierRuns.get(run) ?? 0;
    return cut > this.committed && cut <= last ? cut : undefined;
  }

  /** Learns from the store's versions which commits were made, and finds the holdings that no longer count. */
  compare(
    headVersion: string | undefined,
    versions: ReadonlyMap<Holding, string | undefined>,
    unknownGrants: readonly TakenGrant[],
  ): Comparison {
    const lastCommit = this.cutOf(headVersion);
    for (const [holding, version] of versions) if (this.cutOf(version) !== undefined) holding.version = version;
    if (lastCommit !== undefined) {
      [this.headVersion, this.ownsHead] = [headVersion, true];
      this.noteCommitted(lastCommit);
    }

    const held = [...this.holdings.values()];
    const isTaken = (holding: Holding): boolean =>
      (versions.has(holding) && versions.get(holding) !== holding.version) ||
      unknownGrants.some(({ user }) => user === holding.user);
    const isChanged = ({ changedIn }: Holding): boolean => changedIn > this.committed;
    // What a user had before there were saves was never in the store, so nobody else need lose anything with it.
    const losesChanges = held.some((holding) =>
      isTaken(holding) && isChanged(holding) && holding.version !== undefined
    );
    const lost = held.filter((holding) => isTaken(holding) || (losesChanges && isChanged(holding)));
    return { lost, losesChanges, headVersion };
  }

  /** Goes on from what the store has. */
  accept({ lost, headVersion }: Comparison): void {
    this.ownsHead &&= headVersion === this.headVersion;
    this.headVersion = headVersion;
    for (const { user } of lost) this.holdings.delete(user);
    this.grants = this.grants.filter(({ user }) => this.holdings.has(user));
  }
}

function nextStep({ id, step }: Visit): Visit {
  return { id, step: step + 1 };
}
