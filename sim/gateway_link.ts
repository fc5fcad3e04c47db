import { GatewayEntryWriter, type JoinRequest, type LeaveAction, type SimRecords } from "../proto/bus_entry.ts";
import { CloseCode } from "../proto/close_code.ts";
import { MalformedError } from "../proto/malformed.ts";
import { Seat } from "./sessions/seat.ts";

/** What takes the records that no session is there for. */
export interface Doorway {
  /** It must answer or vacate the seat in the end. */
  enter(seat: Seat, request: JoinRequest): void;
  move(letter: Uint8Array): void;
  inquiry(text: string): void;
}

/** A sim's dealings with one gateway. The bus may lose a record and the gateway repeat it, so each is idempotent. */
export class GatewayLink implements SimRecords {
  readonly outbox: GatewayEntryWriter;
  readonly #gatewayId: string;
  readonly #doorway: Doorway;
  /** By the gateway's number for each. */
  readonly #seats = new Map<number, Seat>();

  constructor(simId: string, gatewayId: string, doorway: Doorway) {
    this.outbox = new GatewayEntryWriter(simId);
    this.#gatewayId = gatewayId;
    this.#doorway = doorway;
  }

  get idle(): boolean {
    return this.#seats.size === 0;
  }

  join(connection: number, request: JoinRequest): void {
    if (this.#seats.has(connection)) return this.#seats.get(connection)!.line?.welcome();
    const seat = new Seat(this.#gatewayId, connection, this.outbox, () => this.#seats.delete(connection));
    this.#seats.set(connection, seat);
    this.#doorway.enter(seat, request);
  }

  input(connection: number, message: Uint8Array): void {
    const seat = this.#seats.get(connection);
    if (seat === undefined) return this.outbox.redirect(connection, { cause: "unknown" });
    const { line } = seat;
    try {
      line?.receive(message);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      line!.host.roster.leave(line!.session, "lost", CloseCode.Malformed, `malformed input: ${error.message}`);
    }
  }

  leave(connection: number, action: LeaveAction): void {
    const seat = this.#seats.get(connection);
    const line = seat?.line;
    if (seat?.isHeld && action === "despawnAll") return;
    if (line && action === "clear") line.host.roster.drop(line.session, CloseCode.Goodbye, "goodbye");
    else if (line) line.host.roster.leave(line.session, "goodbye", CloseCode.Goodbye, "goodbye");
    else if (seat) seat.close(CloseCode.Goodbye, "goodbye");
    // Its player may have gone to another sim, where the goodbye is still to be said.
    else this.outbox.redirect(connection, { cause: "unknown" });
  }

  move(letter: Uint8Array): void {
    this.#doorway.move(letter);
  }

  inquiry(text: string): void {
    this.#doorway.inquiry(text);
  }
}
