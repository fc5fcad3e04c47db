import { concatenate } from "../proto/arrays.ts";
import { type Entry, readGatewayRecords } from "../proto/bus_entry.ts";
import { CloseCode } from "../proto/close_code.ts";
import { gatewayStream } from "../shared/bus/bus.ts";
import { Endpoint } from "../shared/bus/endpoint.ts";
import { type Cancel, every } from "../shared/clock.ts";
import type { ServiceContext } from "../shared/service/context.ts";
import { type ClientSocket, Connection, type ConnectionHost } from "./connection.ts";
import { SimLinks } from "./sim_links.ts";

const MAX_CONNECTIONS = 10_000;
/** How often unanswered joins and leaves are repeated, and time limits checked. */
const HOUSEKEEPING_MS = 250;

/** Relays between clients and sims. It knows no game, and holds nothing that outlives a socket. */
export class Gateway {
  readonly #context: ServiceContext;
  readonly #host: ConnectionHost;
  readonly #connections = new Map<number, Connection>();
  readonly #cancels: Cancel[] = [];
  #lastConnectionId = 0;
  #stopped = false;

  private constructor(context: ServiceContext, endpoint: Endpoint) {
    this.#context = context;
    this.#host = {
      bus: context.bus,
      sims: new SimLinks(context.id, endpoint, context.clock),
      forget: (connection) => this.#connections.delete(connection.id),
    };
  }

  static async start(context: ServiceContext): Promise<Gateway> {
    const endpoint = new Endpoint(context.bus, context.log);
    const gateway = new Gateway(context, endpoint);
    gateway.#cancels.push(
      await endpoint.listen(gatewayStream(context.id), (entry) => gateway.#deliver(entry)),
      every(context.clock, HOUSEKEEPING_MS, () => {
        // The nominal interval, not the measured one: a stall of our own is nobody else's silence.
        for (const connection of gateway.#connections.values()) connection.wait(HOUSEKEEPING_MS);
      }),
    );
    return gateway;
  }

  /** Why it cannot take a client now, or `undefined` if it can. */
  get unreadyBecause(): string | undefined {
    if (this.#stopped) return "the gateway is shutting down";
    if (!this.#context.bus.healthy) return "the gateway cannot reach its bus";
    return this.#connections.size < MAX_CONNECTIONS ? undefined : `the gateway is full: ${MAX_CONNECTIONS} connections`;
  }

  /** Takes a socket that has just opened. The caller passes its events on to the result. */
  accept(socket: ClientSocket): Connection {
    const connection = new Connection(++this.#lastConnectionId, socket, this.#host);
    const problem = this.unreadyBecause;
    if (problem === undefined) this.#connections.set(connection.id, connection);
    else connection.refuse(CloseCode.Unavailable, problem);
    return connection;
  }

  /** Closes every socket, and tells the sims once. */
  stop(): void {
    this.#stopped = true;
    for (const cancel of this.#cancels.splice(0)) cancel();
    for (const connection of this.#connections.values()) {
      connection.refuse(CloseCode.ShuttingDown, "the gateway is shutting down");
    }
    this.#host.sims.flush();
  }

  #deliver({ writerId, records }: Entry): void {
    const find = (id: number): Connection | undefined => {
      const connection = this.#connections.get(id);
      return connection?.belongsTo(writerId) ? connection : undefined;
    };
    readGatewayRecords(records, {
      accept: (id, welcome) => find(id)?.accepted(welcome),
      message: (id, bytes) => find(id)?.fromSim(bytes),
      // Sockets keep what they are given until it is sent, so each packet gets memory of its own.
      packet: (id, header, body, tail) => find(id)?.fromSim(concatenate(header, body, tail)),
      close: (id, code, reason) => find(id)?.end(code, reason),
    });
  }
}
