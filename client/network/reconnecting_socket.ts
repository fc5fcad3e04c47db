import { concatenate } from "../../base/arrays.ts";
import { Listeners } from "../../base/listeners.ts";
import { INPUT_INTERVAL_MS } from "../../proto/client_message.ts";
import { CloseCode, type Closure } from "../../proto/close_code.ts";
import {
  encodeControl,
  type Hello,
  MAX_AUTH_TOKEN_LENGTH,
  PROTOCOL_VERSION,
  type Welcome,
} from "../../proto/control.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { MAX_PART_BYTES, ServerKind } from "../../proto/packet.ts";
import type { Search } from "../../proto/search.ts";
import { type Cancel, every } from "../../shared/clock.ts";
import { Backoff, type BackoffSettings } from "./backoff.ts";
import type { NetworkAdapter } from "./network_adapter.ts";
import { AdapterHolder, type NetworkUser } from "./network_manager.ts";

/** A gateway says something at least once a second. Until the welcome, its own limits get time to speak first. */
const SILENCE_LIMIT_MS = 5000;
const HANDSHAKE_LIMIT_MS = 7000;
const GOODBYE_TIMEOUT_MS = 1000;
/** Of one message: 64 MiB, which is more than the bus carries. */
const MAX_PARTS = (64 << 20) / MAX_PART_BYTES;

export interface SocketSettings extends BackoffSettings {
  readonly auth: string | (() => string | Promise<string>) | undefined;
  readonly search: Search | undefined;
}

/** What it needs of the session that it carries. */
export interface SocketListener extends Pick<NetworkUser, "roundTripMs" | "jitterMs"> {
  /** What a hello is to say of the game and the player. */
  hello(): Omit<Hello, "type" | "protocol">;
  /** Takes each whole message. Throws a `MalformedError`. */
  received(bytes: Uint8Array): void;
  /** Called every `INPUT_INTERVAL_MS`. */
  poll(): void;
  /** Only a client that has been in the game tries again. */
  mayReconnect(): boolean;
  ended(): void;
}

/** A client's way to a gateway, over as many sockets as it takes: it greets, notices silence, and connects again. */
export class ReconnectingSocket {
  readonly closed: Promise<Closure>;
  readonly network: AdapterHolder;
  readonly onDrop = new Listeners<[Closure]>();
  /** `waiting` is between two sockets, and `greeting` from a socket's opening until its first welcome. */
  state: "waiting" | "greeting" | "playing" | "leaving" | "closed" = "greeting";
  /** If set, it is given in place of the gateway's reason for closing. */
  closeReason: string | undefined;
  readonly #settings: SocketSettings;
  readonly #listener: SocketListener;
  readonly #backoff: Backoff;
  readonly #timers: Cancel[] = [];
  /** Of a long message, so far. */
  readonly #parts: Uint8Array[] = [];
  #resolveClosed!: (closure: Closure) => void;
  #generation = 0;
  #silentMs = 0;

  constructor(adapter: NetworkAdapter, settings: SocketSettings, listener: SocketListener) {
    this.#backoff = new Backoff(this.#settings = settings);
    this.closed = new Promise((resolve) => this.#resolveClosed = resolve);
    this.network = new AdapterHolder(adapter, {
      ...this.#listener = listener,
      opened: () => this.#authenticate(),
      received: (bytes) => this.#receive(bytes),
      closed: (code, reason) => this.#lose(code, this.closeReason ?? reason),
    });
  }

  open(): void {
    this.network.adapter.open();
    if (this.state !== "closed") this.#timers.push(every(this.#settings.clock, INPUT_INTERVAL_MS, () => this.#poll()));
  }

  /** Takes up a welcome. Returns false if the client has been closed meanwhile. */
  play({ generation }: Welcome): boolean {
    if (this.state === "closed" || this.state === "leaving") return false;
    this.send(encodeControl({ type: "ready" }));
    [this.#generation, this.state] = [generation, "playing"];
    this.#backoff.succeeded();
    return true;
  }

  /** Does nothing unless it is playing. */
  send(bytes: Uint8Array<ArrayBuffer>): void {
    if (this.state === "playing") this.network.adapter.send(bytes);
  }

  close(): Promise<Closure> {
    const hangUp = (): void => this.#hangUp(CloseCode.Goodbye, "goodbye");
    if (this.state === "waiting" || this.state === "greeting") hangUp();
    if (this.state !== "playing") return this.closed;
    this.state = "leaving";
    this.network.adapter.send(encodeControl({ type: "goodbye" }));
    this.#timers.push(this.#settings.clock.after(GOODBYE_TIMEOUT_MS, hangUp));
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
    const hello = this.#listener.hello(), { search } = this.#settings;
    // It is no part of the hello, since a gateway that knows no searches must refuse it, and not skip it.
    if (search) this.network.adapter.send(encodeControl(search));
    this.network.adapter.send(
      encodeControl({ type: "hello", protocol: PROTOCOL_VERSION, ...hello, auth, generation: this.#generation }),
    );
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
      if (bytes[0] === ServerKind.Control || this.state !== "greeting") this.#listener.received(bytes);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.#hangUp(CloseCode.Malformed, `the server sent a malformed message: ${error.message}`);
    }
  }

  #poll(): void {
    // Counted in calls and not by the clock, so that a throttled or suspended page does not blame the server.
    this.#silentMs += INPUT_INTERVAL_MS;
    const limitMs = this.state === "greeting" ? HANDSHAKE_LIMIT_MS : SILENCE_LIMIT_MS;
    if (this.state !== "waiting" && this.#silentMs > limitMs) {
      this.#hangUp(CloseCode.TimedOut, `nothing came from the gateway for ${limitMs / 1000} s`);
    }
    this.#listener.poll();
  }

  #hangUp(code: number, reason: string): void {
    this.#lose(code, reason);
    this.network.adapter.close(code);
  }

  /** The socket has ended. */
  #lose(code: number, reason: string): void {
    const { state } = this;
    if (state === "closed" || (state === "waiting" && code !== CloseCode.Goodbye)) return;
    if (state !== "leaving" && this.#listener.mayReconnect() && this.#backoff.failed(code, () => this.#reconnect())) {
      this.state = "waiting";
      if (state === "playing") this.onDrop.emit({ code, reason });
      return;
    }
    this.state = "closed";
    for (const cancel of [this.#backoff.cancel, ...this.#timers.splice(0)]) cancel();
    this.#listener.ended();
    this.#resolveClosed({ code, reason });
  }

  #reconnect(): void {
    [this.state, this.#silentMs] = ["greeting", 0];
    this.#parts.length = 0;
    this.#generation++;
    this.network.adapter.open();
  }
}
