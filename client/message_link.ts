import { checkCallback, Listeners, throwLater, type Unsubscribe } from "../base/listeners.ts";
import { type Batch, FROM_CLIENT, newIn } from "../proto/batch.ts";
import { encodeBatchMessage } from "../proto/client_message.ts";
import type { Welcome } from "../proto/control.ts";
import {
  decodeEnvelope,
  type Envelope,
  mapEnvelope,
  type MessageCodecs,
  withoutReferences,
} from "../proto/envelope.ts";
import type { EntityMap } from "../proto/fields/entity.ts";
import type { Values } from "../proto/fields/value_codec.ts";
import type { Cancel, Clock } from "../shared/clock.ts";
import type { Ecs } from "../shared/ecs/ecs.ts";
import { type AnyGame, schemaOf } from "../shared/game.ts";
import { EnvelopeWriter, indexOfMessage } from "../shared/messages/envelope_writer.ts";
import type { MessageType, RequestType } from "../shared/messages/message.ts";
import { Outbox } from "../shared/messages/outbox.ts";
import { Requests } from "../shared/messages/requests.ts";

/** The gateway pays for each WebSocket message, so a game's are sent in batches, at most this often. */
const BATCH_INTERVAL_MS = 16;
const RESEND_AFTER_MS = 500;
/** The sim may speak in the first packet, before a game can listen. This many of each type wait for a listener. */
const MAX_HELD = 256;
/** A request waits only while the game may still be starting. After that, its sender is told that nothing handles it. */
const HOLD_REQUESTS_MS = 2000;

/** A client's end of the game's messages. */
export class MessageLink {
  requests: Requests;
  /** How many of the sim's envelopes have been read. */
  received = 0;

  readonly #game: AnyGame;
  readonly #codecs: readonly MessageCodecs[];
  readonly #view: Ecs;
  readonly #clock: Clock;
  readonly #transmit: (bytes: Uint8Array<ArrayBuffer>) => void;
  readonly #writer: EnvelopeWriter;
  readonly #outbox = new Outbox(FROM_CLIENT);
  // These three are by index in the game's list.
  readonly #listeners: readonly Listeners<[Values]>[];
  readonly #handlers = new Map<number, (values: Values) => unknown>();
  /** A type's entry goes when it gets its first listener. */
  readonly #held: Map<number, Envelope[]>;
  #cancelBatch: Cancel | undefined;
  #lastBatchMs = -Infinity;
  #waitingSinceMs = 0;
  #closed = false;
  #firstTickMs: number | undefined;

  constructor(
    game: AnyGame,
    toId: EntityMap,
    view: Ecs,
    clock: Clock,
    transmit: (bytes: Uint8Array<ArrayBuffer>) => void,
  ) {
    this.#game = game;
    this.#codecs = schemaOf(game).messages;
    this.#view = view;
    this.#clock = clock;
    this.#transmit = transmit;
    this.#writer = new EnvelopeWriter(game, FROM_CLIENT.envelopeBytes, toId);
    this.#listeners = game.messages.map(() => new Listeners());
    this.#held = new Map(game.messages.map((_, index) => [index, []]));
    this.requests = this.#newRequests();
  }

  /** Whether the numbers in a welcome fit what has been sent and received. */
  canGoOnFrom({ messagesSent, messagesReceived }: Welcome): boolean {
    const { first, envelopes } = this.#outbox.unacknowledged;
    return messagesSent <= this.received && messagesReceived >= first && messagesReceived <= first + envelopes.length;
  }

