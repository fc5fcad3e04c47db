import { type Batch, FROM_CLIENT, FROM_SIM, newIn, writeBatch } from "../../proto/batch.ts";
import type { BitWriter } from "../../proto/bit_stream.ts";
import { decodeEnvelope, type Envelope } from "../../proto/envelope.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { TAIL_TAG_BITS, TailTag } from "../../proto/packet.ts";
import { schemaOf } from "../../shared/game.ts";
import { Outbox } from "../../shared/messages/outbox.ts";
import { Requests } from "../../shared/messages/requests.ts";
import type { Player } from "../player.ts";
import type { Viewer } from "../tracker/viewer.ts";
import type { PostOffice } from "./post_office.ts";

/** A mailbox as plain data. What has not been handled is left out, and the client sends it again. */
export interface SavedMail {
  readonly unacknowledged: Batch;
  readonly handled: number;
  readonly lastRequestId: number;
}

/** The sim's end of one player's messages. */
export class Mailbox {
  readonly requests: Requests;
  readonly outbox = new Outbox(FROM_SIM);
  /** Whether a message found no room. None may be skipped, so the session must end. */
  overflowed = false;
  /** Once a player is kicked, nothing more of theirs is handled. */
  ignored = false;

  readonly #office: PostOffice;
  readonly #player: Player;
  readonly #inbox: Envelope[] = [];
  /** Only what has been handled is acknowledged, so a client that sends too fast is slowed, and loses nothing. */
  #handled = 0;
  #lastAcknowledged = 0;
  /** How many it could handle at `#allowanceTick`. */
  #allowance = FROM_CLIENT.unacknowledgedCount;
  #allowanceTick = 0;

  constructor(office: PostOffice, player: Player, readonly viewer: Viewer) {
    this.#office = office;
    this.#player = player;
    const { world, writer } = office;
    this.requests = new Requests({
      writer,
      nowMs: () => world.tick * world.deltaSeconds * 1000,
      post: (envelope) => office.post(envelope, this),
      report: (error, type) => office.report(type, error),
    });
  }

  get received(): number {
    return this.#handled + this.#inbox.length;
  }

  get handled(): number {
    return this.#handled;
  }

  /** Takes a client's batch, and returns what is new in it. Throws a `MalformedError`, having changed nothing, if it cannot be read. */
  receive(batch: Batch, fromNetworkId: EntityMap): Envelope[] {
    const fresh = newIn(batch, this.received);
    if (this.#inbox.length + fresh.length > FROM_CLIENT.unacknowledgedCount) {
      throw new MalformedError(`more than ${FROM_CLIENT.unacknowledgedCount} messages are unacknowledged`);
    }
    const { messages } = schemaOf(this.#office.server.game);
    const envelopes = fresh.map((bytes) => decodeEnvelope(messages, bytes, fromNetworkId));
    for (const envelope of envelopes) this.enqueue(envelope);
    return envelopes;
  }

  save(): SavedMail {
    return { unacknowledged: this.outbox.unacknowledged, handled: this.#handled, lastRequestId: this.requests.lastId };
  }

  restore({ unacknowledged, handled, lastRequestId }: SavedMail): void {
    this.outbox.restart(unacknowledged.first);
    for (const envelope of unacknowledged.envelopes) this.deliver(envelope);
    [this.#handled, this.requests.lastId] = [handled, lastRequestId];
  }

  enqueue(envelope: Envelope): void {
    this.#inbox.push(envelope);
  }

  /** Handles what has arrived, as far as the player's rate allows. */
  handleInbox(): void {
    if (this.#inbox.length === 0) return;
    const { world, server } = this.#office;
    const earned = (world.tick - this.#allowanceTick) * world.deltaSeconds * server.maxMessagesPerSecond;
    this.#allowance = Math.min(this.#allowance + earned, FROM_CLIENT.unacknowledgedCount);
    this.#allowanceTick = world.tick;
    for (; this.#inbox.length > 0 && this.#allowance >= 1 && !this.ignored; this.#allowance--) {
      this.#handled++;
      this.#handle(this.#inbox.shift()!);
    }
  }

  deliver(envelope: Uint8Array): void {
    this.overflowed ||= !this.outbox.add(envelope);
  }

  writeTail(tail: BitWriter, fullSync: boolean): void {
    // Any packet that was lost is followed by a full sync, so that is the one time to repeat.
    if (fullSync) this.outbox.rewind();
    if (this.outbox.hasUnsent) {
      tail.writeBits(TailTag.Messages, TAIL_TAG_BITS);
      writeBatch(tail, this.outbox.nextBatch());
    }
    if (this.#handled === (fullSync ? 0 : this.#lastAcknowledged)) return;
    tail.writeBits(TailTag.MessagesHandled, TAIL_TAG_BITS);
    tail.writeGolomb(this.#lastAcknowledged = this.#handled);
  }

  #handle(envelope: Envelope): void {
    if (envelope.kind !== "message" && envelope.kind !== "request") return this.requests.settle(envelope);
    const office = this.#office;
    const type = office.server.game.messages[envelope.index];
    const handler = office.handlers.get(envelope.index);
    const handle = handler && (() => handler.handle(office.world, this.#player, envelope.values));
    if (envelope.kind === "request") return this.requests.answer(envelope.index, envelope.id, handle);
    try {
      if (handle === undefined) {
        throw new Error(`A player sent ${type.name}, and the server's handlers have none for it`);
      }
      const result = handle();
      if (result instanceof Promise) result.catch((error) => office.report(type, error));
    } catch (error) {
      office.report(type, error);
    }
  }
}
