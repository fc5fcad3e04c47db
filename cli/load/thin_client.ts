import { ConnectError } from "../../client/connect.ts";
import type { ClientSettings } from "../../client/create_client.ts";
import { FrameStamper } from "../../client/input/input_manager.ts";
import type { NetworkAdapter, Transport } from "../../client/network/network_adapter.ts";
import { ReconnectingSocket } from "../../client/network/reconnecting_socket.ts";
import { BitReader } from "../../proto/bit_stream.ts";
import { encodeInputMessage } from "../../proto/client_message.ts";
import type { Closure } from "../../proto/close_code.ts";
import { decodeServerControl, PROTOCOL_REVISION, type Welcome } from "../../proto/control.ts";
import { readPacketHeader, SEQUENCE_MASK, ServerKind } from "../../proto/packet.ts";
import { type AnyGame, schemaOf } from "../../shared/game.ts";

/** How far behind its latest tick a page draws, about. */
const VIEW_LAG_TICKS = 2;
/** It cannot count the game's messages. The sim takes any higher number to mean all of them. */
const ALL_MESSAGES = 2 ** 31 - 1;
const NO_NAMES = { toId: () => null, fromId: () => null };

/**
 * A player that costs the services what a real one does, and its own machine far less. It sends input as a real client
 * does, but reads only each packet's header, and so checks nothing.
 */
export class ThinClient {
  readonly input: FrameStamper;
  readonly stats = { ticks: 0, bytesReceived: 0 };
  /** Resolves at the first tick. */
  readonly joined: Promise<void>;
  readonly closed: Promise<Closure>;
  lostBecause = "";
  readonly #socket: ReconnectingSocket;
  readonly #game: AnyGame;
  readonly #ticksPerSend: number;
  readonly #leadFrames: number;
  readonly #firstTick = Promise.withResolvers<void>();
  #welcome: Welcome | undefined;
  #tick = 0;
  #sequence = 0;
  #needsFullSync = true;
  #sentFrame = 0;

  /** It keeps no clock, so it must be told the link's round trip. */
  constructor(adapter: NetworkAdapter, game: AnyGame, settings: ClientSettings, roundTripMs: number) {
    this.#game = game;
    this.#ticksPerSend = game.tickRate / game.sendRate;
    this.#leadFrames = Math.ceil(roundTripMs * game.tickRate / 1000) + this.#ticksPerSend + 1;
    this.input = new FrameStamper(game, NO_NAMES, 1, () => this.#tick - VIEW_LAG_TICKS);
    this.joined = this.#firstTick.promise;
    this.#socket = new ReconnectingSocket(adapter, settings, {
      hello: () => ({
        ...{ game: game.name, schemaHash: schemaOf(game).hash, revision: PROTOCOL_REVISION, name: settings.name },
        world: this.#welcome?.world ?? settings.world,
        resume: this.#welcome?.secret,
      }),
      received: (bytes) => this.#receive(bytes),
      poll() {},
      mayReconnect: () => this.stats.ticks > 0,
      ended() {},
      roundTripMs: () => roundTripMs,
      jitterMs: () => 0,
    });
    this.closed = this.#socket.closed;
    this.closed.then(({ code, reason }) => this.#firstTick.reject(new ConnectError(code, this.lostBecause = reason)));
    this.#socket.onDrop.add(({ reason }) => this.lostBecause = reason);
    this.#socket.open();
  }

  get isConnected(): boolean {
    return this.#socket.state === "playing";
  }

  get transport(): Transport | undefined {
    return this.#socket.network.adapter.linkStats?.().transport;
  }

  close(): Promise<Closure> {
    return this.#socket.close();
  }

  #receive(bytes: Uint8Array): void {
    this.stats.bytesReceived += bytes.length;
    if (bytes[0] === ServerKind.Control) return this.#takeControl(bytes);
    if (bytes[0] === ServerKind.LastMessages) return;
    const { kind, sequence, start } = readPacketHeader(new BitReader(bytes));
    // Only a full sync says which tick it is, so after a gap it needs one as a real client would.
    this.#needsFullSync = !start && (this.#needsFullSync || sequence !== ((this.#sequence + 1) & SEQUENCE_MASK));
    this.#sequence = sequence;
    if (this.#needsFullSync || kind === ServerKind.Paused) return this.#sendInput();
    if (kind === ServerKind.DespawnAll) return;
    this.#tick = start?.tick ?? this.#tick + 1;
    if (++this.stats.ticks === 1) this.#firstTick.resolve();
    this.#stampFrame();
  }

  #takeControl(bytes: Uint8Array): void {
    const message = decodeServerControl(bytes);
    if (message.type === "waiting") this.#sendInput();
    if (message.type !== "welcome" || !this.#socket.play(this.#welcome = message)) return;
    [this.#sequence, this.#sentFrame, this.#needsFullSync] = [0, 0, true];
    this.input.restart(undefined, false, false);
  }

  #stampFrame(): void {
    const { input } = this;
    input.sent.confirm(this.#tick, this.#tick, true);
    input.frame = this.#tick + this.#leadFrames - 1;
    input.stamp(false);
    if (this.#tick % this.#ticksPerSend !== 0 || input.lastNewsFrame <= this.#sentFrame) return;
    this.#sentFrame = input.frame;
    this.#sendInput();
  }

  #sendInput(): void {
    const [frame, frames] = this.input.sent.encode();
    this.#socket.send(encodeInputMessage({
      ...{ frame, frames, acknowledged: this.#sequence, wantsResync: this.#needsFullSync },
      messagesReceived: this.#game.messages.length > 0 ? ALL_MESSAGES : 0,
      ...{ viewRadius: 0, strategy: 0, predictsOwned: this.#game.systems.length > 0, exceptions: [] },
    }));
  }
}
