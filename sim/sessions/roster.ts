import { CloseCode } from "../../proto/close_code.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import { joinOrUndo, PlayerIds } from "../../shared/input/control.ts";
import type { HostedWorld } from "../hosted_world.ts";
import { packLuggage, type Traveller, unpackLuggage } from "../hosting/luggage.ts";
import type { Guest, LeaveReason } from "../player.ts";
import { Fates } from "./fates.ts";
import type { Line } from "./line.ts";
import type { Seat } from "./seat.ts";
import { Session } from "./session.ts";

/** Clients speak ten times a second. After this long, the client or its gateway is taken to be gone. */
const SILENCE_LIMIT_SECONDS = 10;

/** A player who has left for another world, and is not in it yet. */
export interface Departure {
  readonly to: string;
  readonly traveller: Traveller;
  readonly seat: Seat | undefined;
}

/** One world's players, and each step of their stays. Whatever comes from outside the world is recorded here. */
export class Roster {
  readonly sessions = new Map<number, Session>();
  readonly fates: Fates;
  /** Its reader empties it. */
  readonly departures: Departure[] = [];
  /** How many have left, for any reason. */
  leaveCount = 0;
  readonly #host: HostedWorld;
  readonly #bySecret = new Map<string, Session>();
  readonly #byUser = new Map<string | undefined, Session>();

  constructor(host: HostedWorld) {
    this.#host = host;
    const { game, graceSeconds } = host.server;
    this.fates = new Fates(host.world, (graceSeconds + SILENCE_LIMIT_SECONDS) * game.tickRate);
  }

  withSecret(secret: string): Session | undefined {
    return this.#bySecret.get(secret);
  }

  ofUser(user: string | undefined): Session | undefined {
    return user === undefined ? undefined : this.#byUser.get(user);
  }

  /** Lists a session, or gives one that is listed another secret. */
  enrol(session: Session, secret: string): void {
    this.#bySecret.delete(session.secret);
    this.#bySecret.set(session.secret = secret, session);
    this.#byUser.set(session.user, session);
    this.sessions.set(session.id, session);
    this.fates.forget(secret);
  }

