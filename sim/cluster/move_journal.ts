import { pack, unpack } from "../../proto/msgpack.ts";
import { fromPackable, toPackable } from "../../proto/plain_data.ts";
import { delay } from "../../shared/clock.ts";
import type { ServiceContext } from "../../shared/service/context.ts";
import type { Travellers } from "./checkpoints/format.ts";

// A move relies on checkpoints, and a Redis that restarts from its own snapshot takes those back. A world that is still
// running saves itself again. One whose sim has died does not, and would double the players who had just left it and
// lack those who had just come. So sims remember recent moves, and such a world asks them before it starts.

/** How long moves are remembered, and for how long after an outage a world that starts asks about them. */
const MEMORY_MS = 300_000;
const MAX_BYTES = 16 * 1024 * 1024;
/** Besides its own sim, this many others remember each move. */
const COPIES = 2;
/** Well within the lease of the world that is waiting. */
const ASK_LIMIT_MS = 800;
const ASK_INTERVAL_MS = 100;

/** A point in a world's history. */
export interface Moment {
  readonly epoch: number;
  readonly tick: number;
}

/** A move that both worlds have saved. */
export interface CompletedMove extends Travellers {
  readonly id: string;
  readonly from: string;
  readonly to: string;
  /** The first moments at which a checkpoint of each world would show it. */
  readonly leftAt: Moment;
  readonly arrivedAt: Moment;
}

/** What a checkpoint says of itself, in asking which moves it lacks. */
export interface JournalQuestion {
  readonly world: string;
  readonly savedAt: Moment;
  /** The ids of the moves that it would send again. */
  readonly outgoing: readonly string[];
}

/** What sims' journals tell each other. */
export type JournalMessage =
  | { readonly journal: "move"; readonly simId: string; readonly move: CompletedMove }
  | { readonly journal: "kept"; readonly simId: string; readonly id: string }
  | { readonly journal: "discarded"; readonly world: string; readonly epoch: number }
  | {
    readonly journal: "question";
    readonly simId: string;
    readonly number: number;
    readonly question: JournalQuestion;
  }
  | {
    readonly journal: "answer";
    readonly simId: string;
    readonly number: number;
    readonly moves: readonly CompletedMove[];
  };

export function compareMoments(a: Moment, b: Moment): number {
  return a.epoch - b.epoch || a.tick - b.tick;
}

interface JournalEntry extends Omit<CompletedMove, keyof Travellers> {
  readonly packedTravellers: Uint8Array;
  readonly atMs: number;
  /** Whether the world that it went to has ended since, and so is not to have the player again. */
  isOver: boolean;
}

/** One sim's memory of recent moves. */
export class MoveJournal {
  readonly #context: ServiceContext;
  readonly #peers: () => readonly string[];
  readonly #send: (simId: string, message: JournalMessage) => void;
  /** By id, oldest first. */
  readonly #entries = new Map<string, JournalEntry>();
  /** By the number of each open question. */
  readonly #onAnswer = new Map<number, (simId: string, moves: readonly CompletedMove[]) => void>();
  /** By id: the moves that other sims have yet to confirm that they keep, and which sims. */
  readonly #unconfirmed = new Map<string, { readonly move: CompletedMove; readonly peers: Set<string> }>();
  #bytes = 0;
  #questionCount = 0;

  /** `peers` gives the ids of the other sims. */
  constructor(
    context: ServiceContext,
    peers: () => readonly string[],
    send: (simId: string, message: JournalMessage) => void,
  ) {
    this.#context = context;
    this.#peers = peers;
    this.#send = send;
  }

  /** Whether Redis has come back so lately that a checkpoint may be older than moves that are remembered. */
  get isNeeded(): boolean {
    return this.#context.bus.steadyMs < MEMORY_MS;
  }

  note(move: CompletedMove): void {
    this.#keep(move);
    const { id } = this.#context, peers = this.#peers().toSorted();
    const nextPeers = [...peers.filter((peer) => peer > id), ...peers.filter((peer) => peer < id)];
    const copy = { move, peers: new Set(nextPeers.slice(0, COPIES)) };
    this.#unconfirmed.set(move.id, copy);
    for (const peer of copy.peers) this.#send(peer, { journal: "move", simId: id, move });
  }

