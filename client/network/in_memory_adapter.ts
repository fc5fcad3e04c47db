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

  constructor(gateway: LocalGateway, clock: Clock = systemClock) {
    super();
    this.#gateway = gateway;
    this.#clock = clock;
  }

  open(): void {
    const later = (action: () => void): unknown =>
      this.#clock.after(0, () => this.#connection === connection && action());
    later(() => this.opened());
    const connection = this.#connection = this.#gateway.accept({
      send: (bytes) => later(() => this.received(bytes)),
      close: (code, reason) =>
        later(() => {
          this.#connection = undefined;
          this.closed(code, reason);
        }),
    });
  }

  send(bytes: Uint8Array<ArrayBuffer>): void {
    const connection = this.#connection;
    if (connection) this.#clock.after(0, () => connection.fromClient(bytes));
  }

  close(code: number): void {
    const connection = this.#connection;
    this.#connection = undefined;
    if (connection) this.#clock.after(0, () => connection.socketClosed(code));
  }
}
