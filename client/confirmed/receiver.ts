import { BitReader } from "../../proto/bit_stream.ts";
import type { Welcome } from "../../proto/control.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { readPacketHeader, SEQUENCE_MASK, ServerKind } from "../../proto/packet.ts";
import { PacketDecoder } from "../../proto/packet_decoder.ts";
import { type AnyGame, schemaOf } from "../../shared/game.ts";
import type { StateTarget } from "../../shared/sync/strategy.ts";
import { ChainCopier } from "./chain_copier.ts";
import { Mirror } from "./mirror.ts";
import type { Simulation } from "./simulation.ts";
import { StrategySwitcher } from "./strategy_manager.ts";

/** Takes a viewer's packets, and keeps the mirror either exact or still: after any gap it waits for a full sync. */
export class Receiver implements StateTarget {
  readonly game: AnyGame;
  readonly mirror: Mirror;
  readonly strategies: StrategySwitcher;
  readonly stats = { bytesReceived: 0, ticks: 0, checks: 0, mismatches: 0, resyncs: 0, rollbacks: 0 };
  playerId = 0;
  /** The latest to arrive. */
  tick = 0;
  /** The sequence number of the last packet, whether or not it could be used. */
  sequence = 0;
  /** Whether a full sync is needed that the sim does not know of. */
  wantsResync = false;
  /** Whether the last tick was a full sync, and so may not have followed the one before. */
  afterGap = false;
  /** Whether it also came by another strategy than the one before. */
  afterSwitch = false;
  /** Whether the next packet is the first of another region. That is a full sync, though nothing is amiss. */
  hasCrossed = false;
  /** Whether the strategy sent nothing with it. */
  isBlank = false;
  /** Whatever the strategy keeps for this connection. It goes when the strategy does. */
  kept: object | undefined;
  /** Set by a strategy that moves the mirror in its own time. */
  simulation: Simulation | undefined;

  readonly #decoder: PacketDecoder;
  readonly #copier: ChainCopier;
  #inStep = false;
  #isRestarted = true;
  #askedForFullSync = false;

  constructor(game: AnyGame, worldName: string, strategies: StrategySwitcher) {
    this.game = game;
    this.#decoder = new PacketDecoder(schemaOf(game));
    this.mirror = new Mirror(game, worldName);
    this.#copier = new ChainCopier(this.mirror, this.#decoder.channels);
    this.strategies = strategies;
  }

  /** What the last tick said besides its state. */
  get news(): Readonly<
    Pick<PacketDecoder, "batch" | "messagesHandled" | "appliedFrame" | "arrivals" | "snapped" | "isSyncing">
  > {
    return this.#decoder;
  }

  /** For each welcome. What follows builds on nothing that came before. */
  restart({ playerId, strategies, revision }: Welcome): void {
    if (revision) this.sequence = 0;
    this.playerId = playerId;
    this.strategies.offered = strategies;
    this.#decoder.messagesHandled = 0;
    this.#inStep = this.wantsResync = false;
    this.#isRestarted = true;
    this.kept = this.simulation = undefined;
  }

  /** Returns whether the packet brought a tick. Throws a `MalformedError` if it cannot be read. */
  receive(packet: Uint8Array): boolean {
    const reader = new BitReader(packet);
    const { kind, sequence, start, items } = readPacketHeader(reader);
    const isTick = kind !== ServerKind.DespawnAll && kind !== ServerKind.Paused;
    const follows = this.#inStep && sequence === ((this.sequence + 1) & SEQUENCE_MASK);
    this.stats.bytesReceived += packet.length;
    this.sequence = sequence;
    this.#inStep = isTick && (start !== undefined || follows);
    if (kind === ServerKind.DespawnAll) {
      this.simulation = undefined;
      this.mirror.beginChange(this.mirror.world.tick);
      this.mirror.keep((networkId) => networkId === this.mirror.ownId);
    }
    const isResync = start !== undefined && !this.#isRestarted && !(this.hasCrossed && follows);
    this.hasCrossed = false;
    if (this.#inStep) {
      this.#begin(start?.tick ?? this.tick + 1, start?.strategy);
      this.#handle(reader.readBytes(reader.remainingBits / 8), items);
    }
    if (this.#inStep && isResync) this.stats.resyncs++;
    if (this.#inStep) this.stats.ticks++;
    // After the other two kinds, a full sync is already on its way.
    this.wantsResync = isTick && (!this.#inStep || this.#askedForFullSync);
    return this.#inStep;
  }

  applyEntityUpdates(packet: Uint8Array): void {
    const decoder = this.#decoder;
    decoder.read(new BitReader(packet), this.tick, this.afterGap);
    if (decoder.checksumMatched !== undefined) this.noteCheck(decoder.checksumMatched);
    if (decoder.checksumMatched === false) return void (this.#inStep = false);
    this.mirror.beginChange(this.tick);
    this.#copier.apply(this.afterGap, decoder.isSyncing, decoder.spawns);
    this.mirror.ownId = decoder.ownId;
  }

  requestFullSync(): void {
    this.#askedForFullSync = true;
  }

  noteCheck(matched: boolean): void {
    this.stats.checks++;
    if (!matched) this.stats.mismatches++;
  }

  /** `strategy` is given in a full sync. */
  #begin(tick: number, strategy: number | undefined): void {
    if (!this.#isRestarted && tick <= this.tick) throw new MalformedError(`tick ${tick} has passed`);
    this.tick = tick;
    this.#isRestarted = false;
    this.afterGap = strategy !== undefined;
    this.afterSwitch = strategy !== undefined && this.strategies.confirm(strategy);
    if (this.afterGap) this.#askedForFullSync = false;
    if (!this.afterSwitch) return;
    this.kept = this.simulation = undefined;
    this.mirror.exact.clear();
  }

  #handle(state: Uint8Array, items: BitReader | undefined): void {
    const { strategy } = this.strategies;
    if ((items === undefined) !== (strategy.carries === "entityUpdates")) {
      throw new MalformedError(`the packet is not of strategy ${strategy.name}`);
    }
    this.isBlank = state.length === 0;
    if (items) {
      this.#decoder.readItems(items, this.tick);
      if (strategy.carries !== "frames") this.mirror.beginChange(this.tick);
      if (this.isBlank) return;
    }
    try {
      strategy.handleStateUpdate(strategy.receiveState(state), this);
    } catch (cause) {
      // A bug in the default strategy is ours, and must not pass for the server's fault.
      if (cause instanceof MalformedError || items === undefined) throw cause;
      throw new MalformedError(`${strategy.name} failed: ${(cause as Error)?.message}`, { cause });
    }
  }
}
