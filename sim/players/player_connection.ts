import type { Batch } from "../../proto/batch.ts";
import type { JoinRequest } from "../../proto/bus_entry.ts";
import { ClientKind, decodeBatchMessage, decodeInputMessage, type InputMessage } from "../../proto/client_message.ts";
import { CloseCode, type Closure } from "../../proto/close_code.ts";
import { PROTOCOL_REVISION } from "../../proto/control.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { ServerKind } from "../../proto/packet.ts";
import type { Clock } from "../../shared/clock.ts";
import { schemaOf } from "../../shared/game.ts";
import type { Log } from "../../shared/service/log.ts";
import type { Server } from "../api/server.ts";
import type { Turn } from "./input/turn.ts";
import { PlainClient, type PlainInput } from "./messages/plain_client.ts";
import type { RemoteClient } from "./remote_client.ts";
import { type FlowContext, FlowControl } from "./sending/flow_control.ts";
import { OutgoingPackets, type PacketContext, type PlayerParts } from "./sending/outgoing_packets.ts";
import type { SenderLink, StateSender } from "./sending/state_sender.ts";
import { CLIENT_SHARE, TimeShare } from "./sending/time_share.ts";
import type { SyncModel } from "./sync_model.ts";

/** A client's view radius is rounded up to whole chunks. */
const CHUNK_BLOCKS = 32;
const NONE: readonly number[] = [];

/** What a connection needs of its world. */
export interface ConnectionContext extends FlowContext, PacketContext {
  readonly server: Pick<Server, "game" | "strategies" | "maxViewRadius">;
  readonly sync: Pick<SyncModel, "resyncIntervalSeconds" | "namesFor" | "createSender">;
  readonly messages: { readonly isWindingDown: boolean };
  readonly clock: Clock;
  readonly log: Pick<Log, "warn" | "error">;
  readonly stats: PlayerStats;
  timeBefore(ms: number): number;
}

/** Counted for each player, and for the whole sim. */
export interface PlayerStats {
  lateInputs: number;
  resyncs: number;
}

/** What a connection needs of its session. */
export interface ConnectedPlayer extends PlayerParts {
  readonly id: number;
  readonly user: string | undefined;
  readonly stats: PlayerStats;
  /** The time that its messages may take. */
  readonly timeShare: TimeShare;
  /** Of the last packet on any earlier connection. */
  readonly lastSequence: number;
}

/** What a client's hello settles for as long as its connection lasts. */
export type ConnectionTerms = Pick<JoinRequest, "schemaHash" | "revision" | "strategy">;

/** A connection that goes on in another region. */
export interface ConnectionInFlight extends ConnectionTerms {
  readonly gatewayId: string;
  readonly number: number;
  /** Of its last packet. */
  readonly sequence: number;
  readonly radius: number;
  readonly predictsOwned: boolean;
  readonly exceptions: readonly number[];
  readonly drawsWholeTicks: boolean;
}

/** A session's traffic with its client, for as long as one connection lasts. */
export class PlayerConnection {
  /** Of the protocol. */
  readonly revision: number;
  readonly flow: FlowControl;
  readonly packets: OutgoingPackets;
  lastHeardTick: number;
  /** Why the session must end after this tick, if it must. */
  failure: string | undefined;
  readonly #context: ConnectionContext;
  readonly #player: ConnectedPlayer;
  readonly #plain: PlainClient | undefined;
  readonly #fromNetworkId: EntityMap;
  readonly #link: SenderLink;
  #sender: StateSender;
  // What the client last asked for.
  #strategy: number;
  #radius = 0;
  #predictsOwned = false;
  #exceptions = NONE;
  #drawsWholeTicks = false;

