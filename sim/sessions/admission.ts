import type { JoinRequest } from "../../proto/bus_entry.ts";
import { CloseCode } from "../../proto/close_code.ts";
import type { HostedWorld } from "../hosted_world.ts";
import { type Guest, JoinRefused } from "../player.ts";
import { Line } from "./line.ts";
import type { Seat } from "./seat.ts";
import type { Session } from "./session.ts";

// What a running world answers to a join. A join may be late, or repeated, so none of this happens twice.

export function guestOf({ name, identity }: JoinRequest): Guest {
  return { name, user: identity?.user, claims: identity?.claims ?? {} };
}

/** Answers a client that the world knows by its secret. Returns false, having done nothing, for any other. */
export function admitKnown(host: HostedWorld, seat: Seat, request: JoinRequest): boolean {
  const { roster } = host;
  for (const secret of [request.resume ?? request.secret, request.secret]) {
    const [session, fate] = [roster.withSecret(secret), roster.fates.of(secret)];
    // A secret is no use to another user.
    if (session && session.user === request.identity?.user) {
      if (isLatest(session, seat, request)) seatAgain(host, session, seat, request, request.generation);
      else seat.close(CloseCode.Replaced, "another connection has taken this player over");
    } else if (fate && "world" in fate) seat.redirect({ cause: "moved", world: fate.world });
    // A page that was loaded afresh may try its luck as a new player.
    else if (fate && (request.generation > 0 || secret === request.secret)) seat.close(fate.code, fate.reason);
    else continue;
    return true;
  }
  return false;
}

/** Answers a client that there is no room for. Returns whether it has. */
export function turnAwayIfFull(host: HostedWorld, seat: Seat, { identity, anyWorld }: JoinRequest): boolean {
  if (host.roster.ofUser(identity?.user) || host.roomFor(anyWorld ? "anyone" : "named") > 0) return false;
  if (anyWorld) seat.redirect({ cause: "full" });
  else seat.close(CloseCode.Unavailable, `the world is full: ${host.rule.maxPlayers} players`);
  return true;
}

/** `loaded` is what `beforeJoin` gave. */
export function admit(host: HostedWorld, seat: Seat, request: JoinRequest, loaded: unknown): void {
  if (admitKnown(host, seat, request) || turnAwayIfFull(host, seat, request)) return;
  const { roster } = host;
  let session = roster.ofUser(request.identity?.user);
  if (session) {
    // A second login takes the player over, and the first must not take it back.
    roster.fates.note(session.secret, { code: CloseCode.Replaced, reason: "this user has logged in elsewhere" });
    roster.unplug(session)?.close(CloseCode.Replaced, "this user has logged in elsewhere");
    roster.enrol(session, request.secret);
  }
  try {
    session ??= host.timer.run("onJoin", () => roster.join(guestOf(request), request.secret, loaded));
  } catch (error) {
    if (!(error instanceof JoinRefused)) host.report("onJoin failed", error);
    return refuse(seat, "onJoin", error);
  }
  seatAgain(host, session, seat, request, Math.max(request.generation, session.generation + 1));
}

/** What a hook throws by accident may hold secrets, so it stays in the log. */
export function refuse(seat: Seat, hook: string, error: unknown): void {
  if (error instanceof JoinRefused) seat.close(CloseCode.Refused, error.message || "the game refused the player");
  else seat.close(CloseCode.ServerError, `the game's ${hook} failed: see the sim's log`);
}

/** A client counts its sockets, unless it is a fresh page, and a gateway counts its tries with one socket. */
function isLatest({ line, generation }: Session, seat: Seat, request: JoinRequest): boolean {
  if (line?.seat.gatewayId === seat.gatewayId && request.generation <= generation) {
    return seat.connection > line.seat.connection && [0, generation].includes(request.generation);
  }
  return request.generation === 0 || request.generation > generation || (request.generation === generation && !line);
}

function seatAgain(host: HostedWorld, session: Session, seat: Seat, request: JoinRequest, generation: number): void {
  session.generation = generation || session.generation + 1;
  session.address = request.address?.key;
  host.roster.setClaims(session, guestOf(request).claims);
  host.roster.connect(session, new Line(host, session, seat, request));
}
