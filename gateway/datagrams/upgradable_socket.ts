import { MAX_CLIENT_MESSAGE_BYTES } from "../../proto/client_message.ts";
import { CloseCode } from "../../proto/close_code.ts";
import { type DatagramOffer, encodeClose, encodeOffer } from "../../proto/datagrams/control.ts";
import { DatagramChannel } from "../../proto/datagrams/datagram_channel.ts";
import { TooLargeError } from "../../proto/datagrams/receive_buffer.ts";
import { SEGMENT_KIND } from "../../proto/datagrams/segment.ts";
import { MalformedError } from "../../proto/malformed.ts";
import type { Clock } from "../../shared/clock.ts";
import { type ClientSocket, MAX_MESSAGE_BURST, MAX_MESSAGES_PER_SECOND, type SocketEvents } from "../connection.ts";
import { MAX_UNSENT_BYTES } from "../socket_writer.ts";

/** An offer that is not taken up is made again after this long, and then after twice as long each time. */
const FIRST_RETRY_MS = 10_000;
/** With no WebSocket, how long a close is sent again before it is given up. */
const LINGER_MS = 1000;
/** A message may take several, with its repeats. */
const SEGMENTS_PER_MESSAGE = 5;

/** A client's way for datagrams, from an address that has proved itself. */
export interface DatagramPeer {
  send(bytes: Uint8Array): void;
  close(): void;
}

/** What a socket needs of the hub that it belongs to. */
export interface UpgradeHost {
  readonly clock: Clock;
  /** With a new ticket, which takes the place of any earlier one. */
  makeOffer(): DatagramOffer;
  /** Has `flush` called once all of this turn's messages are in. */
  flushSoon(): void;
  /** Nothing more will be sent or received. */
  ended(): void;
}

/**
 * Stands between a WebSocket and its connection. It passes messages through until the client takes up an offer of
 * datagrams, and from then on puts them through a channel, whose stream is the WebSocket.
 */
export class UpgradableSocket implements ClientSocket, SocketEvents {
  /** Set as soon as it is made, since each needs the other. */
  connection!: SocketEvents;
  readonly #socket: ClientSocket;
  readonly #host: UpgradeHost;
  #peer: DatagramPeer | undefined;
  #channel: DatagramChannel | undefined;
  /** Whether the client has sent a segment. Until then, its plain messages may still be on their way. */
  #hasSwitched = false;
  #nextOfferMs: number | undefined;
  #retryMs = FIRST_RETRY_MS;
  #longestBytes = 0;
  #segmentBudget = SEGMENTS_PER_MESSAGE * MAX_MESSAGE_BURST;
  #lingersUntilMs = Infinity;
  #hasEnded = false;

  constructor(socket: ClientSocket, host: UpgradeHost) {
    this.#socket = socket;
    this.#host = host;
  }

  get usesDatagrams(): boolean {
    return this.#channel?.usesDatagrams(this.#host.clock.now()) ?? false;
  }

  // From the connection.

