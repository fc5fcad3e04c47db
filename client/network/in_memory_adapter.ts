import { type Clock, systemClock } from "../../shared/clock.ts";
import { BaseAdapter } from "./network_adapter.ts";

/** A gateway in this process. */
export interface LocalGateway {
  accept(socket: { send(bytes: Uint8Array): void; close(code: number, reason: string): void }): {
    fromClient(bytes: Uint8Array): void;
    socketClosed(code: number): void;
  };
}

/** Joins a client to a gateway in the same process. As with a socket, nothing arrives during the call that sent it. */
export class InMemoryAdapter extends BaseAdapter {
  readonly #gateway: LocalGateway;
  readonly #clock: Clock;
  #connection: ReturnType<LocalGateway["accept"]> | undefined;
  #ended = false;

  constructor(gateway: LocalGateway, clock: Clock = systemClock) {
    super();
    this.#gateway = gateway;
    this.#clock = clock;
  }

  open(): void {
    this.#later(() => this.opened());
    this.#connection = this.#gateway.accept({
      send: (bytes) => this.#later(() => this.received(bytes)),
      close: (code, reason) => this.#end(code, reason),
    });
  }

  send(bytes: Uint8Array<ArrayBuffer>): void {
    this.#later(() => this.#connection?.fromClient(bytes));
  }

  close(code: number): void {
    this.#end(code, "");
  }

  #end(code: number, reason: string): void {
    this.#later(() => {
      this.#connection?.socketClosed(code);
      this.closed(code, reason);
    });
    this.#ended = true;
  }

  #later(action: () => void): void {
    if (!this.#ended) this.#clock.after(0, action);
  }
}
