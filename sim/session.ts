import type { BitWriter } from "../proto/bit_stream.ts";
import type { Departure, GatewayEntryWriter } from "../proto/bus_entry.ts";
import { ClientKind, decodeBatchMessage, decodeInputMessage } from "../proto/client_message.ts";
import { CloseCode } from "../proto/close_code.ts";
import type { Fields, ValuesOf } from "../proto/fields/field.ts";
import type { EntityUpdates } from "../proto/packet.ts";
import { Owner } from "../shared/components/owner.ts";
import { definitionOf } from "../shared/ecs/component.ts";
import { type Entity, slotOf } from "../shared/ecs/entity.ts";

import type { MessageType, RequestOptions, RequestType } from "../shared/messages/message.ts";
import { FlowControl } from "./flow_control.ts";
import type { HostedWorld } from "./hosted_world.ts";
import { Mailbox } from "./messages/mailbox.ts";
import type { LeaveReason, Player } from "./player.ts";
import { PlayerInput } from "./player_input.ts";
import { firstTurn, type Turn } from "./turn.ts";
import type { Viewer, ViewerLink } from "./tracker/viewer.ts";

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

/** How a session ends. */
export interface Ending {
  readonly departure: Departure;
  readonly leaveReason: LeaveReason;
  readonly code: number;
  readonly reason: string;
}

/** One player's stay in a world. */
export class Session implements Player, ViewerLink {
  readonly viewer: Viewer;
  readonly input: PlayerInput;
  readonly mailbox: Mailbox;
  /** That of the tick that is running, or else the last. */
  turn: Turn;
  readonly #host: HostedWorld;
  readonly #seat: Seat;

  readonly #flow: FlowControl;
  #wishes: Pick<Turn, "requestedRadius" | "predictsOwned" | "exceptions">;

  #lastHeardTick: number;
  #kickReason: string | undefined;

  constructor(host: HostedWorld, seat: Seat, readonly id: number, readonly name: string) {
    const { game } = host.server;
    this.#host = host;
    this.#seat = seat;
    this.viewer = host.tracker.addViewer(id, this, host.server);
    this.input = new PlayerInput(game, host.inputRules);
    this.#flow = new FlowControl(this.viewer, host.tracker.packets, game.tickRate);
    this.mailbox = new Mailbox(host.post, this, this.viewer);
    host.post.mailboxes.add(this.mailbox);
    this.#wishes = this.turn = firstTurn(host.inputRules.layout.defaults);
    this.#lastHeardTick = host.world.tick;
  }

  get entity(): Entity | undefined {
    return this.viewer.entity;
  }

  control(entity: Entity | null): void {
    const { world, tracker, server: { game } } = this.#host;
    if (entity !== null && !world.isAlive(entity)) {
      throw new Error(`Player ${this.id} needs a living entity, or null to spectate, not ${entity}`);
    }
    const rival = entity !== null && world.has(entity, game.input) ? tracker.viewerOf(entity) : undefined;
    if (rival !== undefined && rival !== this.viewer) {
      throw new Error(`Player ${this.id} cannot control entity ${entity}: player ${rival.playerId} does`);
    }
    if (this.entity !== undefined) {
      world.remove(this.entity, game.input);
      if (world.tryGet(this.entity, Owner)?.player === this.id) world.remove(this.entity, Owner);
    }
    const { defaults } = definitionOf(game.input).layout;
    if (entity !== null) world.add(entity, Owner({ player: this.id }), { component: game.input, values: defaults });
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
    const { world, server } = this.#host;
    if (bytes[0] === ClientKind.Batch) {
      for (const envelope of this.mailbox.receive(decodeBatchMessage(bytes))) {
        this.#host.recorder?.message(this.id, envelope);
      }
      return;
    }
    const message = decodeInputMessage(bytes);
    this.input.receive(message, this.#host.time, this.viewer.fromNetworkId);

    this.#lastHeardTick = world.tick;

    this.#flow.acknowledge(message.acknowledged, message.wantsResync);
    this.mailbox.outbox.acknowledge(message.messagesReceived);

    const rounded = Math.ceil(message.viewRadius / CHUNK_BLOCKS) * CHUNK_BLOCKS;
    const { predictsOwned, exceptions } = message;
    this.#wishes = { requestedRadius: Math.min(rounded, server.maxViewRadius), predictsOwned, exceptions };
  }

  /** Works out the next tick's turn from the connection. */
  takeTurn(): void {
    const { viewer, input, turn: last } = this;
    const { requestedRadius, predictsOwned, exceptions } = this.#wishes;
    const tick = this.#host.world.tick + 1;
    const controls = input.advance(tick);
    this.#flow.beforeTick();
    const { paused, needsFullSync: cleared } = viewer;
    this.turn = { controls, viewLag: input.viewLag(tick), requestedRadius, predictsOwned, exceptions, paused, cleared };
    this.#host.recorder?.turn(this.id, this.turn, last);
  }

  applyTurn(): void {
    const { viewer, turn, entity } = this;
    const { world, inputStore } = this.#host;
    if (entity !== undefined && world.isAlive(entity)) inputStore.put(slotOf(entity), turn.controls);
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
    if (world.tick - this.#lastHeardTick > SILENCE_LIMIT_SECONDS * server.game.tickRate) {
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

  sendPacket(updates: EntityUpdates): void {
    this.#seat.outbox.packet(this.#seat.connection, updates);
  }
}
