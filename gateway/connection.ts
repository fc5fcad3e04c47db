import { concatenate } from "../base/arrays.ts";
import { decodeUtf8, truncateUtf8 } from "../proto/bit_stream.ts";
import type { ClientAddress, Identity } from "../proto/bus_entry.ts";
import { ClientKind, decodeBatchMessage, decodeInputMessage } from "../proto/client_message.ts";
import { CloseCode, MAX_CLOSE_REASON_BYTES } from "../proto/close_code.ts";
import { decodeClientControl, encodeControl, type Hello, WrongProtocolError } from "../proto/control.ts";
import { BadSearchError, decodeLobbyRequest, type ListRequest } from "../proto/lobby_control.ts";
import { MalformedError } from "../proto/malformed.ts";
import { unpack } from "../proto/msgpack.ts";
import { MAX_PART_BYTES, ServerKind } from "../proto/packet.ts";
import type { Search } from "../proto/search.ts";
import { isWorldPattern } from "../proto/world_name.ts";
import { ListFeed } from "./list_feed.ts";
import type { Router } from "./router.ts";
import { Upstream, type UpstreamListener } from "./upstream.ts";

const HELLO_LIMIT_MS = 5000;
/** A client speaks ten times a second. */
const SILENCE_LIMIT_MS = 10_000;
const HEARTBEAT_MS = 1000;
/** Enough for a change of input on every tick at the highest tick rate, and the game's own messages. */
export const MAX_MESSAGES_PER_SECOND = 400;
/** Messages held up on the way arrive all at once. */
export const MAX_MESSAGE_BURST = 1000;

/** A client's socket, as the gateway needs it. */
export interface ClientSocket {
  /** `wholeBytes` is the length of the message that `bytes` is, or is a part of. */
  send(bytes: Uint8Array, wholeBytes: number): void;
  close(code: number, reason: string): void;
  /** The client has been welcomed, and is sent no message longer than a part. */
  mayUpgrade?(): void;
}

/** What a transport does with the connection that its socket is for. */
export type SocketEvents = Pick<Connection, "fromClient" | "socketClosed" | "refuse">;

/** Gives WebSockets another way to carry their messages. */
export interface SocketUpgrader {
  /** `host` is the request's Host header. `ended` is called when neither way is in use any more. */
  wrap(
    socket: ClientSocket,
    host: string | undefined,
    accept: (socket: ClientSocket) => SocketEvents,
    ended: () => void,
  ): SocketEvents;
}

/** Why a client may not come in. Its message is for the client, and holds nothing of its token. */
export class AuthError extends Error {
  constructor(message: string, readonly code: number = CloseCode.Unauthorized) {
    super(message);
  }
}

/** What a connection needs of its gateway. */
export interface ConnectionHost {
  readonly router: Router;
  readonly stats: { sentBytes: number; receivedBytes: number; readonly closes: Map<string, number> };
  /** Resolves to nothing for an anonymous player, and rejects with an `AuthError`. */
  authenticate(token: string | undefined): Promise<Identity | undefined>;
  forget(connection: Connection): void;
}

/** One client's socket: its handshake, its limits and its heartbeats. */
export class Connection implements UpstreamListener {
  readonly #host: ConnectionHost;
  readonly #address: ClientAddress | undefined;
  #socket: ClientSocket | undefined;
  #search: Search | undefined;
  #hello: Hello | ListRequest | undefined;
  /** One of these two, once it is let in. */
  #upstream: Upstream | undefined;
  #feed: ListFeed | undefined;
  #takesParts = false;
  #welcomeCount = 0;
  /** The first needs no answer. */
  #readyCount = 1;
  /** Since the client was welcomed or last spoke; or until it is let in, since it opened the socket. */
  #silentMs = 0;
  #idleMs = 0;
  #messageBudget = MAX_MESSAGE_BURST;

  constructor(socket: ClientSocket, host: ConnectionHost, address: ClientAddress | undefined) {
    this.#address = address;
    this.#socket = socket;
    this.#host = host;
  }

