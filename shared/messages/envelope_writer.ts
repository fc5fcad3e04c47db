import { describeValue } from "../../base/values.ts";
import { encodeEnvelope, type Failure } from "../../proto/envelope.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import { type AnyGame, schemaOf } from "../game.ts";
import type { MessageType, RequestType } from "./message.ts";

/** The type's place in the game's list. Throws unless it is there, and of this kind. */
export function indexOfMessage(game: AnyGame, type: MessageType | RequestType, kind: "message" | "request"): number {
  if (type?.kind !== kind) {
    const given = type?.kind ? `the ${type.kind} ${type.name}` : describeValue(type);
    throw new TypeError(`Expected a ${kind}, not ${given}`);
  }
  const index = game.messages.indexOf(type);
  if (index < 0) throw new TypeError(`${type.name} is not among the game's messages: list it there`);
  return index;
}

/** Turns what a game asks to send into envelopes. It throws at any mistake, so nothing wrong is ever queued. */
export class EnvelopeWriter {
  constructor(readonly game: AnyGame, readonly maxBytes: number, readonly toNetworkId: EntityMap) {}

  message(type: MessageType, values: object = {}): Uint8Array {
    return this.withValues("message", indexOfMessage(this.game, type, "message"), 0, values);
  }

  withValues(kind: "message" | "request" | "reply", index: number, id: number, given: object): Uint8Array {
    const { messages } = schemaOf(this.game);
    const { layout } = kind === "reply" ? messages[index].reply! : messages[index].body;
    const bytes = encodeEnvelope(
      messages,
      { kind, index, id, values: layout.merge(layout.defaults, given) },
      this.toNetworkId,
    );
    if (bytes.length <= this.maxBytes) return bytes;
    throw new RangeError(
      `Cannot send ${layout.name}: it takes ${bytes.length} bytes, and the limit is ${this.maxBytes}`,
    );
  }

  failure(index: number, id: number, failure: Failure, reason: string): Uint8Array {
    return encodeEnvelope(
      schemaOf(this.game).messages,
      { kind: "failure", index, id, failure, reason },
      this.toNetworkId,
    );
  }
}
