import { encodeInputMessage, INPUT_INTERVAL_MS } from "../proto/client_message.ts";
import { CloseCode } from "../proto/close_code.ts";
import { decodeServerControl, encodeControl, type Hello, PROTOCOL_VERSION } from "../proto/control.ts";
import { describeValue } from "../proto/fields/values.ts";
import { MalformedError } from "../proto/malformed.ts";
import { ServerKind } from "../proto/packet.ts";
import { type Cancel, type Clock, every } from "../shared/clock.ts";
import { type AnyGame, schemaOf } from "../shared/game.ts";
import type { SyncStrategy } from "../shared/sync/strategy.ts";
import type { Closure } from "./client.ts";
import { Receiver } from "./confirmed/receiver.ts";
import { GameLoop, type LoopSettings } from "./game_loop.ts";
import { Listeners } from "./listeners.ts";
import { MessageLink } from "./message_link.ts";
import type { NetworkAdapter } from "./network/network_adapter.ts";
import { AdapterSlot } from "./network/network_manager.ts";
import { StrategySlot } from "./sync/strategy_manager.ts";

/** Longer than the gateway's own limits, so that its reason arrives first if it is alive. */
const SILENCE_LIMIT_MS = 15_000;
const GOODBYE_TIMEOUT_MS = 1000;
/** More than any server allows, and small enough for any encoding. */
const MAX_RADIUS_REQUEST = 65_535;

/** `ConnectOptions`, checked and with defaults. */
export interface ConnectionSettings extends LoopSettings {
  readonly name: string;
  readonly viewRadius: number | undefined;
  readonly strategy: SyncStrategy | undefined;
  readonly undrawn?: boolean;
}

/** The handshake, and the traffic in both directions. */
export class Connection {
  readonly closed: Promise<Closure>;
  readonly network: AdapterSlot;
  readonly receiver: Receiver;
  readonly loop: GameLoop;
  readonly messages: MessageLink;
  readonly onTick = new Listeners<[number]>();

  readonly #game: AnyGame;
  readonly #clock: Clock;
  readonly #timers: Cancel[] = [];
  #resolveClosed!: (closure: Closure) => void;
  #state: "open" | "leaving" | "closed" = "open";
  #viewRadius = 0;
  #helloMs = 0;
  #handshakeMs = 0;
  #lastSentMs = -Infinity;
  #silentMs = 0;
  #schemaDifference: string | undefined;

