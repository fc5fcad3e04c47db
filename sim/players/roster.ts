import type { JoinRequest } from "../../proto/bus_entry.ts";
import { CloseCode, type Closure } from "../../proto/close_code.ts";
import type { Entity } from "../../proto/fields/entity.ts";
import type { PlainValues } from "../../proto/search.ts";
import type { Log } from "../../shared/service/log.ts";
import { type Guest, JoinRefused, type LeaveReason } from "../api/player.ts";
import type { WorldSetup } from "../api/world_setup.ts";
import type { WorldTracker } from "../tracker/world_tracker.ts";
import { FormerPlayers } from "./former_players.ts";
import { type GroupMove, GroupMoves, type SeatAnswer } from "./group_moves.ts";
import type { Hooks } from "./hooks.ts";
import { type ConnectionContext, type ConnectionTerms, PlayerConnection } from "./player_connection.ts";
import type { JoinDetails, PlayerRecorder } from "./player_recorder.ts";
import type { RemoteClient } from "./remote_client.ts";
import { restorePlayer, type SavedPlayer, savePlayer } from "./saved_player.ts";
import { Session, type SessionContext } from "./session.ts";
import { type PackedEntity, type PlayerTransfer, unpackEntity } from "./transfer.ts";

/** Clients speak ten times a second. After this long, the client or its gateway is taken to be gone. */
const SILENCE_LIMIT_SECONDS = 10;

const GROUP_BROKEN: Closure = { code: CloseCode.Goodbye, reason: "a player of the group has left" };

/** What a roster needs of its world. */
export type RosterContext = SessionContext & ConnectionContext & {
  readonly tracker: Pick<WorldTracker, "removeViewer">;
  readonly hooks: Hooks;
  readonly code: { readonly hooks: { readonly onMoveRefused?: unknown } };
  readonly log: Pick<Log, "warn" | "error">;
};

/** The seats that a group was promised. It is part of the format of checkpoints. */
export interface GroupSeats extends Pick<GroupMove, "id" | "joinParams"> {
  readonly setup: WorldSetup;
}

/** Players who have left for another world, and are not in it yet. */
export interface Departure {
  readonly to: string;
  readonly players: readonly { readonly transfer: PlayerTransfer; readonly client: RemoteClient | undefined }[];
  /** Unless it is one player who was moved by name. */
  readonly seats?: GroupSeats;
}

/** One world's players, and each step of their stays. */
export class Roster {
  readonly sessions = new Map<number, Session>();
  readonly former: FormerPlayers;
  readonly groupMoves: GroupMoves;
  /** Its reader empties it. */
  readonly outgoing: Departure[] = [];
  /** How many have left, for any reason. */
  leaveCount = 0;
  /** Rises when one comes, goes, or is given another secret. */
  changeCount = 0;
  recorder: PlayerRecorder | undefined;
  readonly #context: RosterContext;
  readonly #bySecret = new Map<string, Session>();
  readonly #byUser = new Map<string | undefined, Session>();

  constructor(context: RosterContext) {
    const { world, server: { game, graceSeconds } } = this.#context = context;
    this.former = new FormerPlayers(world, (graceSeconds + SILENCE_LIMIT_SECONDS) * game.tickRate);
    this.groupMoves = new GroupMoves(context, this.sessions);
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
    this.changeCount++;
  }

  /** Throws what the game's `onJoin` does. */
  join(guest: Guest, secret: string, { loaded, joinParams, save }: JoinDetails = {}): Session {
    const { world, server, hooks, sync, saves, rule: { schema } } = this.#context;
    this.recorder?.join(guest, { loaded, save, joinParams: schema.joinParams.isEmpty ? undefined : joinParams });
    const session = this.#open(sync.nextPlayerId(), guest, schema.joinParams.restore(joinParams));
    try {
      sync.join(session, loaded);
    } catch (error) {
      this.#discard(session);
      throw error;
    }
    if (save) saves?.enter(session, save);
    this.register(session, secret);
    if (save) hooks.attempt("onLoad", () => hooks.call("onLoad", () => server.saves?.onLoad(world, session)));
    return session;
  }