  /** Sends again what is unacknowledged, if it `goesOn`. Otherwise it drops that, and takes up the sim's numbers. */
  restart(welcome: Welcome, goesOn: boolean, hasMoved: boolean): void {
    const { envelopes } = this.#outbox.unacknowledged;
    if (!goesOn || hasMoved) {
      const carried = goesOn ? envelopes.slice(welcome.messagesReceived - this.#outbox.acknowledged) : [];
      this.#outbox.restart(welcome.messagesReceived);
      for (const bytes of carried) this.#outbox.add(withoutReferences(this.#codecs, bytes));
    }
    if (!goesOn) {
      this.received = welcome.messagesSent;
      this.requests.close();
      this.requests = this.#newRequests();
      // Above any that an earlier page of this player made, whose replies may yet come.
      this.requests.lastId = welcome.messagesReceived;
    }
    this.#outbox.rewind();
    this.#scheduleBatch();
  }

  send(type: MessageType, values: object | undefined): void {
    const envelope = this.#writer.message(type, values);
    if (this.#closed) throw new Error(`Cannot send ${type.name}: the connection has ended`);
    this.#post(envelope);
  }

  onMessage(type: MessageType, callback: (values: Values) => void): Unsubscribe {
    return this.#listeners[indexOfMessage(this.#game, type, "message")].add(callback);
  }

  onRequest(type: RequestType, handler: (values: Values) => unknown): Unsubscribe {
    const index = indexOfMessage(this.#game, type, "request");
    if (this.#handlers.has(index)) throw new Error(`${type.name} has a handler already`);
    this.#handlers.set(index, checkCallback(handler));
    return () => this.#handlers.get(index) === handler && this.#handlers.delete(index);
  }

  /** Decodes what came with the tick that has just been confirmed. Its references are left as NetworkIds. */
  read(batch: Batch | undefined): Envelope[] {
    const fresh = batch ? newIn(batch, this.received) : [];
    this.received += fresh.length;
    return fresh.map((bytes) => decodeEnvelope(this.#codecs, bytes, (networkId) => networkId));
  }

  /** Delivers what came with the tick that the view now shows. */
  deliver(envelopes: readonly Envelope[]): void {
    this.#releaseHeld();
    for (const envelope of envelopes) {
      const held = envelope.kind === "message" || envelope.kind === "request"
        ? this.#held.get(envelope.index)
        : undefined;
      if (held === undefined) this.#deliver(envelope);
      else if (held.push(envelope) > MAX_HELD) held.shift();
    }
  }

  acknowledge(received: number): void {
    if (received > this.#outbox.acknowledged) this.#waitingSinceMs = this.#clock.now();
    this.#outbox.acknowledge(received);
  }

  /** Call it several times a second. */
  checkTimes(): void {
    this.requests.expire();
    if (!this.#outbox.awaitsAcknowledgement || this.#clock.now() - this.#waitingSinceMs < RESEND_AFTER_MS) return;
    this.#outbox.rewind();
    this.#scheduleBatch();
  }

  /** Before a goodbye: sends all that is unacknowledged once more, as there will be no later chance. */
  flush(): void {
    for (this.#outbox.rewind(); this.#outbox.hasUnsent;) this.#transmit(encodeBatchMessage(this.#outbox.nextBatch()));
    this.#closed = true;
  }

  close(): void {
    this.#closed = true;
    this.#cancelBatch?.();
    this.requests.close();
  }

  #newRequests(): Requests {
    const [nowMs, post] = [() => this.#clock.now(), (envelope: Uint8Array) => this.#post(envelope)];
    // A reply to an earlier request may yet come.
    return Object.assign(new Requests({ writer: this.#writer, nowMs, post, report: throwLater }), {
      lastId: this.requests?.lastId ?? 0,
    });
  }

  #post(envelope: Uint8Array): void {
    if (!this.#outbox.add(envelope)) {
      throw new RangeError(`Cannot send: the sim has yet to handle ${FROM_CLIENT.unacknowledgedCount} messages`);
    }
    this.#scheduleBatch();
  }

  #scheduleBatch(): void {
    if (this.#closed || !this.#outbox.hasUnsent) return;
    this.#cancelBatch ??= this.#clock.after(
      Math.max(0, this.#lastBatchMs + BATCH_INTERVAL_MS - this.#clock.now()),
      () => {
        this.#cancelBatch = undefined;
        if (!this.#outbox.hasUnsent) return;
        this.#lastBatchMs = this.#clock.now();
        if (!this.#outbox.awaitsAcknowledgement) this.#waitingSinceMs = this.#lastBatchMs;
        this.#transmit(encodeBatchMessage(this.#outbox.nextBatch()));
        this.#scheduleBatch();
      },
    );
  }

  #releaseHeld(): void {
    const nowMs = this.#clock.now();
    const started = nowMs - (this.#firstTickMs ??= nowMs) > HOLD_REQUESTS_MS;
    for (const [index, held] of this.#held) {
      const isRequest = this.#game.messages[index].kind === "request";
      if (isRequest ? !started && !this.#handlers.has(index) : !this.#listeners[index].any) continue;
      this.#held.delete(index);
      // They have waited, so what they name may have come and gone with the game none the wiser.
      const ifShown: EntityMap = (entity) => this.#view.isAlive(entity) ? entity : null;
      for (const envelope of held) this.#deliver(mapEnvelope(this.#codecs, envelope, ifShown));
    }
  }

  #deliver(envelope: Envelope): void {
    if (envelope.kind === "message") this.#listeners[envelope.index].emit(envelope.values);
    else if (envelope.kind === "request") {
      const handler = this.#handlers.get(envelope.index);
      this.requests.answer(envelope.index, envelope.id, handler && (() => handler(envelope.values)));
    } else this.requests.settle(envelope);
  }
}
