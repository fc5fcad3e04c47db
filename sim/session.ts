import type { Batch } from "../proto/batch.ts";
import type { BitWriter } from "../proto/bit_stream.ts";
import type { Departure, GatewayEntryWriter } from "../proto/bus_entry.ts";
import { ClientKind, decodeBatchMessage, decodeInputMessage } from "../proto/client_message.ts";
import { CloseCode } from "../proto/close_code.ts";
import type { EntityMap } from "../proto/fields/entity.ts";
import type { Fields, ValuesOf } from "../proto/fields/field.ts";
import { MalformedError } from "../proto/malformed.ts";
import type { EntityUpdates } from "../proto/packet.ts";
import { Owner } from "../shared/components/owner.ts";
import { type Entity, slotOf } from "../shared/ecs/entity.ts";
import { takeControl } from "../shared/input/control.ts";
import type { MessageType, RequestOptions, RequestType } from "../shared/messages/message.ts";
import { FlowControl } from "./flow_control.ts";
import type { HostedWorld } from "./hosted_world.ts";
import { Mailbox } from "./messages/mailbox.ts";
import type { LeaveReason, Player } from "./player.ts";
import { PlayerInput } from "./player_input.ts";
import { firstTurn, type Turn } from "./turn.ts";
import { PlainClient } from "./sync/plain_client.ts";
import { type SenderLink, StateSender } from "./sync/state_sender.ts";
import type { Viewer } from "./tracker/viewer.ts";

/** A client's view radius is rounded up to whole chunks. */
const CHUNK_BLOCKS = 32;
/** Clients speak ten times a second, so after this long their gateway is taken to be gone. */
const SILENCE_LIMIT_SECONDS = 10;

/** Where a session's client is: a connection at some gateway. */
export interface Seat {
  readonly connection: number;
  readonly outbox: GatewayEntryWriter;
  /** Called once the session is over. */
  vacate(): void;
}

/** Who is joining. */
export interface Guest {
  readonly name: string;
  /** Its place among the server's. */
  readonly strategy: number;
  readonly isPlain: boolean;
}

/** How a session ends. */
export interface Ending {
  readonly departure: Departure;
  readonly leaveReason: LeaveReason;
  readonly code: number;
  readonly reason: string;
}

/** One player's stay in a world. */
export class Session implements Player, SenderLink {
  readonly name: string;
  readonly sender: StateSender;
  readonly viewer: Viewer;
  readonly input: PlayerInput;
  readonly mailbox: Mailbox;
  /** That of the tick that is running, or else the last. */
  turn: Turn;
  /** Why it must end after this tick, if it must. */
  failure: string | undefined;
  readonly #host: HostedWorld;
  readonly #seat: Seat;
  readonly #plain: PlainClient | undefined;
  readonly #flow: FlowControl;
  #wishes: Pick<Turn, "requestedRadius" | "predictsOwned" | "exceptions">;
  #wantedStrategy: number;
  #lastHeardTick: number;
  #kickReason: string | undefined;

  constructor(host: HostedWorld, seat: Seat, readonly id: number, guest: Guest) {
    const { game } = host.server;
    this.#host = host;
    this.#seat = seat;
    this.name = guest.name;
    this.#plain = guest.isPlain ? new PlainClient(game) : undefined;
    this.#wantedStrategy = guest.strategy;
    this.sender = new StateSender(host, id, this);
    this.viewer = host.tracker.addViewer(id, this.sender, host.server);
    this.input = new PlayerInput(game, host.inputRules);
    this.#flow = new FlowControl(this.viewer, host.tracker.packets, game);
    this.mailbox = new Mailbox(host.post, this, this.viewer);
    host.post.mailboxes.add(this.mailbox);
    this.#wishes = this.turn = firstTurn(host.inputRules.layout.defaults);
    this.#lastHeardTick = host.world.tick;
  }

  get entity(): Entity | undefined {
    return this.viewer.entity;
  }

  get isPlain(): boolean {
    return this.#plain !== undefined;
  }

  control(entity: Entity | null): void {
    const { world, tracker, server: { game } } = this.#host;
    if (game.frameSync) throw new Error("In a frame-sync game, a player keeps the entity that onJoin returned");
    takeControl(world, game, this.id, entity, (entity) => tracker.viewerOf(entity)?.playerId);
    if (this.entity !== undefined && this.entity !== entity) {
      world.remove(this.entity, game.input);
      if (world.tryGet(this.entity, Owner)?.player === this.id) world.remove(this.entity, Owner);
    }
    this.viewer.entity = entity ?? undefined;
  }

  send(type: MessageType, values?: object): void {
    const { post } = this.#host;
    post.post(post.writer.message(type, values), this.mailbox);
  }

  request<Reply extends Fields>(
    type: RequestType<Fields, Reply>,
    values?: object,
    options?: RequestOptions,
  ): Promise<ValuesOf<Reply>> {
    return this.mailbox.requests.make(type, values, options) as Promise<ValuesOf<Reply>>;
  }

  kick(reason = "removed by the game"): void {
    this.#kickReason ??= String(reason);
    this.mailbox.ignored = true;
  }

