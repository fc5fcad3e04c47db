import { BitReader, BitWriter, decodeUtf8, truncateUtf8 } from "./bit_stream.ts";
import type { EntityMap } from "./fields/entity.ts";
import type { ValueCodec, Values } from "./fields/value_codec.ts";
import { MalformedError } from "./malformed.ts";

// An envelope holds one of a game's messages, in either direction:
//
//   varint  four times the message's index in the game's list, plus the envelope's kind
//   varint  the request's id, in all but a plain message
//   the values; or in a failure, a byte for its cause and then text, to the end

const KINDS = ["message", "request", "reply", "failure"] as const;
const FAILURES = ["refused", "failed", "unhandled"] as const;
const MAX_REASON_BYTES = 256;

/** Why the other end gave no reply: its handler said no, its handler broke, or it has none. */
export type Failure = (typeof FAILURES)[number];

export type Envelope =
  | { readonly kind: "message"; readonly index: number; readonly values: Values }
  | { readonly kind: "request" | "reply"; readonly index: number; readonly id: number; readonly values: Values }
  | {
    readonly kind: "failure";
    readonly index: number;
    readonly id: number;
    readonly failure: Failure;
    readonly reason: string;
  };

/** The codecs of one of a game's messages. Only a request has a reply. */
export interface MessageCodecs {
  readonly body: ValueCodec;
  readonly reply: ValueCodec | undefined;
}

/** Throws a `RangeError` for a value that its field cannot carry. */
export function encodeEnvelope(
  codecs: readonly MessageCodecs[],
  envelope: Envelope,
  toNetworkId: EntityMap,
): Uint8Array {
  const writer = new BitWriter(32);
  writer.writeVarint(envelope.index * KINDS.length + KINDS.indexOf(envelope.kind));
  if (envelope.kind !== "message") writer.writeVarint(envelope.id);
  if (envelope.kind === "failure") {
    writer.writeBits(FAILURES.indexOf(envelope.failure), 8);
    writer.writeBytes(truncateUtf8(envelope.reason, MAX_REASON_BYTES));
  } else {
    const { body, reply } = codecs[envelope.index];
    writer.writeBytes((envelope.kind === "reply" ? reply! : body).encode(envelope.values, toNetworkId));
  }
  return writer.toBytes();
}

export function decodeEnvelope(
  codecs: readonly MessageCodecs[],
  bytes: Uint8Array,
  fromNetworkId: EntityMap,
): Envelope {
  const reader = new BitReader(bytes);
  const head = reader.readVarint();
  const [index, kind] = [Math.floor(head / KINDS.length), KINDS[head % KINDS.length]];
  if (index >= codecs.length) throw new MalformedError(`the game has no message ${index}`);
  const { body, reply } = codecs[index];
  if ((kind === "message") !== (reply === undefined)) {
    throw new MalformedError(`${body.layout.name} cannot be a ${kind}`);
  }

  const rest = (): Uint8Array => reader.readBytes(reader.remainingBits / 8);
  const valuesOf = (codec: ValueCodec): Values => codec.decode(rest(), fromNetworkId);
  if (kind === "message") return { kind, index, values: valuesOf(body) };
  const id = reader.readVarint();
  if (kind !== "failure") return { kind, index, id, values: valuesOf(kind === "reply" ? reply! : body) };
  const failure = FAILURES[reader.readBits(8)];
  if (failure === undefined || reader.remainingBits > 8 * MAX_REASON_BYTES) {
    throw new MalformedError(`a failure needs a known cause, and at most ${MAX_REASON_BYTES} bytes of text`);
  }
  return { kind, index, id, failure, reason: decodeUtf8(rest()) };
}

/** An envelope for another world than it was written in, where the entities that it names do not exist. */
export function withoutReferences(codecs: readonly MessageCodecs[], bytes: Uint8Array): Uint8Array {
  return encodeEnvelope(codecs, decodeEnvelope(codecs, bytes, () => null), () => null);
}

export function mapEnvelope(codecs: readonly MessageCodecs[], envelope: Envelope, map: EntityMap): Envelope {
  if (envelope.kind === "failure") return envelope;
  const { body, reply } = codecs[envelope.index];
  return { ...envelope, values: (envelope.kind === "reply" ? reply! : body).mapEntities(envelope.values, map) };
}
