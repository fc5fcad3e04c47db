/**
 * `sightline/server`: what a game's `server.ts` imports. Keep it out of the page's bundle.
 * @module
 */

export { deleteWorld, fencingToken } from "./hosting/world_control.ts";
export type { HostingOptions } from "./hosting/world_rules.ts";
export { type MessageHandler, onMessage, onRequest } from "./messages/handlers.ts";
export { broadcast, sendToViewers } from "./messages/send.ts";
export { type Guest, JoinRefused, type LeaveReason, type Player, Players } from "./player.ts";
export { playReplay, ReplayError, type ReplayOptions, type ReplayResult } from "./replay/playback.ts";
export { asSeenBy } from "./rewind/seen_world.ts";
export { defineServer, type Server, type ServerHooks, type ServerOptions } from "./server.ts";
export type {
  ComponentUpdate,
  ComponentUpdateType,
  EntityViewer,
  ReadonlyEntitySet,
  Visible,
  VisibleSet,
} from "./tracker/entity_viewer.ts";
export type { LevelOfDetail } from "./tracker/pacing/level_of_detail.ts";
export type { PositionField } from "./tracker/position_field.ts";
export { FindVisibleEntities, QueueUpdate } from "./tracker/systems/groups.ts";
export { Tracker } from "./tracker/world_tracker.ts";
