import { CloseCode } from "../../proto/close_code.ts";
import type { HostedWorld } from "../hosted_world.ts";
import type { Seat } from "../sessions/seat.ts";
import type { Checkpointer } from "./checkpointer.ts";
import type { Traveller } from "./luggage.ts";
import { compareMoments, type CompletedMove, type Moment, type MoveJournal } from "./move_journal.ts";

// A move is three letters. Each is sent only once what it says is in a checkpoint, and repeated until the next comes:
//
//   transfer  source → target   the player has left me, and here it is
//   arrived   target → source   the player is in me
//   settled   source → target   I will never send that transfer again, so you can forget it
//
// So whichever sim dies, and whenever, the player is in exactly one world or on the way to it. Until the first transfer
// is sent, no other world knows of the move, and the source can call it off by taking the player back.

export type Letter =
  & { readonly id: string; readonly from: string; readonly to: string }
  & ({ readonly kind: "transfer"; readonly traveller: Traveller } | { readonly kind: "arrived" | "settled" });

/** Part of a checkpoint's format. By id. */
export interface SavedMoves {
  readonly outgoing: ReadonlyMap<string, { readonly to: string; readonly traveller: Traveller }>;
  readonly arrivals: ReadonlyMap<string, { readonly from: string; readonly settledTick?: number }>;
}

/** How long a settled arrival is remembered, for a transfer that the bus has held up. */
const SETTLED_SECONDS = 10;
/** A move whose first transfer could not be sent in this much play is called off. */
const START_LIMIT_SECONDS = 8;

/** What a world's moves need of its sim. */
export interface MoveContext {
  /** Of the game: the latest whose travellers this sim takes. */
  readonly latestVersion: number;
  readonly journal: MoveJournal;
  post(letter: Letter): void;
  /** Makes room for a world, if it is not running. Resolves to why it cannot start, if it cannot. */
  reserve(world: string): Promise<string | undefined>;
}

/** One world's part in players' moves. */
export class Moves {
  readonly #host: HostedWorld;
  readonly #checkpointer: Checkpointer;
  readonly #context: MoveContext;
  readonly #outgoing: Map<string, { readonly to: string; readonly traveller: Traveller }>;
  readonly #arrivals: Map<string, { readonly from: string; readonly settledTick?: number }>;
  /** By id: the worlds that are to be told that it is settled. */
  readonly #owed = new Map<string, string>();
  /** By id: the checkpoint that its next letter waits for. */
  readonly #awaited = new Map<string, number>();
  /** By id: the moves that may yet be called off. */
  readonly #unsent = new Map<
    string,
    { readonly tick: number; hasRoom?: boolean; isAsking?: boolean; obstacle?: string }
  >();
  /** By id: arrivals that the journal is to have, once they are saved. */
  readonly #unjournaled = new Map<string, CompletedMove>();
  /** By secret: the clients that wait to be sent on. */
  readonly #seats = new Map<string, Seat>();

  constructor(
    host: HostedWorld,
    checkpointer: Checkpointer,
    saved: SavedMoves | undefined,
    context: MoveContext,
  ) {
    this.#host = host;
    this.#checkpointer = checkpointer;
    this.#context = context;
    this.#outgoing = new Map(saved?.outgoing);
    this.#arrivals = new Map(saved?.arrivals);
  }

