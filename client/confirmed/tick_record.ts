import type { Envelope } from "../../proto/envelope.ts";
import type { Place } from "../../proto/fields/place.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import type { StoreChanges } from "../../shared/history/store_changes.ts";
import type { EntityLeaveReason } from "./mirror.ts";

/** An item of a one-shot field, as it happened. */
export interface OneShot {
  readonly entity: Entity;
  /** The index of its component's store. */
  readonly component: number;
  readonly place: Place;
  readonly item: unknown;
}

/** How the confirmed state changed with one packet, kept until the view gets there. */
export interface TickRecord {
  readonly tick: number;
  /** Whether it is a new tick. A despawnAll is not. */
  readonly isTick: boolean;
  /** Whether more of a full sync is to come. */
  readonly isSyncing: boolean;
  readonly entered: readonly Entity[];
  readonly left: ReadonlyMap<Entity, EntityLeaveReason>;
  /** By store. */
  readonly changes: readonly (StoreChanges | undefined)[];
  readonly snapped: readonly Entity[];
  readonly own: Entity | undefined;
  /** The prediction takes out those of the entities that it predicts. */
  oneShots: readonly OneShot[];
  readonly envelopes: readonly Envelope[];
  /** What the envelopes name that is gone. Those in `left` stay in the view until those have been delivered. */
  readonly lingering: ReadonlySet<Entity>;
}
