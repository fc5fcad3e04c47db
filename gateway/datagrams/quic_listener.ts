import { Buffer } from "node:buffer";
import type { Clock } from "../../shared/clock.ts";
import type { DatagramHub } from "./datagram_hub.ts";

/** From a first packet until a ticket is shown. */
const HANDSHAKE_LIMIT_MS = 4000;
/** At once. A client that finds no room stays on its WebSocket, and is offered datagrams again later. */
const MAX_HANDSHAKES = 512;
/** Datagrams that QUIC has not yet taken for one client. More are dropped. */
const MAX_WAITING = 64;
/** What HTTP/3 puts before each datagram of the session on a connection's first stream. */
const SESSION_ID = 0;

const TRANSPORT = {
  alpnProtocols: ["h3"],
  // Deno does not notice a browser's `close()`, so this is what ends its connection.
  maxIdleTimeout: 4000,
  // Those that HTTP/3 itself needs. No message goes on them.
  maxConcurrentBidirectionalStreams: 1,
  maxConcurrentUnidirectionalStreams: 3,
  congestionControl: "low-latency",
} satisfies Partial<Deno.QuicListenOptions>;

/** Both in PEM. */
export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

/** Takes WebTransport sessions on a UDP port, and hands each to the hub. It holds all that is particular to Deno's QUIC. */
export class QuicListener {
  readonly stats = { sentBytes: 0, receivedBytes: 0 };
  readonly #endpoint: Deno.QuicEndpoint;
  readonly #clock: Clock;
  /** One for each certificate so far. If an old one were collected, Deno would stop the whole endpoint listening. */
  readonly #listeners: Deno.QuicListener[] = [];
  #handshakeCount = 0;
  #isClosed = false;

  /** Throws if the address cannot be had. */
  constructor(hostname: string, port: number, clock: Clock) {
    this.#endpoint = new Deno.QuicEndpoint({ hostname, port });
    this.#clock = clock;
  }

  get port(): number {
    return this.#endpoint.addr.port;
  }

  /** For sessions from now on. Those that are open go on. */
  useCertificate({ cert, key }: KeyPair): void {
    this.#listeners.push(this.#endpoint.listen({ ...TRANSPORT, cert, key }));
  }

  /** Needs a certificate. Resolves after `close`, and rejects if it can take no more sessions for another reason. */
  async serve(hub: DatagramHub): Promise<void> {
    try {
      for (;;) {
        // To read any property of this uses it up.
        const incoming = await this.#listeners[0].incoming();
        if (this.#handshakeCount >= Math.min(MAX_HANDSHAKES, 2 * hub.ticketCount)) incoming.ignore();
        else void this.#carry(incoming, hub);
      }
    } catch (error) {
      if (!this.#isClosed) throw error;
    }
  }

  close(): void {
    this.#isClosed = true;
    this.#endpoint.close();
  }

  async #carry(incoming: Deno.QuicIncoming, hub: DatagramHub): Promise<void> {
    const session = await this.#shakeHands(incoming);
    if (session === undefined) return;
    const { connection, ticket, read } = session, { stats } = this;
    let waiting = 0;
    const sent = (): void => void waiting--;
    const peer = {
      send(bytes: Uint8Array): void {
        if (waiting === MAX_WAITING) return;
        const datagram = Buffer.allocUnsafe(1 + bytes.length);
        datagram[0] = SESSION_ID;
        datagram.set(bytes, 1);
        stats.sentBytes += bytes.length;
        waiting++;
        connection.sendDatagram(datagram).then(sent, sent);
      },
      close: (): void => connection.close(),
    };
    const socket = hub.attach(ticket, peer);
    if (socket === undefined) return connection.close();
    for (let datagram; (datagram = await read().catch(ignore));) {
      stats.receivedBytes += datagram.length - 1;
      if (datagram[0] === SESSION_ID) socket.fromDatagram(datagram.subarray(1));
    }
    socket.detach(peer);
    // This also keeps it referred to until now. Once collected, it would close its streams, and the browser the session.
    session.transport.close();
  }

  /** QUIC's handshake proves the client's address, and until then sends it at most three times what it has sent. */
  async #shakeHands(incoming: Deno.QuicIncoming): Promise<QuicSession | undefined> {
    this.#handshakeCount++;
    let connection: Deno.QuicConn | undefined, isLate = false;
    const cancel = this.#clock.after(HANDSHAKE_LIMIT_MS, () => {
      isLate = true;
      connection?.close();
    });
    try {
      connection = await incoming.accept<false>();
      connection.closed.catch(ignore);
      if (isLate) return void connection.close();
      // The session would read datagrams too, into a queue that keeps only the latest. This ends its loop.
      const read = connection.readDatagram.bind(connection);
      connection.readDatagram = () => Promise.reject(new Error("The listener reads the datagrams"));
      const transport = await Deno.upgradeWebTransport(connection);
      transport.closed.catch(ignore);
      return { connection, transport, read, ticket: new URL(transport.url).pathname.slice(1) };
    } catch {
      // Anyone may send anything to the port.
      return void connection?.close();
    } finally {
      cancel();
      this.#handshakeCount--;
    }
  }
}

interface QuicSession {
  readonly connection: Deno.QuicConn;
  readonly transport: WebTransport;
  readonly ticket: string;
  read(): Promise<Uint8Array>;
}

function ignore(): undefined {}
