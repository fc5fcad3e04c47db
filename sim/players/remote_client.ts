import type { GatewayEntryWriter, LeaveAction, Redirection } from "../../proto/bus_entry.ts";

/** Takes what a gateway says of a client that is playing. */
export interface ClientListener {
  /** The gateway has not heard that it is in. */
  joinRepeated(): void;
  /** It counts as having come `waitedMs` ago. */
  receive(message: Uint8Array, waitedMs: number): void;
  leave(action: LeaveAction): void;
}

/** A client at some gateway, for one attempt to join. It lasts from that join until it is closed or redirected. */
export class RemoteClient {
  /** Once it is playing. */
  listener: ClientListener | undefined;
  isOpen = true;
  /** Whether its player is on the way to another world or sim, and it is yet to be sent after. */
  isHeld = false;
  readonly #onForget: () => void;

  constructor(
    readonly gatewayId: string,
    readonly connection: number,
    readonly entry: GatewayEntryWriter,
    onForget: () => void,
  ) {
    this.#onForget = onForget;
  }

  close(code: number, reason: string): void {
    if (this.isOpen) this.entry.close(this.connection, code, reason);
    this.forget();
  }

  redirect(redirection: Redirection): void {
    if (this.isOpen) this.entry.redirect(this.connection, redirection);
    this.forget();
  }

  /** Ends it with no answer. A gateway that is still joining asks again. */
  forget(): void {
    if (this.isOpen) this.#onForget();
    this.isOpen = false;
    this.listener = undefined;
  }
}
