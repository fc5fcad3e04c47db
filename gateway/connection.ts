import { decodeUtf8, truncateUtf8 } from "../proto/bit_stream.ts";
import type { Departure } from "../proto/bus_entry.ts";
import { ClientKind, decodeBatchMessage, decodeInputMessage } from "../proto/client_message.ts";
import { CloseCode, MAX_CLOSE_REASON_BYTES } from "../proto/close_code.ts";
import { decodeClientControl, type Hello, WrongProtocolError } from "../proto/control.ts";
import { MalformedError } from "../proto/malformed.ts";
import { unpack } from "../proto/msgpack.ts";
import { type Bus, worldName } from "../shared/bus/bus.ts";
import type { SimLinks } from "./sim_links.ts";

/** How long a client has to say hello, and a sim to answer a join or a leave. */
const ANSWER_TIMEOUT_MS = 5000;
/** A sim sends something at least once a second. After this long, it is taken to be gone. */
const SIM_SILENCE_MS = 10_000;
/** Enough for a change of input on every tick at the highest tick rate, and the game's own messages. */
const MAX_MESSAGES_PER_SECOND = 400;
/** Messages held up on the way arrive all at once. */
const MAX_MESSAGE_BURST = 1000;

/** A client's socket, as the gateway needs it. */
export interface ClientSocket {
  send(bytes: Uint8Array): void;
  close(code: number, reason: string): void;
}

/** What a connection needs of its gateway. */
export interface ConnectionHost {
  readonly bus: Bus;
  readonly sims: SimLinks;
  forget(connection: Connection): void;
}

type Stage =
  | { readonly name: "greeting" | "locating" | "over" }
  | { readonly name: "joining"; readonly simId: string; readonly hello: Hello }
  | { readonly name: "playing"; readonly simId: string }
  | { readonly name: "leaving"; readonly simId: string; readonly departure: Departure };

/** One client, from its hello until its sim has heard that it left. Joins and leaves are repeated until answered. */
export class Connection {
  readonly #host: ConnectionHost;
  #socket: ClientSocket | undefined;
  #stage: Stage = { name: "greeting" };
  /** Since this stage began or, while playing, since the sim last spoke. */
  #waitedMs = 0;
  #messageBudget = MAX_MESSAGE_BURST;

  constructor(readonly id: number, socket: ClientSocket, host: ConnectionHost) {
    this.#socket = socket;
    this.#host = host;
  }

  fromClient(bytes: Uint8Array): void {
    if (this.#socket === undefined) return;
    if (--this.#messageBudget < 0) {
      return this.refuse(CloseCode.TooFast, `more than ${MAX_MESSAGES_PER_SECOND} messages a second`);
    }
    try {
      if (bytes[0] === ClientKind.Control) this.#control(bytes);
      else this.#input(bytes);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      if (error instanceof WrongProtocolError) this.refuse(CloseCode.WrongProtocol, error.message);
      else this.refuse(CloseCode.Malformed, `malformed message: ${error.message}`);
    }
  }

  /** The socket has closed, or is closing of its own accord. */
  socketClosed(code: number): void {
    if (this.#socket === undefined) return;
    this.#socket = undefined;
    this.#leave(code === CloseCode.Goodbye ? "despawnAll" : "clear");
  }

  /** Closes the socket, and tells the sim that it is lost. */
  refuse(code: number, reason: string): void {
    this.#closeSocket(code, reason);
    this.#leave("clear");
  }

  /** Whether `simId` is the sim that this connection deals with. No other may speak to it. */
  belongsTo(simId: string): boolean {
    return "simId" in this.#stage && this.#stage.simId === simId;
  }

  accepted(welcome: Uint8Array): void {
    if (this.#stage.name !== "joining") return;
    this.#enter({ name: "playing", simId: this.#stage.simId });
    this.#socket?.send(welcome);
  }

  fromSim(bytes: Uint8Array): void {
    if (this.#stage.name === "playing") this.#waitedMs = 0;
    this.#socket?.send(bytes);
  }

  /** The session is over, and the sim knows. */
  end(code: number, reason: string): void {
    this.#closeSocket(code, reason);
    this.#enter({ name: "over" });
    this.#host.forget(this);
  }

  /** Lets time pass: repeats what is unanswered, and gives up on what is overdue. */
  wait(elapsedMs: number): void {
    this.#messageBudget = Math.min(MAX_MESSAGE_BURST, this.#messageBudget + MAX_MESSAGES_PER_SECOND * elapsedMs / 1000);
    this.#waitedMs += elapsedMs;
    const { name } = this.#stage;
    if (this.#waitedMs <= (name === "playing" ? SIM_SILENCE_MS : ANSWER_TIMEOUT_MS)) this.#tellSim();
    else if (name === "greeting") this.refuse(CloseCode.TimedOut, `no hello within ${ANSWER_TIMEOUT_MS / 1000} s`);
    else if (name === "leaving") this.end(CloseCode.Goodbye, "goodbye");
    else this.refuse(CloseCode.WorldLost, "the world's sim does not answer");
  }

  #control(bytes: Uint8Array): void {
    const message = decodeClientControl(bytes);
    if (message.type === "goodbye") return this.#leave("despawnAll");
    if (this.#stage.name !== "greeting") throw new MalformedError("a second hello");
    this.#enter({ name: "locating" });
    this.#host.bus.holderOf(worldName(message.game, message.world)).then(
      (simId) => this.#located(message, simId),
      () => this.refuse(CloseCode.Unavailable, "the gateway cannot reach its bus"),
    );
  }

  #located(hello: Hello, simId: string | undefined): void {
    if (this.#stage.name !== "locating") return;
    if (simId !== undefined) this.#enter({ name: "joining", simId, hello });
    else this.refuse(CloseCode.UnknownWorld, `no sim hosts world ${hello.world} of game ${hello.game}`);
  }

  #input(bytes: Uint8Array): void {
    // The sim decodes it too, but what is broken is refused here, at no cost to the bus.
    if (bytes[0] === ClientKind.Plain) unpack(bytes.subarray(1));
    else (bytes[0] === ClientKind.Batch ? decodeBatchMessage : decodeInputMessage)(bytes);
    if (this.#stage.name === "playing") this.#host.sims.to(this.#stage.simId).input(this.id, bytes);
    else if (this.#stage.name !== "leaving") throw new MalformedError("input came before the welcome");
  }

  #leave(departure: Departure): void {
    const stage = this.#stage;
    if (!("simId" in stage)) this.end(CloseCode.Goodbye, "goodbye");
    else if (stage.name !== "leaving") this.#enter({ name: "leaving", simId: stage.simId, departure });
  }

  #enter(stage: Stage): void {
    this.#stage = stage;
    this.#waitedMs = 0;
    this.#tellSim();
  }

  #tellSim(): void {
    const stage = this.#stage;
    if (stage.name === "joining") this.#host.sims.to(stage.simId).join(this.id, stage.hello);
    else if (stage.name === "leaving") this.#host.sims.to(stage.simId).leave(this.id, stage.departure);
  }

  #closeSocket(code: number, reason: string): void {
    const socket = this.#socket;
    this.#socket = undefined;
    socket?.close(code, decodeUtf8(truncateUtf8(reason, MAX_CLOSE_REASON_BYTES)));
  }
}
