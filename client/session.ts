import { Listeners } from "../base/listeners.ts";
import { describeValue } from "../base/values.ts";
import { FROM_SIM } from "../proto/batch.ts";
import { decodeBatchMessage, encodeInputMessage, INPUT_INTERVAL_MS } from "../proto/client_message.ts";
import type { Closure } from "../proto/close_code.ts";
import { decodeServerControl, PROTOCOL_REVISION, stayOf, type Welcome } from "../proto/control.ts";
import { ServerKind } from "../proto/packet.ts";
import type { Clock } from "../shared/clock.ts";
import { type AnyGame, schemaOf } from "../shared/game.ts";
import type { Resumption } from "./client.ts";
import type { Receiver } from "./confirmed/receiver.ts";
import type { TickRecord } from "./confirmed/tick_record.ts";
import type { GameLoop } from "./game_loop.ts";
import type { MessageLink } from "./message_link.ts";
import type { NetworkAdapter } from "./network/network_adapter.ts";
import { ReconnectingSocket, type SocketSettings } from "./network/reconnecting_socket.ts";

/** More than any server allows, and small enough for any encoding. */
const MAX_RADIUS_REQUEST = 65_535;

export interface SessionSettings extends SocketSettings {
  readonly world: string;
  readonly name: string;
  /** The secret of a player in `world`. */
  readonly resume: string | undefined;
  /** What it asked for, if that was any world of a kind. */
  readonly kind: string | undefined;
  /** As `toRadiusRequest` gives it, or 0 for the game's own. */
  readonly viewRadius: number;
}

export function toRadiusRequest(blocks: number): number {
  if (typeof blocks === "number" && blocks > 0) return Math.min(Math.ceil(blocks), MAX_RADIUS_REQUEST);
  throw new RangeError(`A view radius must be a positive number of blocks, not ${describeValue(blocks)}`);
}

/** A client's end of one player's session: it takes welcomes and packets from its socket, and sends input. */
export class ClientSession {
  /** The latest. */
  welcome: Welcome | undefined;
  viewRadius: number;
  /** As of the view. */
  isSynced = false;
  readonly socket: ReconnectingSocket;
  readonly onTick = new Listeners<[number]>();
  readonly onSynced = new Listeners<[]>();
  readonly onResume = new Listeners<[Resumption]>();
  readonly stats = { resumes: 0, rejoins: 0 };
  readonly #game: AnyGame;
  readonly #clock: Clock;
  readonly #receiver: Receiver;
  readonly #loop: GameLoop;
  readonly #messages: MessageLink;
  #helloMs = 0;
  #handshakeMs = 0;
  #lastSentMs = -Infinity;
  /** To be told once the view has the first tick after a welcome. */
  #resumption: Resumption | undefined;
  #wasRewound = false;

  constructor(
    game: AnyGame,
    adapter: NetworkAdapter,
    settings: SessionSettings,
    receiver: Receiver,
    loop: GameLoop,
    messages: MessageLink,
  ) {
    const { clock, name, world, resume, kind } = settings;
    this.#game = game;
    this.#clock = clock;
    this.#receiver = receiver;
    this.#loop = loop;
    this.#messages = messages;
    this.viewRadius = settings.viewRadius;
    this.socket = new ReconnectingSocket(adapter, settings, {
      hello: () => {
        this.#helloMs = clock.now();
        return {
          game: game.name,
          schemaHash: schemaOf(game).hash,
          name,
          revision: PROTOCOL_REVISION,
          strategy: receiver.strategies.wanted.name,
          world: this.welcome?.world ?? world,
          resume: this.welcome?.secret ?? resume,
          kind,
        };
      },
      received: (bytes) => bytes[0] === ServerKind.Control ? this.#takeControl(bytes) : this.#takePacket(bytes),
      poll: () => {
        messages.checkTimes();
        this.#sendInputIfQuiet(1.5 * INPUT_INTERVAL_MS);
      },
      mayReconnect: () => receiver.stats.ticks > 0,
      ended() {
        loop.stop();
        messages.close();
        receiver.strategies.close();
      },
      roundTripMs: () => loop.predictedClock.roundTripMs,
      jitterMs: () => loop.viewClock.delays.spreadMs,
    });
  }

