import { type Batch, FROM_CLIENT, FROM_SIM, newIn, writeBatch } from "../../../proto/batch.ts";
import type { BitWriter } from "../../../proto/bit_stream.ts";
import { decodeEnvelope, type Envelope, mapEnvelope, withoutReferences } from "../../../proto/envelope.ts";
import type { EntityMap } from "../../../proto/fields/entity.ts";
import { MalformedError } from "../../../proto/malformed.ts";
import { TAIL_TAG_BITS, TailTag } from "../../../proto/packet.ts";
import { FIRST_PROVISIONAL_ID } from "../../../proto/spawn_key.ts";
import { type Entity, slotOf } from "../../../shared/ecs/entity.ts";
import { schemaOf } from "../../../shared/game.ts";
import { Outbox } from "../../../shared/messages/outbox.ts";
import { Requests } from "../../../shared/messages/requests.ts";
import type { Player } from "../../api/player.ts";
import type { Viewer } from "../../tracker/viewer.ts";
import type { MessageQueue, Recipient } from "./message_queue.ts";

/** One player's messages as plain data. What has not been handled is left out, and the client sends it again. */
export interface SavedMessages {
  readonly unacknowledged: Batch;
  readonly handled: number;
  readonly lastRequestId: number;
  /** How many of the sim's have ever been sent. */
  readonly sent?: number;
  /** Both are given from a move until the client is heard from. The first is as in a welcome. */
  readonly earlierStays?: Readonly<Record<string, number>>;
  readonly schemaHash?: number;
}

/** How a client's names for its predicted spawns are resolved. */
export interface SpawnNames {
  readonly resolveSpawn: EntityMap;
  isSpawnToCome(id: Entity, tick: number): boolean;
}

/** Of a player who is moved on again and again before its client can follow. */
const MAX_EARLIER_STAYS = 8;
/** How many unsent messages may have the entities that they name sent out of turn. */
const MAX_HURRYING = 64;

/** The sim's end of one player's messages. */
export class PlayerMessages implements Recipient {
  readonly requests: Requests;
  readonly outbox = new Outbox(FROM_SIM);
  /** Whether a message found no room. None may be skipped, so the session must end. */
  overflowed = false;
  /** Once a player is kicked, nothing more of theirs is handled. */
  ignored = false;
  hasMoved = false;
  earlierStays: SavedMessages["earlierStays"];
  /** Told of each message as it joins the inbox. */
  onAdmit: (envelope: Envelope) => void = () => {};
  readonly #queue: MessageQueue;
  readonly #spawns: SpawnNames;
  /** A message that names a predicted spawn waits here for that to happen, and those after it wait behind it. */
  readonly #arrived: { readonly envelope: Envelope; readonly spawnIds: readonly Entity[] }[] = [];
  readonly #player: Player;
  readonly #inbox: Envelope[] = [];
  /** Only what has been handled is acknowledged, so a client that sends too fast is slowed, and loses nothing. */
  #handled = 0;
  #lastAcknowledged = 0;
  #sent = 0;
  /** How many it could handle at `#allowanceTick`. */
  #allowance = FROM_CLIENT.unacknowledgedCount;
  #allowanceTick = 0;

  constructor(queue: MessageQueue, player: Player, readonly viewer: Viewer, spawns: SpawnNames) {
    this.#spawns = spawns;
    this.#queue = queue;
    this.#player = player;
    const { world, writer } = queue;
    this.requests = new Requests({
      writer,
      nowMs: () => world.tick * world.deltaSeconds * 1000,
      post: (envelope) => queue.add(envelope, this),
      report: (error, type) => queue.report(type, error),
    });
  }

  get received(): number {
    return this.#handled + this.#inbox.length + this.#arrived.length;
  }

  get handled(): number {
    return this.#handled;
  }

