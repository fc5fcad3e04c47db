import type { EntityMap } from "../../proto/fields/entity.ts";
import type { FrameStep } from "../../proto/frame.ts";
import type { PlainValues } from "../../proto/search.ts";
import type { Player } from "../api/player.ts";
import type { PublicViewer } from "../tracker/public_viewer.ts";
import type { Viewer } from "../tracker/viewer.ts";
import type { Turn } from "./input/turn.ts";
import type { SenderLink, StateSender } from "./sending/state_sender.ts";

/** A player, as a sync model needs it. */
export interface SyncedPlayer extends Player {
  readonly viewer: PublicViewer;
  readonly turn: Turn;
  readonly joinParams: PlainValues;
}

/** How players reach a world, and it them: by state sync, or by frame sync. Nothing else in a running world asks which. */
export interface SyncModel {
  /** A client gets a full sync on request at most this often. */
  readonly resyncIntervalSeconds: number;
  /** Why a game may not do each of these, if it may not. */
  readonly refusals: { readonly control?: string; readonly hiding?: string };
  /** Whether a player's entity moves with it. If not, a player who arrives is given one by `join`. */
  readonly movesEntities: boolean;
  /** Called once the world has its first state. */
  start(): void;
  nextPlayerId(): number;
  /** Gives a new player its entity. `loaded` is what `beforeJoin` gave. Throws what the game's `onJoin` does. */
  join(player: SyncedPlayer, loaded: unknown): void;
  leave(playerId: number): void;
  /** Puts each player's controls into the world, just before a tick. */
  applyControls(players: Iterable<SyncedPlayer>): void;
  /** What resolves the NetworkIds that this viewer's client sends. */
  namesFor(viewer: Viewer): EntityMap;
  /** `strategy` is a place among the server's. */
  createSender(strategy: number, link: SenderLink): StateSender;
  /** For a checkpoint: the server's events that wait for the next frame. */
  saveEvents(): readonly FrameStep[];
  restoreEvents(events: readonly FrameStep[]): void;
}