  fromClient(bytes: Uint8Array): void {
    if (this.#socket === undefined) return;
    this.#host.stats.receivedBytes += bytes.length;
    if (this.#isServed) this.#silentMs = 0;
    if (--this.#messageBudget < 0) {
      return this.refuse(CloseCode.TooFast, `more than ${MAX_MESSAGES_PER_SECOND} messages a second`);
    }
    try {
      if (bytes[0] === ClientKind.Control) this.#control(bytes);
      else this.#input(bytes);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      if (error instanceof WrongProtocolError) this.refuse(CloseCode.WrongProtocol, error.message);
      else if (error instanceof BadSearchError) this.refuse(CloseCode.BadParams, error.message);
      else this.refuse(CloseCode.Malformed, `malformed message: ${error.message}`);
    }
  }

  /** The socket has closed, or is closing of its own accord. */
  socketClosed(code: number): void {
    if (this.#socket === undefined) return;
    this.#socket = undefined;
    this.#leave(code === CloseCode.Goodbye);
  }

  /** Closes the socket, and tells the sim that it is lost. */
  refuse(code: number, reason: string): void {
    this.#closeSocket(code, reason);
    this.#leave(false);
  }

  welcomed(welcome: Uint8Array): void {
    this.#welcomeCount++;
    this.#silentMs = 0;
    this.send(welcome);
    if (this.#takesParts) this.#socket?.mayUpgrade?.();
  }

  send(bytes: Uint8Array): void {
    // Packets can overtake a welcome that the bus lost, and mean nothing without it.
    if (bytes[0] !== ServerKind.Control && this.#upstream?.isJoining) return;
    this.#idleMs = 0;
    this.#host.stats.sentBytes += bytes.length;
    if (bytes.length <= MAX_PART_BYTES || !this.#takesParts) return this.#socket?.send(bytes, bytes.length);
    for (let start = 0; start < bytes.length; start += MAX_PART_BYTES) {
      const kind = start + MAX_PART_BYTES < bytes.length ? ServerKind.Part : ServerKind.LastPart;
      this.#socket?.send(concatenate(Uint8Array.of(kind), bytes.subarray(start, start + MAX_PART_BYTES)), bytes.length);
    }
  }

  end(code: number, reason: string): void {
    this.#closeSocket(code, reason);
    this.#host.forget(this);
  }

  /** Lets time pass: repeats what is unanswered, and gives up on what is overdue. */
  wait(elapsedMs: number, busWorks: boolean): void {
    this.#messageBudget = Math.min(MAX_MESSAGE_BURST, this.#messageBudget + MAX_MESSAGES_PER_SECOND * elapsedMs / 1000);
    this.#silentMs += elapsedMs;
    if (this.#upstream === undefined && this.#feed === undefined) {
      if (this.#silentMs <= HELLO_LIMIT_MS) return;
      if (this.#hello) this.refuse(CloseCode.Unavailable, "the gateway could not check the token in time");
      else this.refuse(CloseCode.TimedOut, `no hello within ${HELLO_LIMIT_MS / 1000} s`);
      return;
    }
    if ((this.#idleMs += elapsedMs) > HEARTBEAT_MS) this.send(encodeControl({ type: "waiting" }));
    if (this.#isServed && this.#silentMs > SILENCE_LIMIT_MS) {
      this.refuse(CloseCode.TimedOut, `nothing came from the client for ${SILENCE_LIMIT_MS / 1000} s`);
    }
    // Without the bus, no sim can answer, and none is to blame. A socket that has closed has nothing to wait for.
    if (busWorks || this.#socket === undefined) this.#upstream?.wait(elapsedMs);
    this.#feed?.wait(elapsedMs);
  }

  /** From then on, the client is expected to speak. */
  get #isServed(): boolean {
    return this.#welcomeCount > 0 || this.#feed !== undefined;
  }

  #control(bytes: Uint8Array): void {
    const message = decodeLobbyRequest(bytes) ?? decodeClientControl(bytes);
    if (message.type === "search") {
      if (this.#hello || this.#search) throw new MalformedError("a search comes once, before the hello");
      this.#search = message;
    } else if (message.type === "hello" || message.type === "list") {
      if (this.#hello) throw new MalformedError("a second hello");
      void this.#admit(this.#hello = message);
    } else if (message.type === "goodbye") this.#leave(true);
    else if (this.#feed) this.#feed.acknowledge();
    else if (++this.#readyCount > this.#welcomeCount) throw new MalformedError("ready came before a welcome");
  }

  async #admit(hello: Hello | ListRequest): Promise<void> {
    const host = this.#host;
    let identity: Identity | undefined;
    try {
      identity = await host.authenticate(hello.auth);
    } catch (error) {
      const { code, message } = error instanceof AuthError ? error : new AuthError("the token could not be checked");
      return this.refuse(code, message);
    }
    if (this.#socket === undefined) return;
    if (hello.type === "list") return void (this.#feed = new ListFeed(host.router, this, hello));
    const { game, world, revision, schemaHash, strategy, name, resume, kind, generation = 0 } = hello;
    this.#takesParts = Boolean(revision);
    // Made here, so that a join that is repeated at another sim is still the same player's.
    const secret = host.router.makeSecret();
    const request = {
      world,
      revision,
      schemaHash,
      strategy,
      name,
      identity,
      secret,
      resume,
      generation,
      address: this.#address,
    };
    this.#upstream = new Upstream(
      host.router,
      this,
      game,
      request,
      this.#search ?? (isWorldPattern(world) ? world : kind),
    );
  }

  #input(bytes: Uint8Array): void {
    // The sim decodes it too, but what is broken is refused here, at no cost to the bus.
    if (bytes[0] === ClientKind.Plain) unpack(bytes.subarray(1));
    else (bytes[0] === ClientKind.Batch ? decodeBatchMessage : decodeInputMessage)(bytes);
    if (this.#welcomeCount === 0) throw new MalformedError("input came before the welcome");
    if (this.#readyCount >= this.#welcomeCount || bytes[0] === ClientKind.Plain) this.#upstream!.input(bytes);
  }

  #leave(forGood: boolean): void {
    if (this.#upstream) this.#upstream.leave(forGood ? "despawnAll" : "clear");
    else this.end(CloseCode.Goodbye, "goodbye");
  }

  #closeSocket(code: number, reason: string): void {
    const socket = this.#socket;
    if (socket === undefined) return;
    this.#socket = undefined;
    const { closes } = this.#host.stats;
    closes.set(`${code}`, (closes.get(`${code}`) ?? 0) + 1);
    socket.close(code, decodeUtf8(truncateUtf8(reason, MAX_CLOSE_REASON_BYTES)));
  }
}
