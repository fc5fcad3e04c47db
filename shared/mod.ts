/**
 * `sightline`: what a game's shared code imports. Nothing here needs a server, a socket or a DOM.
 * @module
 */

export { type Quantization, t, type Vec2, type Vec3 } from "../proto/fields/built_in.ts";
export {
  type BytesType,
  type Field,
  type FieldOptions,
  type Fields,
  type FieldType,
  fieldType,
  type LaneType,
  type SendTo,
  type ValuesOf,
} from "../proto/fields/field.ts";
export type { Lane } from "../proto/fields/lane.ts";
export { Nameplate } from "./components/nameplate.ts";
export { Owner } from "./components/owner.ts";
export { Transform } from "./components/transform.ts";
export type { Commands } from "./ecs/commands.ts";
export { type Component, component, type ComponentType, type ComponentValue } from "./ecs/component.ts";
export type { Entity } from "./ecs/entity.ts";
export { event, type EventType } from "./ecs/events.ts";
export { NetworkId, ServerOnly } from "./ecs/network_id.ts";
export type { Block, Query, ReadonlyQuery } from "./ecs/query.ts";
export { type Resource, resource } from "./ecs/resource.ts";
export { type Placement, type System, system, type SystemGroup, systemGroup } from "./ecs/system.ts";
export type { ReadonlyValues, ReadonlyWorld, World } from "./ecs/world.ts";
export { defineGame, type Game, type GameOptions } from "./game.ts";
