import { encodeInputMessage, INPUT_INTERVAL_MS } from "../proto/client_message.ts";
import { CloseCode } from "../proto/close_code.ts";
import { decodeServerControl, encodeControl, PROTOCOL_VERSION } from "../proto/control.ts";
import type { Fields, ValuesOf } from "../proto/fields/field.ts";
import { describeValue } from "../proto/fields/values.ts";
import { MalformedError } from "../proto/malformed.ts";
import { ServerKind } from "../proto/packet.ts";
import { type Cancel, type Clock, every } from "../shared/clock.ts";
import type { ComponentType } from "../shared/ecs/component.ts";
import type { Entity } from "../shared/ecs/entity.ts";
import type { ReadonlyValues, ReadonlyWorld, World } from "../shared/ecs/world.ts";
import { type AnyGame, schemaOf } from "../shared/game.ts";
import type { MessageType, RequestOptions, RequestType } from "../shared/messages/message.ts";
import type {
  Client,
  ClientInput,
  ClientStats,
  Closure,
  EntityLeaveReason,
  ListFieldName,
  ListItem,
  Unsubscribe,
} from "./client.ts";
import { StampedInput } from "./input.ts";
import { Listeners } from "./listeners.ts";
import { MessageLink } from "./message_link.ts";
import { Receiver } from "./receiver.ts";
import type { OpenSocket, Socket } from "./socket.ts";

/** Longer than the gateway's own limits, so that its reason arrives first if it is alive. */
const SILENCE_LIMIT_MS = 15_000;
const GOODBYE_TIMEOUT_MS = 1000;
/** More than any server allows, and small enough for any encoding. */
const MAX_RADIUS_REQUEST = 65_535;

/** `ConnectOptions`, checked and with defaults, and what a client is handed of the outside world. */
export interface ConnectionSettings {
  readonly world: string;
  readonly name: string;
  readonly viewRadius: number | undefined;
  readonly inputLeadTicks: number;
  readonly clock: Clock;
  readonly openSocket: OpenSocket;
}

/** A `Client`: the handshake, and the traffic in both directions. */
export class Connection<Input extends Fields> implements Client<Input> {
  playerId = 0;
  readonly input: ClientInput<Input>;
  readonly closed: Promise<Closure>;

  readonly #game: AnyGame;
  readonly #clock: Clock;
  readonly #leadTicks: number;
  readonly #socket: Socket;
  readonly #receiver: Receiver;
  readonly #input: StampedInput;
  readonly #messages: MessageLink;
  readonly #onTick = new Listeners<[number]>();
  readonly #timers: Cancel[] = [];
  #cancelFlush: Cancel | undefined;
  #resolveClosed!: (closure: Closure) => void;
  #state: "open" | "leaving" | "closed" = "open";
  #viewRadius = 0;
  #lastSentMs = -Infinity;
  #silentMs = 0;
  #schemaDifference: string | undefined;

