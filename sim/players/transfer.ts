import { Columns } from "../../base/columns.ts";
import { isObject } from "../../base/values.ts";
import { type Field, partsOf } from "../../proto/fields/field.ts";
import type { Layout } from "../../proto/fields/layout.ts";
import type { Values } from "../../proto/fields/value_codec.ts";
import { Owner } from "../../shared/components/owner.ts";
import { Parent } from "../../shared/components/parent.ts";
import { type ComponentType, type ComponentValue, definitionOf } from "../../shared/ecs/component.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import { type Entity, MAX_ENTITIES, slotOf } from "../../shared/ecs/entity.ts";
import { NetworkId } from "../../shared/ecs/network_id.ts";
import { conformFields, storeValue } from "../../shared/snapshots/stored_fields.ts";
import { serializedStores } from "../../shared/snapshots/versions.ts";
import type { Guest } from "../api/player.ts";
import type { Server } from "../api/server.ts";
import type { SavedMessages } from "./messages/player_messages.ts";

/** An entity's components by name, as a snapshot stores them, and the tick of the world that they were in. */
export interface PackedEntity {
  readonly tick: number;
  readonly components: ReadonlyMap<string, object>;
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
}

export interface TransferContext {
  readonly world: Ecs;
  readonly server: Pick<Server, "game" | "version" | "hooks">;
  /** By name: the components that can be made again from what is stored. */
  readonly storedTypes: ReadonlyMap<string, ComponentType>;
}

/** Throws if the entity has a component that the next world could not make again. */
export function packEntity(
  { world, server, storedTypes }: TransferContext,
  entity: Entity | undefined,
): PackedEntity | undefined {
  if (entity === undefined || !world.isAlive(entity)) return undefined;
  const leftBehind: ComponentType[] = [NetworkId, Owner, Parent, server.game.input];
  const components = new Map<string, object>();
  for (const { component, members, columns, layout } of serializedStores(world.storage)) {
    if (!members.has(slotOf(entity)) || leftBehind.includes(component)) continue;
    if (storedTypes.get(component.name) !== component) {
      throw new TypeError(`Cannot move a player with ${component.name}: list it in the server's components`);
    }
    const row = new Columns(layout);
    row.copyRow(0, columns, slotOf(entity));
    components.set(component.name, storeValue(layout.root, withoutReferences(layout, row)) as object);
  }
  return { tick: world.tick, components };
}

/** What another version of the game packed is migrated as its checkpoint would be. */
export function unpackEntity(
  { world, server, storedTypes }: TransferContext,
  packed: PackedEntity,
  gameVersion: number,
): ComponentValue[] {
  const { tick } = packed;
  const components = structuredClone(packed.components) as Map<string, Record<string, unknown> | null>;
  const isForeign = gameVersion !== server.version;
  if (isForeign) {
    server.hooks.migrate?.({
      gameVersion,
      entities: new Map([[MAX_ENTITIES as Entity, components]]),
      resources: new Map(),
    });
  }
  return [...components].flatMap(([name, stored]) => {
    const component = storedTypes.get(name);
    if (stored === null || (component === undefined && isForeign)) return [];
    if (component === undefined) throw new TypeError(`This version of the game has no component ${name}`);
    const { layout } = definitionOf(component);
    const shifted = Object.entries(conformFields(layout, stored))
      .map(([key, value]) => [key, shiftTicks(layout.declared[key], value, world.tick - tick)]);
    return { component, values: layout.root.accept(Object.fromEntries(shifted)) };
  });
}

/** A handle means nothing in another world. */
function withoutReferences({ root, fields }: Layout, row: Columns): Values {
  for (const { type, place } of fields) {
    if ("mapEntities" in type && type.mapEntities) {
      place.store(
        row,
        0,
        type.mapEntities(place.load(row, 0), () => null),
      );
    }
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