  /** The request's strategy must be on offer, and the viewer must have been cleared. */
  constructor(
    context: ConnectionContext,
    player: ConnectedPlayer,
    readonly client: RemoteClient,
    request: ConnectionTerms | ConnectionInFlight,
  ) {
    const { server: { game, strategies }, sync } = this.#context = context, { viewer } = this.#player = player;
    const plain = this.#plain = request.schemaHash === undefined ? new PlainClient(game) : undefined;
    const revision = this.revision = plain ? 0 : Math.min(request.revision ?? 0, PROTOCOL_REVISION);
    if (revision === 0) player.messages.dropSentBeforeMove();
    // From revision 1 a client acknowledges 0 until a packet comes, which so cannot be taken for having one.
    this.flow = new FlowControl(
      context,
      viewer,
      "sequence" in request ? request.sequence : revision > 0 ? 0 : player.lastSequence,
      () => this.#count("resyncs", 1),
    );
    const { entry, connection } = client;
    this.packets = new OutgoingPackets(context, player, { entry, connection, revision, plain }, this.flow);
    this.#fromNetworkId = sync.namesFor(viewer);
    this.#link = { viewer, packets: this.packets, timeShare: new TimeShare(game.tickRate) };
    this.#strategy = Math.max(0, strategies.findIndex(({ name }) => name === request.strategy));
    // The strategy that was asked for takes over at the next tick.
    this.#sender = viewer.sink = sync.createSender(0, this.#link);
    this.lastHeardTick = context.world.tick;
    if (!("sequence" in request)) return;
    [this.#radius, this.#predictsOwned] = [request.radius, request.predictsOwned];
    [this.#exceptions, this.#drawsWholeTicks] = [request.exceptions, request.drawsWholeTicks];
  }

  handOff(): ConnectionInFlight {
    const { client: { gatewayId, connection: number }, revision, flow: { sequence } } = this;
    const { game, strategies } = this.#context.server;
    return {
      ...{ gatewayId, number, revision, sequence, strategy: strategies[this.#strategy].name },
      schemaHash: this.#plain ? undefined : schemaOf(game).hash,
      radius: this.#radius,
      predictsOwned: this.#predictsOwned,
      exceptions: this.#exceptions,
      drawsWholeTicks: this.#drawsWholeTicks,
    };
  }

  /** Takes a client's input or batch. Returns why the session must end, if it must. */
  receive(bytes: Uint8Array, waitedMs: number): Closure | undefined {
    const { clock, log } = this.#context, { timeShare } = this.#player, startMs = clock.now();
    try {
      this.#read(bytes, this.#context.timeBefore(waitedMs));
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      return { code: CloseCode.Malformed, reason: `malformed input: ${error.message}` };
    }
    timeShare.spend(clock.now() - startMs);
    if (!timeShare.isOverdrawn) return undefined;
    const reason = `this client's messages took over ${100 * CLIENT_SHARE}% of the sim's time`;
    log.warn({ player: this.#player.id, user: this.#player.user, reason }, "closed a costly client");
    return { code: CloseCode.TooFast, reason };
  }

  /** Fills in the connection's part of the next tick's turn. */
  beforeTick(turn: Turn): void {
    const { flow, packets } = this, { viewer, messages, timeShare } = this.#player;
    if (flow.beforeTick(!this.#sender.isCostly)) packets.sendBare(ServerKind.Paused);
    timeShare.earnTick();
    if (viewer.needsFullSync) {
      this.#sender = viewer.sink = this.#context.sync.createSender(this.#strategy, this.#link);
      viewer.untracked = !this.#sender.usesTracker;
    }
    const { hasRates, unsentBytes } = this.#sender;
    turn.requestedRadius = this.#radius;
    turn.predictsOwned = hasRates && this.#predictsOwned;
    turn.exceptions = hasRates ? this.#exceptions : NONE;
    turn.drawsWholeTicks = this.#drawsWholeTicks;
    turn.hasRates = hasRates;
    turn.windowBytes = flow.windowBytes - unsentBytes;
    turn.hurried = viewer.pacer.backlog && messages.outbox.hasUnsent ? messages.awaitedSlots() : NONE;
    turn.linkBytes = viewer.pacer.budget ? packets.tailBytes : 0;
  }

  afterTick(): void {
    try {
      this.#sender.afterTick();
    } catch (err) {
      this.#context.log.error({ err }, "a sync strategy failed");
      this.failure = "the sync strategy failed: see the sim's log";
    }
  }

  #read(bytes: Uint8Array, time: number): void {
    if ((bytes[0] === ClientKind.Plain) !== (this.#plain !== undefined)) {
      throw new MalformedError("a client speaks MessagePack if, and only if, its hello has no schema hash");
    }
    this.lastHeardTick = this.#context.world.tick;
    this.#player.messages.earlierStays = undefined;
    if (this.#plain) this.#takePlain(this.#plain.read(bytes, this.#player.messages.received), time);
    else if (bytes[0] === ClientKind.Batch) this.#takeBatch(decodeBatchMessage(bytes), true);
    else this.#takeInput(decodeInputMessage(bytes), time);
  }

  #takeInput(message: InputMessage, time: number): void {
    const { server } = this.#context, { input, messages } = this.#player;
    if (message.strategy >= server.strategies.length) throw new MalformedError("no such strategy");
    const lateCount = input.receive(message, time, this.#fromNetworkId);
    if (lateCount > 0) this.#count("lateInputs", lateCount);
    this.flow.acknowledge(
      message.acknowledged,
      message.wantsResync || message.strategy !== this.#sender.strategy,
      time,
    );
    messages.outbox.acknowledge(message.messagesReceived);
    this.#strategy = message.strategy;
    this.#requestRadius(message.viewRadius);
    this.#predictsOwned = message.predictsOwned;
    this.#drawsWholeTicks = message.drawsWholeTicks ?? false;
    if (message.exceptions.length + this.#exceptions.length > 0) this.#exceptions = message.exceptions;
  }

  #takePlain(
    { ack, resync, viewRadius, messagesReceived, controls, firstMessage, envelopes }: PlainInput,
    time: number,
  ): void {
    const { input, messages } = this.#player;
    input.receiveAtOnce(controls, time, this.#fromNetworkId);
    this.#takeBatch({ first: messages.received, envelopes }, firstMessage !== undefined);
    if (ack !== undefined) this.flow.acknowledge(ack, resync, time);
    if (messagesReceived !== undefined) messages.outbox.acknowledge(messagesReceived);
    if (viewRadius !== undefined) this.#requestRadius(viewRadius);
  }

  #takeBatch(batch: Batch, isRepeated: boolean): void {
    if (!(isRepeated && this.#context.messages.isWindingDown)) {
      this.#player.messages.receive(batch, this.#fromNetworkId);
    }
  }

  #requestRadius(blocks: number): void {
    this.#radius = Math.min(Math.ceil(blocks / CHUNK_BLOCKS) * CHUNK_BLOCKS, this.#context.server.maxViewRadius);
  }

  #count(what: keyof PlayerStats, count: number): void {
    this.#player.stats[what] += count;
    this.#context.stats[what] += count;
  }
}
