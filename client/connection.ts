import { concatenate } from "../proto/arrays.ts";
import { FROM_SIM } from "../proto/batch.ts";
import { decodeBatchMessage, encodeInputMessage, INPUT_INTERVAL_MS } from "../proto/client_message.ts";
import { CloseCode } from "../proto/close_code.ts";
import {
  decodeServerControl,
  encodeControl,
  MAX_AUTH_TOKEN_LENGTH,
  PROTOCOL_REVISION,
  PROTOCOL_VERSION,
  stayOf,
  type Welcome,
} from "../proto/control.ts";
import { describeValue } from "../proto/fields/values.ts";
import { MalformedError } from "../proto/malformed.ts";
import { MAX_PART_BYTES, ServerKind } from "../proto/packet.ts";
import { type Cancel, every } from "../shared/clock.ts";
import { type AnyGame, schemaOf } from "../shared/game.ts";
import type { SyncStrategy } from "../shared/sync/strategy.ts";
import type { Closure, Resumption } from "./client.ts";
import { Receiver } from "./confirmed/receiver.ts";
import { Dialler, type DiallerSettings } from "./dialler.ts";
import { GameLoop, type LoopSettings } from "./game_loop.ts";
import { Listeners } from "./listeners.ts";
import { MessageLink } from "./message_link.ts";
import type { NetworkAdapter } from "./network/network_adapter.ts";
import { AdapterSlot } from "./network/network_manager.ts";
import { StrategySlot } from "./sync/strategy_manager.ts";

/** A gateway says something at least once a second. Until the welcome, its own limits get time to speak first. */
const SILENCE_LIMIT_MS = 5000;
const HANDSHAKE_LIMIT_MS = 7000;
const GOODBYE_TIMEOUT_MS = 1000;
/** Of one message: 64 MiB, which is more than the bus carries. */
const MAX_PARTS = (64 << 20) / MAX_PART_BYTES;
/** More than any server allows, and small enough for any encoding. */
const MAX_RADIUS_REQUEST = 65_535;

/** `ConnectOptions`, checked and with defaults. */
export interface ConnectionSettings extends LoopSettings, DiallerSettings {
  readonly name: string;
  readonly viewRadius: number | undefined;
  readonly strategy: SyncStrategy | undefined;
  readonly auth: string | (() => string | Promise<string>) | undefined;
  /** The secret of a player in `world`. */
  readonly resume: string | undefined;
  /** What it asked for, if that was any world of a kind. */
  readonly kind: string | undefined;
  readonly undrawn?: boolean;
}

/** One player's handshakes, and the traffic in both directions, over as many sockets as it takes. */
export class Connection {
  /** The latest. */
  welcome: Welcome | undefined;
  readonly closed: Promise<Closure>;
  readonly network: AdapterSlot;
  readonly receiver: Receiver;
  readonly loop: GameLoop;
  readonly messages: MessageLink;
  readonly onTick = new Listeners<[number]>();
  readonly onSynced = new Listeners<[]>();
  readonly onDrop = new Listeners<[Closure]>();
  readonly onResume = new Listeners<[Resumption]>();
  readonly stats = { resumes: 0, rejoins: 0 };
  /** `waiting` is between two sockets, and `greeting` from a socket's opening until its first welcome. */
  state: "waiting" | "greeting" | "playing" | "leaving" | "closed" = "greeting";

  /** As of the view. */
  isSynced = false;
  readonly #game: AnyGame;
  readonly #settings: ConnectionSettings;
  readonly #dialler: Dialler;
  readonly #timers: Cancel[] = [];
  /** Of a long message, so far. */
  readonly #parts: Uint8Array[] = [];
  #resolveClosed!: (closure: Closure) => void;
  #generation = 0;
  #viewRadius = 0;
  #helloMs = 0;
  #handshakeMs = 0;
  #lastSentMs = -Infinity;
  #silentMs = 0;
  #schemaDifference: string | undefined;
  /** To be told once the view has the first tick after a welcome. */
  #resumption: Resumption | undefined;
  #wasRewound = false;

