import { Columns } from "../../base/columns.ts";
import { isObject } from "../../base/values.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import { type Field, partsOf } from "../../proto/fields/field.ts";
import type { Layout } from "../../proto/fields/layout.ts";
import type { Values } from "../../proto/fields/value_codec.ts";
import type { PlainValues } from "../../proto/search.ts";
import { Owner } from "../../shared/components/owner.ts";
import { Parent } from "../../shared/components/parent.ts";
import { type ComponentType, type ComponentValue, definitionOf } from "../../shared/ecs/component.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import { type Entity, MAX_ENTITIES, slotOf } from "../../shared/ecs/entity.ts";
import type { World } from "../../shared/ecs/world.ts";
import { conformFields, storeValue } from "../../shared/snapshots/stored_fields.ts";
import { serializedStores } from "../../shared/snapshots/versions.ts";
import { MovesWithParent } from "../api/moves.ts";
import type { Guest } from "../api/player.ts";
import type { Server } from "../api/server.ts";
import type { SavedMessages } from "./messages/player_messages.ts";
import type { SaveRecord } from "./player_saves.ts";

const MAX_CHILDREN = 256;

export type StoredComponents = Map<string, Record<string, unknown> | null>;

/** An entity's components by name, as a snapshot stores them, and the tick of the world that they were in. */
export interface PackedEntity {
  readonly tick: number;
  readonly components: ReadonlyMap<string, object>;
  /** Those that go along, if any. */
  readonly children?: readonly PackedChild[];
}

interface PackedChild extends Pick<PackedEntity, "components"> {
  /** By the player who moves. */
  readonly isOwned: boolean;
}

/** A player's place in a queue. It is not in the world, where a frame-sync game's clients would need it too. */
export interface Ticket {
  /** The same for all of a party. */
  readonly party: number;
  readonly partySize: number;
  readonly sinceTick: number;
}

/** A player between two worlds. It is plain data, and its keys are part of the formats of checkpoints and replays. */
export interface PlayerTransfer {
  readonly guest: Guest;
  readonly secret: string;
  readonly generation: number;
  readonly from: string;
  readonly connected: boolean;
  /** Of the game that it left. */
  readonly version: number;
  /** The player's entity. A spectator has none. */
  readonly luggage: PackedEntity | undefined;
  /** These two are missing in what the first release stored. */
  readonly mail?: SavedMessages;
  readonly heldButtons?: readonly string[];
  /** Those of the world that it left, until it is let into another. */
  readonly joinParams?: PlainValues;
  /** Likewise, so that a match that is refused goes back to its places in the queue. */
  readonly ticket?: Ticket | null;
  /** Set if its user's record is in the store. */
  readonly hasSave?: true;
  /** That record, from when the next world has claimed it. */
  readonly save?: SaveRecord;
}

export interface TransferContext {
  readonly world: Ecs & Pick<World, "region">;
  readonly server: Pick<Server, "game" | "version" | "hooks">;
  /** By name: the components that can be made again from what is stored. */
  readonly storedTypes: ReadonlyMap<string, ComponentType>;
}

/** Throws if the entity, or a child that goes along, has a component that the next world could not make again. */
export function packEntity(context: TransferContext, entity: Entity | undefined): PackedEntity | undefined {
  const { world } = context;
  if (entity === undefined || !world.isAlive(entity)) return undefined;
  const children = movingChildrenOf(world, entity), family = children.length > 0 ? [entity, ...children] : [];
  const rename: EntityMap = (named) => family.includes(named) ? standIn(family.indexOf(named)) : null;
  const owner = world.tryGet(entity, Owner)?.player,
    managed = [...context.storedTypes.values()].filter((type) => definitionOf(type).managed);
  const leftBehind = [...managed, Owner, context.server.game.input];
  const packChild = (child: Entity): PackedChild => ({
    components: packComponents(context, child, rename, leftBehind),
    isOwned: owner !== undefined && world.tryGet(child, Owner)?.player === owner,
  });
  return {
    tick: world.tick,
    components: packComponents(context, entity, rename, [...leftBehind, Parent]),
    ...children.length > 0 && { children: children.map(packChild) },
  };
}

/**
 * Checks that it fits this version of the game, and returns what spawns it for a player. What another version packed
 * is migrated as its checkpoint would be.
 */
