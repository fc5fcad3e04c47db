import { mixBytes } from "../../base/hash.ts";
import { encodeUtf8 } from "../../proto/bit_stream.ts";
import type { Layout, PlacedField } from "../../proto/fields/layout.ts";
import { ObjectPlace } from "../../proto/fields/place.ts";
import { type ComponentType, definitionOf } from "../../shared/ecs/component.ts";
import { Ghost } from "../api/regions.ts";
import { Absent, Identity } from "../world/region_ecs.ts";

/** What each region keeps for itself of an entity. */
export const LOCAL_TYPES: readonly ComponentType[] = [Identity, Ghost, Absent];

/** By name: the components that a ghost has. */
export function ghostTypesOf(storedTypes: ReadonlyMap<string, ComponentType>): Map<string, ComponentType> {
  return new Map(
    [...storedTypes].filter(([, type]) => definitionOf(type).shouldSerialize && !LOCAL_TYPES.includes(type)),
  );
}

/** Ghosts are copied by column, so two sims can exchange them only if this is the same for both. */
export function hashColumns(types: ReadonlyMap<string, ComponentType>): number {
  const described = Array.from(types.values(), (component) => {
    const { name, numberCount, fields } = definitionOf(component).layout;
    return `${name} ${numberCount} ${fields.map(({ place, type }) => `${place.path}:${type.name}`)}`;
  });
  return mixBytes(0, encodeUtf8(described.sort().join("\n")));
}

/** Those that are not stored as numbers. */
export function objectFieldsOf({ fields }: Layout): PlacedField[] {
  return fields.filter(({ place }) => place instanceof ObjectPlace);
}
