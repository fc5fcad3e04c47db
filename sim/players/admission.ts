import type { JoinRequest } from "../../proto/bus_entry.ts";
import { CloseCode, type Closure } from "../../proto/close_code.ts";
import type { Filter } from "../../proto/search.ts";
import type { Log } from "../../shared/service/log.ts";
import { type Guest, JoinRefused } from "../api/player.ts";
import type { JoinDetails } from "./player_recorder.ts";
import type { RemoteClient } from "./remote_client.ts";
import type { Roster } from "./roster.ts";
import type { Session } from "./session.ts";

// What a running world answers to a join. A join may be late, or repeated, so none of this happens twice.

export const LOGGED_IN_ELSEWHERE: Closure = { code: CloseCode.Replaced, reason: "this user has logged in elsewhere" };

/** What some players ask of a world. */
export interface SeatWish {
  readonly seats: number;
  /** Whether a search chose the world, which must then be open, and fit `where`. */
  readonly isChosen: boolean;
  readonly where?: Filter;
  /** If the world was made for them, only its size counts. */
  readonly isCreator?: boolean;
}

/** What admission needs of a world. */
export interface AdmittingWorld {
  readonly roster: Roster;
  readonly log: Pick<Log, "error">;
  readonly vacancies: { refusalOf(wish: SeatWish): Closure | undefined };
}

export function guestOf({ name, identity }: JoinRequest): Guest {
  return { name, user: identity?.user, claims: identity?.claims ?? {} };
}

/** Answers a client that the world knows by its secret. Returns false, having done nothing, for any other. */
export function admitKnown(roster: Roster, client: RemoteClient, request: JoinRequest): boolean {
  for (const secret of [request.resume ?? request.secret, request.secret]) {
    const [session, exit] = [roster.withSecret(secret), roster.former.exitOf(secret)];
    // A secret is no use to another user.
    if (session && session.user === request.identity?.user) {
      if (isLatest(session, client, request)) connect(roster, session, client, request, request.generation);
      else client.close(CloseCode.Replaced, "another connection has taken this player over");
    } else if (exit && "world" in exit) client.redirect({ cause: "moved", world: exit.world });
    // A page that was loaded afresh may try its luck as a new player.
    else if (exit && (request.generation > 0 || secret === request.secret)) client.close(exit.code, exit.reason);
    else continue;
    return true;
  }
  return false;
}

/** Answers a client that the world will not take. Returns whether it has. */
export function turnAway(
  world: AdmittingWorld,
  client: RemoteClient,
  request: JoinRequest,
  isCreator = false,
): boolean {
  const { identity, anyWorld = false, terms } = request;
  if (world.roster.ofUser(identity?.user)) return false;
  const refusal = world.vacancies.refusalOf({ seats: 1, isChosen: anyWorld, where: terms?.where, isCreator });
  if (refusal === undefined) return false;
  if (anyWorld) client.redirect({ cause: "full" });
  // A client with no search may be of a release that knows only this code.
  else client.close(refusal.code === CloseCode.Full && !terms ? CloseCode.Unavailable : refusal.code, refusal.reason);
  return true;
}

/** For a client that has been neither known nor turned away. */
export function admit(
  { roster, log }: AdmittingWorld,
  client: RemoteClient,
  request: JoinRequest,
  details?: JoinDetails,
): void {
  let session = roster.ofUser(request.identity?.user);
  if (session) {
    // A second login takes the player over, and the first must not take it back.
    roster.former.note(session.secret, LOGGED_IN_ELSEWHERE);
    session.detach()?.close(LOGGED_IN_ELSEWHERE.code, LOGGED_IN_ELSEWHERE.reason);
    roster.register(session, request.secret);
  }
  try {
    session ??= roster.join(guestOf(request), request.secret, details);
  } catch (error) {
    if (!(error instanceof JoinRefused)) log.error({ err: error }, "onJoin failed");
    return refuse(client, "onJoin", error);
  }
  connect(roster, session, client, request, Math.max(request.generation, session.generation + 1));
}

/** What a hook throws by accident may hold secrets, so it stays in the log. */
export function refuse(client: RemoteClient, hook: string, error: unknown): void {
  if (error instanceof JoinRefused) client.close(CloseCode.Refused, error.message || "the game refused the player");
  else client.close(CloseCode.ServerError, `the game's ${hook} failed: see the sim's log`);
}

/** A client counts its sockets, unless it is a fresh page, and a gateway counts its attempts with one socket. */
function isLatest({ connection, generation }: Session, client: RemoteClient, request: JoinRequest): boolean {
  if (connection?.client.gatewayId === client.gatewayId && request.generation <= generation) {
    return client.connection > connection.client.connection && [0, generation].includes(request.generation);
  }
  return request.generation === 0 || request.generation > generation ||
    (request.generation === generation && !connection);
}

function connect(
  roster: Roster,
  session: Session,
  client: RemoteClient,
  request: JoinRequest,
  generation: number,
): void {
  session.generation = generation || session.generation + 1;
  roster.setClaims(session, guestOf(request).claims);
  roster.connect(session, client, request);
}