export function unpackEntity(
  context: TransferContext,
  packed: PackedEntity,
  gameVersion: number,
): (playerId: number) => Entity {
  const { world, server } = context, { tick, children = [] } = packed;
  const stored = [packed, ...children].map(({ components }) => structuredClone(components) as StoredComponents);
  const isForeign = gameVersion !== server.version;
  if (isForeign) {
    const entities = new Map(stored.map((components, index) => [standIn(index), components]));
    server.hooks.migrate?.({ gameVersion, entities, resources: new Map() });
  }
  const family = stored.map((components) => unpackComponents(context, components, world.tick - tick, isForeign));
  return (player) => {
    if (children.length === 0) return world.spawn(...family[0]);
    const entities = family.map(() => world.spawn());
    const rename: EntityMap = (named) => entities[named - standIn(0)] ?? null;
    family.forEach((components, index) => {
      for (const { component, values } of components) {
        world.add(entities[index], {
          component,
          values: withReferences(definitionOf(component).layout, values, rename),
        });
      }
      if (children[index - 1]?.isOwned) world.add(entities[index], Owner({ player }));
    });
    return entities[0];
  };
}

/** A handle means nothing in another world, so a family's references to each other name their places in it. */
export function standIn(index: number): Entity {
  return MAX_ENTITIES + index as Entity;
}

/** Those that are marked to go, and all below them. */
function movingChildrenOf(world: Ecs, entity: Entity): Entity[] {
  if (!world.storage.stores.has(MovesWithParent)) return [];
  const parentOf = (child: Entity): Entity | null => world.get(child, Parent).entity;
  const found = new Set([...world.query(MovesWithParent, Parent)].filter((child) => parentOf(child) === entity));
  if (found.size === 0) return [];
  const byParent = Map.groupBy(world.query(Parent), parentOf);
  // The loop also visits what it adds.
  for (const parent of found) for (const child of byParent.get(parent) ?? []) if (child !== entity) found.add(child);
  if (found.size <= MAX_CHILDREN) return [...found];
  throw new RangeError(`Cannot move a player with ${found.size} children: the limit is ${MAX_CHILDREN}`);
}

export function packComponents(
  { world, storedTypes }: TransferContext,
  entity: Entity,
  rename: EntityMap,
  leftBehind: readonly ComponentType[],
): Map<string, object> {
  const components = new Map<string, object>();
  for (const { component, members, columns, layout } of serializedStores(world.storage)) {
    if (!members.has(slotOf(entity)) || leftBehind.includes(component)) continue;
    if (storedTypes.get(component.name) !== component) {
      throw new TypeError(
        `Cannot move ${
          world.region ? "an entity" : "a player"
        } with ${component.name}: list it in the server's components`,
      );
    }
    const row = new Columns(layout);
    row.copyRow(0, columns, slotOf(entity));
    components.set(component.name, storeValue(layout.root, renameReferences(layout, row, rename)) as object);
  }
  return components;
}

export function unpackComponents(
  { storedTypes }: TransferContext,
  components: StoredComponents,
  tickShift: number,
  isForeign: boolean,
): ComponentValue[] {
  return [...components].flatMap(([name, stored]) => {
    const component = storedTypes.get(name);
    if (stored === null || (component === undefined && isForeign)) return [];
    if (component === undefined) throw new TypeError(`This version of the game has no component ${name}`);
    return unpackComponent(component, stored, tickShift);
  });
}

/** Throws if a value does not fit. */
export function unpackComponent(component: ComponentType, stored: object, tickShift: number): ComponentValue {
  const { layout } = definitionOf(component);
  const shifted = Object.entries(conformFields(layout, stored))
    .map(([key, value]) => [key, shiftTicks(layout.declared[key], value, tickShift)]);
  return { component, values: layout.root.accept(Object.fromEntries(shifted)) };
}

/** A copy of a component's values, with each reference renamed. */
export function withReferences(layout: Layout, values: Readonly<Values>, rename: EntityMap): Values {
  const row = new Columns(layout);
  layout.root.store(row, 0, values);
  return renameReferences(layout, row, rename);
}

function renameReferences({ root, fields }: Layout, row: Columns, rename: EntityMap): Values {
  for (const { type, place } of fields) {
    if ("mapEntities" in type && type.mapEntities) place.store(row, 0, type.mapEntities(place.load(row, 0), rename));
  }
  return root.load(row, 0);
}

/** Each world counts its own ticks, so a cooldown keeps the time that it has left. Tick 0 means never, or long ago. */
function shiftTicks(field: Field, value: unknown, by: number): unknown {
  const { type } = field;
  const item = "item" in type ? type.item : undefined;
  if (item && type.name === "optional") return value === null ? null : shiftTicks(item, value, by);
  if (type.name === "tick" && typeof value === "number") return value === 0 ? 0 : Math.max(1, value + by);
  if (item && Array.isArray(value)) return value.map((one) => shiftTicks(item, one, by));
  const parts = new Map(partsOf(field));
  if (!isObject(value) || (item === undefined && parts.size === 0)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, one]) => [key, shiftTicks(item ?? parts.get(key)!, one, by)]),
  );
}
