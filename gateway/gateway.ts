import { type ClientAddress, type Entry, readGatewayRecords } from "../proto/bus_entry.ts";
import { CloseCode } from "../proto/close_code.ts";
import { type Cancel, every } from "../shared/clock.ts";
import { gatewayStream } from "../shared/service/bus/bus.ts";
import { Endpoint } from "../shared/service/bus/endpoint.ts";
import type { ServiceContext } from "../shared/service/context.ts";
import type { Metrics } from "../shared/service/metrics.ts";
import { type ClientSocket, Connection, type ConnectionHost } from "./connection.ts";
import { Router, type SimReceiver } from "./router.ts";

export const DEFAULT_MAX_CONNECTIONS = 10_000;
/** How often unanswered joins and leaves are repeated, and time limits checked. */
const HOUSEKEEPING_MS = 250;
/** Small, since a slow socket's packet keeps the whole of its slab alive. */
const SLAB_BYTES = 8192;

export interface GatewayOptions {
  /** Up to 64 letters and digits that nobody could guess. */
  readonly makeSecret: () => string;
  /** Default: everyone is let in, with no identity. */
  readonly authenticate?: ConnectionHost["authenticate"];
  readonly maxConnections?: number;
}

/** Relays between clients and sims. It knows no game, and holds nothing that outlives a socket. */
export class Gateway {
  readonly #context: ServiceContext;
  readonly #host: ConnectionHost;
  readonly maxConnections: number;
  readonly #connections = new Set<Connection>();
  readonly #cancels: Cancel[] = [];
  #stopped = false;
  #slab = new Uint8Array(0);
  #slabUsed = 0;

  private constructor(context: ServiceContext, endpoint: Endpoint, options: GatewayOptions) {
    this.#context = context;
    this.maxConnections = options.maxConnections ?? DEFAULT_MAX_CONNECTIONS;
    this.#host = {
      router: new Router(context, endpoint, options.makeSecret),
      stats: { sentBytes: 0, receivedBytes: 0, closes: new Map() },
      authenticate: options.authenticate ?? (() => Promise.resolve(undefined)),
      forget: (connection) => this.#connections.delete(connection),
    };
    if (context.metrics) this.#show(context.metrics);
  }

  static async start(context: ServiceContext, options: GatewayOptions): Promise<Gateway> {
    const endpoint = new Endpoint(context);
    const gateway = new Gateway(context, endpoint, options);
    const stream = await endpoint.listen(gatewayStream(context.id), (entry) => gateway.#deliver(entry));
    gateway.#cancels.push(
      () => stream.cancel(),
      every(context.clock, HOUSEKEEPING_MS, () => {
        const { healthy } = context.bus;
        // The nominal interval, not the measured one: a stall of our own is nobody else's silence.
        for (const connection of gateway.#connections) connection.wait(HOUSEKEEPING_MS, healthy);
      }),
    );
    return gateway;
  }

  /** Why it cannot take a client now, or `undefined` if it can. */
  get unreadyBecause(): string | undefined {
    if (this.#stopped) return "the gateway is shutting down";
    if (!this.#context.bus.healthy) return "the gateway cannot reach its bus";
    const isFull = this.#connections.size >= this.maxConnections;
    return isFull ? `the gateway is full: ${this.maxConnections} connections` : undefined;
  }

  /** Takes a socket that has just opened. The caller passes its events on to the result. */
  accept(socket: ClientSocket, address?: ClientAddress): Connection {
    const connection = new Connection(socket, this.#host, address);
    const problem = this.unreadyBecause;
    if (problem === undefined) this.#connections.add(connection);
    else connection.refuse(CloseCode.Unavailable, problem);
    return connection;
  }

  /** Closes every socket, which sends its client to another gateway, and tells the sims once. */
  stop(): void {
    this.#stopped = true;
    for (const cancel of this.#cancels.splice(0)) cancel();
    for (const connection of this.#connections) {
      connection.refuse(CloseCode.ShuttingDown, "the gateway is shutting down");
    }
    this.#host.router.sims.flush();
  }

  #deliver({ writerId, records }: Entry): void {
    const { receivers } = this.#host.router;
    const find = (number: number): SimReceiver | undefined => {
      const receiver = receivers.get(number);
      return receiver?.belongsTo(writerId) ? receiver : undefined;
    };
    readGatewayRecords(records, {
      accept: (number, epoch, welcome) => find(number)?.accepted(epoch, welcome),
      message: (number, bytes) => find(number)?.fromSim(bytes),
      packet: (number, header, body, tail) => find(number)?.fromSim(this.#join(header, body, tail)),
      adopt: (number, epoch, region) => receivers.get(number)?.adopted(writerId, epoch, region),
      redirect: (number, redirection) => find(number)?.redirected(redirection),
      close: (number, code, reason) => find(number)?.closed(code, reason),
    });
  }

  /** A socket keeps a packet until it is sent, so its memory is never reused. One allocation serves many. */
  #join(header: Uint8Array, body: Uint8Array, tail: Uint8Array): Uint8Array {
    const length = header.length + body.length + tail.length;
    if (this.#slabUsed + length > this.#slab.length) {
      [this.#slab, this.#slabUsed] = [new Uint8Array(Math.max(SLAB_BYTES, length)), 0];
    }
    const packet = this.#slab.subarray(this.#slabUsed, this.#slabUsed += length);
    packet.set(header);
    packet.set(body, header.length);
    packet.set(tail, header.length + body.length);
    return packet;
  }

  #show(metrics: Metrics): void {
    const { stats } = this.#host;
    metrics.gauge("connections", "Clients' sockets", () => this.#connections.size);
    metrics.counter("socket_sent_bytes_total", "Bytes to clients", () => stats.sentBytes);
    metrics.counter("socket_received_bytes_total", "Bytes from clients", () => stats.receivedBytes);
    metrics.counter("closes_total", "Sockets that the gateway closed", () => ({ label: "code", values: stats.closes }));
  }
}
