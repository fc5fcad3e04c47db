import type { DatagramOffer } from "../../proto/datagrams/control.ts";
import { POLL_MS } from "../../proto/datagrams/datagram_channel.ts";
import { type Cancel, type Clock, every } from "../../shared/clock.ts";
import type { ClientSocket, SocketEvents, SocketUpgrader } from "../connection.ts";
import { type DatagramPeer, UpgradableSocket } from "./upgradable_socket.ts";

export interface HubOptions {
  readonly clock: Clock;
  /** Letters and digits that nobody could guess. */
  makeSecret(): string;
  /** `host` is the Host header of the client's WebSocket. */
  offerFor(ticket: string, host: string | undefined): DatagramOffer;
}

/**
 * Joins datagram sessions to the connections that they were offered to. Only a client that has been welcomed gets a
 * ticket, so its origin, its token and the limits on its address have been checked, once, on its WebSocket.
 */
export class DatagramHub implements SocketUpgrader {
  readonly stop: Cancel;
  readonly #options: HubOptions;
  readonly #sockets = new Set<UpgradableSocket>();
  readonly #byTicket = new Map<string, UpgradableSocket>();
  readonly #due = new Set<UpgradableSocket>();

  constructor(options: HubOptions) {
    const { clock } = this.#options = options;
    let lastMs = clock.now();
    this.stop = every(clock, POLL_MS, () => {
      const nowMs = clock.now();
      for (const socket of this.#sockets) socket.poll(nowMs, nowMs - lastMs);
      lastMs = nowMs;
    });
  }

  /** Offers that have not been taken up. */
  get ticketCount(): number {
    return this.#byTicket.size;
  }

  /** Connections whose packets go in datagrams now. */
  get userCount(): number {
    return this.#sockets.values().reduce((count, { usesDatagrams }) => count + Number(usesDatagrams), 0);
  }

  wrap(
    webSocket: ClientSocket,
    host: string | undefined,
    accept: (socket: ClientSocket) => SocketEvents,
    ended: () => void,
  ): SocketEvents {
    const { clock, makeSecret, offerFor } = this.#options;
    let ticket = "";
    const socket: UpgradableSocket = new UpgradableSocket(webSocket, {
      clock,
      makeOffer: () => {
        this.#byTicket.delete(ticket);
        this.#byTicket.set(ticket = makeSecret(), socket);
        return offerFor(ticket, host);
      },
      flushSoon: () => {
        if (this.#due.size === 0) queueMicrotask(() => this.#flush());
        this.#due.add(socket);
      },
      ended: () => {
        this.#byTicket.delete(ticket);
        this.#sockets.delete(socket);
        ended();
      },
    });
    this.#sockets.add(socket);
    socket.connection = accept(socket);
    return socket;
  }

  /** Returns where the session's datagrams and its end are to go, or nothing if the ticket is not good. */
  attach(ticket: string, peer: DatagramPeer): Pick<UpgradableSocket, "fromDatagram" | "detach"> | undefined {
    const socket = this.#byTicket.get(ticket);
    this.#byTicket.delete(ticket);
    socket?.attach(peer);
    return socket;
  }

  #flush(): void {
    const nowMs = this.#options.clock.now();
    for (const socket of this.#due) {
      this.#due.delete(socket);
      socket.flush(nowMs);
    }
  }
}
