import { type EntityUpdates, MAX_STATE_BYTES, ServerKind } from "../../../proto/packet.ts";
import type { StateSending } from "../../../shared/sync/strategy.ts";
import type { PacketSink, Viewer } from "../../tracker/viewer.ts";
import type { OutgoingPackets } from "./outgoing_packets.ts";
import type { TimeShare } from "./time_share.ts";

/** What a sender is handed of its connection. */
export interface SenderLink {
  readonly viewer: Viewer;
  readonly packets: OutgoingPackets;
  /** The time that the client's strategy may take. */
  readonly timeShare: TimeShare;
}

/** One way of keeping a client in step: the sim's half of a strategy. A connection makes a new one for each full sync. */
export abstract class StateSender implements PacketSink {
  /** If not, the tracker does no work for its viewer, and `sendUpdates` is never called. */
  readonly usesTracker: boolean = true;
  /** Whether its client can follow slow chains, and predict. */
  readonly hasRates: boolean = false;
  /** About how many bytes of new entities the tracker has given it that it has yet to send. */
  unsentBytes = 0;
  protected readonly viewer: Viewer;
  protected readonly packets: OutgoingPackets;

  /** `strategy` is its place among the server's. */
  constructor(readonly strategy: number, { viewer, packets }: SenderLink) {
    this.viewer = viewer;
    this.packets = packets;
  }

  /** Whether it has taken more than its share of the sim's time. */
  get isCostly(): boolean {
    return false;
  }

  /** Takes the tracker's packet, in step 8. */
  sendUpdates(_updates: EntityUpdates, _fullSync: boolean): void {}

  /** Called once the tick is over. If it throws, the session ends. */
  afterTick(): void {}

  sendDespawnAll(): void {
    this.packets.sendBare(ServerKind.DespawnAll);
  }
}

/** Snapshot interpolation, the default: the client gets the tracker's packet as it is. */
export class EntityUpdatesSender extends StateSender {
  override readonly hasRates = true;

  override sendUpdates(updates: EntityUpdates, fullSync: boolean): void {
    this.packets.sendUpdates(updates, fullSync, this.viewer.pacer.arrivalBytes);
  }
}

export function checkState({ name }: StateSending, bytes: Uint8Array): Uint8Array {
  if (bytes instanceof Uint8Array && bytes.length > 0 && bytes.length <= MAX_STATE_BYTES) return bytes;
  throw new RangeError(`Strategy ${name} must send a Uint8Array of 1 to ${MAX_STATE_BYTES} bytes`);
}
