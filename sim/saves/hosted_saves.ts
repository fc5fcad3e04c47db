import type { Steps } from "../../base/steps.ts";
import type { Closure } from "../../proto/close_code.ts";
import { delay } from "../../shared/clock.ts";
import { RequestError } from "../../shared/messages/message.ts";
import type { DenseSnapshot } from "../../shared/snapshots/snapshot.ts";
import { Durability } from "../api/saves.ts";
import type { EncodedCheckpoint, LeftRecord, SavesCut, SavesProgress } from "../cluster/checkpoints/format.ts";
import type { FoundWorld, SavesOwner, WorldSaves } from "../cluster/saves.ts";
import type { Visit } from "../players/player_saves.ts";
import type { PlayerTransfer } from "../players/transfer.ts";
import type { HostedWorld } from "../world/hosted_world.ts";
import { CANNOT_SAVE, RecordClaims } from "./record_claims.ts";
import { type CommitListener, Committer } from "./committer.ts";
import type { SavesParts } from "./context.ts";
import { CrossingWaits } from "./crossing_waits.ts";
import { DurabilityWaits } from "./durability.ts";
import type { Claimant, HoldingWorld, ReleaseAnswer } from "./holders.ts";
import { Inboxes } from "./inboxes.ts";
import { type Comparison, type Holding, Ledger } from "./ledger.ts";
import { encodeUser, type Head } from "./rows.ts";
import type { SavedComponents } from "./saved_components.ts";
import { isStored } from "./stored_worlds.ts";

/** How long a world that is starting waits for the store, and one that is ending. */
const START_LIMIT_MS = 1000;
const FLUSH_LIMIT_MS = 3000;
const POLL_MS = 10;
/** Saves that are this late must not expire with their checkpoint, and those that are this late are reported. */
const BEHIND_SECONDS = 1;
const OVERDUE_SECONDS = 10;
const RECORDS_PER_STEP = 16;

/** One world's saves on one sim. It joins the ledger to the world, its checkpoints and the store. */
export class HostedSaves implements WorldSaves, HoldingWorld, CommitListener {
  isStale = false;
  readonly inboxes: Inboxes;
  readonly #parts: SavesParts;
  readonly #host: HostedWorld;
  readonly #components: SavedComponents;
  readonly #ledger: Ledger;
  readonly #committer: Committer;
  readonly #isStored: boolean;
  readonly #wasRestored: boolean;
  readonly #worlds: Map<string, HostedSaves>;
  readonly #waits = new DurabilityWaits();
  readonly #crossingWaits: CrossingWaits;
  /** From `start` on. */
  #owner: SavesOwner | undefined;
  #claims!: RecordClaims;
  /** Until it is first compared: whether it is the store's own checkpoint, to which going back would change nothing. */
  #isFromStore: boolean;
  #isFlushing = false;
  /** Takes the latest cut that was encoded to be in Redis. */
  #confirmLatest: (() => void) | undefined;

