import { sameValue } from "../../base/values.ts";
import { CloseCode, type Closure } from "../../proto/close_code.ts";
import type { Log } from "../../shared/service/log.ts";
import type { WorldSetup } from "../api/world_setup.ts";
import type { Hooks } from "../players/hooks.ts";
import type { RemoteClient } from "../players/remote_client.ts";
import type { Roster } from "../players/roster.ts";
import type { PlayerTransfer } from "../players/transfer.ts";
import type { Vacancies } from "../world/vacancies.ts";
import { type SavedArrival, type SavedMoves, transfersOf, type Travellers } from "./checkpoints/format.ts";
import type { Checkpointer } from "./checkpoints/checkpointer.ts";
import { compareMoments, type CompletedMove, type Moment, type MoveJournal } from "./move_journal.ts";
import type { WorldSaves } from "./saves.ts";

// A move is three messages. Each is sent only once what it says is in a checkpoint, and repeated until the next comes:
//
//   transfer  source → target   the player has left me, and here it is
//   arrived   target → source   the player is in me
//   settled   source → target   I will never send that transfer again, so you can forget it
//
// So whichever sim dies, and whenever, the player is in exactly one world or on the way to it. Until the first transfer
// is sent, no other world knows of the move, and the source can call it off by taking the player back.
//
// A group is one move, so it is never split. Its target has promised it seats, but may have lost them in a crash. If
// they are gone it answers `refused` in place of `arrived`, and the source takes the group back.
//
// With saves, a transfer also waits until the store has the users' records, and whoever takes them in claims those.

export type MoveMessage =
  & { readonly id: string; readonly from: string; readonly to: string }
  & (
    | ({ readonly kind: "transfer" } & Travellers)
    | { readonly kind: "arrived" | "settled" }
    | { readonly kind: "refused"; readonly refusal: Closure }
  );

/** How long a settled arrival is remembered, for a transfer that the bus has held up. */
const SETTLED_SECONDS = 10;
/** A move whose first transfer could not be sent in this much play is called off. */
const START_LIMIT_SECONDS = 8;

/** What a world's moves need of it. */
export interface MovingWorld {
  readonly name: string;
  readonly world: { readonly tick: number };
  readonly epoch: number;
  readonly server: { readonly game: { readonly tickRate: number } };
  readonly roster: Roster;
  readonly setup: WorldSetup;
  readonly vacancies: Pick<Vacancies, "keep" | "release" | "freeCount">;
  readonly control: { readonly isDeleted: boolean };
  readonly hooks: Pick<Hooks, "attempt">;
  readonly log: Pick<Log, "warn" | "error">;
}

/** What they need of its sim. */
export interface MoveContext {
  /** Of the game: the latest whose players this sim takes. */
  readonly latestVersion: number;
  readonly journal: MoveJournal;
  send(message: MoveMessage): void;
  /** Makes room for a world, if it is not running. Resolves to why it cannot start, if it cannot. */
  reserve(world: string): Promise<string | undefined>;
}

/** One world's part in players' moves. */
export class Moves {
  readonly #host: MovingWorld;
  readonly #roster: Roster;
  readonly #checkpointer: Checkpointer;
  readonly #context: MoveContext;
  readonly #saves: WorldSaves | undefined;
  readonly #outgoing: Map<string, Travellers & { readonly to: string }>;
  readonly #arrivals: Map<string, SavedArrival>;
  /** By id: the worlds that are to be told that it is settled. */
  readonly #owed = new Map<string, string>();
  /** By id: the checkpoint that its next message waits for. */
  readonly #awaited = new Map<string, number>();
  /** By id: the moves that may yet be called off. */
  readonly #unsent = new Map<
    string,
    { readonly tick: number; hasRoom?: boolean; isAsking?: boolean; refusal?: string }
  >();
  /** By id: arrivals that the journal is to have, once they are saved. */
  readonly #unjournaled = new Map<string, CompletedMove>();
  /** By secret: the clients that wait to be sent on. */
  readonly #heldClients = new Map<string, RemoteClient>();

