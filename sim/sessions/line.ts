import type { Batch } from "../../proto/batch.ts";
import type { BitWriter } from "../../proto/bit_stream.ts";
import type { JoinRequest } from "../../proto/bus_entry.ts";
import { ClientKind, decodeBatchMessage, decodeInputMessage, encodeBatchMessage } from "../../proto/client_message.ts";
import { CloseCode } from "../../proto/close_code.ts";
import { encodeControl, PROTOCOL_REVISION } from "../../proto/control.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { type EntityUpdates, ServerKind } from "../../proto/packet.ts";
import type { HostedWorld } from "../hosted_world.ts";
import { PlainClient } from "../sync/plain_client.ts";
import { type SenderLink, StateSender } from "../sync/state_sender.ts";
import { FlowControl } from "./flow_control.ts";
import type { Seat } from "./seat.ts";
import type { Session } from "./session.ts";
import { CLIENT_SHARE } from "./time_share.ts";
import { NO_SLOTS, type Pace, type Wishes } from "./turn.ts";

/** A client's view radius is rounded up to whole chunks. */
const CHUNK_BLOCKS = 32;

/** A session's traffic with its client, for as long as one connection lasts. */
export class Line implements SenderLink {
  readonly sender: StateSender;
  readonly flow: FlowControl;
  lastHeardTick: number;
  /** Why the session must end after this tick, if it must. */
  failure: string | undefined;
  readonly #plain: PlainClient | undefined;
  readonly #wishes = {
    ...{ requestedRadius: 0, predictsOwned: false, exceptions: NO_SLOTS, drawsWholeTicks: false },
    ...{ hasRates: true, windowBytes: 0, hurried: NO_SLOTS, linkBytes: 0 },
  };
  #tailBytes = 0;
  #wantedStrategy: number;

  /** The request's strategy must be on offer. */
  constructor(readonly host: HostedWorld, readonly session: Session, readonly seat: Seat, request: JoinRequest) {
    const { game, strategies } = host.server;
    this.#plain = request.schemaHash === undefined ? new PlainClient(game) : undefined;
    this.#wantedStrategy = Math.max(0, strategies.findIndex(({ name }) => name === request.strategy));
    session.revision = this.#plain ? 0 : Math.min(request.revision ?? 0, PROTOCOL_REVISION);
    // Such a client acknowledges 0 until a packet comes, which so cannot be taken for having one.
    if (session.revision > 0) session.viewer.sequence = session.viewer.lastFullSyncSequence = 0;
    else session.mailbox.dropSentBeforeMove();
    this.sender = new StateSender(host, session.id, this);
    this.flow = new FlowControl(session, host);
    this.lastHeardTick = host.world.tick;
  }

  get isPlain(): boolean {
    return this.#plain !== undefined;
  }

  /** It is sent again for each join that is repeated. */
  welcome(): void {
    const { world, server, epoch, timeline } = this.host;
    const { id: playerId, secret, generation, revision, input: { appliedFrame }, mailbox } = this.session;
    const welcome = encodeControl({
      type: "welcome",
      ...{ world: world.name, playerId, secret, generation, timeline, tick: world.tick, appliedFrame },
      strategies: server.strategies.map(({ name }) => name),
      messagesSent: mailbox.outbox.acknowledged,
      messagesReceived: mailbox.received,
      ...revision > 0 && { revision, earlierStays: mailbox.earlierStays },
    });
    this.seat.outbox.accept(this.seat.connection, epoch, welcome);
  }

  /** Takes a client's input or batch. Throws a `MalformedError` if it cannot be read. */
  receive(bytes: Uint8Array): void {
    const { host, host: { clock }, session } = this, startMs = clock.now();
    this.#receive(bytes);
    session.receivingTime.spend(clock.now() - startMs);
    if (!session.receivingTime.isOverdrawn) return;
    const reason = `this client's messages took over ${100 * CLIENT_SHARE}% of the sim's time`;
    host.warn("closed a costly client", { player: session.id, user: session.user, reason });
    host.roster.leave(session, "lost", CloseCode.TooFast, reason);
  }

  #receive(bytes: Uint8Array): void {
    if ((bytes[0] === ClientKind.Plain) !== this.isPlain) {
      throw new MalformedError("a client speaks MessagePack if, and only if, its hello has no schema hash");
    }
    this.lastHeardTick = this.host.world.tick;
    this.session.mailbox.earlierStays = undefined;
    if (this.#plain) return this.#receivePlain(this.#plain, bytes);
    if (bytes[0] === ClientKind.Batch) return this.#receiveBatch(decodeBatchMessage(bytes), true);
    const { host, session: { input, mailbox } } = this;
    const message = decodeInputMessage(bytes);
    if (message.strategy >= host.server.strategies.length) throw new MalformedError("no such strategy");
    const lateCount = input.receive(message, host.time, this.#fromNetworkId);
    host.stats.lateInputs += lateCount;
    this.session.stats.lateInputs += lateCount;
    this.#wantedStrategy = message.strategy;
    this.flow.acknowledge(message.acknowledged, message.wantsResync || message.strategy !== this.sender.index);
    mailbox.outbox.acknowledge(message.messagesReceived);
    const wishes = this.#wishes;
    wishes.requestedRadius = this.#allowedRadius(message.viewRadius);
    wishes.predictsOwned = message.predictsOwned;
    wishes.drawsWholeTicks = message.drawsWholeTicks ?? false;
    if (message.exceptions.length + wishes.exceptions.length > 0) wishes.exceptions = message.exceptions;
  }

  /** Readies the viewer for the next tick, and says what the connection wants of it. */
  beforeTick(): Wishes & Pace {
    const { sender, session: { viewer, mailbox } } = this, wishes = this.#wishes;
    this.flow.beforeTick(!sender.isCostly);
    this.session.receivingTime.earnTick();
    if (viewer.needsFullSync) {
      sender.use(this.#wantedStrategy);
      viewer.blind = sender.carries === "frames";
      if (sender.carries === "viewStates") this.flow.beginViewStates();
    }
    const hasRates = wishes.hasRates = sender.carries === "entityUpdates";
    wishes.windowBytes = this.flow.windowBytes - sender.untakenBytes;
    wishes.hurried = viewer.pacer.backlog && mailbox.outbox.hasUnsent ? mailbox.awaitedSlots() : NO_SLOTS;
    wishes.linkBytes = viewer.pacer.budget ? this.#tailBytes : 0;
    return hasRates ? wishes : { ...wishes, predictsOwned: false, exceptions: NO_SLOTS };
  }

  writeTail(tail: BitWriter, fullSync: boolean): void {
    const { mailbox, input, spawns, viewer, revision } = this.session;
    const start = tail.byteLength;
    mailbox.writeTail(tail, fullSync, this.sender.isUntold);
    input.writeTail(tail, this.host.world.tick, fullSync);
    if (revision > 0) spawns.writeTail(tail, viewer.sent, fullSync);
    this.#tailBytes = tail.byteLength - start;
  }

  plainTail(fullSync: boolean): object {
    const { mailbox } = this.session;
    const batch = mailbox.nextBatch(fullSync, this.sender.isUntold);
    if (!this.#plain!.countsMessages) mailbox.outbox.acknowledge(batch.first + batch.envelopes.length);
    return { ...this.#plain!.describe(batch), messagesHandled: mailbox.handled };
  }

  /** For a player who gets no more ticks. It repeats what is unacknowledged, since no full sync can make good a loss. */
  sendLastMessages(): void {
    const { revision, mailbox: { outbox } } = this.session;
    if (revision === 0) return;
    for (outbox.rewind(); outbox.hasUnsent;) {
      this.seat.outbox.message(this.seat.connection, encodeBatchMessage(outbox.nextBatch(), ServerKind.LastMessages));
    }
  }

  sendBytes(bytes: Uint8Array): void {
    this.#noteSent(bytes.length);
    this.seat.outbox.message(this.seat.connection, bytes);
  }

  sendPacket(updates: EntityUpdates): void {
    this.#noteSent(updates.header.byteLength + updates.body.byteLength + updates.tail.byteLength);
    this.seat.outbox.packet(this.seat.connection, updates);
  }

  #noteSent(bytes: number): void {
    if (this.host.probe) this.host.probe.sentBytes += bytes;
    this.flow.noteSent(bytes, this.sender.takeArrivalBytes(this.session.viewer));
  }

  #receivePlain(plain: PlainClient, bytes: Uint8Array): void {
    const { input, mailbox } = this.session;
    const { ack, resync, viewRadius, messagesReceived, controls, firstMessage, envelopes } = plain.read(
      bytes,
      mailbox.received,
    );
    input.receiveAtOnce(controls, this.host.time, this.#fromNetworkId);
    this.#receiveBatch({ first: mailbox.received, envelopes }, firstMessage !== undefined);
    if (ack !== undefined) this.flow.acknowledge(ack, resync);
    if (messagesReceived !== undefined) mailbox.outbox.acknowledge(messagesReceived);
    if (viewRadius !== undefined) this.#wishes.requestedRadius = this.#allowedRadius(viewRadius);
  }

  #receiveBatch(batch: Batch, isRepeated: boolean): void {
    if (!(isRepeated && this.host.post.isWindingDown)) this.session.mailbox.receive(batch, this.#fromNetworkId);
  }

  get #fromNetworkId(): EntityMap {
    return (this.host.referee ?? this.session.viewer).fromNetworkId;
  }

  #allowedRadius(blocks: number): number {
    return Math.min(Math.ceil(blocks / CHUNK_BLOCKS) * CHUNK_BLOCKS, this.host.server.maxViewRadius);
  }
}
