import { describeValue } from "../../base/values.ts";
import { encodeControl, stayOf } from "../../proto/control.ts";
import type { Entity } from "../../proto/fields/entity.ts";
import type { Fields, ValuesOf } from "../../proto/fields/field.ts";
import type { PlainValues } from "../../proto/search.ts";
import { isWorldPattern } from "../../proto/world_name.ts";
import { Owner } from "../../shared/components/owner.ts";
import { takeControl } from "../../shared/input/control.ts";
import type { InputRules } from "../../shared/input/input_rules.ts";
import type { MessageType, RequestOptions, RequestType } from "../../shared/messages/message.ts";
import type { WorldRequest } from "../../shared/worlds/world_kind.ts";
import { GroupMoveStarter } from "../api/moves.ts";
import type { Guest } from "../api/player.ts";
import type { Server } from "../api/server.ts";
import type { WorldRule } from "../api/world_rules.ts";
import type { PublicViewer } from "../tracker/public_viewer.ts";
import type { WorldTracker } from "../tracker/world_tracker.ts";
import type { Mover } from "./group_moves.ts";
import { PlayerInput } from "./input/player_input.ts";
import { PredictedSpawns } from "./input/predicted_spawns.ts";
import { firstTurn, type Turn } from "./input/turn.ts";
import type { MessageQueue } from "./messages/message_queue.ts";
import { PlayerMessages } from "./messages/player_messages.ts";
import type { ConnectedPlayer, PlayerConnection } from "./player_connection.ts";
import type { PlayerSaves } from "./player_saves.ts";
import type { RemoteClient } from "./remote_client.ts";
import { TimeShare } from "./sending/time_share.ts";
import type { SyncModel } from "./sync_model.ts";
import { type PackedEntity, packEntity, type PlayerTransfer, type Ticket, type TransferContext } from "./transfer.ts";

/** What a session needs of its world. */
export interface SessionContext extends TransferContext {
  readonly server: Server;
  readonly rule: WorldRule;
  readonly tracker: Pick<WorldTracker, "addViewer" | "viewerOf" | "scene">;
  readonly messages: MessageQueue;
  readonly sync: SyncModel;
  readonly inputRules: InputRules;
  readonly saves: PlayerSaves | undefined;
  /** That of the world's lease, and the one in which it last began afresh or went back. */
  readonly epoch: number;
  readonly timeline: number;
}

/** One player's stay in a world, through any number of connections. */
export class Session implements Mover, ConnectedPlayer {
  readonly name: string;
  readonly user: string | undefined;
  claims: Guest["claims"];
  readonly viewer: PublicViewer;
  readonly input: PlayerInput;
  readonly messages: PlayerMessages;
  readonly spawns: PredictedSpawns;
  /** That of the tick that is running, or else the last. */
  readonly turn: Turn;
  readonly timeShare: TimeShare;
  readonly stats = { lateInputs: 0, resyncs: 0 };
  /** Whoever has it may resume. */
  secret = "";
  connection: PlayerConnection | undefined;
  /** It stays true for a while with no connection, when the client is expected from another sim. */
  connected = true;
  /** When it last lost its connection. */
  absentSinceTick: number;
  /** That of the latest connection. An earlier one can neither take the player back nor end its stay. */
  generation = 0;
  // These three are of the latest connection too. It has an address only if that is limited.
  address: string | undefined;
  revision = 0;
  lastSequence = 0;
  /** What the game has asked to be done once this tick is over. */
  kickReason: string | undefined;
  destination: string | undefined;
  /** In a queue. Null once it has left that, and is still in its world. */
  ticket: Ticket | null | undefined;
  /** That of its world. In a region, it is kept through each crossing, so that the client sees one world. */
  timeline: number;
  crossingCount = 0;
  /** The tick on which it came from another world, if it did. */
  arrivalTick: number | undefined;
  /** Whether it is sent nothing, because its first view is to be another region's. */
  awaitsRegion = false;
  readonly #context: SessionContext;

  constructor(
    context: SessionContext,
    readonly id: number,
    { name, user, claims }: Guest,
    readonly joinParams: PlainValues,
  ) {
    const { server: { game }, world, tracker, messages, inputRules } = this.#context = context;
    [this.name, this.user, this.claims] = [name, user, claims];
    this.viewer = tracker.addViewer(id);
    this.spawns = new PredictedSpawns(world, inputRules);
    this.input = new PlayerInput(game, inputRules, this.spawns);
    this.messages = new PlayerMessages(messages, this, this.viewer, this.input);
    messages.recipients.set(this.viewer, this.messages);
    this.turn = firstTurn(inputRules.layout.defaults);
    this.timeShare = new TimeShare(game.tickRate);
    this.absentSinceTick = world.tick;
    this.timeline = context.timeline;
  }

  get entity(): Entity | undefined {
    return this.viewer.entity;
  }

  get guest(): Guest {
    return { name: this.name, user: this.user, claims: this.claims };
  }

