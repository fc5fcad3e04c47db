import type { EntityMap } from "../../proto/fields/entity.ts";
import type { Layout } from "../../proto/fields/layout.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";

export function refersToEntities({ fields }: Layout): boolean {
  return fields.some(({ type }) => !("lanes" in type) && type.mapEntities !== undefined);
}

/** Maps the references in one row, in place. */
export function resolveReferences({ layout, columns }: ComponentStore, slot: number, map: EntityMap): void {
  for (const { type, place } of layout.fields) {
    if ("lanes" in type || !type.mapEntities) continue;
    place.store(columns, slot, type.mapEntities(place.load(columns, slot), map));
  }
}
