import { type Departure, GatewayEntryWriter, type JoinRequest, type SimRecords } from "../proto/bus_entry.ts";
import { CloseCode } from "../proto/close_code.ts";
import { encodeControl } from "../proto/control.ts";
import { MalformedError } from "../proto/malformed.ts";
import { schemaOf } from "../shared/game.ts";
import type { HostedWorld } from "./hosted_world.ts";
import type { Session } from "./session.ts";

/** A sim's dealings with one gateway. The bus may lose a record and the gateway repeat it, so each is idempotent. */
export class GatewayLink implements SimRecords {
  readonly outbox: GatewayEntryWriter;
  readonly #worlds: ReadonlyMap<string, HostedWorld>;
  /** By the gateway's number for the connection. */
  readonly #sessions = new Map<number, Session>();

  constructor(simId: string, worlds: ReadonlyMap<string, HostedWorld>) {
    this.outbox = new GatewayEntryWriter(simId);
    this.#worlds = worlds;
  }

  get idle(): boolean {
    return this.#sessions.size === 0;
  }

  join(connection: number, request: JoinRequest): void {
    const session = this.#sessions.get(connection) ?? this.#admit(connection, request);
    if (session === undefined) return;
    this.#sessions.set(connection, session);
    const strategies = this.#worlds.get(request.world)!.server.strategies.map(({ name }) => name);
    this.outbox.accept(connection, encodeControl({ type: "welcome", playerId: session.id, strategies }));
  }

  input(connection: number, message: Uint8Array): void {
    const session = this.#sessions.get(connection);
    if (session === undefined) return this.outbox.close(connection, CloseCode.WorldLost, "the session has ended");
    try {
      session.receive(message);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      session.lose(CloseCode.Malformed, `malformed input: ${error.message}`);
    }
  }

  leave(connection: number, departure: Departure): void {
    const leaveReason = departure === "despawnAll" ? "goodbye" : "lost";
    const session = this.#sessions.get(connection);
    if (session) session.end({ departure, leaveReason, code: CloseCode.Goodbye, reason: "goodbye" });
    else this.outbox.close(connection, CloseCode.Goodbye, "goodbye");
  }

  #admit(connection: number, { world, schemaHash, strategy, name }: JoinRequest): Session | undefined {
    const { outbox } = this;
    const host = this.#worlds.get(world);
    if (host === undefined) {
      outbox.close(connection, CloseCode.UnknownWorld, `this sim does not host world ${world}`);
      return undefined;
    }
    const { game, strategies } = host.server;
    const { hash, declarations } = schemaOf(game);
    const isPlain = schemaHash === undefined;
    if (!isPlain && schemaHash !== hash) {
      outbox.message(connection, encodeControl({ type: "schema", declarations }));
      outbox.close(connection, CloseCode.WrongSchema, "the client and the server declare the game differently");
      return undefined;
    }
    const usable = strategies.filter(({ carries = "viewStates" }) => !isPlain || carries === "viewStates");
    const chosen = usable.find(({ name }) => name === (strategy ?? name));
    if (chosen === undefined) {
      const offered = usable.map(({ name }) => name).join(", ") || "none";
      outbox.close(connection, CloseCode.UnknownStrategy, `this client's choice of strategy is: ${offered}`);
      return undefined;
    }
    const seat = { connection, outbox, vacate: () => this.#sessions.delete(connection) };
    return host.join(seat, { name, isPlain, strategy: strategies.indexOf(chosen) });
  }
}
