/**
 * `sightline/server`: what a game's `server.ts` imports. Keep it out of the page's bundle.
 * @module
 */

export { deleteWorld, fencingToken } from "./api/world_control.ts";
export type { HostingOptions } from "./api/hosting_options.ts";
export { defineWorld, type WorldDefinition, type WorldOptions } from "./api/world_definition.ts";
export { MovesWithParent, moveTogether } from "./api/moves.ts";
export { type Save, type SaveOptions, whenDurable } from "./api/saves.ts";
export { Backend } from "./api/backend.ts";
export { defineQueue, leaveQueue, type QueueOptions } from "./queue/define_queue.ts";
export {
  type BackendHandler,
  type MessageHandler,
  onCall,
  onGrant,
  onMessage,
  onPublish,
  onRequest,
} from "./api/handlers.ts";
export { broadcast, sendToViewers } from "./players/messages/send.ts";
export { Ghost, type RegionOptions } from "./api/regions.ts";
export {
  allPlayers,
  type Guest,
  JoinRefused,
  type LeaveReason,
  type ListedPlayer,
  type Player,
  Players,
} from "./api/player.ts";
export { playReplay, ReplayError, type ReplayOptions, type ReplayResult } from "./replay/playback.ts";
export { asSeenBy } from "./lag_compensation/seen_world.ts";
export { defineServer } from "./define_server.ts";
export { type Server, type ServerHooks, type ServerOptions } from "./api/server.ts";
export type {
  ComponentUpdate,
  ComponentUpdateType,
  EntityViewer,
  ReadonlyEntitySet,
  Visible,
  VisibleSet,
} from "./api/entity_viewer.ts";
export type { PredictionRule } from "./api/prediction_rules.ts";
export type { LevelOfDetail } from "./api/level_of_detail.ts";
export type { PositionField } from "../shared/position_field.ts";
export { FindVisibleEntities, QueueUpdate } from "./api/groups.ts";
export { Tracker } from "./api/entity_viewer.ts";
