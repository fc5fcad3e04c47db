declare const entityBrand: unique symbol;

/** A handle to an entity in one world. Once the entity is gone, the handle never names another. */
export type Entity = number & { readonly [entityBrand]: true };

/** The most entities that a world, and so a view, holds at once. */
export const MAX_ENTITIES = 1 << 20;

/**
 * Renames an entity, or gives null if the other side has no name for it. Handles mean nothing outside their world, so
 * a reference is turned into a NetworkId before it is encoded, and into the reader's own handle after it is decoded.
 */
export type EntityMap = (entity: Entity) => Entity | null;
