import { GatewayEntryWriter, type JoinRequest, type LeaveAction, type SimRecords } from "../proto/bus_entry.ts";
import { CloseCode } from "../proto/close_code.ts";
import { RemoteClient } from "./players/remote_client.ts";

/** Takes the records that no session is there for. */
export interface LinkListener {
  /** It must admit the client, or else close, redirect or forget it in the end. */
  join(client: RemoteClient, request: JoinRequest): void;
  move(message: Uint8Array): void;
  inquiry(text: string): void;
  peer(message: Uint8Array): void;
  region(mail: Uint8Array, simId: string): void;
}

/** A sim's dealings with one gateway. The bus may lose a record and the gateway repeat it, so each is idempotent. */
export class GatewayLink implements SimRecords {
  /** The gateway's next entry. */
  readonly entry: GatewayEntryWriter;
  /** How long the entry that is being read has waited in the stream. */
  waitedMs = 0;
  readonly #gatewayId: string;
  readonly #listener: LinkListener;
  /** By the gateway's number for each. */
  readonly #clients = new Map<number, RemoteClient>();

  constructor(simId: string, gatewayId: string, listener: LinkListener) {
    this.entry = new GatewayEntryWriter(simId);
    this.#gatewayId = gatewayId;
    this.#listener = listener;
  }

  get idle(): boolean {
    return this.#clients.size === 0 && this.entry.byteLength === 0;
  }

  join(connection: number, request: JoinRequest): void {
    if (this.#clients.has(connection)) return this.#clients.get(connection)!.listener?.joinRepeated();
    this.#listener.join(this.adopt(connection), request);
  }

  /** Makes the client of a connection, in place of any that it has. */
  adopt(connection: number): RemoteClient {
    this.#clients.get(connection)?.forget();
    const client = new RemoteClient(this.#gatewayId, connection, this.entry, () => this.#clients.delete(connection));
    this.#clients.set(connection, client);
    return client;
  }

  input(connection: number, message: Uint8Array): void {
    const client = this.#clients.get(connection);
    if (client) client.listener?.receive(message, this.waitedMs);
    else this.entry.redirect(connection, { cause: "unknown" });
  }

  leave(connection: number, action: LeaveAction): void {
    const client = this.#clients.get(connection);
    if (client?.isHeld && action === "despawnAll") return;
    if (client?.listener) client.listener.leave(action);
    else if (client) client.close(CloseCode.Goodbye, "goodbye");
    // Its player may have gone to another sim, where the goodbye is still to be said.
    else this.entry.redirect(connection, { cause: "unknown" });
  }

  move(message: Uint8Array): void {
    this.#listener.move(message);
  }

  inquiry(text: string): void {
    this.#listener.inquiry(text);
  }

  peer(message: Uint8Array): void {
    this.#listener.peer(message);
  }

  region(mail: Uint8Array): void {
    this.#listener.region(mail, this.#gatewayId);
  }
}
