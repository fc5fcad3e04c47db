import { BitReader } from "../../proto/bit_stream.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { readPacketHeader, SEQUENCE_MASK, ServerKind } from "../../proto/packet.ts";
import { type AnyGame, schemaOf } from "../../shared/game.ts";
import { Mirror } from "./mirror.ts";
import { PacketDecoder } from "./packet_decoder.ts";
import type { Entity } from "../../shared/ecs/entity.ts";

/** Takes a viewer's packets, and keeps the mirror either exact or still: after any gap it waits for a full sync. */
export class Receiver {
  readonly mirror: Mirror;
  readonly stats = { bytesReceived: 0, ticks: 0, checks: 0, mismatches: 0, resyncs: 0 };
  /** The sequence number of the last packet, whether or not it could be used. */
  sequence = 0;
  /** Whether a full sync is needed that the sim does not know of. */
  wantsResync = false;
  /** Whether the last tick was a full sync, and so may not have followed the one before. */
  afterGap = false;
  readonly #decoder: PacketDecoder;
  #inStep = false;
  #ownId = 0;

  constructor(game: AnyGame, worldName: string) {
    this.#decoder = new PacketDecoder(schemaOf(game));
    this.mirror = new Mirror(game, worldName, this.#decoder.feeds);
  }

  get ownEntity(): Entity | undefined {
    return this.mirror.entities.get(this.#ownId);
  }

  /** What the last tick said besides its state. */
  get news(): Readonly<Pick<PacketDecoder, "batch" | "messagesHandled" | "appliedFrame" | "arrivals" | "snapped">> {
    return this.#decoder;
  }

  /** Returns whether the packet brought the mirror a tick. Throws a `MalformedError` if it cannot be read. */
  receive(packet: Uint8Array): boolean {
    const reader = new BitReader(packet);
    const { kind, sequence, tick } = readPacketHeader(reader);
    const follows = this.#inStep && sequence === ((this.sequence + 1) & SEQUENCE_MASK);
    this.stats.bytesReceived += packet.length;
    this.sequence = sequence;
    this.#inStep = false;
    if (kind === ServerKind.DespawnAll) this.mirror.removeAllBut(this.#ownId);
    if (kind === ServerKind.FullSync) this.#inStep = this.#applyTick(reader, tick, true);
    else if (kind === ServerKind.Delta && follows) {
      this.#inStep = this.#applyTick(reader, this.mirror.world.tick + 1, false);
    }
    // After the other two kinds, a full sync is already on its way.
    this.wantsResync = !this.#inStep && (kind === ServerKind.Delta || kind === ServerKind.FullSync);
    return this.#inStep;
  }

  #applyTick(reader: BitReader, tick: number, fullSync: boolean): boolean {
    const decoder = this.#decoder;
    const { stats } = this;
    if (stats.ticks > 0 && tick <= this.mirror.world.tick) throw new MalformedError(`tick ${tick} has passed`);
    decoder.read(reader, tick, fullSync);
    if (decoder.checksumMatched !== undefined) stats.checks++;
    if (decoder.checksumMatched === false) {
      stats.mismatches++;
      return false;
    }
    if (fullSync && stats.ticks > 0) stats.resyncs++;
    stats.ticks++;
    this.mirror.apply(tick, fullSync);
    this.#ownId = decoder.ownId;
    this.afterGap = fullSync;
    return true;
  }
}
