import type { GatewayEntryWriter, Redirection } from "../../proto/bus_entry.ts";
import type { Line } from "./line.ts";

/** Where a client is: one try of one connection at some gateway. It lasts from a join until it is answered for good. */
export class Seat {
  /** Once its client is playing. */
  line: Line | undefined;
  isOpen = true;
  /** Whether its player is on the way to another world or sim, and it is yet to be sent after. */
  isHeld = false;
  readonly #onVacate: () => void;

  constructor(
    readonly gatewayId: string,
    readonly connection: number,
    readonly outbox: GatewayEntryWriter,
    onVacate: () => void,
  ) {
    this.#onVacate = onVacate;
  }

  close(code: number, reason: string): void {
    if (this.isOpen) this.outbox.close(this.connection, code, reason);
    this.vacate();
  }

  redirect(redirection: Redirection): void {
    if (this.isOpen) this.outbox.redirect(this.connection, redirection);
    this.vacate();
  }

  /** With no answer. A gateway that is still joining asks again. */
  vacate(): void {
    if (this.isOpen) this.#onVacate();
    this.isOpen = false;
    this.line = undefined;
  }
}
