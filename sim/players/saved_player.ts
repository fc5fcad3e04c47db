import type { Fields } from "../../proto/fields/field.ts";
import type { Guest } from "../api/player.ts";
import { restoreViewer, type SavedViewer, saveSeen, saveViewer } from "../tracker/saved_viewer.ts";
import type { GroupMove } from "./group_moves.ts";
import type { SavedMessages } from "./messages/player_messages.ts";
import type { Session, SessionContext } from "./session.ts";
import type { PlayerTransfer } from "./transfer.ts";

/** A session as plain data, in a checkpoint or at the start of a replay. This is part of both formats. */
export interface SavedPlayer extends Pick<PlayerTransfer, "joinParams" | "ticket" | "save"> {
  readonly id: number;
  readonly guest: Guest;
  readonly secret: string;
  readonly generation: number;
  readonly connected: boolean;
  readonly absentSinceTick: number;
  readonly appliedFrame: number;
  readonly kickReason: string | undefined;
  readonly destination: string | undefined;
  readonly viewer: SavedViewer;
  /** Only in a handover, or just after a move. Otherwise the client may have had some of it since. */
  readonly mail: SavedMessages | undefined;
  /** Only in a handover: the slots of what it saw. */
  readonly seen?: readonly number[];
  /** In a region. The timeline is that of the region where it began, and counts only in a handover. */
  readonly crossings?: { readonly count: number; readonly timeline: number };
  /** One that is looking for seats, if this is the first of its players. */
  readonly groupMove?: GroupMove;
}

export function savePlayer(
  { tracker: { scene }, saves }: SessionContext,
  session: Session,
  groupMove: GroupMove | undefined,
  withMessages: boolean,
): SavedPlayer {
  const { id, guest, secret, generation, connected, absentSinceTick, kickReason, destination, messages } = session;
  const save = saves?.save(session);
  return {
    ...{ id, guest, secret, generation, connected, absentSinceTick, kickReason, destination },
    appliedFrame: session.input.appliedFrame,
    viewer: saveViewer(scene, session.viewer),
    mail: withMessages || messages.earlierStays ? messages.save() : undefined,
    ...withMessages && { seen: saveSeen(scene, session.viewer) },
    ...session.ofKind,
    ...session.crossingCount > 0 && { crossings: { count: session.crossingCount, timeline: session.timeline } },
    ...save && { save },
    ...groupMove?.playerIds[0] === id && { groupMove },
  };
}

/** Fills a new session. A player who was connected is expected back at once, and the game is not told. */
export function restorePlayer(
  { world, inputRules, saves, tracker: { scene }, server: { game } }: SessionContext,
  session: Session,
  saved: SavedPlayer,
  withMessages: boolean,
): void {
  const { generation, connected, kickReason, destination, ticket, mail } = saved;
  Object.assign(session, { generation, connected, kickReason, destination, ticket });
  session.crossingCount = saved.crossings?.count ?? 0;
  if (withMessages && saved.crossings) session.timeline = saved.crossings.timeline;
  if (!connected) session.absentSinceTick = saved.absentSinceTick;
  restoreViewer(game, scene, session.viewer, saved.viewer);
  saves?.restore(session, saved.save);
  const { entity } = session;
  const controls = entity !== undefined && world.has(entity, game.input)
    ? world.read<Fields>(entity, game.input)
    : inputRules.layout.defaults;
  session.input.restore(inputRules.held(controls), saved.appliedFrame, world.tick);
  if (mail && (withMessages || mail.earlierStays)) session.messages.restore(mail);
  if (withMessages && saved.seen) session.viewer.inheritSeen(saved.seen);
}