  constructor(game: AnyGame, { world, name, viewRadius, inputLeadTicks, clock, openSocket }: ConnectionSettings) {
    const schemaHash = schemaOf(game).hash;
    const receiver = this.#receiver = new Receiver(game, world);
    const input = this.#input = new StampedInput(schemaOf(game).input, receiver.mirror.world.storage.toNetworkId);
    this.#messages = new MessageLink(game, receiver.mirror, clock, (bytes) => this.#socket.send(bytes));
    this.#game = game;
    this.#clock = clock;
    this.#leadTicks = inputLeadTicks;
    if (viewRadius !== undefined) this.requestViewRadius(viewRadius);
    this.closed = new Promise((resolve) => this.#resolveClosed = resolve);
    this.input = {
      get controls() {
        return input.controls as ReadonlyValues<Input>;
      },
      get appliedFrame() {
        return receiver.appliedFrame;
      },
      set: (changes) => this.#setInput(changes),
    };
    const hello = { type: "hello", protocol: PROTOCOL_VERSION, game: game.name, schemaHash, world, name } as const;
    this.#socket = openSocket({
      open: () => this.#socket.send(encodeControl(hello)),
      message: (bytes) => this.#receive(bytes),
      close: (code, reason) => this.#finish(code, this.#schemaDifference ?? reason),
    });
    this.#timers.push(every(clock, INPUT_INTERVAL_MS, () => this.#keepAlive()));
  }

  get view(): ReadonlyWorld {
    return this.#receiver.mirror.world as World;
  }

  get entity(): Entity | undefined {
    return this.#receiver.ownEntity;
  }

  get stats(): ClientStats {
    return this.#receiver.stats;
  }

  owns(entity: Entity): boolean {
    return this.#receiver.mirror.owns(entity);
  }

  requestViewRadius(blocks: number): void {
    if (typeof blocks !== "number" || !(blocks > 0)) {
      throw new RangeError(`A view radius must be a positive number of blocks, not ${describeValue(blocks)}`);
    }
    this.#viewRadius = Math.min(Math.ceil(blocks), MAX_RADIUS_REQUEST);
  }

  onEnter(callback: (entity: Entity) => void): Unsubscribe {
    const { onEnter, entities, entering } = this.#receiver.mirror;
    const unsubscribe = onEnter.add(callback);
    for (const entity of entities.values()) if (!entering.has(entity)) callback(entity);
    return unsubscribe;
  }

  onLeave(callback: (entity: Entity, reason: EntityLeaveReason) => void): Unsubscribe {
    return this.#receiver.mirror.onLeave.add(callback);
  }

  onChange<F extends Fields>(
    component: ComponentType<F>,
    callback: (entity: Entity, values: ReadonlyValues<F>) => void,
  ): Unsubscribe {
    return this.#receiver.mirror.listenersOf(component).onChange.add(callback as (entity: Entity) => void);
  }

  onOneShot<F extends Fields, Name extends ListFieldName<F>>(
    component: ComponentType<F>,
    field: Name,
    callback: (entity: Entity, item: ListItem<F[Name]>) => void,
  ): Unsubscribe {
    return this.#receiver.mirror.listenersOf(component).oneShotsOf(field).add(callback as (entity: Entity) => void);
  }

  onRemove(component: ComponentType, callback: (entity: Entity) => void): Unsubscribe {
    return this.#receiver.mirror.listenersOf(component).onRemove.add(callback);
  }

  onTick(callback: (tick: number) => void): Unsubscribe {
    return this.#onTick.add(callback);
  }

  send(type: MessageType, values?: object): void {
    this.#messages.send(type, values);
  }

  request<Reply extends Fields>(
    type: RequestType<Fields, Reply>,
    values?: object,
    options?: RequestOptions,
  ): Promise<ValuesOf<Reply>> {
    return this.#messages.requests.make(type, values, options) as Promise<ValuesOf<Reply>>;
  }

  onMessage<F extends Fields>(type: MessageType<F>, callback: (values: ValuesOf<F>) => void): Unsubscribe {
    return this.#messages.onMessage(type, callback as (values: object) => void);
  }

  onRequest<F extends Fields>(type: RequestType<F>, handler: (values: ValuesOf<F>) => unknown): Unsubscribe {
    return this.#messages.onRequest(type, handler as (values: object) => unknown);
  }

  close(): Promise<Closure> {
    if (this.#state !== "open") return this.closed;
    this.#state = "leaving";
    this.#messages.flush();
    this.#socket.send(encodeControl({ type: "goodbye" }));
    this.#timers.push(this.#clock.after(GOODBYE_TIMEOUT_MS, () => this.#hangUp(CloseCode.Goodbye, "goodbye")));
    return this.closed;
  }

  #setInput(changes: object): number {
    const input = this.#input;
    input.set(changes);
    if (!input.changed) return input.frame;
    // Not at once, so that changes made together travel together.
    if (this.#state === "open") this.#cancelFlush ??= this.#clock.after(0, () => this.#flush(false));
    return Math.max(input.frame + 1, this.view.tick + this.#leadTicks);
  }

  #receive(bytes: Uint8Array): void {
    if (this.#state === "closed") return;
    this.#silentMs = 0;
    try {
      if (bytes[0] === ServerKind.Control) return this.#control(bytes);
      // Packets can overtake a welcome that the bus lost. The first after it then asks for a full sync.
      if (this.playerId === 0) return;
      const wantedResync = this.#receiver.wantsResync;
      if (this.#receiver.receive(bytes)) this.#finishTick();
      this.#flush(this.#receiver.wantsResync && !wantedResync);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.#hangUp(CloseCode.Malformed, `the server sent a malformed message: ${error.message}`);
    }
  }

  #finishTick(): void {
    const { batch, messagesHandled } = this.#receiver.mail;
    this.#messages.acknowledge(messagesHandled);
    this.#messages.receive(batch);
    this.#onTick.emit(this.view.tick);
  }

  #control(bytes: Uint8Array): void {
    const message = decodeServerControl(bytes);
    this.#receiver.stats.bytesReceived += bytes.length;
    if (message.type === "schema") this.#schemaDifference = schemaOf(this.#game).difference(message.declarations);
    else this.playerId = message.playerId;
  }

  #keepAlive(): void {
    this.#messages.checkTimes();
    // Counted in calls and not by the clock, so that a throttled or suspended page does not blame the server.
    this.#silentMs += INPUT_INTERVAL_MS;
    if (this.#silentMs <= SILENCE_LIMIT_MS) this.#flush(false);
    else this.#hangUp(CloseCode.TimedOut, `nothing came from the gateway for ${SILENCE_LIMIT_MS / 1000} s`);
  }

  /** Sends the input message if it is urgent, has a change to carry, or is due. */
  #flush(urgent: boolean): void {
    this.#cancelFlush?.();
    this.#cancelFlush = undefined;
    if (this.#state !== "open" || this.playerId === 0) return;
    const stamped = this.#input.stamp(this.view.tick + this.#leadTicks);
    const nowMs = this.#clock.now();
    if (!urgent && !stamped && nowMs - this.#lastSentMs < INPUT_INTERVAL_MS) return;
    this.#lastSentMs = nowMs;
    this.#socket.send(encodeInputMessage({
      frame: this.#input.frame,
      controls: this.#input.stamped,
      acknowledged: this.#receiver.sequence,
      wantsResync: this.#receiver.wantsResync,
      viewRadius: this.#viewRadius,
      messagesReceived: this.#messages.received,
    }));
  }

  #hangUp(code: number, reason: string): void {
    this.#finish(code, reason);
    this.#socket.close(code);
  }

  #finish(code: number, reason: string): void {
    this.#state = "closed";
    this.#messages.close();
    this.#cancelFlush?.();
    for (const cancel of this.#timers.splice(0)) cancel();
    this.#resolveClosed({ code, reason });
  }
}