  /** For a world that has ended for good. Another of its name is a new one. */
  noteDiscarded(world: string, epoch: number): void {
    if (this.#entries.size === 0) return;
    const message = { journal: "discarded", world, epoch } as const;
    this.receive(message);
    for (const peer of this.#peers()) this.#send(peer, message);
  }

  /** Resolves to the moves that a checkpoint lacks, as far as the sims that answer in time know. */
  async ask(question: JournalQuestion): Promise<CompletedMove[]> {
    const { id: simId, clock, log } = this.#context;
    const [number, awaited, answered] = [++this.#questionCount, new Set(this.#peers()), Promise.withResolvers<void>()];
    const found = new Map(this.#answer(question).map((move) => [move.id, move]));
    this.#onAnswer.set(number, (peer, moves) => {
      for (const move of moves) found.set(move.id, move);
      if (awaited.delete(peer) && awaited.size === 0) answered.resolve();
    });
    for (const limitMs = clock.now() + ASK_LIMIT_MS; awaited.size > 0 && clock.now() < limitMs;) {
      for (const peer of awaited) this.#send(peer, { journal: "question", simId, number, question });
      await Promise.race([answered.promise, delay(clock, ASK_INTERVAL_MS)]);
    }
    this.#onAnswer.delete(number);
    if (awaited.size > 0) {
      log.info({ world: question.world, sims: [...awaited] }, "some sims did not say what moves they know of");
    }
    return [...found.values()];
  }

  receive(message: JournalMessage): void {
    if (message.journal === "move") {
      this.#keep(message.move);
      this.#send(message.simId, { journal: "kept", simId: this.#context.id, id: message.move.id });
    } else if (message.journal === "kept") this.#unconfirmed.get(message.id)?.peers.delete(message.simId);
    else if (message.journal === "answer") this.#onAnswer.get(message.number)?.(message.simId, message.moves);
    else if (message.journal === "question") {
      const { simId, number, question } = message;
      this.#send(simId, { journal: "answer", simId: this.#context.id, number, moves: this.#answer(question) });
    } else if (message.journal === "discarded") {
      for (const entry of this.#entries.values()) {
        entry.isOver ||= entry.to === message.world && entry.arrivedAt.epoch <= message.epoch;
      }
    }
  }

  /** Call it now and then. */
  keepUp(): void {
    for (const [id, { move, peers }] of this.#unconfirmed) {
      const awaited = this.#peers().filter((peer) => peers.has(peer));
      if (awaited.length === 0) this.#unconfirmed.delete(id);
      for (const peer of awaited) this.#send(peer, { journal: "move", simId: this.#context.id, move });
    }
    // However long an outage was, what came just before it is wanted after it.
    if (!this.isNeeded) this.#dropOldestWhile(({ atMs }) => this.#context.clock.now() - atMs > MEMORY_MS);
  }

  #keep({ traveller, group, ...move }: CompletedMove): void {
    const known = this.#entries.get(move.id);
    const packedTravellers = known?.packedTravellers ?? pack(toPackable({ traveller, group })).slice();
    if (known && compareMoments(move.arrivedAt, known.arrivedAt) <= 0) return;
    this.#entries.set(move.id, {
      ...move,
      packedTravellers,
      atMs: known?.atMs ?? this.#context.clock.now(),
      isOver: false,
    });
    if (!known) this.#bytes += packedTravellers.length;
    this.#dropOldestWhile(() => this.#bytes > MAX_BYTES);
  }

  #dropOldestWhile(condition: (oldest: JournalEntry) => boolean): void {
    for (const [id, entry] of this.#entries) {
      if (!condition(entry)) return;
      this.#entries.delete(id);
      this.#unconfirmed.delete(id);
      this.#bytes -= entry.packedTravellers.length;
    }
  }

  #answer({ world, savedAt, outgoing }: JournalQuestion): CompletedMove[] {
    const isMissing = ({ id, from, to, leftAt, arrivedAt, isOver }: JournalEntry): boolean =>
      from === world
        ? compareMoments(leftAt, savedAt) > 0 || outgoing.includes(id)
        : to === world && !isOver && compareMoments(arrivedAt, savedAt) > 0;
    return [...this.#entries.values()].filter(isMissing).map(
      ({ id, from, to, leftAt, arrivedAt, packedTravellers }) => {
        return { id, from, to, leftAt, arrivedAt, ...fromPackable(unpack(packedTravellers)) as Travellers };
      },
    );
  }
}