  /**
   * Throws, having changed nothing, if any player does not fit this version of the game. With a `refusal`, they are
   * back from a world that would not take them.
   */
  arrive(transfers: readonly PlayerTransfer[], refusal?: Closure): void {
    const { hooks, rule: { schema } } = this.#context;
    const unpacked = transfers.map(({ luggage, version, joinParams }) => ({
      spawn: luggage && unpackEntity(this.#context, luggage, version),
      joinParams: schema.joinParams.restore(joinParams),
    }));
    this.recorder?.arrive(transfers, refusal);
    const group = transfers.map((transfer, i) =>
      this.#admitArrival(transfer, unpacked[i].joinParams, unpacked[i].spawn)
    );
    for (const session of group) hooks.run("onArrive", session, transfers[0].from, group);
    if (refusal) this.#refuseMove(group, refusal);
  }

  /** The world must have been restored. */
  restore(saved: SavedPlayer, withMessages: boolean): Session {
    const session = this.#open(saved.id, saved.guest, this.#context.rule.schema.joinParams.restore(saved.joinParams));
    restorePlayer(this.#context, session, saved, withMessages);
    this.register(session, saved.secret);
    if (saved.groupMove) this.groupMoves.add(saved.groupMove);
    return session;
  }

  save(withMessages: boolean): SavedPlayer[] {
    const { byPlayer } = this.groupMoves;
    return Array.from(
      this.sessions.values(),
      (session) => savePlayer(this.#context, session, byPlayer.get(session.id), withMessages),
    );
  }

  /** Gives a session a connection, in place of any other. Its next packet is a full sync. */
  connect(session: Session, client: RemoteClient, request: JoinRequest): void {
    session.detach()?.close(CloseCode.Replaced, "another connection has taken this player over");
    this.attach(session, client, request);
    session.address = request.address?.key;
    session.input.restart(this.#context.time);
    if (!session.connected) this.resume(session);
    session.sendWelcome(client);
  }

  /** The part of `connect` that also serves for a connection that comes from another region. */
  attach(session: Session, client: RemoteClient, terms: ConnectionTerms): void {
    const connection = session.connection = new PlayerConnection(this.#context, session, client, terms);
    session.revision = connection.revision;
    client.listener = {
      joinRepeated: () => session.sendWelcome(client),
      receive: (message, waitedMs) => {
        const closure = connection.receive(message, waitedMs);
        if (closure) this.leave(session, "lost", closure.code, closure.reason);
      },
      leave: (action) => {
        if (action === "clear") this.#lose(session, CloseCode.Goodbye, "goodbye");
        else this.leave(session, "goodbye", CloseCode.Goodbye, "goodbye");
      },
    };
  }

  /** Lets go of a session that another region has now. The game is not told, and the player's entity is left alone. */
  release(session: Session): RemoteClient | undefined {
    const { messages: queue, tracker } = this.#context, client = session.detach();
    this.#unlist(session);
    queue.recipients.delete(session.viewer);
    session.messages.hasMoved = true;
    session.messages.requests.close();
    tracker.removeViewer(session.viewer);
    return client;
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

  /** Removes players whose saves no longer count. Their clients join again, with what the store has. */
  evict(sessions: readonly Session[]): void {
    this.recorder?.evict(sessions.map(({ id }) => id));
    for (const session of sessions) {
      session.messages.ignored = true;
      session.detach()?.redirect({ cause: "unknown" });
      this.#context.saves?.revoke(session);
    }
    for (const session of sessions) this.#remove(session, "lost", CloseCode.Lost, "");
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
      else if (session.destination !== undefined) this.#depart([session], session.destination);
    }
  }

  /** Sends a group on its way, or tells the game why not. */
  takeSeatAnswer(move: GroupMove, answer: SeatAnswer): void {
    if (!this.groupMoves.has(move)) return;
    const { id, playerIds, joinParams } = move;
    this.recorder?.seats(playerIds[0], answer);
    this.groupMoves.delete(move);
    const sessions = playerIds.map((id) => this.sessions.get(id)!);
    if (!("world" in answer)) this.#refuseMove(sessions, answer);
    else if (sessions.some(({ isLeaving }) => isLeaving)) this.#refuseMove(sessions, GROUP_BROKEN);
    else if (!this.#depart(sessions, answer.world, { id, joinParams, setup: answer.setup })) {
      this.#refuseMove(sessions, {
        code: CloseCode.ServerError,
        reason: "a player cannot be moved: see the sim's log",
      });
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

  #open(id: number, guest: Guest, joinParams: PlainValues): Session {
    const session = new Session(this.#context, id, guest, joinParams);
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

  #admitArrival(transfer: PlayerTransfer, joinParams: PlainValues, spawn?: (playerId: number) => Entity): Session {
    const { world, server, sync, saves, log } = this.#context;
    const { guest, secret, generation, connected, ticket, mail, heldButtons = [] } = transfer;
    const rival = this.ofUser(guest.user);
    if (rival) this.#remove(rival, "kicked", CloseCode.Replaced, "this user has come in from another world");
    const session = this.#open(sync.nextPlayerId(), guest, joinParams);
    Object.assign(session, { generation, connected, ticket, arrivalTick: world.tick });
    if (mail) session.messages.restore(mail);
    session.input.arrive(heldButtons, world.tick);
    if (sync.movesEntities) session.control(spawn?.(session.id) ?? null);
    else {
      try {
        sync.join(session, undefined);
      } catch (err) {
        if (!(err instanceof JoinRefused)) log.error({ err }, "onJoin failed");
        session.kick(err instanceof JoinRefused ? err.message : "the game's onJoin failed: see the sim's log");
      }
    }
    // An earlier version may not have saved all that this one does.
    if (transfer.save) saves?.enter(session, transfer.save, transfer.hasSave && transfer.version === server.version);
    this.register(session, secret);
    return session;
  }

  /** Returns false, having moved nobody, if one of them cannot go. */
  #depart(sessions: readonly Session[], to: string, seats?: GroupSeats): boolean {
    const entities = new Map<Session, PackedEntity | undefined>();
    const pack = (session: Session): boolean =>
      this.#context.hooks.attempt("moveTo", () => entities.set(session, session.packEntity()));
    for (const session of sessions) session.destination = undefined;
    if (!sessions.every(pack)) return false;
    const players = sessions.map((session) => {
      this.#unregister(session, "moved");
      // Again, since `onLeave` may take off what should not go.
      pack(session);
      this.former.note(session.secret, { world: to });
      return { transfer: session.toTransfer(entities.get(session)), client: this.#discard(session, true) };
    });
    this.outgoing.push({ to, players, seats });
    return true;
  }

  #refuseMove(sessions: readonly Session[], { code, reason }: Closure): void {
    const { hooks, log, code: game } = this.#context;
    if (sessions.length === 0) return;
    if (game.hooks.onMoveRefused) hooks.run("onMoveRefused", sessions, { code, reason });
    else if (code !== GROUP_BROKEN.code) {
      log.warn({ reason }, "a move was refused, and the server has no onMoveRefused");
    }
  }

  #unlist({ id, secret, user }: Session): void {
    this.sessions.delete(id);
    this.leaveCount++;
    this.changeCount++;
    this.#bySecret.delete(secret);
    this.#byUser.delete(user);
  }

  /** Takes a session off the lists, tells the game, and sends its client the last of its messages. */
  #unregister(session: Session, reason: LeaveReason): void {
    const { hooks, sync, messages: queue } = this.#context;
    this.#unlist(session);
    hooks.run("onLeave", session, reason);
    sync.leave(session.id);
    if (reason === "moved") session.messages.failUnanswered("The player moved to another world");
    queue.dismiss(session.messages);
    session.connection?.packets.sendLastMessages();
    const move = this.groupMoves.byPlayer.get(session.id);
    if (move === undefined) return;
    this.groupMoves.delete(move);
    this.#refuseMove(move.playerIds.flatMap((id) => this.sessions.get(id) ?? []), GROUP_BROKEN);
  }

  #discard(session: Session, despawnsAll = false): RemoteClient | undefined {
    const { world, hooks, messages: queue, tracker, saves } = this.#context, { entity } = session;
    queue.recipients.delete(session.viewer);
    if (entity !== undefined) hooks.call("onLeave", () => world.despawn(entity));
    saves?.leave(session);
    session.messages.requests.close();
    if (despawnsAll) session.viewer.despawnAll();
    const client = session.detach();
    tracker.removeViewer(session.viewer);
    return client;
  }
}
