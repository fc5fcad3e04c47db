import type { HostedWorld } from "../hosted_world.ts";
import type { Seat } from "../sessions/seat.ts";
import type { Checkpointer } from "./checkpointer.ts";
import type { Traveller } from "./luggage.ts";

// A move is three letters. Each is sent only once what it says is in a checkpoint, and repeated until the next comes:
//
//   transfer  source → target   the player has left me, and here it is
//   arrived   target → source   the player is in me
//   settled   source → target   I will never send that transfer again, so you can forget it
//
// So whichever sim dies, and whenever, the player is in exactly one world or on the way to it.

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

/** One world's part in players' moves. */
export class Moves {
  readonly #host: HostedWorld;
  readonly #checkpointer: Checkpointer;
  readonly #send: (letter: Letter) => void;
  readonly #outgoing: Map<string, { readonly to: string; readonly traveller: Traveller }>;
  readonly #arrivals: Map<string, { readonly from: string; readonly settledTick?: number }>;
  /** By id: the worlds that are to be told that it is settled. */
  readonly #owed = new Map<string, string>();
  /** By id: the checkpoint that its next letter waits for. */
  readonly #awaited = new Map<string, number>();
  /** By secret: the clients that wait to be sent on. */
  readonly #seats = new Map<string, Seat>();

  constructor(
    host: HostedWorld,
    checkpointer: Checkpointer,
    saved: SavedMoves | undefined,
    send: (letter: Letter) => void,
  ) {
    this.#host = host;
    this.#checkpointer = checkpointer;
    this.#send = send;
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
    if (departures.length === 0) return;
    departures.splice(0).forEach(({ to, traveller, seat }, index) => {
      const id = `${world.name} ${epoch} ${world.tick} ${index}`;
      this.#outgoing.set(id, { to, traveller });
      this.#awaited.set(id, this.#checkpointer.hurry());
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
      if (letter.traveller.version > host.server.version) return;
      if (this.#arrivals.has(id) || !host.attempt("an arrival", () => host.roster.arrive(letter.traveller))) return;
      this.#arrivals.set(id, { from });
      this.#awaited.set(id, this.#checkpointer.hurry());
    } else if (letter.kind === "settled") {
      if (this.#arrivals.has(id)) this.#arrivals.set(id, { from, settledTick: host.world.tick });
    } else if (!this.#owed.has(id)) {
      this.#sendOn(id);
      this.#owed.set(id, from);
      this.#awaited.set(id, this.#checkpointer.hurry());
    }
  }

  /** Sends each letter that is due. Call it after each checkpoint, and now and then. */
  keepUp(): void {
    const { world, server: { game } } = this.#host;
    const from = world.name;
    for (const [id, serial] of this.#awaited) if (serial <= this.#checkpointer.savedSerial) this.#awaited.delete(id);
    for (const [id, { to, traveller }] of this.#outgoing) {
      if (!this.#awaited.has(id)) this.#send({ kind: "transfer", id, from, to, traveller });
    }
    for (const [id, { from: to, settledTick }] of this.#arrivals) {
      if (settledTick === undefined && !this.#awaited.has(id)) this.#send({ kind: "arrived", id, from, to });
      if (world.tick - (settledTick ?? Infinity) > SETTLED_SECONDS * game.tickRate) this.#arrivals.delete(id);
    }
    for (const [id, to] of this.#owed) {
      if (!this.#awaited.has(id) && this.#owed.delete(id)) this.#send({ kind: "settled", id, from, to });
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
