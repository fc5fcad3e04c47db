import type { JoinRequest } from "../../proto/bus_entry.ts";
import { CloseCode } from "../../proto/close_code.ts";
import type { Envelope } from "../../proto/envelope.ts";
import type { Guest, LeaveReason } from "../api/player.ts";
import type { WorldTracker } from "../tracker/world_tracker.ts";
import { FormerPlayers } from "./former_players.ts";
import type { Hooks } from "./hooks.ts";
import type { Turn } from "./input/turn.ts";
import { type ConnectionContext, PlayerConnection } from "./player_connection.ts";
import type { RemoteClient } from "./remote_client.ts";
import { restorePlayer, type SavedPlayer } from "./saved_player.ts";
import { Session, type SessionContext } from "./session.ts";
import { type PackedEntity, packEntity, type PlayerTransfer, unpackEntity } from "./transfer.ts";

/** Clients speak ten times a second. After this long, the client or its gateway is taken to be gone. */
const SILENCE_LIMIT_SECONDS = 10;

/** What a roster needs of its world. */
export type RosterContext = SessionContext & ConnectionContext & {
  readonly tracker: Pick<WorldTracker, "removeViewer">;
  readonly hooks: Hooks;
};

/** Is told of all that reaches a world from its players, just before it takes effect. */
export interface PlayerRecorder {
  join(guest: Guest, loaded: unknown): void;
  arrive(transfer: PlayerTransfer): void;
  presence(kind: "drop" | "resume", player: number): void;
  claims(player: number, claims: Guest["claims"]): void;
  leave(player: number, reason: LeaveReason): void;
  turn(player: number, turn: Turn): void;
  message(player: number, envelope: Envelope): void;
}

/** A player who has left for another world, and is not in it yet. */
export interface OutgoingPlayer {
  readonly to: string;
  readonly transfer: PlayerTransfer;
  readonly client: RemoteClient | undefined;
}

/** One world's players, and each step of their stays. */
export class Roster {
  readonly sessions = new Map<number, Session>();
  readonly former: FormerPlayers;
  /** Its reader empties it. */
  readonly outgoing: OutgoingPlayer[] = [];
  /** How many have left, for any reason. */
  leaveCount = 0;
  recorder: PlayerRecorder | undefined;
  readonly #context: RosterContext;
  readonly #bySecret = new Map<string, Session>();
  readonly #byUser = new Map<string | undefined, Session>();

  constructor(context: RosterContext) {
    const { world, server: { game, graceSeconds } } = this.#context = context;
    this.former = new FormerPlayers(world, (graceSeconds + SILENCE_LIMIT_SECONDS) * game.tickRate);
  }

  withSecret(secret: string): Session | undefined {
    return this.#bySecret.get(secret);
  }

  ofUser(user: string | undefined): Session | undefined {
    return user === undefined ? undefined : this.#byUser.get(user);
  }

  /** Lists a session, or gives one that is listed another secret. */
  register(session: Session, secret: string): void {
    this.#bySecret.delete(session.secret);
    this.#bySecret.set(session.secret = secret, session);
    this.#byUser.set(session.user, session);
    this.sessions.set(session.id, session);
    this.former.forget(secret);
  }

  /** Throws what the game's `onJoin` does. */
  join(guest: Guest, secret: string, loaded: unknown): Session {
    const { sync } = this.#context;
    this.recorder?.join(guest, loaded);
    const session = this.#open(sync.nextPlayerId(), guest);
    try {
      sync.join(session, loaded);
    } catch (error) {
      this.#discard(session);
      throw error;
    }
    this.register(session, secret);
    return session;
  }

