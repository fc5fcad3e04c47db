import type { Closure } from "../../proto/close_code.ts";
import type { Envelope } from "../../proto/envelope.ts";
import type { PlainValues } from "../../proto/search.ts";
import type { Guest, LeaveReason } from "../api/player.ts";
import type { SeatAnswer } from "./group_moves.ts";
import type { Turn } from "./input/turn.ts";
import type { SaveRecord, UserGrant } from "./player_saves.ts";
import type { PlayerTransfer } from "./transfer.ts";

/** What a new player comes with, besides its name and its user. */
export interface JoinDetails {
  /** What `beforeJoin` gave. */
  readonly loaded?: unknown;
  readonly joinParams?: PlainValues;
  readonly save?: SaveRecord;
}

/** Is told of all that reaches a world from its players, just before it takes effect. */
export interface PlayerRecorder {
  join(guest: Guest, details: JoinDetails): void;
  arrive(transfers: readonly PlayerTransfer[], refusal: Closure | undefined): void;
  seats(player: number, answer: SeatAnswer): void;
  presence(kind: "drop" | "resume", player: number): void;
  claims(player: number, claims: Guest["claims"]): void;
  leave(player: number, reason: LeaveReason): void;
  evict(players: readonly number[]): void;
  grant(player: number, grant: UserGrant): void;
  turn(player: number, turn: Turn): void;
  message(player: number, envelope: Envelope): void;
}
