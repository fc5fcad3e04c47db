import { BitWriter } from "../../../proto/bit_stream.ts";
import type { GatewayEntryWriter } from "../../../proto/bus_entry.ts";
import { encodeBatchMessage } from "../../../proto/client_message.ts";
import type { Entity } from "../../../proto/fields/entity.ts";
import {
  type EntityUpdates,
  ServerKind,
  TAIL_TAG_BITS,
  TailTag,
  writePacketHeader,
  writeStateHeader,
} from "../../../proto/packet.ts";
import type { Server } from "../../api/server.ts";
import type { PublicViewer } from "../../tracker/public_viewer.ts";
import type { PlayerInput } from "../input/player_input.ts";
import type { PredictedSpawns } from "../input/predicted_spawns.ts";
import type { PlainClient } from "../messages/plain_client.ts";
import type { PlayerMessages } from "../messages/player_messages.ts";
import type { FlowControl } from "./flow_control.ts";

/** The parts of a player's session that have something to say in a packet. */
export interface PlayerParts {
  readonly viewer: PublicViewer;
  readonly messages: PlayerMessages;
  readonly input: PlayerInput;
  readonly spawns: PredictedSpawns;
}

/** Where a client is, and what it can read. */
export interface PacketTarget {
  readonly entry: GatewayEntryWriter;
  readonly connection: number;
  readonly revision: number;
  /** Set if it has no schema, and so reads nothing but what its strategy sends. */
  readonly plain: PlainClient | undefined;
}

/** What they need of their world. */
export interface PacketContext {
  readonly world: { readonly tick: number };
  readonly server: Pick<Server, "game">;
  readonly traffic: { sentBytes: number };
}

/** Whether a strategy has yet to tell its client of an entity that the tracker has sent. */
export type UntoldTest = (entity: Entity) => boolean;

const NONE_UNTOLD: UntoldTest = () => false;

/** One connection's packets, whatever its strategy. It ends each tail, numbers each packet, and puts it in the gateway's next entry. */
export class OutgoingPackets {
  /** What it added to the last tail. */
  tailBytes = 0;
  readonly #context: PacketContext;
  readonly #player: PlayerParts;
  readonly #target: PacketTarget;
  /** Whether the game declares any. To find that a player has none waiting would take two cache misses. */
  readonly #hasMessages: boolean;

  constructor(context: PacketContext, player: PlayerParts, target: PacketTarget, readonly flow: FlowControl) {
    this.#context = context;
    this.#player = player;
    this.#target = target;
    this.#hasMessages = context.server.game.messages.length > 0;
  }

  /** Sends the tracker's packet. `arrivalBytes` is about how much of it is new entities. */
  sendUpdates(updates: EntityUpdates, fullSync: boolean, arrivalBytes: number): void {
    const { entry, connection } = this.#target, { tick } = this.#context.world;
    this.#endTail(updates.tail, fullSync, NONE_UNTOLD);
    this.#noteSent(entry.packet(connection, this.flow.nextSequence(fullSync), fullSync, tick, updates), arrivalBytes);
  }

  /** Sends what any other strategy has made, which may be nothing. */
  sendState(
    state: Uint8Array | undefined,
    { strategy, fullSync, isSyncing = false, arrivalBytes = 0, isUntold = NONE_UNTOLD }: StateFacts,
  ): void {
    const packet = new BitWriter(32), start = fullSync ? { tick: this.#context.world.tick, strategy } : undefined;
    const writeItems = (items: BitWriter): void => {
      if (isSyncing) items.writeBits(TailTag.Syncing, TAIL_TAG_BITS);
      this.#endTail(items, fullSync, isUntold);
    };
    writeStateHeader(packet, this.flow.nextSequence(fullSync), start, this.#target.plain ? undefined : writeItems);
    if (state) packet.writeBytes(state);
    this.#sendWhole(packet, arrivalBytes);
  }

  /** Sends a packet that is a header alone. */
  sendBare(kind: number): void {
    const packet = new BitWriter(8);
    writePacketHeader(packet, kind, this.flow.nextSequence(false), 0);
    this.#sendWhole(packet, 0);
  }

  /** For a player who gets no more ticks. It repeats what is unacknowledged, since no full sync can make good a loss. */
  sendLastMessages(): void {
    const { entry, connection, revision } = this.#target, unsent = this.#player.messages.outbox;
    if (revision === 0) return;
    for (unsent.rewind(); unsent.hasUnsent;) {
      entry.message(connection, encodeBatchMessage(unsent.nextBatch(), ServerKind.LastMessages));
    }
  }

  /** For a client with no schema: the messages that a tail would have had, to go in its view state. */
  takePlainTail(fullSync: boolean, isUntold: UntoldTest): object | undefined {
    const { plain } = this.#target, { messages } = this.#player;
    if (plain === undefined) return undefined;
    const batch = messages.nextBatch(fullSync, isUntold);
    if (!plain.countsMessages) messages.outbox.acknowledge(batch.first + batch.envelopes.length);
    return { ...plain.describe(batch), messagesHandled: messages.handled };
  }

  #endTail(tail: BitWriter, fullSync: boolean, isUntold: UntoldTest): void {
    const { messages, input, spawns, viewer } = this.#player, start = tail.byteLength;
    if (this.#hasMessages) messages.writeTail(tail, fullSync, isUntold);
    input.writeTail(tail, this.#context.world.tick, fullSync);
    if (this.#target.revision > 0) spawns.writeTail(tail, viewer.sent, fullSync);
    this.tailBytes = tail.byteLength - start;
  }

  #sendWhole(packet: BitWriter, arrivalBytes: number): void {
    this.#target.entry.message(this.#target.connection, packet.toBytes());
    this.#noteSent(packet.byteLength, arrivalBytes);
  }

  #noteSent(bytes: number, arrivalBytes: number): void {
    this.#context.traffic.sentBytes += bytes;
    this.flow.noteSent(bytes, arrivalBytes);
  }
}

/** What is known of a state besides its bytes. */
interface StateFacts {
  /** Its place among the server's strategies. */
  readonly strategy: number;
  readonly fullSync: boolean;
  /** Whether more of a full sync is to come. */
  readonly isSyncing?: boolean;
  readonly arrivalBytes?: number;
  readonly isUntold?: UntoldTest;
}
