import type { DirectoryEntry, DirectoryUpdate, GhostUpdate, RegionBatch } from "../../regions/format.ts";
import type { GhostDemand } from "../../regions/ghost_writer.ts";
import { type PackedBatch, unpackPlain } from "../../regions/saved_region.ts";

/** With nothing to say, a region still speaks this often: to one that it touches, and to any other. */
const NEAR_INTERVAL_SECONDS = 0.2, FAR_INTERVAL_SECONDS = 1;
/** One that has missed this many of those is taken to be down. */
const SILENT_INTERVALS = 2.5;
/** How long a batch, or a request for everything, waits for its answer before it is sent again. */
const REPEAT_SECONDS = 0.25;
const MAX_BATCHES_PER_MESSAGE = 64;
/** A region that has left a batch untaken for this long is given no more entities. */
const STUCK_SECONDS = 2;
/** Messages that wait for this region to reach their ticks. Past it, they are dropped, and made good like any loss. */
const MAX_WAITING_SECONDS = 3;
/** Up to this many messages behind, one that has one-shots gets a tick of its own. */
const MAX_HELD_FOR_ONE_SHOTS = 3;

/** What one region sends another after a tick. The bus may lose it. */
export interface RegionMessage {
  readonly tick: number;
  /** The epoch in which its sender started on its sim. Its messages are numbered from then. */
  readonly run: number;
  readonly number: number;
  /** Both are full, or neither. */
  readonly ghosts: GhostUpdate | undefined;
  readonly players: DirectoryUpdate | undefined;
  /** Each with the tick of the one before it, or 0 if the receiver has saved all those. */
  readonly batches: readonly (readonly [previousTick: number, tick: number, bytes: Uint8Array])[];
  /** The ticks of the receiver's last batches that the sender has taken, and has in a checkpoint. */
  readonly taken: number;
  readonly saved: number;
  readonly wantsEverything: boolean;
}

/** A message whose tick has come. */
export interface DueMessage extends Pick<RegionMessage, "ghosts" | "players"> {
  readonly batches: readonly RegionBatch[];
}

/**
 * One region's dealings with another. Batches arrive once and in order: each is kept until the other has it in a
 * checkpoint, and sent again if the other goes back. Ghosts and lists of players are changes, and start afresh after a gap.
 */
export class RegionLink {
  /** The tick of the last batch taken from it, and of the last that is in a checkpoint here. */
  cursor: number;
  savedCursor = 0;
  readonly outbox: PackedBatch[];
  /** Whether all that it has said of its ghosts and players has been taken. */
  isCurrent = false;
  /** Whether the next tick has one, though it has nothing else to say. */
  owesMessage = false;
  /** What is yet to be said of this region's players. */
  readonly playerChanges = new Map<number, DirectoryEntry | null>();
  readonly #tickRate: number;
  readonly #intervalTicks: number;
  readonly #waiting: RegionMessage[] = [];
  #theirRun = 0;
  #theirNumber = 0;
  #isInStep = false;
  #heardTick = -Infinity;
  #takenTick = 0;
  #owesEverything = true;
  #sentCount = 0;
  #sentTick = -Infinity;
  #sentEverythingTick = -Infinity;
  /** That of the last batch to be sent, and when the oldest that is not taken last was. */
  #sentBatchTick = 0;
  #repeatedTick = 0;

  constructor(tickRate: number, isNear: boolean, cursor: number, outbox: readonly PackedBatch[]) {
    this.#tickRate = tickRate;
    this.#intervalTicks = tickRate * (isNear ? NEAR_INTERVAL_SECONDS : FAR_INTERVAL_SECONDS);
    [this.cursor, this.outbox] = [cursor, [...outbox]];
  }

  isUp(tick: number): boolean {
    return tick - this.#heardTick <= SILENT_INTERVALS * this.#intervalTicks;
  }