  constructor(game: AnyGame, adapter: NetworkAdapter, settings: ConnectionSettings) {
    const { world, name, viewRadius, clock } = settings;
    this.#game = game;
    this.#clock = clock;
    if (viewRadius !== undefined) this.requestViewRadius(viewRadius);
    this.closed = new Promise((resolve) => this.#resolveClosed = resolve);
    const strategies = new StrategySlot(settings.strategy, () => this.receiver.requestFullSync());
    const { mirror } = this.receiver = new Receiver(game, world, strategies);
    mirror.undrawn = settings.undrawn ?? false;
    const loop = this.loop = new GameLoop(game, this.receiver, settings, {
      sendInput: () => this.#sendInput(),
      resolve: (envelope) => this.messages.mapEntities(envelope, mirror.fromNetworkId),
      reached: ({ tick, isTick, envelopes }) => {
        this.messages.deliver(envelopes);
        if (isTick) this.onTick.emit(tick);
      },
    });
    this.messages = new MessageLink(
      game,
      mirror,
      loop.timeline.view.world,
      clock,
      (bytes) => this.network.adapter.send(bytes),
    );
    const hello = { protocol: PROTOCOL_VERSION, game: game.name, schemaHash: schemaOf(game).hash, world, name };
    this.network = new AdapterSlot(adapter, {
      opened: () => this.#greet({ type: "hello", ...hello, strategy: settings.strategy?.name }),
      received: (bytes) => this.#receive(bytes),
      closed: (code, reason) => this.#finish(code, this.#schemaDifference ?? reason),
      roundTripMs: () => loop.predictedClock.roundTripMs,
      jitterMs: () => loop.viewClock.delays.jitterMs,
    });
    adapter.open();
    if (this.#state === "open") this.#timers.push(every(clock, INPUT_INTERVAL_MS, () => this.#keepAlive()));
  }

  requestViewRadius(blocks: number): void {
    if (typeof blocks !== "number" || !(blocks > 0)) {
      throw new RangeError(`A view radius must be a positive number of blocks, not ${describeValue(blocks)}`);
    }
    this.#viewRadius = Math.min(Math.ceil(blocks), MAX_RADIUS_REQUEST);
  }

  close(): Promise<Closure> {
    if (this.#state !== "open") return this.closed;
    this.#state = "leaving";
    this.messages.flush();
    this.network.adapter.send(encodeControl({ type: "goodbye" }));
    this.#timers.push(this.#clock.after(GOODBYE_TIMEOUT_MS, () => this.#hangUp(CloseCode.Goodbye, "goodbye")));
    return this.closed;
  }

  #greet(hello: Hello): void {
    this.#helloMs = this.#clock.now();
    this.network.adapter.send(encodeControl(hello));
  }

  #receive(bytes: Uint8Array): void {
    if (this.#state === "closed") return;
    this.#silentMs = 0;
    try {
      if (bytes[0] === ServerKind.Control) this.#control(bytes);
      // Packets can overtake a welcome that the bus lost. The first after it then asks for a full sync.
      else if (this.receiver.playerId !== 0) this.#packet(bytes);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.#hangUp(CloseCode.Malformed, `the server sent a malformed message: ${error.message}`);
    }
  }

  #control(bytes: Uint8Array): void {
    const message = decodeServerControl(bytes);
    this.receiver.stats.bytesReceived += bytes.length;
    if (message.type === "schema") this.#schemaDifference = schemaOf(this.#game).difference(message.declarations);
    else {
      this.receiver.playerId = this.loop.predictor.world.playerId = message.playerId;
      this.receiver.strategies.offered = message.strategies;
      this.#handshakeMs = this.#clock.now() - this.#helloMs;
    }
  }

  #packet(bytes: Uint8Array): void {
    const { receiver, messages, loop } = this;
    const wantedResync = receiver.wantsResync;
    if (receiver.receive(bytes)) {
      messages.acknowledge(receiver.news.messagesHandled);
      loop.confirmTick(messages.read(receiver.news.batch), this.#handshakeMs);
    } else if (bytes[0] === ServerKind.DespawnAll) loop.confirmRemovals();
    // A hidden tab's timers hardly run, so packets prompt an answer too.
    if (receiver.wantsResync && !wantedResync) this.#sendInput();
    else this.#sendInputIfQuiet(2 * INPUT_INTERVAL_MS);
  }

  #keepAlive(): void {
    this.messages.checkTimes();
    // Counted in calls and not by the clock, so that a throttled or suspended page does not blame the server.
    this.#silentMs += INPUT_INTERVAL_MS;
    if (this.#silentMs <= SILENCE_LIMIT_MS) this.#sendInputIfQuiet(1.5 * INPUT_INTERVAL_MS);
    else this.#hangUp(CloseCode.TimedOut, `nothing came from the gateway for ${SILENCE_LIMIT_MS / 1000} s`);
  }

  /** Frames are sent every `INPUT_INTERVAL_MS` anyway, unless none are being stamped. */
  #sendInputIfQuiet(quietMs: number): void {
    if (this.#clock.now() - this.#lastSentMs >= quietMs) this.#sendInput();
  }

  #sendInput(): void {
    if (this.#state !== "open" || this.receiver.playerId === 0) return;
    const { receiver, loop: { input, predictedClock, predictor: { choice } } } = this;
    const [frame, frames] = input.sent.encode();
    this.#lastSentMs = this.#clock.now();
    if (frames.length > 0) predictedClock.noteSent(this.#lastSentMs, frame);
    const message = encodeInputMessage({
      frame,
      frames,
      acknowledged: receiver.sequence,
      wantsResync: receiver.wantsResync,
      viewRadius: this.#viewRadius,
      messagesReceived: this.messages.received,
      strategy: receiver.strategies.offered.indexOf(receiver.strategies.wanted.name),
      predictsOwned: choice.enabled && this.#game.systems.length > 0,
      exceptions: this.#game.systems.length > 0 ? choice.exceptions : [],
    });
    this.network.adapter.sendInput(frame, message);
  }

  #hangUp(code: number, reason: string): void {
    this.#finish(code, reason);
    this.network.adapter.close(code);
  }

  #finish(code: number, reason: string): void {
    if (this.#state === "closed") return;
    this.#state = "closed";
    for (const cancel of this.#timers.splice(0)) cancel();
    this.loop.stop();
    this.messages.close();
    this.receiver.strategies.close();
    this.#resolveClosed({ code, reason });
  }
}
