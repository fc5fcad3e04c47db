import type { Batch } from "../../proto/batch.ts";
import type { BitWriter } from "../../proto/bit_stream.ts";
import type { JoinRequest } from "../../proto/bus_entry.ts";
import { ClientKind, decodeBatchMessage, decodeInputMessage } from "../../proto/client_message.ts";
import { encodeControl } from "../../proto/control.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import { MalformedError } from "../../proto/malformed.ts";
import type { EntityUpdates } from "../../proto/packet.ts";
import type { HostedWorld } from "../hosted_world.ts";
import { PlainClient } from "../sync/plain_client.ts";
import { type SenderLink, StateSender } from "../sync/state_sender.ts";
import { FlowControl } from "./flow_control.ts";
import type { Seat } from "./seat.ts";
import type { Session } from "./session.ts";
import type { Turn } from "./turn.ts";

/** A client's view radius is rounded up to whole chunks. */
const CHUNK_BLOCKS = 32;

type Wishes = Pick<Turn, "requestedRadius" | "predictsOwned" | "exceptions">;

/** A session's traffic with its client, for as long as one connection lasts. */
export class Line implements SenderLink {
  readonly sender: StateSender;
  readonly flow: FlowControl;
  lastHeardTick: number;
  /** Why the session must end after this tick, if it must. */
  failure: string | undefined;
  readonly #plain: PlainClient | undefined;
  readonly #wishes = { requestedRadius: 0, predictsOwned: false, exceptions: [] as readonly number[] };
  #wantedStrategy: number;

  /** The request's strategy must be on offer. */
  constructor(readonly host: HostedWorld, readonly session: Session, readonly seat: Seat, request: JoinRequest) {
    const { game, strategies } = host.server;
    this.#plain = request.schemaHash === undefined ? new PlainClient(game) : undefined;
    this.#wantedStrategy = Math.max(0, strategies.findIndex(({ name }) => name === request.strategy));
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
    const { id: playerId, secret, generation, input: { appliedFrame }, mailbox } = this.session;
    const welcome = encodeControl({
      type: "welcome",
      ...{ world: world.name, playerId, secret, generation, timeline, tick: world.tick, appliedFrame },
      strategies: server.strategies.map(({ name }) => name),
      messagesSent: mailbox.outbox.acknowledged,
      messagesReceived: mailbox.received,
    });
    this.seat.outbox.accept(this.seat.connection, epoch, welcome);
  }

  /** Takes a client's input or batch. Throws a `MalformedError` if it cannot be read. */
  receive(bytes: Uint8Array): void {
    if ((bytes[0] === ClientKind.Plain) !== this.isPlain) {
      throw new MalformedError("a client speaks MessagePack if, and only if, its hello has no schema hash");
    }
    this.lastHeardTick = this.host.world.tick;
    if (this.#plain) return this.#receivePlain(this.#plain, bytes);
    if (bytes[0] === ClientKind.Batch) return this.#receiveBatch(decodeBatchMessage(bytes));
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
    if (message.exceptions.length + wishes.exceptions.length > 0) wishes.exceptions = message.exceptions;
  }

  /** Readies the viewer for the next tick, and says what the client wants of it. */
  beforeTick(): Wishes {
    const { sender, session: { viewer } } = this;
    this.flow.beforeTick();
    if (viewer.needsFullSync) {
      sender.use(this.#wantedStrategy);
      viewer.blind = sender.carries === "frames";
      viewer.pacer.isOn = sender.carries === "entityUpdates";
    }
    return sender.carries === "entityUpdates"
      ? this.#wishes
      : { ...this.#wishes, predictsOwned: false, exceptions: [] };
  }

  writeTail(tail: BitWriter, fullSync: boolean): void {
    this.session.mailbox.writeTail(tail, fullSync);
    this.session.input.writeTail(tail, this.host.world.tick, fullSync);
  }

  plainTail(fullSync: boolean): object {
    const { outbox, handled } = this.session.mailbox;
    if (fullSync) outbox.rewind();
    const batch = outbox.nextBatch();
    if (!this.#plain!.countsMessages) outbox.acknowledge(batch.first + batch.envelopes.length);
    return { ...this.#plain!.describe(batch), messagesHandled: handled };
  }

  sendBytes(bytes: Uint8Array): void {
    if (this.host.probe) this.host.probe.sentBytes += bytes.length;
    this.seat.outbox.message(this.seat.connection, bytes);
  }

  sendPacket(updates: EntityUpdates): void {
    const { probe } = this.host;
    if (probe) probe.sentBytes += updates.header.byteLength + updates.body.byteLength + updates.tail.byteLength;
    this.seat.outbox.packet(this.seat.connection, updates);
  }

  #receivePlain(plain: PlainClient, bytes: Uint8Array): void {
    const { input, mailbox } = this.session;
    const { ack, resync, viewRadius, messagesReceived, controls, firstMessage, envelopes } = plain.read(bytes);
    input.receiveAtOnce(controls, this.host.time, this.#fromNetworkId);
    this.#receiveBatch({ first: firstMessage ?? mailbox.received, envelopes });
    if (ack !== undefined) this.flow.acknowledge(ack, resync);
    if (messagesReceived !== undefined) mailbox.outbox.acknowledge(messagesReceived);
    if (viewRadius !== undefined) this.#wishes.requestedRadius = this.#allowedRadius(viewRadius);
  }

  #receiveBatch(batch: Batch): void {
    const { id, mailbox } = this.session;
    for (const envelope of mailbox.receive(batch, this.#fromNetworkId)) this.host.recorder?.message(id, envelope);
  }

  get #fromNetworkId(): EntityMap {
    return (this.host.referee ?? this.session.viewer).fromNetworkId;
  }

  #allowedRadius(blocks: number): number {
    return Math.min(Math.ceil(blocks / CHUNK_BLOCKS) * CHUNK_BLOCKS, this.host.server.maxViewRadius);
  }
}