  constructor(game: AnyGame, adapter: NetworkAdapter, settings: ConnectionSettings) {
    const { world, viewRadius, clock } = this.#settings = settings;
    this.#game = game;
    this.#dialler = new Dialler(settings);
    if (viewRadius !== undefined) this.requestViewRadius(viewRadius);
    this.closed = new Promise((resolve) => this.#resolveClosed = resolve);
    const strategies = new StrategySlot(settings.strategy, () => this.receiver.requestFullSync());
    const { mirror } = this.receiver = new Receiver(game, world, strategies);
    mirror.undrawn = settings.undrawn ?? false;
    const loop: GameLoop = this.loop = new GameLoop(game, this.receiver, settings, {
      sendInput: () => this.#sendInput(),

      reached: ({ tick, isTick, isSyncing, envelopes }) => {
        // A player who moves on at once gets messages and no tick, and must first know if it was rewound.
        if (isTick ? !loop.isWaiting : envelopes.length) this.#tellOfResumption();
        if (isTick && this.isSynced === isSyncing && (this.isSynced = !isSyncing)) this.onSynced.emit();
        this.messages.deliver(envelopes);
        loop.timeline.removeLingering();
        if (isTick) this.onTick.emit(tick);
      },
    });
    const transmit = (bytes: Uint8Array<ArrayBuffer>): unknown =>
      this.state === "playing" && this.network.adapter.send(bytes);
    this.messages = new MessageLink(game, loop.names.toId, loop.timeline.view.world, clock, transmit);
    this.network = new AdapterSlot(adapter, {
      opened: () => this.#authenticate(),
      received: (bytes) => this.#receive(bytes),
      closed: (code, reason) => this.#lose(code, this.#schemaDifference ?? reason),
      roundTripMs: () => loop.predictedClock.roundTripMs,
      jitterMs: () => loop.viewClock.delays.jitterMs,
    });
    adapter.open();
    if (this.state !== "closed") this.#timers.push(every(clock, INPUT_INTERVAL_MS, () => this.#keepAlive()));
  }

  requestViewRadius(blocks: number): void {
    if (typeof blocks !== "number" || !(blocks > 0)) {
      throw new RangeError(`A view radius must be a positive number of blocks, not ${describeValue(blocks)}`);
    }
    this.#viewRadius = Math.min(Math.ceil(blocks), MAX_RADIUS_REQUEST);
  }

  close(): Promise<Closure> {
    if (this.state === "waiting" || this.state === "greeting") this.#hangUp(CloseCode.Goodbye, "goodbye");
    if (this.state !== "playing") return this.closed;
    this.messages.flush();
    this.state = "leaving";
    this.network.adapter.send(encodeControl({ type: "goodbye" }));
    this.#timers.push(this.#settings.clock.after(GOODBYE_TIMEOUT_MS, () => this.#hangUp(CloseCode.Goodbye, "goodbye")));
    return this.closed;
  }

  #authenticate(): void {
    const { auth } = this.#settings;
    if (typeof auth !== "function") return this.#greet(auth);
    const generation = this.#generation;
    const isCurrent = (): boolean => this.state === "greeting" && generation === this.#generation;
    new Promise<string>((resolve) => resolve(auth())).then(
      (token) => isCurrent() && this.#greet(token),
      (error) => isCurrent() && this.#hangUp(CloseCode.Unavailable, `there is no token: ${error}`),
    );
  }