  takesEntities(tick: number): boolean {
    return this.isUp(tick) && tick - (this.#untaken()[0]?.tick ?? tick) < STUCK_SECONDS * this.#tickRate;
  }

  /** Whether a player is in a batch that it has not taken. */
  isCarrying(test: (player: DirectoryEntry) => boolean): boolean {
    return this.#untaken().some(({ players }) => players.some(test));
  }

  /** Returns false for one from a sim that has been replaced. */
  receive(message: RegionMessage, tick: number): boolean {
    const { run, number, ghosts, taken, saved } = message, isNewRun = run > this.#theirRun;
    if (run < this.#theirRun || (!isNewRun && number <= this.#theirNumber)) return false;
    const hasRoom = this.#waiting.length < MAX_WAITING_SECONDS * this.#tickRate;
    const follows = !isNewRun && number === this.#theirNumber + 1 && this.#isInStep;
    this.#isInStep = hasRoom && (follows || ghosts?.isFull === true);
    this.isCurrent &&= this.#isInStep && !isNewRun;
    this.owesMessage ||= isNewRun || !this.#isInStep;
    this.#owesEverything ||= isNewRun ||
      (message.wantsEverything && tick - this.#sentEverythingTick >= REPEAT_SECONDS * this.#tickRate);
    // It has gone back, or is new here.
    if (isNewRun) this.#sentBatchTick = 0;
    [this.#theirRun, this.#theirNumber, this.#heardTick, this.#takenTick] = [run, number, tick, taken];
    const keptFrom = this.outbox.findIndex((batch) => batch.tick > saved);
    this.outbox.splice(0, keptFrom < 0 ? this.outbox.length : keptFrom);
    if (hasRoom) this.#waiting.push(this.#isInStep ? message : { ...message, ghosts: undefined, players: undefined });
    return true;
  }

  /** Those up to a tick. `admit` gives what to take of each batch that is new, or nothing if that cannot be taken yet. */
  takeDue(tick: number, admit: (batch: RegionBatch) => RegionBatch | undefined): DueMessage[] {
    const due: DueMessage[] = [], waiting = this.#waiting;
    while (waiting.length > 0 && waiting[0].tick <= tick) {
      const { ghosts, players, batches: packed } = waiting.shift()!, batches: RegionBatch[] = [];
      for (const [previousTick, batchTick, bytes] of packed) {
        const batch = batchTick > this.cursor && previousTick <= this.cursor ? admit(unpackPlain(bytes)) : undefined;
        if (batch === undefined) continue;
        batches.push(batch);
        this.cursor = batchTick;
        this.owesMessage = true;
      }
      if (ghosts?.isFull) this.isCurrent = this.#isInStep;
      if (ghosts || players || batches.length > 0) due.push({ ghosts, players, batches });
      if (ghosts?.hasOneShots && waiting.length <= MAX_HELD_FOR_ONE_SHOTS) break;
    }
    return due;
  }

  demand(tick: number): GhostDemand {
    if (this.isUp(tick)) return this.#owesEverything ? "everything" : "changes";
    this.#owesEverything = true;
    return "nothing";
  }

  /** What to send after a tick, if anything. `listAll` gives all the players that this region lists. */
  compose(
    { tick, run, ghosts, isUrgent }: Pick<RegionMessage, "tick" | "run" | "ghosts"> & { readonly isUrgent: boolean },
    listAll: () => ReadonlyMap<number, DirectoryEntry>,
  ): RegionMessage | undefined {
    const batches = this.#dueBatches(tick), changes = this.playerChanges;
    const interval = this.isUp(tick) ? this.#intervalTicks : NEAR_INTERVAL_SECONDS * this.#tickRate;
    const hasNews = ghosts || batches.length > 0 || this.owesMessage || (isUrgent && changes.size > 0);
    if (!hasNews && tick - this.#sentTick < interval) return undefined;
    const players = ghosts?.isFull
      ? { isFull: true, entries: new Map(listAll()) }
      : changes.size > 0
      ? { isFull: false, entries: new Map(changes) }
      : undefined;
    if (ghosts?.isFull) [this.#owesEverything, this.#sentEverythingTick] = [false, tick];
    changes.clear();
    [this.#sentTick, this.owesMessage] = [tick, false];
    const number = ++this.#sentCount, wantsEverything = !this.#isInStep;
    return {
      tick,
      run,
      number,
      ghosts,
      players,
      batches,
      taken: this.cursor,
      saved: this.savedCursor,
      wantsEverything,
    };
  }

  #untaken(): PackedBatch[] {
    return this.outbox.filter(({ tick }) => tick > this.#takenTick);
  }

  #dueBatches(tick: number): RegionMessage["batches"] {
    const { outbox } = this, first = outbox.findIndex((batch) => batch.tick > this.#takenTick);
    if (first < 0 || !this.isUp(tick)) return [];
    const isOverdue = tick - Math.max(outbox[first].tick, this.#repeatedTick) >= REPEAT_SECONDS * this.#tickRate;
    if (isOverdue) [this.#sentBatchTick, this.#repeatedTick] = [0, tick];
    const due: RegionMessage["batches"][number][] = [];
    for (let i = first; i < outbox.length && due.length < MAX_BATCHES_PER_MESSAGE; i++) {
      if (outbox[i].tick <= this.#sentBatchTick) continue;
      due.push([outbox[i - 1]?.tick ?? 0, this.#sentBatchTick = outbox[i].tick, outbox[i].bytes]);
    }
    return due;
  }
}
