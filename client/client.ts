import type { Field, Fields, ValuesOf } from "../proto/fields/field.ts";
import type { ComponentType } from "../shared/ecs/component.ts";
import type { Entity } from "../shared/ecs/entity.ts";
import type { ReadonlyValues, ReadonlyWorld } from "../shared/ecs/world.ts";
import type { Answer, MessageType, Payload, RequestOptions, RequestType } from "../shared/messages/message.ts";

/** Removes a callback. */
export type Unsubscribe = () => void;

/** Why an entity is no longer in the view: it was despawned in plain sight, or it is merely out of sight. */
export type EntityLeaveReason = "died" | "left";

/** How a connection ended. `code` is one of `CloseCode`. */
export interface Closure {
  readonly code: number;
  readonly reason: string;
}

/** The player's controls. */
export interface ClientInput<Input extends Fields> {
  readonly controls: ReadonlyValues<Input>;
  /** The frame of the latest input that the view shows the effect of, or 0. */
  readonly appliedFrame: number;
  /**
   * Changes some of the controls. They hold until changed again. Returns the first frame on which the change can
   * apply. Throws, and changes nothing, if a field cannot carry its value.
   */
  set(changes: Partial<ValuesOf<Input>>): number;
}

/** Counts since the client connected. */
export interface ClientStats {
  readonly bytesReceived: number;
  /** Ticks applied to the view. */
  readonly ticks: number;
  /** Checksums of the view that were compared with the sim's, and those that differed. */
  readonly checks: number;
  readonly mismatches: number;
  /** Full syncs after the first. */
  readonly resyncs: number;
}

/** The names of those fields that hold a list. */
export type ListFieldName<F extends Fields> =
  & { [Name in keyof F]: F[Name]["default"] extends readonly unknown[] ? Name : never }[keyof F]
  & string;

export type ListItem<List extends Field> = List["default"] extends readonly (infer Item)[] ? Item : never;

/** A connection to a world. */
export interface Client<Input extends Fields = Fields> {
  /** What this player sees, as of the last tick that arrived. Its entity handles mean nothing on the sim. */
  readonly view: ReadonlyWorld;
  /** The player's own entity in the view. */
  readonly entity: Entity | undefined;
  readonly playerId: number;
  readonly input: ClientInput<Input>;
  readonly stats: ClientStats;
  /** Resolves when the connection ends, for whatever reason. */
  readonly closed: Promise<Closure>;

  /** Whether this player owns the entity, and so has its owner-only fields. */
  owns(entity: Entity): boolean;
  /** Asks to see `blocks` far. The sim rounds it up to a multiple of 32, and caps it. */
  requestViewRadius(blocks: number): void;

  /** Calls back for each entity that enters the view, and at once for those already there. */
  onEnter(callback: (entity: Entity) => void): Unsubscribe;
  /** Calls back just before an entity is removed, while its last state can still be read. */
  onLeave(callback: (entity: Entity, reason: EntityLeaveReason) => void): Unsubscribe;
  /** Calls back when an entity that was already in the view gains the component, or its values change. */
  onChange<F extends Fields>(
    component: ComponentType<F>,
    callback: (entity: Entity, values: ReadonlyValues<F>) => void,
  ): Unsubscribe;
  /** Calls back once for each item of a one-shot field, on the tick on which it happened. */
  onOneShot<F extends Fields, Name extends ListFieldName<F>>(
    component: ComponentType<F>,
    field: Name,
    callback: (entity: Entity, item: ListItem<F[Name]>) => void,
  ): Unsubscribe;
  /** Calls back when an entity that stays in the view loses the component. */
  onRemove(component: ComponentType, callback: (entity: Entity) => void): Unsubscribe;
  /** Calls back after each tick's other callbacks. */
  onTick(callback: (tick: number) => void): Unsubscribe;

  /** Sends the sim a message. Throws if a field cannot carry its value, too many wait, or the connection has ended. */
  send<F extends Fields>(type: MessageType<F>, values?: Payload<NoInfer<F>>): void;
  /** Asks the sim. It resolves with the reply once the view shows that tick, or rejects with a `RequestError`. */
  request<F extends Fields, Reply extends Fields>(
    type: RequestType<F, Reply>,
    values?: Payload<NoInfer<F>>,
    options?: RequestOptions,
  ): Promise<ValuesOf<Reply>>;
  /** Calls back for each message of this type, once the view shows its tick. The first callback gets earlier ones too. */
  onMessage<F extends Fields>(type: MessageType<F>, callback: (values: ValuesOf<F>) => void): Unsubscribe;
  /** Answers the sim's requests of this type with what `handler` returns. To refuse, throw a `RequestError`. */
  onRequest<F extends Fields, Reply extends Fields>(
    type: RequestType<F, Reply>,
    handler: (values: ValuesOf<F>) => Answer<NoInfer<Reply>>,
  ): Unsubscribe;

  /** Says goodbye. The player's entity is despawned at once, and everything else leaves the view. */
  close(): Promise<Closure>;
}