  sendInput(): void {
    if (this.socket.state !== "playing") return;
    const { sequence, wantsResync, strategies } = this.#receiver;
    const { input, predictedClock, interpolation, prediction: { choice } } = this.#loop;
    const [frame, frames] = input.sent.encode(), predicts = this.#game.systems.length > 0;
    this.#lastSentMs = this.#clock.now();
    if (frames.length > 0) predictedClock.noteSent(this.#lastSentMs, frame);
    const message = encodeInputMessage({
      frame,
      frames,
      acknowledged: sequence,
      wantsResync,
      viewRadius: this.viewRadius,
      messagesReceived: this.#messages.received,
      strategy: Math.max(0, strategies.offered.indexOf(strategies.wanted.name)),
      predictsOwned: predicts && choice.enabled,
      drawsWholeTicks: !!this.welcome!.revision && !interpolation,
      exceptions: predicts ? choice.exceptions : [],
    });
    this.socket.network.adapter.sendInput(frame, message);
  }

  /** The view has reached a tick. Tells the game what came with it. */
  reached({ tick, isTick, isSyncing, envelopes }: TickRecord): void {
    // Before any message, even one that is shown only because the next welcome has come, it must know if it was rewound.
    if (envelopes.length || (isTick && !this.#loop.isWaiting)) this.#tellOfResumption();
    if (isTick && this.isSynced === isSyncing && (this.isSynced = !isSyncing)) this.onSynced.emit();
    this.#messages.deliver(envelopes);
    this.#loop.buffer.removeLingering();
    if (isTick) this.onTick.emit(tick);
  }

  close(): Promise<Closure> {
    if (this.socket.state === "playing") this.#messages.flush();
    return this.socket.close();
  }

  #takePacket(bytes: Uint8Array): void {
    const receiver = this.#receiver, messages = this.#messages, loop = this.#loop;
    const wantedResync = receiver.wantsResync;
    if (bytes[0] === ServerKind.LastMessages) {
      loop.envelopes.push(...messages.read(decodeBatchMessage(bytes, FROM_SIM)));
    } else if (receiver.receive(bytes)) {
      messages.acknowledge(receiver.news.messagesHandled);
      loop.envelopes.push(...messages.read(receiver.news.batch));
      loop.confirmTick(this.#handshakeMs);
    } else if (bytes[0] === ServerKind.DespawnAll) loop.confirmRemovals();
    // A hidden tab's timers hardly run, so packets prompt an answer too.
    if (receiver.wantsResync && !wantedResync) this.sendInput();
    else this.#sendInputIfQuiet(2 * INPUT_INTERVAL_MS);
  }

  #takeControl(bytes: Uint8Array): void {
    const message = decodeServerControl(bytes);
    this.#receiver.stats.bytesReceived += bytes.length;
    if (message.type === "schema") {
      this.socket.closeReason = `update required: ${schemaOf(this.#game).difference(message.declarations)}`;
    } else if (message.type === "waiting") {
      if (message.crossed) this.#receiver.hasCrossed = true;
      this.#sendInputIfQuiet(INPUT_INTERVAL_MS);
    } else if (this.socket.state !== "leaving") this.#takeWelcome(message);
  }

  #takeWelcome(welcome: Welcome): void {
    const receiver = this.#receiver, messages = this.#messages, loop = this.#loop, before = this.welcome;
    // A sim that had to start the world, or to wait for it, says nothing of the round trip.
    this.#handshakeMs = before ? loop.predictedClock.roundTripMs : Math.min(this.#clock.now() - this.#helloMs, 1000);
    const fits = before !== undefined && messages.canGoOnFrom(welcome) && welcome.secret === before.secret;
    const goesOn = fits && welcome.tick >= receiver.tick && stayOf(welcome) === stayOf(before);
    const movedAtFrame = fits && !goesOn ? welcome.earlierStays?.[stayOf(before)] : undefined;
    if (before) loop.restart(goesOn, goesOn ? welcome.appliedFrame : movedAtFrame);
    if (!this.socket.play(welcome)) return;
    receiver.restart(this.welcome = welcome);
    loop.prediction.world.playerId = welcome.playerId;
    for (const world of [receiver.mirror.world, loop.prediction.world.ecs]) {
      world.name = welcome.world;
      world.params = welcome.params;
    }
    messages.restart(welcome, goesOn || movedAtFrame !== undefined, !goesOn);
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

  /** Frames are sent every `INPUT_INTERVAL_MS` anyway, unless none are being stamped. */
  #sendInputIfQuiet(quietMs: number): void {
    if (this.#clock.now() - this.#lastSentMs >= quietMs) this.sendInput();
  }
}