  /** Throws what the game's `onJoin` does. */
  join(guest: Guest, secret: string, loaded: unknown): Session {
    const { world, referee, server, recorder } = this.#host;
    recorder?.join(guest, loaded);
    // With a referee, the id is taken in the step that every client runs.
    const id = referee ? world.resource(PlayerIds).last + 1 : ++world.resource(PlayerIds).last;
    const session = new Session(this.#host, id, guest);
    try {
      world.runHook(() => {
        if (!referee) {
          return joinOrUndo(
            world,
            () => session.control(server.hooks.onJoin!(world, session, loaded) as Entity | null),
          );
        }
        referee.take({ kind: "join", player: id, name: guest.name });
        session.viewer.entity = referee.steps.entityOf(id);
      });
    } catch (error) {
      // An entity that was there before is not the player's to take along.
      if (!referee && world.undoesFailedJoins) session.control(null);
      this.#discard(session);
      throw error;
    }
    this.enrol(session, secret);
    return session;
  }

  /** Throws, having changed nothing, if the traveller's components do not fit this version of the game. */
  arrive(traveller: Traveller): void {
    const host = this.#host;
    const { guest, secret, generation, connected, from, luggage, version, mail, heldButtons = [] } = traveller;
    const values = luggage && unpackLuggage(host, luggage, version);
    host.recorder?.arrive(traveller);
    const rival = this.ofUser(guest.user);
    if (rival) this.#remove(rival, "kicked", CloseCode.Replaced, "this user has come in from another world");
    const session = new Session(host, ++host.world.resource(PlayerIds).last, guest);
    [session.generation, session.connected] = [generation, connected];
    if (mail) session.mailbox.restore(mail);
    session.input.arrive(heldButtons, host.world.tick);
    session.control(values ? host.world.spawn(...values) : null);
    this.enrol(session, secret);
    host.runHook("onArrive", session, from);
  }

  /** Puts a session on a line, in place of any other. Its next packet is a full sync. */
  connect(session: Session, line: Line): void {
    this.unplug(session)?.close(CloseCode.Replaced, "another connection has taken this player over");
    session.line = line.seat.line = line;
    session.viewer.link = line.sender;
    session.viewer.paused = false;
    session.input.restart(this.#host.time);
    if (!session.connected) this.resume(session);
    line.welcome();
  }

  /** A player has the claims of the token that it last came with. */
  setClaims(session: Session, claims: Guest["claims"]): void {
    if (JSON.stringify(claims) === JSON.stringify(session.claims)) return;
    this.#host.recorder?.claims(session.id, claims);
    session.claims = claims;
  }

  resume(session: Session): void {
    this.#host.recorder?.presence("resume", session.id);
    session.connected = true;
    this.#host.runHook("onResume", session);
  }

  /** Starts the grace period. */
  drop(session: Session, code: number, reason: string): void {
    if (this.#host.server.graceSeconds === 0 && !this.#host.replaying) return this.leave(session, "lost", code, reason);
    this.#host.recorder?.presence("drop", session.id);
    this.unplug(session)?.close(code, reason);
    session.input.release();
    session.connected = false;
    session.absentSinceTick = this.#host.world.tick;
    this.#host.runHook("onDrop", session);
  }

  leave(session: Session, leaveReason: LeaveReason, code: number, reason: string): void {
    session.mailbox.admitArrived(true);
    this.#host.recorder?.leave(session.id, leaveReason);
    this.#remove(session, leaveReason, code, reason);
  }

  /** Takes a session off its line with `clear`, and returns the seat, which is yet to be answered. */
  unplug(session: Session): Seat | undefined {
    const seat = session.line?.seat;
    if (seat) seat.line = undefined;
    session.line = session.viewer.link = undefined;
    session.viewer.clear();
    return seat;
  }

  /** Kicks and moves are the game's own doing, so a replay does them again unprompted. */
  obeyGame(): void {
    for (const session of this.sessions.values()) {
      if (session.kickReason !== undefined) this.#remove(session, "kicked", CloseCode.Kicked, session.kickReason);
      else if (session.destination !== undefined) this.#depart(session, session.destination);
    }
  }

  checkTimes(): void {
    const { world, server: { game, graceSeconds } } = this.#host;
    const secondsSince = (tick: number): number => (world.tick - tick) / game.tickRate;
    for (const session of this.sessions.values()) {
      const { line, connected, absentSinceTick } = session;
      if (line?.failure !== undefined) this.leave(session, "lost", CloseCode.ServerError, line.failure);
      else if (session.mailbox.overflowed) {
        this.leave(session, "lost", CloseCode.Backlogged, "more messages were sent than the client could take");
      } else if (!connected) {
        if (secondsSince(absentSinceTick) >= graceSeconds) this.leave(session, "lost", CloseCode.TimedOut, "");
      } else if (secondsSince(line?.lastHeardTick ?? absentSinceTick) > SILENCE_LIMIT_SECONDS) {
        this.drop(session, CloseCode.TimedOut, `nothing came from the client for ${SILENCE_LIMIT_SECONDS} s`);
      } else if (line?.flow.stalled) this.drop(session, CloseCode.TimedOut, "the client stopped reading");
    }
    this.fates.expire();
  }

  #remove(session: Session, leaveReason: LeaveReason, code: number, reason: string): void {
    // A player's last words count.
    const { timer, world } = this.#host;
    timer.run("a message's handler", () => world.runHook(() => session.mailbox.handleInbox()));
    this.#strikeOff(session, leaveReason);
    session.line?.sendLastMessages();
    // The close may be lost, and the client must not come back in because of that.
    if (leaveReason === "kicked") this.fates.note(session.secret, { code, reason });
    this.#discard(session, leaveReason !== "lost")?.close(code, reason);
  }

  #depart(session: Session, to: string): void {
    const host = this.#host;
    session.destination = undefined;
    let luggage: Traveller["luggage"];
    const pack = (): boolean => host.attempt("moveTo", () => luggage = packLuggage(host, session.entity));
    if (!pack()) return;
    this.#strikeOff(session, "moved");
    // Again, since `onLeave` may take off what should not go.
    pack();
    const { guest, secret, generation, connected, mailbox, input } = session;
    session.line?.sendLastMessages();
    this.fates.note(secret, { world: to });
    const traveller = {
      guest,
      secret,
      generation,
      connected,
      from: host.world.name,
      luggage,
      version: host.server.version,
      mail: mailbox.saveForMove(session.stay, input.appliedFrame),
      heldButtons: input.heldButtons,
    };
    this.departures.push({ to, traveller, seat: this.#discard(session, true) });
  }

  #strikeOff(session: Session, reason: LeaveReason): void {
    const host = this.#host;

    this.sessions.delete(session.id);
    this.leaveCount++;
    this.#bySecret.delete(session.secret);
    this.#byUser.delete(session.user);
    host.runHook("onLeave", session, reason);
    host.attempt("onLeave", () => host.world.runHook(() => host.referee?.take({ kind: "leave", player: session.id })));
    if (reason === "moved") session.mailbox.failUnanswered("The player moved to another world");
    host.post.dismiss(session.mailbox);
  }

  #discard(session: Session, despawnsAll = false): Seat | undefined {
    const { world, post, tracker } = this.#host;
    post.mailboxes.delete(session.mailbox);
    const { entity } = session;
    if (entity !== undefined) world.runHook(() => world.despawn(entity));
    session.mailbox.requests.close();
    if (despawnsAll) session.viewer.despawnAll();
    const seat = this.unplug(session);
    tracker.removeViewer(session.viewer);
    return seat;
  }
}
