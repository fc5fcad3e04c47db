import type { ComponentType, ComponentValue } from "../../shared/ecs/component.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import { type Resource, simResource } from "../../shared/ecs/resource.ts";

/** A component with the values that one viewer is to see, such as `Nameplate({ text: "?" })`. */
export type ComponentUpdate = ComponentValue;

/** The component that an update is for. */
export type ComponentUpdateType = ComponentType;

/** Entities, in slot order. */
export interface ReadonlyEntitySet extends Iterable<Entity> {
  has(entity: Entity): boolean;
}

/** What a viewer sees. Only a system in `FindVisibleEntities` may change it, and a change lasts for that tick. */
export interface VisibleSet extends ReadonlyEntitySet {
  /** Shows an entity whatever its distance, or although it has no position. `OwnerOnly` and `TeamOnly` still hold. */
  add(entity: Entity): void;
  /** Withholds an entity. The viewer's own is never withheld. */
  delete(entity: Entity): void;
}

/** Who looks: one player's window on a world. */
export interface EntityViewer {
  /** The entity that it looks from, and always sees. If that is gone, it keeps looking from the same place. */
  readonly entity: Entity | undefined;
  /** An entity to look from instead, while it lives: whom a spectator follows. It gives no right to see or own that. */
  get focus(): Entity | undefined;
  set focus(entity: Entity | null | undefined);
  readonly playerId: number;
  /** The id in its entity's `Team`, unless it has been given another. Assign `undefined` to end that. */
  team: number | undefined;
  /**
   * In blocks, from 0 to 4,096. An entity enters at this distance, and leaves beyond it plus 2. Once the game has
   * assigned it, the client can ask only for less.
   */
  viewRadius: number;
  readonly visible: VisibleSet;
  /** What came into view on this tick. It is known once `FindVisibleEntities` has run. */
  readonly newlyVisible: readonly Entity[];
  /** What the client holds, as of the last packet. */
  readonly sent: ReadonlyEntitySet;
  /** How many entities are within the radius, but hidden or withheld. */
  readonly hiddenCount: number;
  /** How many are within the radius, but too small to see from there. */
  readonly lodExcludedCount: number;
  /** Its budget, which may be `Infinity`. Default: the server's. */
  bytesPerSecond: number;

  /** Hides an entity from this viewer until `show`. After `FindVisibleEntities`, it takes effect on the next tick. */
  hide(entity: Entity): void;
  show(entity: Entity): void;

  /**
   * Sets a component of a visible entity for this viewer alone, until `lift`. The true values are not sent meanwhile,
   * even if the entity leaves view and returns. Throws if the entity is not visible.
   */
  queueUpdate(entity: Entity, update: ComponentUpdate): void;
  /** Like `queueUpdate`, but takes the component away. */
  queueRemove(entity: Entity, type: ComponentUpdateType): void;
  /** Ends the override of one component, or of all the entity's. */
  lift(entity: Entity, type?: ComponentUpdateType): void;

  /** Forgets all that was sent or is about to be, so that the next packet is a full sync. What the game hid or overrode stays so. */
  clear(): void;
  /** Tells the client to drop everything but its own entity, then clears. */
  despawnAll(): void;
}

/** Who looks at an entity. An entity has this only while somebody does. */
export interface Visible {
  readonly visibleTo: readonly EntityViewer[];
  /** `visibleTo` as it was on the tick before. */
  readonly previousVisibleTo: readonly EntityViewer[];
  readonly newlyVisibleTo: readonly EntityViewer[];
}

/** Who sees what in a world. */
export interface Tracker {
  readonly viewers: readonly EntityViewer[];
  /** The viewer that looks from `entity`. */
  viewerOf(entity: Entity): EntityViewer | undefined;
  /** Who sees `entity`, or `undefined` if nobody does. It takes time in proportion to the number of viewers. */
  visibleOf(entity: Entity): Visible | undefined;
}

/** A hosted world's tracker: `world.resource(Tracker)`. */
export const Tracker: Resource<Tracker> = simResource("Tracker");