  /** Takes a client's input or batch. Throws a `MalformedError`, having changed nothing, if it cannot be read. */
  receive(bytes: Uint8Array): void {
    if ((bytes[0] === ClientKind.Plain) !== this.isPlain) {
      throw new MalformedError("a client speaks MessagePack if, and only if, its hello has no schema hash");
    }
    if (this.#plain) return this.#receivePlain(this.#plain, bytes);
    if (bytes[0] === ClientKind.Batch) return this.#receiveBatch(decodeBatchMessage(bytes));
    const message = decodeInputMessage(bytes);
    if (message.strategy >= this.#host.server.strategies.length) throw new MalformedError("no such strategy");
    this.input.receive(message, this.#host.time, this.#fromNetworkId);
    this.#lastHeardTick = this.#host.world.tick;
    this.#wantedStrategy = message.strategy;
    this.#flow.acknowledge(message.acknowledged, message.wantsResync || message.strategy !== this.sender.index);
    this.mailbox.outbox.acknowledge(message.messagesReceived);
    const { predictsOwned, exceptions } = message;
    this.#wishes = { requestedRadius: this.#allowedRadius(message.viewRadius), predictsOwned, exceptions };
  }

  #receivePlain(plain: PlainClient, bytes: Uint8Array): void {
    const { ack, resync, viewRadius, messagesReceived, controls, firstMessage, envelopes } = plain.read(bytes);
    this.input.receiveAtOnce(controls, this.#host.time, this.#fromNetworkId);
    this.#receiveBatch({ first: firstMessage ?? this.mailbox.received, envelopes });
    this.#lastHeardTick = this.#host.world.tick;
    if (ack !== undefined) this.#flow.acknowledge(ack, resync);
    if (messagesReceived !== undefined) this.mailbox.outbox.acknowledge(messagesReceived);
    if (viewRadius !== undefined) this.#wishes = { ...this.#wishes, requestedRadius: this.#allowedRadius(viewRadius) };
  }

  #receiveBatch(batch: Batch): void {
    for (const envelope of this.mailbox.receive(batch, this.#fromNetworkId)) {
      this.#host.recorder?.message(this.id, envelope);
    }
  }

  get #fromNetworkId(): EntityMap {
    return (this.#host.referee ?? this.viewer).fromNetworkId;
  }

  #allowedRadius(blocks: number): number {
    return Math.min(Math.ceil(blocks / CHUNK_BLOCKS) * CHUNK_BLOCKS, this.#host.server.maxViewRadius);
  }

  /** Works out the next tick's turn from the connection. */
  takeTurn(): void {
    const { viewer, input, turn: last } = this;
    const { requestedRadius } = this.#wishes;
    const tick = this.#host.world.tick + 1;
    const controls = input.advance(tick);
    this.#flow.beforeTick();
    if (viewer.needsFullSync) this.sender.use(this.#wantedStrategy);
    viewer.blind = this.sender.carries === "frames";
    const predicts = this.sender.carries === "entityUpdates";
    const { predictsOwned, exceptions } = predicts ? this.#wishes : { predictsOwned: false, exceptions: [] };
    const { paused, needsFullSync: cleared } = viewer;
    this.turn = { controls, viewLag: input.viewLag(tick), requestedRadius, predictsOwned, exceptions, paused, cleared };
    this.#host.recorder?.turn(this.id, this.turn, last);
  }

  applyTurn(): void {
    const { viewer, turn, entity } = this;
    const { world, inputStore, referee } = this.#host;
    if (!referee && entity !== undefined && world.isAlive(entity)) inputStore.put(slotOf(entity), turn.controls);
    viewer.requestedRadius = turn.requestedRadius;
    viewer.choosePredicted(turn.predictsOwned, turn.exceptions);
    viewer.paused = turn.paused;
    if (turn.cleared && !viewer.needsFullSync) viewer.clear();
  }

  endIfKicked(): void {
    if (this.#kickReason === undefined) return;
    this.end({ departure: "despawnAll", leaveReason: "kicked", code: CloseCode.Kicked, reason: this.#kickReason });
  }

  endIfLost(): void {
    const { world, server } = this.#host;
    if (this.failure !== undefined) this.lose(CloseCode.ServerError, this.failure);
    else if (world.tick - this.#lastHeardTick > SILENCE_LIMIT_SECONDS * server.game.tickRate) {
      this.lose(CloseCode.TimedOut, `nothing came from the client for ${SILENCE_LIMIT_SECONDS} s`);
    } else if (this.mailbox.overflowed) {
      this.lose(CloseCode.Backlogged, "more messages were sent than the client could take");
    } else if (this.#flow.stalled) this.lose(CloseCode.TimedOut, "the client stopped reading");
  }

  lose(code: number, reason: string): void {
    this.end({ departure: "clear", leaveReason: "lost", code, reason });
  }

  end({ departure, leaveReason, code, reason }: Ending): void {
    // A kick is the game's own doing, and so is done again in a replay.
    if (leaveReason !== "kicked" && this.#host.sessions.has(this.id)) this.#host.recorder?.leave(this.id, leaveReason);
    // A player's last words count.
    this.#host.world.runHook(() => this.mailbox.handleInbox());
    this.#host.post.mailboxes.delete(this.mailbox);
    this.#host.dismiss(this, leaveReason);
    this.mailbox.requests.close();
    this.viewer[departure]();
    this.#host.tracker.removeViewer(this.viewer);
    this.#seat.outbox.close(this.#seat.connection, code, reason);
    this.#seat.vacate();
  }

  writeTail(tail: BitWriter, fullSync: boolean): void {
    this.mailbox.writeTail(tail, fullSync);
    this.input.writeTail(tail, this.#host.world.tick, fullSync);
  }

  plainTail(fullSync: boolean): object {
    const { outbox, handled } = this.mailbox;
    if (fullSync) outbox.rewind();
    const batch = outbox.nextBatch();
    if (!this.#plain!.countsMessages) outbox.acknowledge(batch.first + batch.envelopes.length);
    return { ...this.#plain!.describe(batch), messagesHandled: handled };
  }

  sendBytes(bytes: Uint8Array): void {
    this.#seat.outbox.message(this.#seat.connection, bytes);
  }

  sendPacket(updates: EntityUpdates): void {
    this.#seat.outbox.packet(this.#seat.connection, updates);
  }
}