  constructor(
    host: MovingWorld,
    checkpointer: Checkpointer,
    saved: SavedMoves | undefined,
    context: MoveContext,
    saves?: WorldSaves,
  ) {
    this.#host = host;
    this.#roster = host.roster;
    this.#checkpointer = checkpointer;
    this.#context = context;
    this.#saves = saves;
    this.#outgoing = new Map();
    for (const [id, move] of saved?.outgoing ?? []) this.#addOutgoing(id, move);
    this.#arrivals = new Map(saved?.arrivals);
  }

  get saved(): SavedMoves {
    return { outgoing: this.#outgoing, arrivals: this.#arrivals };
  }

  get isQuiet(): boolean {
    return this.#outgoing.size + this.#arrivals.size + this.#owed.size === 0;
  }

  /** Whether the user has left, and is not yet known to be in the next world. */
  isCarrying(user: string): boolean {
    return this.#outgoing.values().some((move) => transfersOf(move).some(({ guest }) => guest.user === user));
  }

  /** Takes up the players who have left on this tick. */
  afterTick(): void {
    const { roster: { outgoing }, name, world, epoch } = this.#host;
    if (this.#unsent.size > 0) this.#callOffStuck();
    if (outgoing.length === 0) return;
    outgoing.splice(0).forEach(({ to, players, seats }, index) => {
      // `#admit` reads the epoch and the tick from it.
      const id = `${name} ${epoch} ${world.tick} ${index}`;
      const [traveller, ...companions] = players.map(({ transfer }) => transfer);
      this.#addOutgoing(id, { to, traveller, ...seats && { group: { ...seats, companions } } });
      this.#saves?.depart(id, [traveller, ...companions]);
      this.#awaited.set(id, this.#checkpointer.hurry());
      this.#unsent.set(id, { tick: world.tick, hasRoom: seats !== undefined });
      if (!seats) this.#askForRoom(id, to);
      for (const { client, transfer } of players) if (client) this.hold(client, transfer.secret);
    });
  }

  /** Keeps a client waiting if its player is still on the way. Returns whether it is. */
  hold(client: RemoteClient, secret: string): boolean {
    const isOnTheWay = this.#outgoing.values().some((move) => transfersOf(move).some((one) => one.secret === secret));
    if (!isOnTheWay || this.#roster.withSecret(secret)) return false;
    this.#heldClients.get(secret)?.forget();
    this.#heldClients.set(secret, client);
    client.isHeld = true;
    return true;
  }

  /** Sends the waiting clients to look for the world again. */
  releaseClients(): void {
    for (const client of this.#heldClients.values()) client.redirect({ cause: "unknown" });
    this.#heldClients.clear();
  }

  receive(message: MoveMessage): void {
    const { id, from } = message;
    if (message.kind === "transfer") {
      // What a later version has added would be lost here, so it waits until that version has this world.
      if (message.traveller.version > this.#context.latestVersion) return;
      if (this.#arrivals.has(id)) return;
      this.#withSaves(id, arrivingIn(message), (transfers) => {
        const refusal = this.#refusalOf(message);
        if (refusal === undefined) return this.#admit(message, transfers);
        this.#arrivals.set(id, { from, refusal });
        this.#awaited.set(id, this.#checkpointer.hurry());
      });
    } else if (message.kind === "settled") {
      const arrival = this.#arrivals.get(id);
      if (arrival) this.#arrivals.set(id, { ...arrival, settledTick: this.#host.world.tick });
    } else if (!this.#owed.has(id)) {
      const settle = (): void => {
        this.#sendOn(id);
        this.#owed.set(id, from);
        this.#awaited.set(id, this.#checkpointer.hurry());
      };
      if (message.kind !== "refused" || !this.#outgoing.has(id)) return settle();
      this.#takeBack(id, message.refusal, (isBack) => isBack && settle());
    }
  }

  /** For a world whose checkpoint is older than these moves: does them again, in their order. */
  redo(moves: readonly CompletedMove[]): void {
    const { name, roster, log } = this.#host;
    const momentOf = (move: CompletedMove): Moment => move.to === name ? move.arrivedAt : move.leftAt;
    // On one tick, an arrival comes before a departure.
    const order = (a: CompletedMove, b: CompletedMove): number =>
      compareMoments(momentOf(a), momentOf(b)) || Number(b.to === name) - Number(a.to === name);
    for (const move of moves.toSorted(order)) {
      const { id, to, traveller: { version } } = move;
      if (this.#outgoing.has(id)) this.#sendOn(id);
      else if (!this.#arrivals.has(id) && version <= this.#context.latestVersion) {
        for (const { secret } of transfersOf(move)) {
          const stale = roster.withSecret(secret);
          if (stale) roster.leave(stale, "moved", CloseCode.Goodbye, "");
          if (to !== name) roster.former.note(secret, { world: to });
        }
        if (to === name) this.#withSaves(id, arrivingIn(move), (transfers) => this.#admit(move, transfers));
        log.warn({}, "Redis had lost moves, which have been done again");
      }
    }
  }

  /** Sends each message that is due. Call it after each checkpoint, and now and then. */
  keepUp(): void {
    const { name: from, world, server: { game } } = this.#host;
    for (const [id, serial] of this.#awaited) if (serial <= this.#checkpointer.savedSerial) this.#awaited.delete(id);
    for (const [id, move] of this.#unjournaled) {
      if (!this.#awaited.has(id) && this.#unjournaled.delete(id)) this.#context.journal.note(move);
    }
    for (const [id, { to }] of this.#outgoing) {
      if (this.#unsent.has(id) && !this.#unsent.get(id)!.hasRoom) this.#askForRoom(id, to);
      else this.#transferIfSaved(id);
    }
    for (const [id, { from: to, settledTick, refusal }] of this.#arrivals) {
      if (settledTick === undefined && !this.#awaited.has(id)) {
        this.#context.send(refusal ? { kind: "refused", id, from, to, refusal } : { kind: "arrived", id, from, to });
      }
      if (world.tick - (settledTick ?? Infinity) > SETTLED_SECONDS * game.tickRate) this.#arrivals.delete(id);
    }
    for (const [id, to] of this.#owed) {
      if (!this.#awaited.has(id) && this.#owed.delete(id)) this.#context.send({ kind: "settled", id, from, to });
    }
  }

  /** A group's seats here are kept until it is in, since it may come back. */
  #addOutgoing(id: string, move: Travellers & { readonly to: string }): void {
    this.#outgoing.set(id, move);
    if (move.group) this.#host.vacancies.keep(id, transfersOf(move).length, Infinity);
  }

  /** A lock does not count, since the seats were promised before it. */
  #refusalOf(move: Travellers): Closure | undefined {
    const { vacancies, setup, control } = this.#host, { group } = move;
    if (group === undefined) return undefined;
    vacancies.release(group.id);
    // Another world may have taken the name since.
    const differs = ([name, value]: [string, unknown]): boolean =>
      Object.hasOwn(setup.params, name) && !sameValue(value, setup.params[name]);
    if (control.isDeleted || Object.entries(group.setup.params).some(differs)) {
      return { code: CloseCode.NotFound, reason: "the world has ended" };
    }
    if (vacancies.freeCount < transfersOf(move).length) return { code: CloseCode.Full, reason: "the world is full" };
  }

  #withSaves(id: string, transfers: PlayerTransfer[], admit: (transfers: PlayerTransfer[]) => void): void {
    if (this.#saves === undefined) return admit(transfers);
    this.#saves.receive(id, transfers, (claimed) => {
      // The client of one who is left out comes here all the same, and must not be sent back along an earlier move.
      for (const { secret } of transfers) this.#roster.former.forget(secret);
      admit(claimed);
    });
  }

  #admit(move: Omit<CompletedMove, "leftAt" | "arrivedAt">, transfers: readonly PlayerTransfer[]): void {
    const { id, from, to, traveller, group } = move;
    if (!this.#arrive(transfers)) return;
    this.#arrivals.set(id, { from });
    this.#awaited.set(id, this.#checkpointer.hurry());
    const [, epoch, tick] = id.split(" ").map(Number);
    const arrivedAt = { epoch: this.#host.epoch, tick: this.#host.world.tick + 1 };
    this.#unjournaled.set(id, { id, from, to, traveller, group, leftAt: { epoch, tick }, arrivedAt });
  }

  #arrive(transfers: readonly PlayerTransfer[], refusal?: Closure): boolean {
    return transfers.length === 0 ||
      this.#host.hooks.attempt("an arrival", () => this.#roster.arrive(transfers, refusal));
  }

  /** `then` is told whether its players are in this world again. With saves that may be later, or at another call. */
  #takeBack(id: string, refusal: Closure, then: (isBack: boolean) => void): void {
    const move = this.#outgoing.get(id)!;
    this.#withSaves(id, transfersOf(move), (transfers) => {
      if (!this.#outgoing.has(id)) return;
      const isBack = this.#arrive(transfers, move.group && refusal);
      if (isBack) this.#outgoing.set(id, { ...move, to: this.#host.name });
      then(isBack);
    });
  }

  #askForRoom(id: string, to: string): void {
    const move = this.#unsent.get(id)!;
    if (move.isAsking || move.refusal !== undefined) return;
    move.isAsking = true;
    // The next `keepUp` tries again, and the bus reports its own outages.
    this.#context.reserve(to).then((refusal) => {
      move.refusal ??= refusal;
      move.hasRoom = move.refusal === undefined;
      if (move.hasRoom) this.#transferIfSaved(id);
    }, () => {}).finally(() => move.isAsking = false);
  }

  #transferIfSaved(id: string): void {
    const move = this.#outgoing.get(id);
    if (move === undefined || this.#awaited.has(id) || this.#unsent.get(id)?.refusal !== undefined) return;
    if (this.#saves?.isDeparting(id, transfersOf(move))) return;
    this.#unsent.delete(id);
    this.#context.send({ kind: "transfer", id, from: this.#host.name, ...move });
  }

  #callOffStuck(): void {
    const { world, log, server: { game } } = this.#host;
    for (const [id, move] of this.#unsent) {
      if (move.refusal === undefined && world.tick - move.tick <= START_LIMIT_SECONDS * game.tickRate) continue;
      const { to } = this.#outgoing.get(id)!, reason = move.refusal ??= "this world is not being saved";
      this.#takeBack(id, { code: CloseCode.Unavailable, reason }, (isBack) => {
        this.#unsent.delete(id);
        if (!isBack) return;
        log.error({ err: new Error(`Cannot move a player to ${to}: ${reason}`) }, "a move was called off");
        this.#sendOn(id);
      });
    }
  }

  #sendOn(id: string): void {
    const roster = this.#roster, move = this.#outgoing.get(id);
    if (move === undefined) return;
    this.#outgoing.delete(id);
    this.#host.vacancies.release(id);
    for (const { secret } of transfersOf(move)) {
      // The way there is shown for as long as the player waits there, however long it took to arrive.
      if (!roster.withSecret(secret) && move.to !== this.#host.name) {
        roster.former.note(secret, roster.former.exitOf(secret) ?? { world: move.to });
      }
      this.#heldClients.get(secret)?.redirect({ cause: "moved", world: move.to });
      this.#heldClients.delete(secret);
    }
  }
}

/** Its players, as the next world is to have them. */
function arrivingIn(move: Travellers): PlayerTransfer[] {
  const { group } = move;
  return transfersOf(move).map((one, index) => ({ ...one, joinParams: group?.joinParams[index], ticket: undefined }));
}
