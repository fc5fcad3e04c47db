import { describeValue, isObject } from "../../../base/values.ts";
import { type Batch, FROM_CLIENT, newIn } from "../../../proto/batch.ts";
import { decodeEnvelope, encodeEnvelope, type Envelope } from "../../../proto/envelope.ts";
import { refuse } from "../../../proto/fields/fault.ts";
import type { ValueSnapshot } from "../../../proto/fields/value_codec.ts";
import { MalformedError } from "../../../proto/malformed.ts";
import { unpack } from "../../../proto/msgpack.ts";
import { type AnyGame, schemaOf } from "../../../shared/game.ts";
import { type Controls, InputRules } from "../../../shared/input/input_rules.ts";
import { mergePlainFields, toPlainFields } from "../../../shared/sync/plain_values.ts";

/** What a client with no schema tells the sim, in the engine's terms. Each part may be missing. */
export interface PlainInput {
  readonly ack?: number;
  readonly resync: boolean;
  readonly viewRadius?: number;
  readonly messagesReceived?: number;
  readonly controls?: ValueSnapshot;
  readonly firstMessage?: number;
  /** Those that are new. */
  readonly envelopes: readonly Uint8Array[];
}

/** Translates for a client that speaks MessagePack, and knows the game only by its names. References stay NetworkIds. */
export class PlainClient {
  /** Whether it has ever said how many messages it has received. If not, those that are sent count as received. */
  countsMessages = false;
  readonly #game: AnyGame;
  readonly #rules: InputRules;
  #held: Controls;

  constructor(game: AnyGame) {
    this.#game = game;
    this.#rules = new InputRules(schemaOf(game).input.layout);
    this.#held = this.#rules.layout.defaults;
  }

  /** `received` is how many of its messages the sim has. Only those that come next are read. Throws a `MalformedError`. */
  read(bytes: Uint8Array, received: number): PlainInput {
    const message = unpack(bytes.subarray(1));
    try {
      if (!isObject(message)) throw new TypeError("it must be a map");
      const { input, messages = [], resync } = message;
      const [ack, viewRadius, messagesReceived, firstMessage] = [
        "ack",
        "viewRadius",
        "messagesReceived",
        "firstMessage",
      ]
        .map((key) => message[key] === undefined ? undefined : count(key, message[key]));
      if (!Array.isArray(messages)) throw new TypeError("messages must be a list");
      const { unacknowledgedCount: most } = FROM_CLIENT;
      if (messages.length > most) throw new RangeError(`it has ${messages.length} messages; the limit is ${most}`);
      const envelopes = newIn({ first: firstMessage ?? received, envelopes: messages }, received).map((envelope) =>
        this.#encode(envelope)
      );
      const controls = input === undefined ? undefined : this.#merge(input);
      this.countsMessages ||= messagesReceived !== undefined;
      return { ack, resync: resync === true, viewRadius, messagesReceived, firstMessage, envelopes, controls };
    } catch (cause) {
      throw new MalformedError((cause as Error).message, { cause });
    }
  }

  describe({ first, envelopes }: Batch): object {
    const { messages: codecs } = schemaOf(this.#game);
    const messages = envelopes.map((bytes) => {
      const { index, ...envelope } = decodeEnvelope(codecs, bytes, (networkId) => networkId);
      const { layout } = envelope.kind === "reply" ? codecs[index].reply! : codecs[index].body;
      const values = "values" in envelope && { values: toPlainFields(layout, envelope.values) };
      return { type: this.#game.messages[index].name, ...envelope, ...values };
    });
    return { firstMessage: first, messages };
  }

  #merge(changes: unknown): ValueSnapshot {
    const given = isObject(changes) ? { ...changes } : changes;
    // The sim counts a button's presses from how it moves.
    for (const key of this.#rules.pressKeys) {
      if (isObject(given) && typeof given[key] === "boolean") given[key] = { down: given[key] };
    }
    const controls = mergePlainFields(this.#rules.layout, this.#held, given);
    const snapshot = schemaOf(this.#game).input.toSnapshot(controls, refuse);
    this.#held = this.#rules.held(controls);
    return snapshot;
  }

  #encode(plain: unknown): Uint8Array {
    const { type, kind = "message", id = 0, values = {}, reason = "" } = isObject(plain) ? plain : { type: plain };
    const index = this.#game.messages.findIndex(({ name }) => name === type);
    if (index < 0) throw new TypeError(`the game has no message ${describeValue(type)}`);
    const { messages: codecs } = schemaOf(this.#game);
    const { body, reply } = codecs[index];
    const kinds: unknown[] = reply ? ["request", "reply", "failure"] : ["message"];
    if (!kinds.includes(kind)) throw new TypeError(`the kind of a ${type} must be one of: ${kinds.join(", ")}`);
    const { layout } = kind === "reply" ? reply! : body;
    const content = kind === "failure"
      ? { failure: "refused", reason: String(reason) }
      : { values: mergePlainFields(layout, layout.defaults, values) };
    return encodeEnvelope(
      codecs,
      { kind, index, id: count("id", id), ...content } as Envelope,
      (networkId) => networkId,
    );
  }
}

function count(name: string, value: unknown): number {
  if (typeof value === "number" && value === value >>> 0) return value;
  throw new TypeError(`${name} must be a whole number from 0 up, not ${describeValue(value)}`);
}
