import type { Unsubscribe } from "../base/listeners.ts";
import type { Closure } from "../proto/close_code.ts";
import type { Fields, ValuesOf } from "../proto/fields/field.ts";
import type { ComponentType } from "../shared/ecs/component.ts";
import type { Entity } from "../shared/ecs/entity.ts";
import type { ReadonlyValues, ReadonlyWorld } from "../shared/ecs/world.ts";
import type { Answer, MessageType, Payload, RequestOptions, RequestType } from "../shared/messages/message.ts";
import type { EntityLeaveReason } from "./confirmed/mirror.ts";
import type { SyncStrategyManager } from "./confirmed/strategy_manager.ts";
import type { ListFieldName, ListItem } from "./input/input_adapter.ts";
import type { InputManager } from "./input/input_manager.ts";
import type { LinkStats } from "./network/network_adapter.ts";
import type { NetworkManager } from "./network/network_manager.ts";
import type { PredictionError } from "./prediction/prediction.ts";
import type { Interpolatable } from "./view/blenders.ts";

/**
 * How a client came back. It `resumed` just where it was. Or its world was `rewound` to a checkpoint; or the player was
 * `moved` to another world; or the player was gone, and it `rejoined` as a new one. After those three, every entity has
 * left the view and entered anew. Messages and requests that were on their way are lost if it was rewound or rejoined.
 */
export type Resumption = "resumed" | "rewound" | "moved" | "rejoined";

/** Counts since the client connected, and the state of its link now. */
export interface ClientStats extends LinkStats {
  readonly bytesReceived: number;
  /** Ticks that have arrived. */
  readonly ticks: number;
  /** Checksums of the view that were compared with the sim's, and those that differed. */
  readonly checks: number;
  readonly mismatches: number;
  /** Full syncs after the first. */
  readonly resyncs: number;
  /** Times that it came back as the same player, and as a new one. */
  readonly resumes: number;
  readonly rejoins: number;
  /** Changes of input that did not apply on their frame. */
  readonly lateInputs: number;
  /** Confirmed ticks that showed a prediction wrong. */
  readonly corrections: number;
  /** Replays, for that or any other reason. */
  readonly rollbacks: number;
}

/** A connection to a world. */
export interface Client<Input extends Fields = Fields> {
  /** What to draw: predicted entities as of now, and the rest as of `viewTime`. Its handles mean nothing on the sim. */
  readonly view: ReadonlyWorld;
  /** The latest tick to arrive, or to be simulated, as it is. An entity has the same handle here as in the view. */
  readonly confirmed: ReadonlyWorld;
  /** In ticks, with a fraction. It goes back only with a resumption or a change of strategy. `view.tick` is the last whole tick that it has reached. */
  readonly viewTime: number;
  /** The player's own entity in the view. */
  readonly entity: Entity | undefined;
  readonly playerId: number;
  /** The name of the world that it is in. */
  readonly world: string;
  /** That world's, if its kind declares any. The kind's `paramsOf(client)` gives them with their types. */
  readonly params: Readonly<Record<string, unknown>> | undefined;
  /** Give it to `connect` as `resume`, as after a reload, to be this player again. Keep it secret. */
  readonly resumeToken: string;
  readonly status: "connected" | "reconnecting" | "closed";
  /** False while a full sync is still coming in, nearest first. That takes more than a tick only if it is large. */
  readonly synced: boolean;
  readonly input: InputManager<Input>;
  readonly network: NetworkManager;
  readonly sync: SyncStrategyManager;
  readonly stats: ClientStats;
  /** Resolves when the client gives up, or is closed. */
  readonly closed: Promise<Closure>;

  /** Whether anything is predicted. Switching it on takes a round trip. */
  prediction: boolean;
  /** Without it, the view shows each tick as it arrives. */
  interpolation: boolean;

  /**
   * Brings the view to this moment, and makes its callbacks. Call it before drawing each frame. If it has not been
   * called for 250 ms, the view moves by itself, tick by tick.
   */
  update(): void;
  /** Asks that an entity be predicted, or not. What the player owns is by default. Starting takes a round trip. */
  predict(entity: Entity, predicted?: boolean): void;
  /** Whether the view's entity is a prediction. */
  predicts(entity: Entity): boolean;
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
  /** Calls back as the view reaches each tick, after that tick's other callbacks. */
  onTick(callback: (tick: number) => void): Unsubscribe;
  /** Calls back each time that `synced` becomes true, and at once if it is. */
  onSynced(callback: () => void): Unsubscribe;
  /** Calls back when the socket is lost, and the client starts to reconnect. */
  onDrop(callback: (closure: Closure) => void): Unsubscribe;
  /** Calls back once the view is live again: after a drop, or when the world or the player has moved. */
  onResume(callback: (how: Resumption) => void): Unsubscribe;
  /** Calls back for each entity that was predicted wrongly, or that the correction has moved, once that is made. */
  onPredictionError(callback: (error: PredictionError) => void): Unsubscribe;

  /** Draws a component between two ticks with what `hook` returns. Fields that it leaves out keep `previous`. */
  onInterpolation<F extends Fields>(
    component: ComponentType<F>,
    hook: (
      previous: ReadonlyValues<F>,
      next: ReadonlyValues<F>,
      progress: number,
      entity: Entity,
    ) => Partial<ValuesOf<F>>,
  ): Unsubscribe;
  /** Like `onInterpolation`, with an object for each entity. `values` is the view's component, for it to write. */
  makeInterpolatable<F extends Fields>(
    component: ComponentType<F>,
    create: (values: ValuesOf<F>, entity: Entity) => Interpolatable,
  ): Unsubscribe;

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