  /** It is among `worlds` from `start` to `stop`. */
  constructor(
    parts: SavesParts,
    host: HostedWorld,
    progress: SavesProgress | undefined,
    found: FoundWorld,
    worlds: Map<string, HostedSaves>,
  ) {
    [this.#parts, this.#host, this.#worlds] = [parts, host, worlds];
    const components = this.#components = host.saves as SavedComponents;
    const ledger = this.#ledger = new Ledger(parts.nextName(), progress);
    if (progress === undefined) ledger.headVersion = found.head?.version;
    [this.#isStored, this.#isFromStore] = [isStored(parts.server, host.name), found.isFromStore ?? false];
    this.#crossingWaits = new CrossingWaits(host.world);
    this.#wasRestored = progress !== undefined;
    this.#committer = new Committer(host, parts.link, ledger, (found.checkpoint ?? found.head) !== undefined, this);
    this.inboxes = new Inboxes(parts, host, (user, { id, version }) => {
      ledger.grants.push({ user, id, version, cut: ledger.lastCut + 1 });
      this.#owner?.checkpointer.hurry();
    });

    // To be restored is not to be changed.
    components.takeChanged();
    for (const { user } of host.roster.sessions.values()) {
      if (user === undefined) continue;
      if (!ledger.holdings.has(user)) ledger.hold(user, undefined);
      this.#beginVisit(user);
      this.inboxes.check(user);
    }
    components.listener = {
      entered: (user) => {
        ledger.hold(user, this.#claims.versionOf(user));
        this.#beginVisit(user);
        this.inboxes.open(user);
      },
      left: (user, record) => ledger.change(user, { record }),
      handedOff: (user, record, region) => ledger.handOff(user, { record, region }),
      tookOver: (user, row) => {
        // It left a sim whose game had no saves yet.
        ledger.takeOver(user, row ?? { version: undefined, visit: { id: parts.nextName(), step: 0 } });
        this.inboxes.open(user);
      },
    };
    host.world.provide(Durability, () => this.#whenDurable());
  }

  /** How much play the store lacks, beyond the usual checkpoint. */
  get unsavedSeconds(): number {
    const { world: { tick }, server: { game } } = this.#host;
    return (tick - (this.#ledger.unsavedSinceTick ?? tick)) / game.tickRate;
  }

  get isBehind(): boolean {
    return this.unsavedSeconds >= BEHIND_SECONDS;
  }

  get isOverdue(): boolean {
    return this.unsavedSeconds > OVERDUE_SECONDS;
  }

  get isSettled(): boolean {
    return !this.#hasChanges && this.#claims.isIdle && this.#waits.isEmpty && !this.isOverdue;
  }

  get needsLastCut(): boolean {
    return this.#isStored || this.#hasChanges || !this.#waits.isEmpty;
  }

  async start(owner: SavesOwner): Promise<void> {
    this.#owner = owner;
    this.#claims = new RecordClaims(this.#parts, this.#host, this.#ledger, owner);
    await this.#work(START_LIMIT_MS);
    this.#worlds.set(this.#host.name, this);
  }

  afterTick(): void {
    const { world, log } = this.#host;
    this.inboxes.afterTick();
    // A world that cannot even be copied takes no cuts.
    if (this.#owner!.checkpointer.isOverdue && this.#hasChanges) this.#ledger.unsavedSinceTick ??= world.tick;
    if (this.isOverdue && !this.#parts.link.isAway) {
      log.error({ err: this.#committer.failure }, "the world's saves are not reaching the store");
    }
    if (this.#isOverLimit) this.#sendUsersAway();
  }

  cut(snapshot: DenseSnapshot, isFinal: boolean): SavesCut {
    const ledger = this.#ledger, { name, control: { isDeleted } } = this.#host;
    if (this.#hasChanges || this.#isStored) ledger.unsavedSinceTick ??= snapshot.tick;
    const encoders = ledger.cut().map((holding): [Holding, () => string] => {
      const { user, left, visit } = holding;
      if (left) return [holding, () => encodeLeft(name, left, visit)];
      const read = this.#components.readerOf(user, snapshot);
      return [holding, () => encodeUser({ world: name, visit }, read())];
    });
    // Until its last player is out, a deleted world's checkpoint may be all that has one who is on the way.
    const isGone = isDeleted && isFinal && this.#owner!.moves.isQuiet, cut = ledger.lastCut;
    return { progress: ledger.progress, alongside: (checkpoint) => this.#encode(cut, checkpoint, encoders, isGone) };
  }

  logIn(...args: Parameters<WorldSaves["logIn"]>): Promise<Closure | undefined> {
    return this.#isOverLimit ? Promise.resolve(CANNOT_SAVE) : this.#claims.logIn(...args);
  }

  receive(...args: Parameters<WorldSaves["receive"]>): void {
    this.#claims.receive(...args);
  }

  release(user: string, claimant: Claimant): ReleaseAnswer {
    return this.#claims.release(user, claimant);
  }

  depart(id: string, transfers: readonly PlayerTransfer[]): void {
    for (const holding of this.#holdingsOf(transfers)) holding.left &&= { ...holding.left, move: id };
  }

  isDeparting(id: string, transfers: readonly PlayerTransfer[]): boolean {
    return this.#holdingsOf(transfers).some(({ left }) => left?.move === id);
  }

  mayCross(user: string): boolean {
    this.beforeCompare();
    const { holdings, committed, checkpointed, lastCut } = this.#ledger;
    // Play must go on through an outage of the store.
    const safeCut = Math.max(committed, this.#parts.link.isAway ? checkpointed : 0);
    const awaited = this.#crossingWaits.awaitedBy(holdings.get(user)!, safeCut);
    if (awaited !== undefined && awaited > lastCut) this.#owner!.checkpointer.hurry();
    return awaited === undefined;
  }

  async flush(): Promise<boolean> {
    const ledger = this.#ledger;
    this.#isFlushing = true;
    // A bus that this process has closed, as `dev` does, has no checkpoint left for the store to be ahead of.
    if (this.#parts.bus.isClosed) this.#confirmLatest?.();
    await this.#work(FLUSH_LIMIT_MS);
    return !this.isStale && !this.#hasChanges && (!this.#isStored || ledger.committed >= ledger.lastCut);
  }

  stop(): void {
    this.#committer.isStopped = true;
    this.#worlds.delete(this.#host.name);
    this.#waits.rejectAll("The world stopped on this sim before it was known to be durable");
  }

  async forget(): Promise<void> {
    // A deleted world's row stays, so that a Redis that goes back cannot bring the world back.
    if (!this.#isStored) await this.#committer.deleteHead();
  }

  beforeCompare(): void {
    for (const [user, onlyPosition] of this.#components.takeChanged()) {
      this.#ledger.change(user, undefined, onlyPosition);
    }
  }

  compared(comparison: Comparison, head: Head): boolean {
    const { roster, log } = this.#host, { lost, losesChanges } = comparison;
    // If its lease has run out, the other writer is most likely the sim that has the world now.
    if (!this.#owner!.isRunning && !this.#isFlushing && comparison.headVersion !== this.#ledger.headVersion) {
      return false;
    }
    this.isStale = this.#contradicts(comparison, head);
    this.#isFromStore = false;
    // The ledger stays as it is, so that any checkpoint that is yet taken shows its next sim the same.
    if (this.isStale) return this.#committer.isStopped = true;
    this.#ledger.accept(comparison);
    if (losesChanges) this.#waits.rejectAll("The world's latest changes were undone, since the store had later ones");
    if (lost.length > 0) {
      log.warn({ users: lost.length, losesChanges }, "the store has other saves of some users, who go back to those");
      this.#parts.stats.evictedPlayers += lost.length;
      roster.evict(lost.flatMap(({ user }) => roster.ofUser(user) ?? []));
    }
    this.committed(0);
    return true;
  }

  committed(records: number): void {
    this.#parts.stats.committedRecords += records;
    this.#waits.resolveUpTo(this.#ledger.committed);
    if (this.#owner!.isRunning && this.#worlds.has(this.#host.name)) this.#owner!.moves.keepUp();
  }

  get #hasChanges(): boolean {
    this.beforeCompare();
    return this.#ledger.hasChanges;
  }

  get #isOverLimit(): boolean {
    return this.unsavedSeconds > this.#host.server.saves!.outageSeconds;
  }

  /**
   * What lies in a world has changed along with its users. If their records are not those that go with it, it could
   * hand out a second time what they have already.
   */
  #contradicts({ losesChanges, headVersion }: Comparison, { parts, epoch = -Infinity }: Head): boolean {
    const ledger = this.#ledger, { rule, firstEpoch } = this.#host, isOthers = headVersion !== ledger.headVersion;
    // Redis may have the only copy of a persistent world.
    if (rule.persistent) {
      return this.#isStored && parts !== undefined && (isOthers || (losesChanges && !this.#isFromStore));
    }
    return isOthers && (ledger.ownsHead || (this.#wasRestored && epoch >= firstEpoch));
  }

  #sendUsersAway(): void {
    const { name, roster, log } = this.#host, ledger = this.#ledger;
    this.#waits.rejectAll("Saves have not reached the store for too long");
    for (const session of roster.sessions.values()) {
      if (session.user === undefined) continue;
      log.error({ seconds: Math.round(this.unsavedSeconds) }, "users are sent away, since they cannot be saved");
      roster.leave(session, "shutdown", CANNOT_SAVE.code, CANNOT_SAVE.reason);
    }
    if (!this.#owner!.checkpointer.isOverdue || ledger.checkpointed > ledger.committed || !this.#hasChanges) return;
    // It is the checkpoint that fails, and these users could log in nowhere for as long as it did. Their records
    // need none now, unless a stored world must go with them.
    if (this.#isStored) return void (this.isStale = true);
    const records = new Map(ledger.cut().map((holding) => [holding, encodeLeft(name, holding.left!, holding.visit)]));
    ledger.noteCheckpointed(ledger.lastCut, records);
    void this.#committer.work();
  }

  #beginVisit(user: string): void {
    if (this.#host.rule.grid) this.#ledger.holdings.get(user)!.visit ??= { id: this.#parts.nextName(), step: 0 };
  }

  #holdingsOf(transfers: readonly PlayerTransfer[]): Holding[] {
    return transfers.flatMap(({ guest: { user } }) => user === undefined ? [] : this.#ledger.holdings.get(user) ?? []);
  }

  *#encode(
    cut: number,
    steps: Steps<EncodedCheckpoint>,
    encoders: readonly [Holding, () => string][],
    isGone: boolean,
  ): Steps<EncodedCheckpoint> {
    const checkpoint = yield* steps, records = new Map<Holding, string>(), committer = this.#committer;
    for (const [holding, encode] of encoders) if (records.set(holding, encode()).size % RECORDS_PER_STEP === 0) yield;
    const confirm = (): void => {
      if (!this.#ledger.noteCheckpointed(cut, records)) return;
      const part = { version: this.#ledger.versionOf(cut), bytes: checkpoint.bytes };
      if (this.#isStored) committer.parts = isGone ? [] : checkpoint.isIncrement ? [...committer.parts!, part] : [part];
      void committer.work();
    };
    if (cut === this.#ledger.lastCut) this.#confirmLatest = confirm;
    return { ...checkpoint, confirm: () => (checkpoint.confirm(), confirm()) };
  }

  /** Waits until the committer is done, or the store is away, or for this long. */
  async #work(limitMs: number): Promise<void> {
    const { clock, link } = this.#parts, untilMs = clock.now() + limitMs;
    let isDone = false;
    const work = this.#committer.work().then(() => isDone = true);
    while (!isDone && !link.isAway && clock.now() < untilMs) await Promise.race([work, delay(clock, POLL_MS)]);
  }

  #whenDurable(): Promise<void> {
    if (this.#committer.isStopped) {
      return Promise.reject(new RequestError("The world has stopped on this sim", "failed"));
    }
    this.#owner?.checkpointer.hurry();
    return this.#waits.add(this.#ledger.lastCut + 1);
  }
}

/** One who is on the way to another world stays this one's until that claims the record. */
function encodeLeft(world: string, { record, move, region }: LeftRecord, visit: Visit | undefined): string {
  if (region !== undefined) return encodeUser({ world: region, visit }, record);
  return encodeUser(move === undefined ? {} : { world, move }, record);
}
