import { checkAdapter, type NetworkAdapter } from "./network_adapter.ts";

/** A client's way to its gateway, and what is known of it. */
export interface NetworkManager {
  readonly adapter: NetworkAdapter;
  /** Smoothed, and without the time that an input waits in the sim. */
  readonly roundTripMs: number;
  /** About how far the delays of recent packets range to either side. */
  readonly jitterMs: number;
  /** Goes on through another adapter that carries the same connection, such as one that wraps `adapter`. */
  setAdapter(adapter: NetworkAdapter): void;
}

/** What a client does with what its adapter tells it, and what it has measured. */
export interface NetworkUser {
  opened(): void;
  received(bytes: Uint8Array): void;
  closed(code: number, reason: string): void;
  roundTripMs(): number;
  jitterMs(): number;
}

export class AdapterHolder implements NetworkManager {
  adapter!: NetworkAdapter;
  readonly #user: NetworkUser;

  constructor(adapter: NetworkAdapter, user: NetworkUser) {
    this.#user = user;
    this.setAdapter(adapter);
  }

  get roundTripMs(): number {
    return this.#user.roundTripMs();
  }

  get jitterMs(): number {
    return this.#user.jitterMs();
  }

  setAdapter(adapter: NetworkAdapter): void {
    this.adapter = checkAdapter(adapter);
    adapter.onOpen(this.#user.opened);
    adapter.onServerUpdate(this.#user.received);
    adapter.onClose(this.#user.closed);
  }
}