  send(bytes: Uint8Array, wholeBytes: number): void {
    const channel = this.#channel;
    if (channel === undefined) return this.#socket.send(bytes, wholeBytes);
    this.#longestBytes = Math.max(wholeBytes, Math.min(this.#longestBytes, channel.unacknowledgedBytes));
    if (this.#isBacklogged) return;
    channel.send(bytes);
    this.#host.flushSoon();
  }

  close(code: number, reason: string): void {
    const channel = this.#channel, nowMs = this.#host.clock.now();
    if (channel?.hasStream === false) {
      this.#lingersUntilMs = nowMs + LINGER_MS;
      channel.send(encodeClose({ code, reason }));
      return channel.flush(nowMs);
    }
    channel?.flushToStream(nowMs);
    this.#socket.close(code, reason);
    this.#end();
  }

  mayUpgrade(): void {
    if (this.#nextOfferMs === undefined) this.#offer();
  }

  // From the WebSocket.

  fromClient(bytes: Uint8Array): void {
    this.#hasSwitched ||= this.#channel !== undefined && bytes[0] === SEGMENT_KIND;
    if (this.#hasSwitched) this.#receive(bytes, "fromStream");
    else this.connection.fromClient(bytes);
  }

  /** A socket that breaks, and is not closed on purpose, leaves the connection to the datagrams. */
  socketClosed(code: number): void {
    const channel = this.#channel;
    if (this.#hasEnded || channel?.hasStream === false) return;
    channel?.loseStream();
    if (code !== CloseCode.Lost || channel?.isLost(this.#host.clock.now()) !== false) this.#lose(code);
  }

  refuse(code: number, reason: string): void {
    this.connection.refuse(code, reason);
  }

  // From the hub.

  attach(peer: DatagramPeer): void {
    this.#peer?.close();
    this.#peer = peer;
    this.#channel ??= new DatagramChannel({
      datagram: (bytes) => this.#peer?.send(bytes),
      stream: (bytes) => this.#hasEnded || this.#socket.send(bytes, this.#longestBytes),
      message: (bytes) => this.connection.fromClient(bytes),
    }, MAX_CLIENT_MESSAGE_BYTES);
    this.#channel.flushToStream(this.#host.clock.now());
  }

  detach(peer: DatagramPeer): void {
    if (this.#peer !== peer) return;
    this.#peer = undefined;
    this.#nextOfferMs = this.#host.clock.now() + this.#retryMs;
  }

  fromDatagram(bytes: Uint8Array): void {
    this.#receive(bytes, "fromDatagram");
  }

  flush(nowMs: number): void {
    // Not from `send`, whose caller does not expect its client to leave meanwhile.
    if (this.#isBacklogged) {
      this.#socket.close(CloseCode.TimedOut, "the client has stopped acknowledging");
      this.#lose(CloseCode.Lost);
    } else if (!this.#hasEnded) this.#channel!.flush(nowMs);
  }

  poll(nowMs: number, elapsedMs: number): void {
    if (this.#peer === undefined && nowMs >= (this.#nextOfferMs ?? Infinity)) this.#offer();
    const channel = this.#channel;
    if (channel === undefined) return;
    const refilled = this.#segmentBudget + SEGMENTS_PER_MESSAGE * MAX_MESSAGES_PER_SECOND * elapsedMs / 1000;
    this.#segmentBudget = Math.min(SEGMENTS_PER_MESSAGE * MAX_MESSAGE_BURST, refilled);
    if (channel.isLost(nowMs) || nowMs >= this.#lingersUntilMs) return this.#lose(CloseCode.Lost);
    if (this.usesDatagrams) this.#retryMs = FIRST_RETRY_MS;
    this.flush(nowMs);
    if (!this.#hasEnded) channel.poll(nowMs);
  }

  get #isBacklogged(): boolean {
    return this.#channel!.unacknowledgedBytes - this.#longestBytes > MAX_UNSENT_BYTES;
  }

  #offer(): void {
    this.#nextOfferMs = this.#host.clock.now() + this.#retryMs;
    this.#retryMs *= 2;
    const offer = encodeOffer(this.#host.makeOffer());
    this.send(offer, offer.length);
  }

  #receive(bytes: Uint8Array, way: "fromStream" | "fromDatagram"): void {
    if (this.#hasEnded) return;
    if (--this.#segmentBudget < 0) {
      const limit = SEGMENTS_PER_MESSAGE * MAX_MESSAGES_PER_SECOND;
      return this.refuse(CloseCode.TooFast, `more than ${limit} segments a second`);
    }
    try {
      this.#channel![way](bytes, this.#host.clock.now());
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      if (error instanceof TooLargeError) this.refuse(CloseCode.TooLarge, error.message);
      else this.refuse(CloseCode.Malformed, `malformed message: ${error.message}`);
    }
  }

  #lose(code: number): void {
    this.#end();
    this.connection.socketClosed(code);
  }

  #end(): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#peer?.close();
    this.#peer = undefined;
    this.#host.ended();
  }
}
