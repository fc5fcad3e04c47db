import type { Fields, Frozen, ValuesOf } from "../../proto/fields/field.ts";
import type { Commands } from "./commands.ts";
import type { ComponentType, ComponentValue } from "./component.ts";
import type { Entity } from "./entity.ts";
import type { EventType } from "./events.ts";
import type { Query, ReadonlyQuery } from "./query.ts";
import type { Resource } from "./resource.ts";

/** A component's values, with nothing in them that can be assigned. */
export type ReadonlyValues<F extends Fields> = { readonly [Name in keyof F]: Frozen<F[Name]["default"]> };

/** Entities and their components, to read. A client's `view` is one. */
export interface ReadonlyWorld {
  /** The tick that is running, or else the last one. */
  readonly tick: number;
  isAlive(entity: Entity): boolean;
  has(entity: Entity, component: ComponentType): boolean;
  /** The component, live: it shows later changes too. Throws if the entity does not have it. */
  get<F extends Fields>(entity: Entity, component: ComponentType<F>): ReadonlyValues<F>;
  /** Like `get`, but `undefined` if the entity is gone or does not have the component. */
  tryGet<F extends Fields>(entity: Entity, component: ComponentType<F>): ReadonlyValues<F> | undefined;
  /** A plain copy of the component, to keep, spread or compare. Throws if the entity does not have it. */
  read<F extends Fields>(entity: Entity, component: ComponentType<F>): ValuesOf<F>;
  /** The entities that have all of `components`. Queries are cached, so ask where you need one. */
  query(...components: ComponentType[]): ReadonlyQuery;
}

/** One square of a world that has regions. An outer one also has whatever lies beyond its outer edges. */
export interface Region {
  readonly minX: number;
  readonly maxX: number;
  readonly minZ: number;
  readonly maxZ: number;
  /** True in one region, at the origin. Make there what the whole world has just one of. */
  readonly isFirst: boolean;
  /** Whether a point is this region's. Exactly one region says so of each. */
  contains(x: number, z: number): boolean;
}

/** What systems work on. */
export interface World extends ReadonlyWorld {
  readonly name: string;
  /** On a sim, in a world that has regions: the one that this is. */
  readonly region?: Region;
  /** The length of a tick. It never varies. */
  readonly deltaSeconds: number;
  readonly commands: Commands;

  /** The component, live: assigning to a field is all it takes to replicate it. Throws if the entity lacks it. */
  get<F extends Fields>(entity: Entity, component: ComponentType<F>): ValuesOf<F>;
  // The second signatures are never chosen. They let TypeScript see that a World is a ReadonlyWorld, for any F.
  get<F extends Fields>(entity: Entity, component: ComponentType<F>): ReadonlyValues<F>;
  tryGet<F extends Fields>(entity: Entity, component: ComponentType<F>): ValuesOf<F> | undefined;
  tryGet<F extends Fields>(entity: Entity, component: ComponentType<F>): ReadonlyValues<F> | undefined;
  query(...components: ComponentType[]): Query;

  /** Makes an entity. It gets a `NetworkId`, and so replicates, unless it is `ServerOnly`. */
  spawn(...values: ComponentValue[]): Entity;
  /** Makes an entity with the same components, but for a player's controls. `values` are added on top. */
  clone(entity: Entity, ...values: ComponentValue[]): Entity;
  /** Its children go as soon as the running system or hook returns. Returns whether the entity was alive. */
  despawn(entity: Entity): boolean;
  /** Adds components, replacing any that the entity has. Throws if the entity is gone. */
  add(entity: Entity, ...values: ComponentValue[]): void;
  /** Removes those of `components` that the entity has. */
  remove(entity: Entity, ...components: ComponentType[]): void;

  /** Says that the entity jumped on this tick, as in a teleport, so that nothing is drawn in between. */
  snap(entity: Entity): void;

  resource<Value>(resource: Resource<Value>): Value;
  emit<Payload>(type: EventType<Payload>, payload: NoInfer<Payload>): void;
  /** The events since the running system last began. So each system sees each event once, whatever their order. */
  events<Payload>(type: EventType<Payload>): readonly Payload[];
  /** A number from 0 up to 1, from the world's own seeded generator. */
  random(): number;
}
