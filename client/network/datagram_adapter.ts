import { CloseCode } from "../../proto/close_code.ts";
import { CLOSE_KIND, type DatagramOffer, decodeClose, offerIn } from "../../proto/datagrams/control.ts";
import { DatagramChannel, POLL_MS } from "../../proto/datagrams/datagram_channel.ts";
import { SEGMENT_KIND } from "../../proto/datagrams/segment.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { type Cancel, type Clock, every } from "../../shared/clock.ts";
import { BaseAdapter, type LinkStats, type NetworkAdapter, STREAM_STATS } from "./network_adapter.ts";

const LOST = "the connection was lost";

/** A way for datagrams. Until it is open, and if it never is or has ended, it drops them. */
export interface DatagramSession {
  send(bytes: Uint8Array): void;
  close(): void;
}

export type OpenSession = (offer: DatagramOffer, received: (bytes: Uint8Array) => void) => DatagramSession;

/**
 * Joins through a socket, and adds datagrams if the gateway offers them. Nothing waits for those, so a network that
 * blocks them costs no time. The connection lasts while either the socket or the datagrams work.
 */
export class DatagramAdapter extends BaseAdapter {
  readonly #socket: NetworkAdapter;
  readonly #openSession: OpenSession;
  readonly #clock: Clock;
  #session: DatagramSession | undefined;
  /** From the gateway's first segment, which it sends when it has our session. */
  #channel: DatagramChannel | undefined;
  #stopPolling: Cancel | undefined;

  constructor(socket: NetworkAdapter, openSession: OpenSession, clock: Clock) {
    super();
    this.#socket = socket;
    this.#openSession = openSession;
    this.#clock = clock;
    socket.onOpen(() => this.opened());
    socket.onServerUpdate((bytes) => this.#guard(() => this.#fromSocket(bytes)));
    socket.onClose((code, reason) => {
      if (code === CloseCode.Lost) this.#channel?.loseStream();
      if (code === CloseCode.Lost && this.#channel?.isLost(clock.now()) === false) return;
      this.#letGo();
      this.closed(code, reason);
    });
  }

  open(): void {
    this.#letGo();
    this.#socket.open();
  }

  send(bytes: Uint8Array<ArrayBuffer>): void {
    if (this.#channel === undefined) return this.#socket.send(bytes);
    this.#channel.send(bytes);
    this.#channel.flush(this.#clock.now());
  }

  close(code: number): void {
    this.#channel?.flushToStream(this.#clock.now());
    this.#letGo();
    this.#socket.close(code);
  }

  linkStats(): LinkStats {
    const channel = this.#channel;
    return channel?.usesDatagrams(this.#clock.now()) ? { transport: "webtransport", loss: channel.loss } : STREAM_STATS;
  }

  #fromSocket(bytes: Uint8Array): void {
    if (this.#session && bytes[0] === SEGMENT_KIND) this.#channel ??= this.#startChannel();
    if (this.#channel) this.#channel.fromStream(bytes, this.#clock.now());
    else this.#take(bytes);
  }

  #startChannel(): DatagramChannel {
    const clock = this.#clock;
    const channel: DatagramChannel = new DatagramChannel({
      datagram: (bytes) => this.#channel === channel && this.#session!.send(bytes),
      stream: (bytes) => this.#channel === channel && this.#socket.send(bytes),
      message: (bytes) => this.#channel === channel && this.#take(bytes),
    });
    this.#stopPolling = every(clock, POLL_MS, () => {
      if (channel.isLost(clock.now())) this.#end(CloseCode.Lost, LOST);
      else channel.poll(clock.now());
    });
    return channel;
  }

  #take(bytes: Uint8Array): void {
    if (this.#channel && bytes[0] === CLOSE_KIND) {
      const { code, reason } = decodeClose(bytes);
      return this.#end(code, reason);
    }
    const offer = offerIn(bytes);
    if (offer) {
      this.#session?.close();
      this.#session = this.#openSession(offer, (datagram) =>
        this.#guard(() => {
          this.#channel?.fromDatagram(datagram, this.#clock.now());
          // A hidden tab's timers hardly run.
          this.#channel?.poll(this.#clock.now());
        }));
    }
    this.received(bytes);
  }

  #guard(receive: () => void): void {
    try {
      receive();
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.#end(CloseCode.Malformed, `the server sent a malformed message: ${error.message}`);
    }
  }

  #end(code: number, reason: string): void {
    this.close(code);
    this.closed(code, reason);
  }

  #letGo(): void {
    this.#stopPolling?.();
    this.#session?.close();
    this.#session = this.#channel = undefined;
  }
}