  get saved(): SavedMoves {
    return { outgoing: this.#outgoing, arrivals: this.#arrivals };
  }

  get isQuiet(): boolean {
    return this.#outgoing.size + this.#arrivals.size + this.#owed.size === 0;
  }

  /** Takes up the players who have left on this tick. */
  afterTick(): void {
    const { roster: { departures }, world, epoch } = this.#host;
    if (this.#unsent.size > 0) this.#callOffStuck();
    if (departures.length === 0) return;
    departures.splice(0).forEach(({ to, traveller, seat }, index) => {
      // `#admit` reads the epoch and the tick from it.
      const id = `${world.name} ${epoch} ${world.tick} ${index}`;
      this.#outgoing.set(id, { to, traveller });
      this.#awaited.set(id, this.#checkpointer.hurry());
      this.#unsent.set(id, { tick: world.tick });
      this.#askForRoom(id, to);
      if (seat) this.hold(seat, traveller.secret);
    });
  }

  /** Keeps a client waiting if its player is still on the way. Returns whether it is. */
  hold(seat: Seat, secret: string): boolean {
    const isOnTheWay = this.#outgoing.values().some(({ traveller }) => traveller.secret === secret);
    if (!isOnTheWay || this.#host.roster.withSecret(secret)) return false;
    this.#seats.get(secret)?.vacate();
    this.#seats.set(secret, seat);
    seat.isHeld = true;
    return true;
  }

  /** Sends the waiting clients to look for the world again. */
  releaseSeats(): void {
    for (const seat of this.#seats.values()) seat.redirect({ cause: "unknown" });
    this.#seats.clear();
  }

  receive(letter: Letter): void {
    const { id, from } = letter;
    const host = this.#host;
    if (letter.kind === "transfer") {
      // What a later version has added would be lost here, so it waits until that version has this world.
      if (letter.traveller.version > this.#context.latestVersion) return;
      if (!this.#arrivals.has(id)) this.#admit(letter);
    } else if (letter.kind === "settled") {
      if (this.#arrivals.has(id)) this.#arrivals.set(id, { from, settledTick: host.world.tick });
    } else if (!this.#owed.has(id)) {
      this.#sendOn(id);
      this.#owed.set(id, from);
      this.#awaited.set(id, this.#checkpointer.hurry());
    }
  }

  /** For a world whose checkpoint is older than these moves: does them again, in their order. */
  redo(moves: readonly CompletedMove[]): void {
    const host = this.#host, { world: { name }, roster } = host;
    const momentOf = (move: CompletedMove): Moment => move.to === name ? move.arrivedAt : move.leftAt;
    // On one tick, an arrival comes before a departure.
    const order = (a: CompletedMove, b: CompletedMove): number =>
      compareMoments(momentOf(a), momentOf(b)) || Number(b.to === name) - Number(a.to === name);
    for (const move of moves.toSorted(order)) {
      const { id, to, traveller: { secret, version } } = move;
      if (this.#outgoing.has(id)) this.#sendOn(id);
      else if (!this.#arrivals.has(id) && version <= this.#context.latestVersion) {
        const stale = roster.withSecret(secret);
        if (stale) roster.leave(stale, "moved", CloseCode.Goodbye, "");
        if (to === name) this.#admit(move);
        else roster.fates.note(secret, { world: to });
        host.warn("Redis had lost moves, which have been done again", {});
      }
    }
  }

  /** Sends each letter that is due. Call it after each checkpoint, and now and then. */
  keepUp(): void {
    const { world, server: { game } } = this.#host;
    const from = world.name;
    for (const [id, serial] of this.#awaited) if (serial <= this.#checkpointer.savedSerial) this.#awaited.delete(id);
    for (const [id, move] of this.#unjournaled) {
      if (!this.#awaited.has(id) && this.#unjournaled.delete(id)) this.#context.journal.note(move);
    }
    for (const [id, { to }] of this.#outgoing) {
      if (this.#unsent.has(id) && !this.#unsent.get(id)!.hasRoom) this.#askForRoom(id, to);
      else this.#transferIfSaved(id);
    }
    for (const [id, { from: to, settledTick }] of this.#arrivals) {
      if (settledTick === undefined && !this.#awaited.has(id)) this.#context.post({ kind: "arrived", id, from, to });
      if (world.tick - (settledTick ?? Infinity) > SETTLED_SECONDS * game.tickRate) this.#arrivals.delete(id);
    }
    for (const [id, to] of this.#owed) {
      if (!this.#awaited.has(id) && this.#owed.delete(id)) this.#context.post({ kind: "settled", id, from, to });
    }
  }

  #admit({ id, from, to, traveller }: Omit<CompletedMove, "leftAt" | "arrivedAt">): void {
    const host = this.#host;
    if (!host.attempt("an arrival", () => host.roster.arrive(traveller))) return;
    this.#arrivals.set(id, { from });
    this.#awaited.set(id, this.#checkpointer.hurry());
    const [, epoch, tick] = id.split(" ").map(Number);
    const arrivedAt = { epoch: host.epoch, tick: host.world.tick + 1 };
    this.#unjournaled.set(id, { id, from, to, traveller, leftAt: { epoch, tick }, arrivedAt });
  }

  #askForRoom(id: string, to: string): void {
    const move = this.#unsent.get(id)!;
    if (move.isAsking || move.obstacle !== undefined) return;
    move.isAsking = true;
    // The next `keepUp` tries again, and the bus reports its own outages.
    this.#context.reserve(to).then((obstacle) => {
      [move.obstacle, move.hasRoom] = [obstacle, obstacle === undefined];
      if (move.hasRoom) this.#transferIfSaved(id);
    }, () => {}).finally(() => move.isAsking = false);
  }

  #transferIfSaved(id: string): void {
    const move = this.#outgoing.get(id);
    if (move === undefined || this.#awaited.has(id)) return;
    this.#unsent.delete(id);
    this.#context.post({ kind: "transfer", id, from: this.#host.world.name, ...move });
  }

  #callOffStuck(): void {
    const host = this.#host, { world, roster } = host;
    for (const [id, { tick, obstacle }] of this.#unsent) {
      if (obstacle === undefined && world.tick - tick <= START_LIMIT_SECONDS * host.server.game.tickRate) continue;
      const { to, traveller } = this.#outgoing.get(id)!;
      this.#unsent.delete(id);
      if (!host.attempt("an arrival", () => roster.arrive(traveller))) continue;
      host.report(
        "a move was called off",
        new Error(`Cannot move a player to ${to}: ${obstacle ?? "this world is not being saved"}`),
      );
      this.#outgoing.set(id, { to: world.name, traveller });
      this.#sendOn(id);
    }
  }

  #sendOn(id: string): void {
    const { roster } = this.#host;
    const move = this.#outgoing.get(id);
    if (move === undefined) return;
    this.#outgoing.delete(id);
    const { secret } = move.traveller;
    // The way there is shown for as long as the player waits there, however long it took to arrive.
    if (!roster.withSecret(secret)) roster.fates.note(secret, roster.fates.of(secret) ?? { world: move.to });
    this.#seats.get(secret)?.redirect({ cause: "moved", world: move.to });
    this.#seats.delete(secret);
  }
}
