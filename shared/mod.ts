/**
 * `sightline`: what a game's shared code imports. Nothing here needs a server, a socket or a DOM.
 * @module
 */

export type { EntityMap } from "../proto/fields/entity.ts";
export {
  type Field,
  type FieldOptions,
  type Fields,
  type FieldType,
  fieldType,
  type Frozen,
  type Quantization,
  type SendTo,
  type Smoothing,
  type ValuesOf,
} from "../proto/fields/field.ts";
export type { FieldReader, FieldWriter } from "../proto/fields/field_bits.ts";
export type { BytesType, LaneType } from "../proto/fields/field_type.ts";
export type { Grid } from "../proto/fields/grid/grid.ts";
export { grid, type GridOptions } from "../proto/fields/grid/grid_field.ts";
export type { Lane, LanePredictor } from "../proto/fields/lane.ts";
export { type FieldOperations, fieldOperations } from "../proto/fields/operations.ts";
export type { List, MapOf } from "../proto/fields/types/collections.ts";
export type { Vec2, Vec3, Vec4 } from "../proto/fields/types/floats.ts";
export type { Press } from "../proto/fields/types/press.ts";
export type { Quaternion } from "../proto/fields/types/rotations.ts";
export { type Encodings, t } from "../proto/fields/types/t.ts";
export type { ListedWorld, ValueRange, WorldOrder, WorldPage } from "../proto/search.ts";
export { stableMath } from "../base/stable_math.ts";
export { ActiveAnimations } from "./components/active_animations.ts";
export { Block, DynamicLight, Model, PlayerSkin, UIComponents } from "./components/appearance.ts";
export { Detail } from "./components/detail.ts";
export { type Effect, EntityEffects } from "./components/entity_effects.ts";
export { EntityStats, type Stat } from "./components/entity_stats.ts";
export { Equipment, Item } from "./components/items.ts";
export { MovementStates } from "./components/movement_states.ts";
export { Nameplate } from "./components/nameplate.ts";
export { Audio, CombatText } from "./components/one_shots.ts";
export { Owner } from "./components/owner.ts";
export { Parent } from "./components/parent.ts";
export { Transform } from "./components/transform.ts";
export { AlwaysVisible, OwnerOnly, Team, TeamOnly, VisibleToTeam } from "./components/visibility.ts";
export { defineGame, type GameOptions } from "./define_game.ts";
export type { Commands } from "./ecs/commands.ts";
export {
  type Component,
  component,
  type ComponentType,
  type ComponentValue,
  type SnapshotOptions,
} from "./ecs/component.ts";
export type { Entity } from "./ecs/entity.ts";
export { event, type EventOptions, type EventType } from "./ecs/events.ts";
export { NetworkId, ServerOnly } from "./ecs/network_id.ts";
export type { Query, QueryBlock, ReadonlyQuery } from "./ecs/query.ts";
export { type Resource, resource, type ResourceOptions } from "./ecs/resource.ts";
export { type Placement, type System, system, type SystemGroup, systemGroup } from "./ecs/system.ts";
export type { ReadonlyValues, ReadonlyWorld, Region, World } from "./ecs/world.ts";
export { randomFor } from "./entity_random.ts";
export type { FramePlayer, FrameSyncRules } from "./frames/frame_rules.ts";
export type { Game } from "./game.ts";
export {
  message,
  type MessageType,
  request,
  RequestError,
  type RequestFailure,
  type RequestOptions,
  type RequestType,
} from "./messages/message.ts";
export { type Point, type SpatialOptions, type SpatialQueries, spatialQueries } from "./spatial/spatial_queries.ts";
export { type Variant, variant } from "./variant.ts";
export { type ListOptions, type Where, type WorldKind, worldKind, type WorldRequest } from "./worlds/world_kind.ts";