  /** Takes a client's batch. Throws a `MalformedError`, having changed nothing, if it cannot be read. */
  receive(batch: Batch, fromNetworkId: EntityMap): void {
    const fresh = newIn(batch, this.received);
    if (this.received - this.#handled + fresh.length > FROM_CLIENT.unacknowledgedCount) {
      throw new MalformedError(`more than ${FROM_CLIENT.unacknowledgedCount} messages are unacknowledged`);
    }
    const { messages } = schemaOf(this.#queue.server.game);
    this.#arrived.push(...fresh.map((bytes) => {
      const spawnIds: Entity[] = [];
      const resolve: EntityMap = (id) => id < FIRST_PROVISIONAL_ID ? fromNetworkId(id) : (spawnIds.push(id), id);
      return { envelope: decodeEnvelope(messages, bytes, resolve), spawnIds };
    }));
    this.admitArrived();
  }

  /** Moves what need wait no longer to the inbox. With `all`, there will be no later chance. */
  admitArrived(all = false): void {
    const { world, server: { game } } = this.#queue;
    while (this.#arrived.length > 0) {
      const { envelope, spawnIds } = this.#arrived[0];
      if (!all && spawnIds.some((id) => this.#spawns.isSpawnToCome(id, world.tick))) return;
      this.#arrived.shift();
      const resolved = spawnIds.length > 0
        ? mapEnvelope(schemaOf(game).messages, envelope, this.#spawns.resolveSpawn)
        : envelope;
      this.enqueue(resolved);
      this.onAdmit(resolved);
    }
  }

  /** Tells the client that the handlers which are still at work on its requests will not be heard. */
  failUnanswered(cause: string): void {
    for (const fail of this.requests.answering) fail("failed", `${cause} before the handler had answered`);
  }

  save(): SavedMessages {
    const { earlierStays, outbox: { unacknowledged }, requests: { lastId: lastRequestId } } = this;
    const moved = earlierStays && { earlierStays, schemaHash: schemaOf(this.#queue.server.game).hash };
    return { unacknowledged, handled: this.#handled, sent: this.#sent, lastRequestId, ...moved };
  }

  /** Saves it for another world. `appliedFrame` is that of the last input to apply in this `stay`. */
  saveForMove(stay: string, appliedFrame: number): SavedMessages {
    const { first, envelopes } = this.outbox.unacknowledged;
    const { messages } = schemaOf(this.#queue.server.game);

    this.hasMoved = true;
    this.earlierStays = Object.fromEntries(
      [...Object.entries(this.earlierStays ?? {}), [stay, appliedFrame]].slice(-MAX_EARLIER_STAYS),
    );
    return {
      ...this.save(),
      unacknowledged: {
        first,
        envelopes: envelopes.map((bytes) => withoutReferences(messages, bytes)),
      },
    };
  }

  /** For a client that numbers its messages anew after a move, and so could not tell which it has had. */
  dropSentBeforeMove(): void {
    if (this.earlierStays) this.outbox.acknowledge(this.#sent);
    this.earlierStays = undefined;
  }

  /** Does nothing with what another schema wrote: its client has to update, and starts afresh. */
  restore({ unacknowledged, handled, sent = 0, lastRequestId, earlierStays, schemaHash }: SavedMessages): void {
    const { references, server: { game } } = this.#queue;
    const { hash, messages } = schemaOf(game);
    if ((schemaHash ?? hash) !== hash) return;

    this.outbox.restart(unacknowledged.first);
    for (const envelope of unacknowledged.envelopes) {
      const named: Entity[] = [];
      decodeEnvelope(
        messages,
        envelope,
        (networkId) => (named.push(this.#queue.fromNetworkId(networkId) ?? 0 as Entity), null),
      );
      if (named.length > 0) references.set(envelope, named);
      this.deliver(envelope);
    }
    [this.#handled, this.#sent, this.requests.lastId, this.earlierStays] = [handled, sent, lastRequestId, earlierStays];
  }

  enqueue(envelope: Envelope): void {
    this.#inbox.push(envelope);
  }

  /** Handles what has arrived, as far as the player's rate allows. */
  handleInbox(): void {
    if (this.#inbox.length === 0) return;
    const { world, server } = this.#queue;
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

  /** The slots of the entities that the next messages name, and that the client has yet to be sent. */
  awaitedSlots(): number[] {
    const { sentCount, unacknowledged: { envelopes } } = this.outbox;
    return [...new Set(envelopes.slice(sentCount, sentCount + MAX_HURRYING).flatMap((bytes) => this.#awaitedBy(bytes)))]
      .map(slotOf);
  }

  /**
   * What goes with this tick. A message waits for the entities that it names, or they would read as null. One that
   * `isUntold` has left the tracker, but not yet the client's strategy.
   */
  nextBatch(fullSync: boolean, isUntold: (entity: Entity) => boolean): Batch {
    // Any packet that was lost is followed by a full sync, so that is the one time to repeat.
    if (fullSync) this.outbox.rewind();
    const batch = this.outbox.nextBatch((envelope) =>
      this.#awaitedBy(envelope).length > 0 || (this.#queue.references.get(envelope)?.some(isUntold) ?? false)
    );
    this.#sent = Math.max(this.#sent, batch.first + batch.envelopes.length);
    return batch;
  }

  writeTail(tail: BitWriter, fullSync: boolean, isUntold: (entity: Entity) => boolean): void {
    const batch = fullSync || this.outbox.hasUnsent ? this.nextBatch(fullSync, isUntold) : undefined;
    if (batch?.envelopes.length) {
      tail.writeBits(TailTag.Messages, TAIL_TAG_BITS);
      writeBatch(tail, batch);
    }
    if (this.#handled === (fullSync ? 0 : this.#lastAcknowledged)) return;
    tail.writeBits(TailTag.MessagesHandled, TAIL_TAG_BITS);
    tail.writeGolomb(this.#lastAcknowledged = this.#handled);
  }

  #awaitedBy(envelope: Uint8Array): readonly Entity[] {
    const { world, references } = this.#queue;
    return references.get(envelope)?.filter((entity) => world.isAlive(entity) && this.viewer.awaits(slotOf(entity))) ??
      [];
  }

  #handle(envelope: Envelope): void {
    if (envelope.kind !== "message" && envelope.kind !== "request") return this.requests.settle(envelope);
    const queue = this.#queue;
    const type = queue.server.game.messages[envelope.index];
    const handler = queue.handlers.get(envelope.index);
    const handle = handler && (() => handler.handle(queue.world, this.#player, envelope.values));
    if (envelope.kind === "request") return this.requests.answer(envelope.index, envelope.id, handle);
    try {
      if (handle === undefined) {
        throw new Error(`A player sent ${type.name}, and the server's handlers have none for it`);
      }
      const result = handle();
      if (result instanceof Promise) result.catch((error) => queue.report(type, error));
    } catch (error) {
      queue.report(type, error);
    }
  }
}