  /** Throws, having changed nothing, if the player's components do not fit this version of the game. */
  arrive(transfer: PlayerTransfer): void {
    const { world, sync, hooks } = this.#context;
    const { guest, secret, generation, connected, from, luggage: entity, version, mail, heldButtons = [] } = transfer;
    const values = entity && unpackEntity(this.#context, entity, version);
    this.recorder?.arrive(transfer);
    const rival = this.ofUser(guest.user);
    if (rival) this.#remove(rival, "kicked", CloseCode.Replaced, "this user has come in from another world");
    const session = this.#open(sync.nextPlayerId(), guest);
    [session.generation, session.connected] = [generation, connected];
    if (mail) session.messages.restore(mail);
    session.input.arrive(heldButtons, world.tick);
    session.control(values ? world.spawn(...values) : null);
    this.register(session, secret);
    hooks.run("onArrive", session, from);
  }

  /** The world must have been restored. */
  restore(saved: SavedPlayer, withMessages: boolean): void {
    const session = this.#open(saved.id, saved.guest);
    restorePlayer(this.#context, session, saved, withMessages);
    this.register(session, saved.secret);
  }

  /** Gives a session a connection, in place of any other. Its next packet is a full sync. */
  connect(session: Session, client: RemoteClient, request: JoinRequest): void {
    session.detach()?.close(CloseCode.Replaced, "another connection has taken this player over");
    const connection = session.connection = new PlayerConnection(this.#context, session, client, request);
    client.listener = {
      joinRepeated: () => session.sendWelcome(client),
      receive: (message) => {
        const closure = connection.receive(message);
        if (closure) this.leave(session, "lost", closure.code, closure.reason);
      },
      leave: (action) => {
        if (action === "clear") this.#lose(session, CloseCode.Goodbye, "goodbye");
        else this.leave(session, "goodbye", CloseCode.Goodbye, "goodbye");
      },
    };
    [session.revision, session.address] = [connection.revision, request.address?.key];
    session.input.restart(this.#context.time);
    if (!session.connected) this.resume(session);
    session.sendWelcome(client);
  }

  /** A player has the claims of the token that it last came with. */
  setClaims(session: Session, claims: Guest["claims"]): void {
    if (JSON.stringify(claims) === JSON.stringify(session.claims)) return;
    this.recorder?.claims(session.id, claims);
    session.claims = claims;
  }

  resume(session: Session): void {
    this.recorder?.presence("resume", session.id);
    session.connected = true;
    this.#context.hooks.run("onResume", session);
  }

  /** Starts the grace period. */
  drop(session: Session, code: number, reason: string): void {
    this.recorder?.presence("drop", session.id);
    session.detach()?.close(code, reason);
    session.input.release();
    session.connected = false;
    session.absentSinceTick = this.#context.world.tick;
    this.#context.hooks.run("onDrop", session);
  }

  leave(session: Session, leaveReason: LeaveReason, code: number, reason: string): void {
    session.messages.admitArrived(true);
    this.recorder?.leave(session.id, leaveReason);
    this.#remove(session, leaveReason, code, reason);
  }

  takeTurns(): void {
    for (const session of this.sessions.values()) {
      session.takeTurn();
      this.recorder?.turn(session.id, session.turn);
    }
  }

  /** Kicks and moves are the game's own doing, so a replay does them again unprompted. */
  applyKicksAndMoves(): void {
    for (const session of this.sessions.values()) {
      if (session.kickReason !== undefined) this.#remove(session, "kicked", CloseCode.Kicked, session.kickReason);
      else if (session.destination !== undefined) this.#depart(session, session.destination);
    }
  }

  checkTimes(): void {
    const { world, server: { game, graceSeconds } } = this.#context;
    const secondsSince = (tick: number): number => (world.tick - tick) / game.tickRate;
    for (const session of this.sessions.values()) {
      const { connection, connected, absentSinceTick } = session;
      if (connection?.failure !== undefined) this.leave(session, "lost", CloseCode.ServerError, connection.failure);
      else if (session.messages.overflowed) {
        this.leave(session, "lost", CloseCode.Backlogged, "more messages were sent than the client could take");
      } else if (!connected) {
        if (secondsSince(absentSinceTick) >= graceSeconds) this.leave(session, "lost", CloseCode.TimedOut, "");
      } else if (secondsSince(connection?.lastHeardTick ?? absentSinceTick) > SILENCE_LIMIT_SECONDS) {
        this.#lose(session, CloseCode.TimedOut, `nothing came from the client for ${SILENCE_LIMIT_SECONDS} s`);
      } else if (connection?.flow.stalled) this.#lose(session, CloseCode.TimedOut, "the client stopped reading");
    }
    this.former.expire();
  }

  #open(id: number, guest: Guest): Session {
    const session = new Session(this.#context, id, guest);
    session.messages.onAdmit = (envelope) => this.recorder?.message(id, envelope);
    return session;
  }

  /** For a connection that has ended with no goodbye. */
  #lose(session: Session, code: number, reason: string): void {
    if (this.#context.server.graceSeconds === 0) this.leave(session, "lost", code, reason);
    else this.drop(session, code, reason);
  }

  #remove(session: Session, leaveReason: LeaveReason, code: number, reason: string): void {
    // A player's last words count.
    this.#context.hooks.call("a message's handler", () => session.messages.handleInbox());
    this.#unregister(session, leaveReason);
    // The close may be lost, and the client must not come back in because of that.
    if (leaveReason === "kicked") this.former.note(session.secret, { code, reason });
    this.#discard(session, leaveReason !== "lost")?.close(code, reason);
  }

  #depart(session: Session, to: string): void {
    const context = this.#context;
    session.destination = undefined;
    let entity: PackedEntity | undefined;
    const pack = (): boolean => context.hooks.attempt("moveTo", () => entity = packEntity(context, session.entity));
    if (!pack()) return;
    this.#unregister(session, "moved");
    // Again, since `onLeave` may take off what should not go.
    pack();
    this.former.note(session.secret, { world: to });
    this.outgoing.push({ to, transfer: session.toTransfer(entity), client: this.#discard(session, true) });
  }

  /** Takes a session off the lists, tells the game, and sends its client the last of its messages. */
  #unregister(session: Session, reason: LeaveReason): void {
    const { hooks, sync, messages: queue } = this.#context;
    this.sessions.delete(session.id);
    this.leaveCount++;
    this.#bySecret.delete(session.secret);
    this.#byUser.delete(session.user);
    hooks.run("onLeave", session, reason);
    sync.leave(session.id);
    if (reason === "moved") session.messages.failUnanswered("The player moved to another world");
    queue.dismiss(session.messages);
    session.connection?.packets.sendLastMessages();
  }

  #discard(session: Session, despawnsAll = false): RemoteClient | undefined {
    const { world, hooks, messages: queue, tracker } = this.#context, { entity } = session;
    queue.recipients.delete(session.viewer);
    if (entity !== undefined) hooks.call("onLeave", () => world.despawn(entity));
    session.messages.requests.close();
    if (despawnsAll) session.viewer.despawnAll();
    const client = session.detach();
    tracker.removeViewer(session.viewer);
    return client;
  }
}