  #greet(auth: string | undefined): void {
    if (auth !== undefined && !(typeof auth === "string" && auth.length <= MAX_AUTH_TOKEN_LENGTH)) {
      return this.#hangUp(
        CloseCode.Unauthorized,
        `a token must be text of at most ${MAX_AUTH_TOKEN_LENGTH} characters`,
      );
    }
    const [game, { name, clock, world, resume, kind }] = [this.#game, this.#settings];
    this.#helloMs = clock.now();
    this.network.adapter.send(encodeControl({
      type: "hello",
      ...{ protocol: PROTOCOL_VERSION, game: game.name, schemaHash: schemaOf(game).hash, name, auth },
      revision: PROTOCOL_REVISION,
      strategy: this.receiver.strategies.wanted.name,
      world: this.welcome?.world ?? world,
      resume: this.welcome?.secret ?? resume,
      kind,
      generation: this.#generation,
    }));
  }

  #receive(bytes: Uint8Array): void {
    if (this.state === "closed" || this.state === "waiting") return;
    this.#silentMs = 0;
    try {
      if (bytes[0] === ServerKind.Part || bytes[0] === ServerKind.LastPart) {
        if (this.#parts.push(bytes.slice(1)) > MAX_PARTS) throw new MalformedError("it has too many parts");
        if (bytes[0] === ServerKind.Part) return;
        bytes = concatenate(...this.#parts.splice(0));
      }
      if (bytes[0] === ServerKind.Control) this.#control(bytes);
      else if (this.state !== "greeting") this.#packet(bytes);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.#hangUp(CloseCode.Malformed, `the server sent a malformed message: ${error.message}`);
    }
  }

  #control(bytes: Uint8Array): void {
    const message = decodeServerControl(bytes);
    this.receiver.stats.bytesReceived += bytes.length;
    if (message.type === "schema") {
      this.#schemaDifference = `update required: ${schemaOf(this.#game).difference(message.declarations)}`;
    } else if (message.type === "waiting") this.#sendInputIfQuiet(INPUT_INTERVAL_MS);
    else if (this.state !== "leaving") this.#takeWelcome(message);
  }

  #takeWelcome(welcome: Welcome): void {
    const { receiver, loop, messages, welcome: before } = this;
    const isPlaying = this.state === "playing";
    // A sim that had to start the world, or to wait for it, says nothing of the round trip.
    this.#handshakeMs = before
      ? loop.predictedClock.roundTripMs
      : Math.min(this.#settings.clock.now() - this.#helloMs, 1000);
    const fits = before !== undefined && messages.canGoOnFrom(welcome) && welcome.secret === before.secret;
    const goesOn = fits && welcome.tick >= receiver.tick && stayOf(welcome) === stayOf(before);
    const movedAtFrame = fits && !goesOn ? welcome.earlierStays?.[stayOf(before)] : undefined;
    if (before) loop.restart(goesOn, goesOn ? welcome.appliedFrame : movedAtFrame);
    if (this.state === "closed" || this.state === "leaving") return;
    if (isPlaying) this.network.adapter.send(encodeControl({ type: "ready" }));
    [this.welcome, this.#generation, this.state] = [welcome, welcome.generation, "playing"];
    receiver.restart(welcome);
    loop.predictor.world.playerId = welcome.playerId;
    loop.predictor.world.ecs.name = welcome.world;
    messages.restart(welcome, goesOn || movedAtFrame !== undefined, !goesOn);
    this.#dialler.succeeded();
    if (before === undefined) return;
    const how = welcome.secret !== before.secret
      ? "rejoined"
      : welcome.world !== before.world || welcome.playerId !== before.playerId
      ? "moved"
      : goesOn
      ? "resumed"
      : "rewound";
    // A crash at either end of a move loses messages, and only this says so.
    this.#wasRewound ||= how === "moved" &&
      (this.#resumption === "rewound" || (movedAtFrame === undefined && !!welcome.revision));
    // Two welcomes may come with no tick between them.
    if (this.#resumption === undefined || (how !== "resumed" && this.#resumption !== "rejoined")) {
      this.#resumption = how;
    }
  }

  #tellOfResumption(): void {
    const how = this.#resumption;
    if (how === undefined) return;
    this.#resumption = undefined;
    if (how === "moved" && this.#wasRewound) this.onResume.emit("rewound");
    this.#wasRewound = false;
    if (how !== "moved") this.stats[how === "rejoined" ? "rejoins" : "resumes"]++;
    this.onResume.emit(how);
  }

  #packet(bytes: Uint8Array): void {
    const { receiver, messages, loop } = this;
    const wantedResync = receiver.wantsResync;
    if (bytes[0] === ServerKind.LastMessages) {
      loop.envelopes.push(...messages.read(decodeBatchMessage(bytes, FROM_SIM)));
    } else if (receiver.receive(bytes)) {
      messages.acknowledge(receiver.news.messagesHandled);
      loop.envelopes.push(...messages.read(receiver.news.batch));
      loop.confirmTick(this.#handshakeMs);
    } else if (bytes[0] === ServerKind.DespawnAll) loop.confirmRemovals();
    // A hidden tab's timers hardly run, so packets prompt an answer too.
    if (receiver.wantsResync && !wantedResync) this.#sendInput();
    else this.#sendInputIfQuiet(2 * INPUT_INTERVAL_MS);
  }

  #keepAlive(): void {
    this.messages.checkTimes();
    if (this.state === "waiting") return;
    // Counted in calls and not by the clock, so that a throttled or suspended page does not blame the server.
    this.#silentMs += INPUT_INTERVAL_MS;
    const limitMs = this.state === "greeting" ? HANDSHAKE_LIMIT_MS : SILENCE_LIMIT_MS;
    if (this.#silentMs <= limitMs) this.#sendInputIfQuiet(1.5 * INPUT_INTERVAL_MS);
    else this.#hangUp(CloseCode.TimedOut, `nothing came from the gateway for ${limitMs / 1000} s`);
  }

  /** Frames are sent every `INPUT_INTERVAL_MS` anyway, unless none are being stamped. */
  #sendInputIfQuiet(quietMs: number): void {
    if (this.#settings.clock.now() - this.#lastSentMs >= quietMs) this.#sendInput();
  }

  #sendInput(): void {
    if (this.state !== "playing") return;
    const { receiver, loop: { input, predictedClock, predictor: { choice } } } = this;
    const [frame, frames] = input.sent.encode();
    this.#lastSentMs = this.#settings.clock.now();
    if (frames.length > 0) predictedClock.noteSent(this.#lastSentMs, frame);
    const message = encodeInputMessage({
      frame,
      frames,
      acknowledged: receiver.sequence,
      wantsResync: receiver.wantsResync,
      viewRadius: this.#viewRadius,
      messagesReceived: this.messages.received,
      strategy: Math.max(0, receiver.strategies.offered.indexOf(receiver.strategies.wanted.name)),
      predictsOwned: choice.enabled && this.#game.systems.length > 0,
      drawsWholeTicks: !!this.welcome!.revision && !this.loop.interpolation,
      exceptions: this.#game.systems.length > 0 ? choice.exceptions : [],
    });
    this.network.adapter.sendInput(frame, message);
  }

  #hangUp(code: number, reason: string): void {
    this.#lose(code, reason);
    this.network.adapter.close(code);
  }

  /** The socket has ended. Only a client that has been in the game tries again. */
  #lose(code: number, reason: string): void {
    const { state } = this;
    if (state === "closed" || (state === "waiting" && code !== CloseCode.Goodbye)) return;
    if (state !== "leaving" && this.receiver.stats.ticks > 0 && this.#dialler.failed(code, () => this.#dial())) {
      this.state = "waiting";
      if (state === "playing") this.onDrop.emit({ code, reason });
      return;
    }
    this.state = "closed";
    for (const cancel of [this.#dialler.cancel, ...this.#timers.splice(0)]) cancel();
    this.loop.stop();
    this.messages.close();
    this.receiver.strategies.close();
    this.#resolveClosed({ code, reason });
  }

  #dial(): void {
    [this.state, this.#silentMs] = ["greeting", 0];
    this.#parts.length = 0;
    this.#generation++;
    this.network.adapter.open();
  }
}