  /** What is stored of it only in a kind of world that has a use for it. */
  get ofKind(): Pick<PlayerTransfer, "joinParams" | "ticket"> {
    const { joinParams, ticket } = this;
    return {
      ...!this.#context.rule.schema.joinParams.isEmpty && { joinParams },
      ...ticket !== undefined && { ticket },
    };
  }

  get isLeaving(): boolean {
    return this.kickReason !== undefined || this.destination !== undefined;
  }

  control(entity: Entity | null): void {
    const { world, tracker, sync: { refusals }, server: { game } } = this.#context;
    if (refusals.control) throw new Error(refusals.control);
    takeControl(world, game, this.id, entity, (entity) => tracker.viewerOf(entity)?.playerId);
    if (this.entity !== undefined && this.entity !== entity) {
      world.remove(this.entity, game.input);
      if (world.tryGet(this.entity, Owner)?.player === this.id) world.remove(this.entity, Owner);
    }
    this.viewer.entity = entity ?? undefined;
    this.#context.saves?.follow(this);
  }

  send(type: MessageType, values?: object): void {
    const { messages: queue } = this.#context;
    queue.add(queue.writer.message(type, values), this.messages);
  }

  request<Reply extends Fields>(
    type: RequestType<Fields, Reply>,
    values?: object,
    options?: RequestOptions,
  ): Promise<ValuesOf<Reply>> {
    return this.messages.requests.make(type, values, options) as Promise<ValuesOf<Reply>>;
  }

  kick(reason = "removed by the game"): void {
    this.kickReason ??= String(reason);
    this.messages.ignored = true;
  }

  moveTo(to: string | WorldRequest): void {
    const { server: { worlds }, world } = this.#context;
    if (typeof to !== "string" || isWorldPattern(to)) return void world.resource(GroupMoveStarter).start([this], to);
    if (worlds.ruleOfWorld(to) === undefined) {
      const known = worlds.all.map(({ pattern }) => pattern).join(", ");
      throw new RangeError(`Cannot move a player to ${describeValue(to)}: name one world among ${known}`);
    }
    this.checkMovable();
    this.destination = to === world.name ? undefined : to;
  }

  /** Called as a move is asked for, so that it is the caller who learns of a component that cannot go. */
  checkMovable(): void {
    this.packEntity();
  }

  packEntity(): PackedEntity | undefined {
    return this.#context.sync.movesEntities ? packEntity(this.#context, this.entity) : undefined;
  }

  /** Works out the next tick's turn. With no connection, most of it stays as it was. */
  takeTurn(): void {
    const { input, connection, turn } = this, { world, server: { game } } = this.#context, tick = world.tick + 1;
    this.spawns.settle();
    if (game.messages.length > 0) this.messages.admitArrived();
    turn.controls = input.advance(tick);
    turn.viewLag = input.viewLag(tick);
    connection?.beforeTick(turn);
    turn.paused = this.awaitsRegion || (connection?.flow.isPaused ?? true);
    turn.cleared = this.viewer.needsFullSync;
  }

  /** Its world has skipped these ticks. A delta cannot span that, so its next packet is a full sync. */
  skip(tickCount: number): void {
    this.absentSinceTick += tickCount;
    this.input.restart(this.#context.world.tick);
    if (this.connection === undefined) return;
    this.connection.lastHeardTick += tickCount;
    this.viewer.clear();
  }

  /** It is sent again for each join that is repeated. */
  sendWelcome({ entry, connection }: RemoteClient): void {
    const { world, server, epoch } = this.#context;
    const { id: playerId, secret, timeline, generation, revision, input: { appliedFrame }, messages } = this;
    const welcome = encodeControl({
      type: "welcome",
      ...{ world: world.name, playerId, secret, generation, timeline, tick: world.tick, appliedFrame },
      strategies: server.strategies.map(({ name }) => name),
      messagesSent: messages.outbox.acknowledged,
      messagesReceived: messages.received,
      ...revision > 0 && { revision, earlierStays: messages.earlierStays },
      params: world.params,
    });
    entry.accept(connection, epoch, welcome);
  }

  /** Parts it from its connection, and clears its viewer. Returns the client, which is yet to be closed or redirected. */
  detach(): RemoteClient | undefined {
    const { connection, viewer } = this;
    if (connection) [connection.client.listener, this.lastSequence] = [undefined, connection.flow.sequence];
    this.connection = viewer.sink = undefined;
    viewer.clear();
    return connection?.client;
  }

  /** All of it that goes to another world. Its messages end here. */
  toTransfer(entity: PackedEntity | undefined): PlayerTransfer {
    const { world, server } = this.#context, { guest, timeline, secret, generation, connected, input } = this;
    const stay = stayOf({ world: world.name, timeline, playerId: this.id });
    return {
      ...{ guest, secret, generation, connected, from: world.name, luggage: entity, version: server.version },
      mail: this.messages.saveForMove(stay, input.appliedFrame),
      heldButtons: input.heldButtons,
      ...this.#context.saves && this.user !== undefined && { hasSave: true },
      ...this.ofKind,
    };
  }
}
